"""Where folds are evaluated: in local worker processes, or the same ones on a Dask cluster."""

import multiprocessing
import uuid
import warnings
from concurrent.futures import CancelledError
from typing import Protocol

import loky

from harness.engine import workers
from harness.engine.job import Outcome
from harness.engine.workers import Parcel
from harness.errors import InputError
from harness.protocol.folds import Fold

CONNECT_SECONDS, NO_WORKER_SECONDS = 10, 600


class Executor(Protocol):
    """`size` slots, each of which evaluates one fold at a time."""

    size: int
    name: str  # unique to this run

    def run(self, slot: int, parcel: Parcel, fold: Fold, seconds: float) -> Outcome: ...

    def close(self, abort: bool) -> None: ...


class LocalExecutor:
    def __init__(self, jobs: int | None) -> None:
        self.name = uuid.uuid4().hex
        self.size = jobs or loky.cpu_count()
        self.workers: dict[int, workers.Worker] = {}
        self.closed = False

    def run(self, slot: int, parcel: Parcel, fold: Fold, seconds: float) -> Outcome:
        if self.closed:
            raise RuntimeError("the executor is closed")
        if slot not in self.workers:
            self.workers[slot] = workers.borrow()
        return self.workers[slot].run(parcel, fold, seconds)

    def close(self, abort: bool) -> None:
        self.closed = True
        for worker in list(self.workers.values()):
            if abort:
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
        self.name, self.address = uuid.uuid4().hex, address
        self._wait_for_a_worker()
        self.size = jobs or sum(self.client.nthreads().values())
        warnings.filterwarnings("ignore", "Sending large graph", module="distributed")

    def run(self, slot: int, parcel: Parcel, fold: Fold, seconds: float) -> Outcome:
        from distributed import KilledWorker

        try:
            future = self.client.submit(_run_on_cluster, parcel, fold, seconds, pure=False)
            while True:
                try:
                    return future.result(timeout=NO_WORKER_SECONDS)
                except TimeoutError:
                    self._wait_for_a_worker()
        except KilledWorker:
            return Outcome("failed", "it took down every Dask worker that tried it")
        except (CancelledError, OSError, RuntimeError) as error:
            raise InputError(
                f"The Dask scheduler at {self.address} was lost ({type(error).__name__}). "
                "Once it is back, the same command resumes."
            ) from None

    def _wait_for_a_worker(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=NO_WORKER_SECONDS)
        except TimeoutError:
            self.client.close()
            raise InputError(
                f"The scheduler at {self.address} has had no worker for {NO_WORKER_SECONDS} s. "
                "Start one, and run the same command again."
            ) from None

    def close(self, abort: bool) -> None:
        self.client.close()


def _run_on_cluster(parcel: Parcel, fold: Fold, seconds: float) -> Outcome:
    # Dask's workers are daemons, which may not have children; ours end with their parent anyway.
    multiprocessing.current_process()._config["daemon"] = False  # type: ignore[attr-defined]
    worker = workers.borrow(parcel.name)
    try:
        return worker.run(parcel, fold, seconds)
    finally:
        workers.give_back(worker)


def executor_for(scheduler: str | None, jobs: int | None) -> Executor:
    return DaskExecutor(scheduler, jobs) if scheduler else LocalExecutor(jobs)
