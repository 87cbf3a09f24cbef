"""Where folds are evaluated: in local worker processes, or the same ones on a Dask cluster."""

import multiprocessing
import pickle
import warnings
from typing import TYPE_CHECKING, Protocol

import cloudpickle
import loky

from harness.engine import workers
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.engine.job import Job, Outcome
    from harness.protocol.folds import Fold

CONNECT_SECONDS, FIRST_WORKER_SECONDS = 10, 600


class Executor(Protocol):
    """`size` slots, each of which evaluates one fold at a time."""

    size: int

    def run(self, slot: int, job: "Job", fold: "Fold", seconds: float) -> "Outcome": ...

    def close(self, abort: bool) -> None: ...


class LocalExecutor:
    def __init__(self, jobs: int | None) -> None:
        self.size = jobs or loky.cpu_count()
        self.workers: dict[int, workers.Worker] = {}
        self.jobs: dict[int, Job] = {}
        self.closed = False

    def run(self, slot: int, job: "Job", fold: "Fold", seconds: float) -> "Outcome":
        if self.closed:
            raise RuntimeError("the executor is closed")
        if slot not in self.workers:
            self.workers[slot] = workers.borrow()
        if self.jobs.get(slot) is not job:  # what it remembers of an equal job is not reused
            self.jobs[slot], self.workers[slot].job_key = job, None
        return self.workers[slot].run(job, fold, seconds)

    def close(self, abort: bool) -> None:
        self.closed = True
        for worker in list(self.workers.values()):
            if abort or worker.tainted:
                worker.stop()
            else:
                workers.give_back(worker)


class DaskExecutor:
    """Dask places each fold, and places it again if its worker is lost."""

    def __init__(self, address: str, jobs: int | None) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
            ) from None
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
        try:
            self.client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            self.client.close()
            raise InputError(
                f"The scheduler at {address} had no worker for {FIRST_WORKER_SECONDS} s. Start one."
            ) from None
        self.size = jobs or sum(self.client.nthreads().values())

    def run(self, slot: int, job: "Job", fold: "Fold", seconds: float) -> "Outcome":
        task = cloudpickle.dumps((job, fold))
        with warnings.catch_warnings(action="ignore"):  # about the size of a large table
            future = self.client.submit(_run_on_cluster, task, seconds, pure=False)
        return future.result()

    def close(self, abort: bool) -> None:
        self.client.close()


def _run_on_cluster(task: bytes, seconds: float) -> "Outcome":
    # Dask's workers are daemons, which may not have children; ours end with their parent anyway.
    multiprocessing.current_process()._config["daemon"] = False  # type: ignore[attr-defined]
    job, fold = pickle.loads(task)
    worker = workers.borrow(job.key)
    try:
        return worker.run(job, fold, seconds)
    finally:
        workers.give_back(worker)


def executor_for(scheduler: str | None, jobs: int | None) -> Executor:
    return DaskExecutor(scheduler, jobs) if scheduler else LocalExecutor(jobs)
