"""Shares the folds of some evaluations among the workers, and caches each as it finishes."""

import hashlib
import pickle
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field

import cloudpickle

from harness.engine.evaluation import FINAL, Evaluation
from harness.engine.job import FoldResult, Job
from harness.engine.workers import PickledJob, Pool
from harness.folders import cache_dir, write_atomically
from harness.messages import Message
from harness.protocol.folds import Fold

Progress = Callable[[float, float, str], None]
WAKE_SECONDS = 0.2  # on Windows, Ctrl-C cannot end a wait that has no time limit


_CHECKSUM_BYTES = 32


class Cache:
    """Finished folds on disk, which a run reuses and resumes from.

    A file starts with a checksum of its name and content, so a damaged one is never used.
    """

    def __init__(self, enabled: bool) -> None:
        self.folder = cache_dir() / "folds" if enabled else None

    def get(self, job: Job, fold: Fold) -> FoldResult | None:
        if self.folder:
            with suppress(OSError, ImportError, AttributeError):  # a plugin's class may be gone
                stored = (self.folder / _name(job, fold)).read_bytes()
                checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == _checksum(job, fold, content):
                    return pickle.loads(content)
        return None

    def put(self, job: Job, fold: Fold, result: FoldResult) -> None:
        """Failures are not kept, as the next try may go better; nor does a full disk stop a run."""
        if self.folder and result.status in ("ok", "skipped"):
            content = cloudpickle.dumps(result)
            with suppress(OSError):
                path = self.folder / _name(job, fold)
                write_atomically(path, _checksum(job, fold, content) + content)


def _name(job: Job, fold: Fold) -> str:
    return f"{job.key}/{fold.key[:32]}"


def _checksum(job: Job, fold: Fold, content: bytes) -> bytes:
    return hashlib.sha256(_name(job, fold).encode() + content).digest()


@dataclass(eq=False)
class _Queue:
    """A job's folds. One worker takes them in order where it can, since neighbours share fits."""

    job: Job
    folds: dict[int, Fold]
    results: dict[int, FoldResult]
    waiting: deque[int] = field(default_factory=deque)
    slots: list[int] = field(default_factory=list)  # the workers that have served it, in order
    pickled: PickledJob | None = None  # while it is being worked on

    @property
    def spent(self) -> float:
        return sum(result.seconds for at, result in self.results.items() if at != FINAL)

    @property
    def fold_cost(self) -> float:
        entry = self.job.entry
        return entry.model.tags.cost * (1 + entry.budget * entry.tuned)

    @property
    def urgency(self) -> tuple[bool, bool, float]:
        """A user's parameters are tried first, so that a mistake in them is reported at once."""
        fresh, entry = not self.slots, self.job.entry
        return (
            fresh,
            fresh and bool(entry.fixed or entry.ranges),
            self.fold_cost * len(self.waiting),
        )


@dataclass
class Scheduler:
    pool: Pool
    cache: Cache
    timeout: float  # seconds for all the folds of one job
    meanwhile: Callable[[], None] | None = None  # done once, while the workers start

    def run(self, evaluations: Sequence[Evaluation], progress: Progress) -> None:
        """Fill in each evaluation's results. A job ends at its first failure or timeout."""
        queues = [_Queue(*job) for each in evaluations for job in each.jobs()]
        for queue in queues:
            for at, fold in queue.folds.items():
                if result := self.cache.get(queue.job, fold):
                    queue.results[at] = result
                else:
                    queue.waiting.append(at)
        threads = ThreadPoolExecutor(self.pool.size)
        try:
            self._work_through(queues, threads, progress)
        finally:
            threads.shutdown(wait=False)

    def _work_through(
        self, queues: list[_Queue], threads: ThreadPoolExecutor, progress: Progress
    ) -> None:
        total = sum(queue.fold_cost * len(queue.waiting) for queue in queues)
        done, last = 0.0, dict[int, _Queue]()
        running: dict[Future[FoldResult], tuple[int, _Queue, int]] = {}
        while True:
            busy = {slot for slot, _, _ in running.values()}
            for slot in (slot for slot in range(self.pool.size) if slot not in busy):
                if not (task := _next_fold(queues, slot, last.get(slot))):
                    break
                last[slot], left = task[0], max(self.timeout - task[0].spent, 0)
                running[threads.submit(self._attempt, slot, *task, left)] = (slot, *task)
            if not running:
                return
            active = [queue for _, queue, _ in running.values()]
            progress(done, total, ", ".join(sorted({queue.job.entry.label for queue in active})))
            if meanwhile := self.meanwhile:
                self.meanwhile = None
                meanwhile()
            for future in wait(running, WAKE_SECONDS, FIRST_COMPLETED).done:
                _, queue, at = running.pop(future)
                before = len(queue.waiting)
                self._record(queue, at, future.result())
                done += queue.fold_cost * (1 + before - len(queue.waiting))

    def _attempt(self, slot: int, queue: _Queue, at: int, seconds: float) -> FoldResult:
        try:
            pickled = queue.pickled = queue.pickled or PickledJob.of(queue.job, self.pool.name)
        except Exception as error:  # pickling runs other people's code, which may raise anything
            reason = Message("cannot be sent to a worker: {error}", error=str(error))
            return FoldResult("failed", reason)
        return self.pool.run(slot, pickled, queue.folds[at], seconds)

    def _record(self, queue: _Queue, at: int, result: FoldResult) -> None:
        if result.status == "timeout" or (
            at != FINAL and queue.spent + result.seconds > self.timeout
        ):
            reason = Message(
                "took more than {seconds:g} s; raise --timeout or lower --budget",
                seconds=self.timeout,
            )
            result = FoldResult("timeout", reason)
        if result.status in ("failed", "timeout") and at != FINAL:
            queue.waiting.clear()
        if not queue.waiting:
            queue.pickled = None
        queue.results[at] = result
        self.cache.put(queue.job, queue.folds[at], result)


def _next_fold(queues: list[_Queue], slot: int, own: _Queue | None) -> tuple[_Queue, int] | None:
    """Carry on; or start the costliest job; or help the longest one, from its far end."""
    if own is None or not own.waiting:
        unfinished = [queue for queue in queues if queue.waiting]
        if not unfinished:
            return None
        own = max(unfinished, key=lambda queue: queue.urgency)
        own.slots.append(slot)
    return own, own.waiting.popleft() if own.slots[0] == slot else own.waiting.pop()
