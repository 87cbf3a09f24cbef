"""Processes that run functions for us, and can be killed at any moment.

Importing the libraries takes longer than a small bench's fits. So on Linux one process imports
them and then forks the others. Elsewhere forking is not safe, and each starts by itself.
"""

import faulthandler
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import cloudpickle
import psutil
from loky.backend import get_context
from loky.backend import resource_tracker as loky_resource_tracker

T = TypeVar("T")
FORKS = sys.platform == "linux"
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
START_SECONDS = 120  # allowed for starting up and importing libraries


class Died(Exception):
    """The process crashed, or was killed."""


class Process:
    """Our end of one process."""

    def __init__(self, connection: Connection, spawned: Any = None) -> None:
        self._connection, self._spawned = connection, spawned  # the latter is None for a fork
        self._ready: psutil.Process | None = None
        self._forks: list[int] = []  # its children that are processes of ours

    def wait_until_ready(self) -> None:
        if not self._ready:
            pid, self._forks = self._receive(START_SECONDS)
            with _or_died():
                self._ready = psutil.Process(pid)

    def call(self, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        """Raises what the function raises, `Died`, or `TimeoutError`."""
        self.wait_until_ready()
        with _or_died():
            self._connection.send((function, arguments))
        return self._receive(seconds)

    def _receive(self, seconds: float) -> Any:
        with _or_died():
            reply = self._connection.poll(min(seconds, 2e6)) and self._connection.recv_bytes()
        if not reply:
            raise TimeoutError
        try:
            answer = pickle.loads(reply)
        except Exception:  # a plugin's own object, whose code may raise anything
            raise Died from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def hang_up(self) -> None:
        """An idle process then ends by itself."""
        self._connection.close()

    def kill(self, patience: float = 0) -> None:
        """Along with any process that its work started. It first has `patience` seconds to end."""
        if self._spawned and self._ready:
            self._spawned.join(patience)
        if self._ready:
            _kill_children(self._ready, self._forks)
            with suppress(psutil.Error):
                self._ready.kill()
        if self._spawned and self._spawned.is_alive():
            with suppress(psutil.Error):
                psutil.Process(self._spawned.pid).kill()
            self._spawned.join()


def _kill_children(process: psutil.Process, spared: list[int]) -> None:
    """And theirs. They would keep the command's output open."""
    with suppress(psutil.Error):
        for child in (each for each in process.children() if each.pid not in spared):
            with suppress(psutil.Error):
                _kill_children(child, [])
                child.kill()


@contextmanager
def _or_died() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, psutil.Error):
        raise Died from None


def start(count: int, prepare: Callable[[], None]) -> list[Process]:
    """Each runs `prepare` first, or is a fork of one that did. It must only import libraries."""
    if count > 1 and not FORKS:
        return [process for _ in range(count) for process in start(1, prepare)]
    with _safe_path(), _deaf_to_ctrl_c():
        ours, theirs = zip(*(multiprocessing.Pipe() for _ in range(count)), strict=True)
        spawned = get_context("loky").Process(
            target=_begin, args=(theirs, prepare, os.getpid()), env=ONE_THREAD, daemon=True
        )
        spawned.start()
        for connection in theirs:
            connection.close()
    return [Process(ours[0], spawned), *map(Process, ours[1:])]


@contextmanager
def _safe_path() -> Iterator[None]:
    """Processes that start now do not look for modules, such as `select`, in the working folder.

    It is set in our own environment, because loky's helper processes take theirs from there.
    """
    with _starting_lock, ExitStack() as restore:
        if not os.environ.get("PYTHONSAFEPATH"):
            os.environ["PYTHONSAFEPATH"] = "1"
            restore.callback(os.environ.pop, "PYTHONSAFEPATH")
        yield


_starting_lock = threading.Lock()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A process that starts now inherits this. Otherwise an early Ctrl-C prints its traceback."""
    with ExitStack() as restore:
        if sys.platform != "win32":
            for tracker in (resource_tracker, loky_resource_tracker):
                tracker.ensure_running()  # starting one would undo the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


# Everything below runs in the new processes.


def _begin(connections: tuple[Connection, ...], prepare: Callable[[], None], caller: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C means
    faulthandler.disable()  # a crash is reported as a row's reason, not as a stack dump
    warnings.simplefilter("ignore")
    multiprocessing.current_process().daemon = False  # a model may start processes of its own
    gc.disable()  # collecting during large imports costs a fifth of their time
    prepare()
    gc.freeze()  # a collection would make each fork copy the libraries' objects
    gc.set_threshold(100_000)
    gc.enable()
    own, forks = connections[0], list[int]()
    for connection in connections[1:]:
        if not (pid := os.fork()):
            own, forks = connection, []
            break
        forks.append(pid)
    for connection in set(connections) - {own}:
        connection.close()
    threading.Thread(target=_die_with, args=(caller, forks), daemon=True).start()
    try:
        with suppress(EOFError, OSError):
            own.send((os.getpid(), forks))
            while True:
                own.send_bytes(_answer(*own.recv()))
        own.close()
        _kill_children(psutil.Process(), forks)
        for pid in forks:
            os.waitpid(pid, 0)
    finally:
        os._exit(0)  # tearing down two thousand modules would keep the caller waiting


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    try:
        return cloudpickle.dumps(function(*arguments))
    except Exception as error:
        return cloudpickle.dumps(error)


def _die_with(caller: int, forks: list[int]) -> None:
    with suppress(psutil.Error):
        process = psutil.Process(caller)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    _kill_children(psutil.Process(), forks)
    os._exit(1)
