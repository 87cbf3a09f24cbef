"""The same worker processes, on a Dask cluster."""

import multiprocessing
import warnings
from concurrent.futures import CancelledError

from harness.engine import workers
from harness.engine.job import FoldResult
from harness.engine.workers import PickledJob, Pool
from harness.errors import InputError
from harness.messages import Message
from harness.protocol.folds import Fold

CONNECT_SECONDS, NO_WORKER_SECONDS = 10, 600


class DaskPool(Pool):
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
        self.address = address
        self._wait_for_a_worker()
        super().__init__(jobs or sum(self.client.nthreads().values()))
        warnings.filterwarnings("ignore", "Sending large graph", module="distributed")

    def run(self, slot: int, job: PickledJob, fold: Fold, seconds: float) -> FoldResult:
        from distributed import KilledWorker

        try:
            future = self.client.submit(_run_on_cluster, job, fold, seconds, pure=False)
            while True:
                try:
                    return future.result(timeout=NO_WORKER_SECONDS)
                except TimeoutError:
                    self._wait_for_a_worker()
        except KilledWorker:
            return FoldResult("failed", Message("it crashed every Dask worker that tried it"))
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


def _run_on_cluster(job: PickledJob, fold: Fold, seconds: float) -> FoldResult:
    # Dask's workers are daemons, which may not have children; ours end with their parent anyway.
    multiprocessing.current_process()._config["daemon"] = False  # type: ignore[attr-defined]
    worker = workers.borrow(job.name)
    try:
        return worker.run(job, fold, seconds)
    finally:
        workers.give_back(worker)
