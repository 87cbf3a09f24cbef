"""Worker processes, one model at a time each, so that a hang or a crash costs only that model."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import loky

if TYPE_CHECKING:
    from harness.engine.evaluation import Evaluator
    from harness.engine.job import Outcome
    from harness.protocol.folds import Fold

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
IMPORT_SECONDS = 60  # allowed beyond the timeout, for starting up and importing libraries


@dataclass(frozen=True)
class Parcel:
    """A pickled job. Only the worker's own process unpacks it, and so imports its code."""

    payload: bytes
    name: str  # unique: no two parcels share what a worker remembers
    # For code that the user may edit, the run that sent it. Later runs get a fresh process.
    editable_in: str | None


class Worker:
    """The caller's handle on one process, which is replaced if it dies or is killed."""

    def __init__(self) -> None:
        self.stopped = False
        self._start()

    def _start(self) -> None:
        self.loaded: str | None = None  # the parcel that the process holds
        self.edited_in: str | None = None  # the run whose editable code it has imported
        self.pool = loky.ProcessPoolExecutor(
            1, initializer=_settle_in, initargs=(os.getpid(),), env=ONE_THREAD
        )
        self.pool.submit(_import_engine)

    def run(self, parcel: Parcel, fold: "Fold", seconds: float) -> "Outcome":
        """Evaluate one fold, within `seconds`."""
        from harness.engine.job import Outcome

        try:
            if self.loaded != parcel.name and (trouble := self._load(parcel, seconds)):
                return trouble
            return self.pool.submit(_evaluate, fold).result(seconds)
        except TimeoutError:
            outcome = Outcome("timeout")
        except BrokenExecutor:
            outcome = Outcome("failed", "its process crashed, or ran out of memory and was killed")
        self._restart()
        return outcome

    def _load(self, parcel: Parcel, seconds: float) -> "Outcome | None":
        if parcel.editable_in and self.edited_in not in (None, parcel.editable_in):
            self._restart()
        try:
            self.pool.submit(int).result()
        except BrokenExecutor:  # it died while idle, which is not this model's doing
            self._restart()
        self.loaded, self.edited_in = None, parcel.editable_in or self.edited_in
        outcome = self.pool.submit(_load, parcel.payload, sys.path).result(seconds + IMPORT_SECONDS)
        if outcome.status != "ok":
            return outcome
        self.loaded = parcel.name
        return None

    def _restart(self) -> None:
        self.pool.shutdown(kill_workers=True)
        if not self.stopped:
            self._start()

    def stop(self) -> None:
        self.stopped = True
        self.pool.shutdown(kill_workers=True)


_idle: list[Worker] = []  # kept between calls, as importing the libraries takes seconds
_idle_lock = threading.Lock()


def borrow(parcel: str | None = None) -> Worker:
    """An idle worker, if possible one that holds this parcel; or a new one."""
    with _idle_lock:
        _idle.sort(key=lambda worker: worker.loaded == parcel)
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

_evaluator: "Evaluator | None" = None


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
    import harness.engine.evaluation  # noqa: F401


def _load(payload: bytes, path: list[str]) -> "Outcome":
    from harness.engine.evaluation import Evaluator, guarded

    def load() -> None:
        global _evaluator
        _evaluator = None
        gc.collect(1)
        sys.path.extend(folder for folder in path if folder not in sys.path)
        _evaluator = Evaluator(pickle.loads(payload))
        _evaluator.warm_up()

    return guarded(load)


def _evaluate(fold: "Fold") -> "Outcome":
    from harness.engine.evaluation import guarded

    evaluator = _evaluator
    assert evaluator is not None
    return guarded(lambda: evaluator.evaluate(fold))
