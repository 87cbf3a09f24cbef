"""Worker processes, one model at a time each, so that a hang or a crash costs only that model."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple

import cloudpickle
import loky

from harness.messages import Message

if TYPE_CHECKING:
    from harness.engine.job import FoldResult, Job
    from harness.protocol.folds import Fold

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
IMPORT_SECONDS = 60  # allowed beyond the timeout, for starting up and importing libraries


class PickledJob(NamedTuple):
    """Only the worker's own process unpacks it, and so imports its code."""

    payload: bytes
    name: str  # unique, so that no two share what a worker remembers
    # For code that the user may edit, the pool that sent it. Later pools get a fresh process.
    editable_in: str | None

    @classmethod
    def of(cls, job: "Job", pool: str) -> "PickledJob":
        return cls(cloudpickle.dumps(job), uuid.uuid4().hex, pool if job.entry.code else None)


class Pool:
    """`size` workers on this machine, each of which runs one fold at a time."""

    def __init__(self, size: int | None) -> None:
        self.name = uuid.uuid4().hex
        self.size = size or loky.cpu_count()
        self.workers: dict[int, Worker] = {}
        self.closed = False

    def run(self, slot: int, job: PickledJob, fold: "Fold", seconds: float) -> "FoldResult":
        if self.closed:
            raise RuntimeError("the pool is closed")
        if slot not in self.workers:
            self.workers[slot] = borrow()
        return self.workers[slot].run(job, fold, seconds)

    def close(self, abort: bool) -> None:
        self.closed = True
        for worker in list(self.workers.values()):
            if abort:
                worker.stop()
            else:
                give_back(worker)


class Worker:
    """The caller's handle on one process, which is replaced if it dies or is killed."""

    def __init__(self) -> None:
        self.stopped = False
        self._start()

    def _start(self) -> None:
        self.loaded: str | None = None  # the job that the process holds
        self.edited_in: str | None = None  # the pool whose editable code it has imported
        with _safe_path():
            self.process = loky.ProcessPoolExecutor(
                1, initializer=_settle_in, initargs=(os.getpid(),), env=ONE_THREAD
            )
            self.process.submit(_import_engine)

    def run(self, job: PickledJob, fold: "Fold", seconds: float) -> "FoldResult":
        """Run one fold, within `seconds`."""
        from harness.engine.job import FoldResult

        try:
            if self.loaded != job.name and (failure := self._load(job, seconds)):
                return failure
            return self.process.submit(_run, fold).result(seconds)
        except TimeoutError:
            result = FoldResult("timeout")
        except BrokenExecutor:
            result = FoldResult("failed", Message("its process crashed, or ran out of memory"))
        self._restart()
        return result

    def _load(self, job: PickledJob, seconds: float) -> "FoldResult | None":
        if job.editable_in and self.edited_in not in (None, job.editable_in):
            self._restart()
        try:
            self.process.submit(int).result()
        except BrokenExecutor:  # it died while idle, which is not this model's doing
            self._restart()
        self.loaded, self.edited_in = None, job.editable_in or self.edited_in
        result = self.process.submit(_load, job.payload, sys.path).result(seconds + IMPORT_SECONDS)
        if result.status != "ok":
            return result
        self.loaded = job.name
        return None

    def _restart(self) -> None:
        self.process.shutdown(kill_workers=True)
        if not self.stopped:
            self._start()

    def stop(self) -> None:
        self.stopped = True
        self.process.shutdown(kill_workers=True)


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
_idle: list[Worker] = []  # kept between calls, as importing the libraries takes seconds
_idle_lock = threading.Lock()


def borrow(job: str | None = None) -> Worker:
    """An idle worker, if possible one that holds this job; or a new one."""
    with _idle_lock:
        _idle.sort(key=lambda worker: worker.loaded == job)
        return _idle.pop() if _idle else Worker()


def start_ahead(count: int) -> None:
    """Start workers now, so that their start-up overlaps with the caller's own."""
    for worker in [borrow() for _ in range(count)]:
        give_back(worker)


def give_back(worker: Worker) -> None:
    with _idle_lock:
        _idle.append(worker)


def stop_idle() -> None:
    with _idle_lock:
        while _idle:
            _idle.pop().stop()


# Everything below runs in the worker's process.

_job: "Job | None" = None


def _settle_in(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    warnings.simplefilter("ignore")
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize  # imports are not a leak
    gc.set_threshold(100_000)  # collecting during large imports costs a fifth of their time
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _die_with(parent: int) -> None:
    import psutil

    while psutil.pid_exists(parent) and (os.name == "nt" or os.getppid() == parent):
        time.sleep(0.5)
    os._exit(1)


def _import_engine() -> None:
    faulthandler.disable()  # a crash is reported as a row's reason, not as a stack dump
    import harness.engine.job  # noqa: F401


def _load(payload: bytes, path: list[str]) -> "FoldResult":
    from harness.engine.job import guarded

    def load() -> None:
        global _job
        _job = None
        gc.collect(1)
        sys.path.extend(folder for folder in path if folder not in sys.path)
        _job = job = pickle.loads(payload)
        job.warm_up()

    return guarded(load)


def _run(fold: "Fold") -> "FoldResult":
    from harness.engine.job import guarded

    job = _job
    assert job is not None
    return guarded(lambda: job.run(fold))
