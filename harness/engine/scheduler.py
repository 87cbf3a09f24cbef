"""Shares folds out among an executor's slots, and checkpoints each as it finishes."""

import uuid
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

import cloudpickle

from harness.engine.cache import Cache
from harness.engine.executors import Executor
from harness.engine.job import Job, Outcome
from harness.engine.workers import Parcel
from harness.protocol.folds import Fold

FINAL = -1  # the number of the fold that fits all rows: the score does not depend on it
Progress = Callable[[float, float, str], None]


@dataclass(eq=False)
class Chain:
    """A job's folds. One slot takes them in order where it can, since neighbours share fits."""

    job: Job
    folds: dict[int, Fold]
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    waiting: deque[int] = field(default_factory=deque)
    slots: list[int] = field(default_factory=list)  # those that have worked on it, first first
    parcel: Parcel | None = None  # while it is being worked on

    @property
    def spent(self) -> float:
        return sum(outcome.seconds for at, outcome in self.outcomes.items() if at != FINAL)

    @property
    def fold_cost(self) -> float:
        entry = self.job.entry
        return entry.model.cost * (1 + entry.budget * entry.tuned)


def run_chains(
    chains: Sequence[Chain], executor: Executor, cache: Cache, timeout: float, progress: Progress
) -> None:
    """Fill in each chain's outcomes. A chain ends at its first failure or timeout."""
    for chain in chains:
        for at, fold in chain.folds.items():
            if outcome := cache.get(chain.job, fold):
                chain.outcomes[at] = outcome
            else:
                chain.waiting.append(at)
    total = sum(chain.fold_cost * len(chain.waiting) for chain in chains)
    last: dict[int, Chain] = {}
    running: dict[Future[Outcome], tuple[int, Chain, int]] = {}
    threads = ThreadPoolExecutor(executor.size)
    try:
        while True:
            busy = {slot for slot, _, _ in running.values()}
            for slot in (slot for slot in range(executor.size) if slot not in busy):
                if not (task := _next_task(chains, slot, last.get(slot))):
                    break
                last[slot], at = task
                chain, left = last[slot], max(timeout - last[slot].spent, 0)
                future = threads.submit(_attempt, executor, slot, chain, at, left)
                running[future] = (slot, chain, at)
            if not running:
                return
            active = [chain for _, chain, _ in running.values()]
            ahead = sum(chain.fold_cost * len(chain.waiting) for chain in chains)
            done = total - ahead - sum(chain.fold_cost for chain in active)
            progress(done, total, ", ".join(sorted({chain.job.entry.label for chain in active})))
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                _, chain, at = running.pop(future)
                _record(chain, at, future.result(), cache, timeout)
    finally:
        threads.shutdown(wait=False)


def _attempt(executor: Executor, slot: int, chain: Chain, at: int, seconds: float) -> Outcome:
    if (parcel := chain.parcel) is None:
        try:
            payload = cloudpickle.dumps(chain.job)
        except Exception as error:  # pickling runs other people's code, which may raise anything
            return Outcome("failed", f"cannot be sent to a worker: {error}")
        editable_in = executor.name if chain.job.entry.code else None
        parcel = chain.parcel = Parcel(payload, uuid.uuid4().hex, editable_in)
    return executor.run(slot, parcel, chain.folds[at], seconds)


def _next_task(chains: Sequence[Chain], slot: int, own: Chain | None) -> tuple[Chain, int] | None:
    """Carry on; or start the costliest chain; or help the longest one, from its far end."""
    if own is None or not own.waiting:
        unfinished = [chain for chain in chains if chain.waiting]
        if not unfinished:
            return None
        own = max(unfinished, key=_urgency)
        own.slots.append(slot)
    return own, own.waiting.popleft() if own.slots[0] == slot else own.waiting.pop()


def _urgency(chain: Chain) -> tuple[bool, bool, float]:
    """Fixed parameters are tried first, so that a mistake in them is reported at once."""
    fresh = not chain.slots
    return fresh, fresh and bool(chain.job.entry.fixed), chain.fold_cost * len(chain.waiting)


def _record(chain: Chain, at: int, outcome: Outcome, cache: Cache, timeout: float) -> None:
    if outcome.status == "timeout" or (at != FINAL and chain.spent + outcome.seconds > timeout):
        reason = f"took more than {timeout:g} s; raise --timeout or lower --budget"
        outcome = Outcome("timeout", reason)
    if outcome.status in ("failed", "timeout") and at != FINAL:
        chain.waiting.clear()
    if not chain.waiting:
        chain.parcel = None
    chain.outcomes[at] = outcome
    cache.put(chain.job, chain.folds[at], outcome)
