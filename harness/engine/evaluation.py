"""An evaluation is one entry on the folds of one study, at one seed or several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.engine.entries import Entry
from harness.engine.job import FoldResult, Job
from harness.models.provenance import digest_of, harness_digest
from harness.protocol.folds import Fold
from harness.protocol.recipe import Recipe
from harness.protocol.study import Study

FINAL = -1  # the number of the fold that fits all rows: the score does not depend on it


@dataclass(eq=False)
class Evaluation:
    """Make one for each entry, and hand them to the scheduler, which fills in `results`."""

    study: Study
    entry: Entry
    seeds: int | None = None  # by default the study's
    with_final: bool = False  # also tune and fit on all rows, at the first seed
    # By seed, then by the fold's number. Folds after a failure are absent.
    results: list[dict[int, FoldResult]] = field(default_factory=list)

    @property
    def recipe(self) -> Recipe:
        return self.entry.recipe(self.study)

    @property
    def final(self) -> FoldResult | None:
        return self.results[0].get(FINAL)

    @property
    def failure(self) -> FoldResult | None:
        """The result that keeps this entry from a score, if any: a failure before a skip."""
        bad = [result for _, _, result in self._finished() if result.status != "ok"]
        return min(bad, key=lambda result: result.status == "skipped", default=None)

    def successes(self) -> list[tuple[int, int, FoldResult]]:
        """Seed, fold number and result. A failed model has none: what it finished is chance."""
        if self.failure and self.failure.status != "skipped":
            return []
        return [each for each in self._finished() if each[2].status == "ok"]

    def predicted(self, seed: int = 0) -> np.ndarray:
        """The predictions of all folds, one fold after another."""
        folds = range(len(self.study.plan.folds))
        return np.concatenate([self.results[seed][at].predicted for at in folds])

    def jobs(self) -> Sequence[tuple[Job, dict[int, Fold], dict[int, FoldResult]]]:
        """For each seed: its job, the folds that have no result yet, and where results go."""
        study, entry = self.study, self.entry
        if reason := entry.obstacle(study.table, self.recipe):
            self.results = [{0: FoldResult("skipped", reason)}]
            return []
        repeated = entry.model.stochastic or entry.tuned
        count = (self.seeds or study.settings.seeds or 1) if repeated else 1
        self.results = self.results or [{} for _ in range(count)]
        jobs = []
        for at, results in enumerate(self.results):
            folds = dict(enumerate(study.plan.folds))
            folds |= {FINAL: study.plan.final} if self.with_final and at == 0 else {}
            waiting = {number: fold for number, fold in folds.items() if number not in results}
            jobs.append((self._job(study.settings.seed + at), waiting, results))
        return jobs

    def _job(self, seed: int) -> Job:
        table, entry = self.study.table, self.entry
        key = digest_of(
            (harness_digest(), entry.code, self.recipe, seed),
            (self.study.dataset.fingerprint, table.signs, table.season, table.per_year),
            (entry.model.name, sorted(entry.fixed.items()), entry.ranges),
            entry.tuned and (entry.tuner.name, entry.budget),
        )
        return Job(table, self.recipe, entry, seed, key)

    def _finished(self) -> Iterator[tuple[int, int, FoldResult]]:
        for seed, results in enumerate(self.results):
            yield from ((seed, at, results[at]) for at in sorted(results) if at != FINAL)
