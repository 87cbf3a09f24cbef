"""The engine's front door: evaluate entries on a study's folds, at one seed or several."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.cache import Cache
from harness.engine.entries import Entry
from harness.engine.executors import Executor
from harness.engine.job import Job, Outcome
from harness.engine.scheduler import FINAL, Chain, Progress, run_chains
from harness.engine.study import Study
from harness.models.provenance import digest_of, harness_digest
from harness.protocol.folds import Fold


@dataclass
class Evaluation:
    """An entry's outcomes, by seed and then by fold. Folds after a failure are absent."""

    entry: Entry
    seeds: list[dict[int, Outcome]]
    final: Outcome | None = None  # on all rows, if that was requested and reached

    @property
    def trouble(self) -> Outcome | None:
        """The outcome that keeps this entry from a score, if any: a failure before a skip."""
        bad = [each[at] for each in self.seeds for at in sorted(each) if each[at].status != "ok"]
        return min(bad, key=lambda outcome: outcome.status == "skipped", default=None)


@dataclass(frozen=True)
class Request:
    """One entry on some folds of a study; by default the study's own."""

    study: Study
    entry: Entry
    folds: Sequence[Fold] | None = None
    seeds: int | None = None  # by default the study's
    final: bool = False  # also tune and fit on all rows, at the first seed


@dataclass
class Runner:
    executor: Executor
    cache: Cache
    timeout: float

    def evaluate(self, requests: Sequence[Request], progress: Progress) -> list[Evaluation]:
        """All requests share the workers, and come back in order."""
        chains = [_chains(request) for request in requests]
        pending = [chain for own in chains for chain in own if not chain.outcomes]
        run_chains(pending, self.executor, self.cache, self.timeout, progress)
        return [
            Evaluation(request.entry, [c.outcomes for c in own], own[0].outcomes.pop(FINAL, None))
            for request, own in zip(requests, chains, strict=True)
        ]


def job_for(study: Study, entry: Entry, seed: int) -> Job:
    table, tuned = study.table, entry.tuned
    key = digest_of(
        (harness_digest(), entry.code, study.recipe, seed),
        (study.dataset.fingerprint, table.signs, table.season),
        (entry.model.name, sorted(entry.fixed.items()), tuned and (entry.tuner.name, entry.budget)),
    )
    return Job(table, study.recipe, entry, seed, key)


def _chains(request: Request) -> list[Chain]:
    study, entry = request.study, request.entry
    folds = dict(enumerate(study.plan.folds if request.folds is None else request.folds))
    first = job_for(study, entry, study.settings.seed)
    if reason := entry.obstacle(study.table, study.recipe):
        return [Chain(first, folds, {0: Outcome("skipped", reason)})]
    stochastic = entry.model.stochastic or entry.tuned
    count = (request.seeds or study.settings.seeds or 1) if stochastic else 1
    final = {FINAL: study.plan.final} if request.final else {}
    repeats = (Chain(job_for(study, entry, first.seed + at), folds) for at in range(1, count))
    return [Chain(first, folds | final), *repeats]
