"""Worker processes, one model at a time each, so that a hang or a crash costs only that model."""

import atexit
import gc
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import cloudpickle
import loky

from harness.engine import processes
from harness.engine.processes import START_SECONDS, Died, Process
from harness.messages import Message

if TYPE_CHECKING:
    from harness.engine.job import FoldResult, Job
    from harness.protocol.folds import Fold

MOST_AHEAD = 32 if processes.FORKS else 2  # more workers start when they are needed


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

    def __init__(self, process: Process | None = None) -> None:
        self.stopped = False
        self._start(process)

    def _start(self, process: Process | None = None) -> None:
        self.loaded: str | None = None  # the job that the process holds
        self.edited_in: str | None = None  # the pool whose editable code it has imported
        self.process = process or processes.start(1, _prepare)[0]

    def run(self, job: PickledJob, fold: "Fold", seconds: float) -> "FoldResult":
        """Run one fold, within `seconds`."""
        from harness.engine.job import FoldResult

        try:
            if self.loaded != job.name and (failure := self._load(job, seconds)):
                return failure
            return self.process.call(seconds, _run, fold)
        except TimeoutError:
            result = FoldResult("timeout")
        except Died:
            result = FoldResult("failed", Message("its process crashed, or ran out of memory"))
        self._restart()
        return result

    def _load(self, job: PickledJob, seconds: float) -> "FoldResult | None":
        if job.editable_in and self.edited_in not in (None, job.editable_in):
            self._restart()
        try:
            self.process.call(START_SECONDS, int)
        except (Died, TimeoutError):  # before it had work, which is not this model's doing
            self._restart()
        if self.stopped:  # before it was ready, when it could not be killed yet
            raise Died
        self.loaded, self.edited_in = None, job.editable_in or self.edited_in
        result = self.process.call(seconds + START_SECONDS, _load, job.payload, sys.path)
        if result.status != "ok":
            return result
        self.loaded = job.name
        return None

    def _restart(self) -> None:
        self.process.kill()
        if not self.stopped:
            self._start()

    def stop(self) -> None:
        self.stopped = True
        self.process.kill()


_idle: list[Worker] = []  # kept between calls, as importing the libraries takes seconds
_idle_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # a fork of the caller must not share its workers
    os.register_at_fork(after_in_child=_idle.clear)


def borrow(job: str | None = None) -> Worker:
    """An idle worker, if possible one that holds this job; or a new one."""
    with _idle_lock:
        _idle.sort(key=lambda worker: worker.loaded == job)
        return _idle.pop() if _idle else Worker()


def start_ahead(count: int | None, models: Sequence[str]) -> None:
    """Start workers now, to import these models' libraries while the caller reads its data."""
    count = min(count or MOST_AHEAD, loky.cpu_count(), MOST_AHEAD)
    with _idle_lock:
        if (missing := count - len(_idle)) > 0:
            started = processes.start(missing, partial(_prepare, models))
            _idle.extend(map(Worker, reversed(started)))  # the forks' parent is borrowed first


def give_back(worker: Worker) -> None:
    with _idle_lock:
        _idle.append(worker)


@atexit.register
def stop_idle() -> None:
    with _idle_lock:
        for worker in _idle:
            worker.process.hang_up()
        while _idle:
            _idle.pop().process.kill(patience=1)


# Everything below runs in the worker's process.

_job: "Job | None" = None


def _prepare(models: Sequence[str] = ()) -> None:
    """Import the libraries of built-in models only: a plugin may be edited before it is used."""
    from harness.engine.job import import_libraries
    from harness.models.registry import Registry

    registry = Registry.load(installed=False)
    for name in models:
        with suppress(Exception):  # the model's own job will report it
            if model := registry.find(name.partition("+")[0].strip().lower()):
                import_libraries(model)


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
