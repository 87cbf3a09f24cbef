"""Out-of-fold losses, gathered into units of evidence, and the tests that suit those units."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from harness.analysis import significance
from harness.analysis.significance import Correction, Sample
from harness.protocol.metrics import USUAL, Metric, Scored
from harness.results import Results, scored
from harness.results.run import DatasetRecord

MOST_BLOCKS = 100  # more units than this are merged, which costs almost no power
PERSISTENT_BLOCKS = 20  # the periods after one origin are merged into at most this many runs
FEWEST_ORIGINS = 8  # with fewer, origins that each test several periods of their own are split up
NEGLIGIBLE = 0.005  # a share of a model's loss


class Design(Enum):
    """What the units of evidence are, and how they depend on each other."""

    ORIGINS = auto()  # rolling origins that test different periods
    OVERLAPPING = auto()  # rolling origins that share test periods
    PERSISTENT = auto()  # the periods after one origin, or after a few
    GROUPS = auto()  # whole groups
    FOLDS = auto()  # observations, in folds that share training rows
    SPLIT = auto()  # observations, in one split


class Outcome(StrEnum):
    """The `outcome` column of the tables of findings."""

    DIFFERENT = "different"
    UNCLEAR = "unclear"
    TOO_FEW = "too few"  # no result at all could have been significant
    SAME = "same"  # the losses are practically equal, row by row


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    better: str | None
    p_adjusted: float

    @classmethod
    def of(cls, leader: str, p: float, alpha: float, otherwise: Outcome) -> "Finding":
        return cls(Outcome.DIFFERENT, leader, p) if p <= alpha else cls(otherwise, None, p)


@dataclass(frozen=True)
class PairTest:
    """The one test of two models. Whatever is said about the pair comes from here."""

    statistic: float  # below 0 if the higher-ranked model has the lower loss
    p: float
    finding: Finding


@dataclass(frozen=True)
class Evidence:
    """The predictions of the models that ran. Each array has an element for each prediction."""

    models: list[str]  # best first
    predictions: pd.DataFrame
    model: np.ndarray  # its index in `models`
    scored: Scored
    metric: Metric
    cv: str
    alpha: float

    @classmethod
    def of(cls, results: Results) -> "Evidence":
        board, protocol = scored(results.leaderboard), results.run["protocol"]
        models, metric = board["model"].tolist(), results.metric
        if board[metric.name].isna().any():  # as on the leaderboard
            metric = USUAL[metric.task]
        codes, names = pd.factorize(results.predictions["model"])
        model = pd.Index(models).get_indexer(names)[codes]
        predictions, model = results.predictions[model >= 0], model[model >= 0]
        truth = scored_rows(predictions, results.run["dataset"])
        return cls(models, predictions, model, truth, metric, protocol["cv"], protocol["alpha"])

    @cached_property
    def design(self) -> Design:
        if self.cv == "group":
            return Design.GROUPS
        origins = self._count("fold")
        if self.cv == "kfold":
            return Design.FOLDS if origins > 1 else Design.SPLIT
        periods = self._count("time")
        if len(np.unique(self._codes("fold") * periods + self._codes("time"))) > periods:
            return Design.OVERLAPPING
        return Design.PERSISTENT if origins < min(periods, FEWEST_ORIGINS) else Design.ORIGINS

    @cached_property
    def unit(self) -> np.ndarray:
        """Each prediction's unit, from 0. Over time, units are in their order."""
        if self.design is Design.PERSISTENT:
            step = self.predictions["step"].to_numpy()
            return pd.factorize(self._codes("fold") * (step.max() + 1) + step, sort=True)[0]
        if self.cv != "kfold":
            return self._codes("fold" if self.cv == "rolling" else "group")
        if not self._by_class:
            return self.observation
        # Class by class, so that every block gets its share of the rare ones.
        classes = np.zeros(self.observation.max() + 1, int)
        classes[self.observation] = self.scored.actual
        return np.argsort(np.argsort(classes, kind="stable"))[self.observation]

    @cached_property
    def units(self) -> int:
        return int(self.unit.max()) + 1

    @cached_property
    def observation(self) -> np.ndarray:
        """Copies of a row, and measurements of one sample, have the same number."""
        return self._codes("observation" if "observation" in self.predictions else "row")

    @property
    def unit_name(self) -> str:
        if self.cv == "group":
            return "groups"
        if self.cv == "kfold":
            return "samples" if self.units < self._count("row") else "rows"
        period = str(self.predictions["time"].iloc[0])
        return "years" if period.isdigit() and 1500 <= int(period) <= 2500 else "periods"

    @cached_property
    def blocks(self) -> int:
        """How many pieces the units are merged into for the tests."""
        most = PERSISTENT_BLOCKS if self.design is Design.PERSISTENT else MOST_BLOCKS
        if self._by_class and self.cv == "kfold":  # the rarer classes' rows are the evidence
            first = np.unique(self.observation, return_index=True)[1]
            sizes = np.bincount(self.scored.actual[first])
            most = min(most, max(int(sizes.sum() - sizes.max()), 1))
        return min(self.units, most)

    def merged(self, count: int) -> np.ndarray:
        """Each prediction's block: runs of periods, or groups and rows dealt out in turn."""
        return self.unit * count // self.units if self.cv == "rolling" else self.unit % count

    def correction(self, count: int) -> Correction | None:
        """How this many blocks depend on each other, if they do."""
        if self.design is Design.OVERLAPPING and count > 1:
            tested = np.zeros((count, self._count("time")))
            np.add.at(tested, (self.merged(count), self._codes("time")), self._weight)
            return significance.for_overlap(tested / tested.sum(axis=1, keepdims=True))
        return significance.for_persistence if self.design is Design.PERSISTENT else None

    @property
    def undecided(self) -> Outcome:
        """The outcome of a test that shows no difference."""
        few = significance.too_few(self.blocks, self.alpha)
        return Outcome.TOO_FEW if few else Outcome.UNCLEAR

    @cached_property
    def samples(self) -> list[Sample]:
        """A difference must be significant in each of these."""
        by_block, sizes = self._by_block
        if self.design is Design.FOLDS:  # rows miss the noise of training
            sums, rows = self._sums(self._codes("fold"))
            size = len(np.unique(self._codes("fold") * self.units + self.unit)) / len(rows)
            shared = significance.for_shared_training(size / max(self.units - size, 1))
            return [Sample(by_block), Sample(sums / rows[:, None], shared)]
        correction = self.correction(self.blocks)
        return [
            Sample(by_block),
            *[Sample(by_block / sizes[:, None], correction)] * bool(correction),
        ]

    def test(self, gaps_in: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The t and the two-sided p of each column of gaps that the function takes from losses."""
        tests = [sample.test(gaps_in(sample.losses)) for sample in self._by_seed + self.samples]
        return tests[-1][0], np.max([p for _, p in tests], axis=0)

    def pair(self, model: str, rival: str) -> PairTest:
        """The same test, in whichever order the two are given."""
        return self.pairs.get((model, rival)) or self.pairs[rival, model]

    def beats(self, model: str, rival: str) -> bool:
        return model != rival and self.pair(model, rival).finding.better == model

    def is_beaten(self, model: str) -> bool:
        return any(self.beats(rival, model) for rival in self.models)

    @cached_property
    def pairs(self) -> dict[tuple[str, str], PairTest]:
        """Every pair, the higher-ranked model first."""
        first, second = np.triu_indices(len(self.models), 1)
        t, p = self.test(lambda losses: significance.differences(losses, first, second))
        worse = [sample.p_of_being_worse()[second, first] for sample in self.samples]
        adjusted, tests = np.max([p, *worse], axis=0), {}
        own = [self._loss[self.model == at] for at in range(len(self.models))]
        for at, (a, b) in enumerate(zip(first, second, strict=True)):
            otherwise = Outcome.SAME if _agree(own[a], own[b]) else self.undecided
            finding = Finding.of(self.models[a], float(adjusted[at]), self.alpha, otherwise)
            statistic = float(t[at]) if np.isfinite(t[at]) else np.nan
            tests[self.models[a], self.models[b]] = PairTest(statistic, float(p[at]), finding)
        return tests

    @cached_property
    def tied(self) -> list[str]:
        """The first model, and those that it does not beat."""
        return [model for model in self.models if not self.beats(self.models[0], model)]

    def luck(self) -> float | None:
        """The mean loss that the first model saved by being picked; None with only one unit."""
        losses, rows = self._by_block
        tied = np.isin(self.models, self.tied)
        return significance.luck(losses[:, tied], rows) if len(losses) > 1 else None

    @cached_property
    def runs(self) -> list[list[np.ndarray]]:
        """For each model, the positions of its predictions at each seed."""
        seed = self._codes("seed")
        models = (np.flatnonzero(self.model == at) for at in range(len(self.models)))
        return [[rows[seed[rows] == each] for each in np.unique(seed[rows])] for rows in models]

    @property
    def _by_class(self) -> bool:
        """Whether the metric weighs classes, not rows."""
        return self.metric.unit == "share" and self.metric is not USUAL["classification"]

    @cached_property
    def _loss(self) -> np.ndarray:
        loss = np.empty(len(self.model))
        for rows in (rows for runs in self.runs for rows in runs):
            loss[rows] = self.metric.row_losses(self.scored[rows])
        return loss

    @cached_property
    def _weight(self) -> np.ndarray:
        """A model's seeds together count once, and so do an observation's rows in a fold."""
        if "observation" not in self.predictions:
            return 1 / np.array([len(runs) for runs in self.runs])[self.model]
        period = [self.predictions["step"]] if self.cv == "rolling" else []
        keys = [self.model, self._codes("fold"), self.observation, *period]
        return 1 / self.predictions["row"].groupby(keys).transform("size").to_numpy()

    @cached_property
    def _by_block(self) -> tuple[np.ndarray, np.ndarray]:
        return self._sums(self.merged(self.blocks))

    @cached_property
    def _by_seed(self) -> list[Sample]:
        """A seed's luck lasts through every fold, so several seeds are a sample of their own."""
        seeds = max(map(len, self.runs))
        means = [
            np.resize([np.average(self._loss[r], weights=self._weight[r]) for r in runs], seeds)
            for runs in self.runs
        ]
        return [Sample(np.transpose(means), significance.uncorrected)] * (seeds > 1)

    def _sums(self, part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Summed losses by part and model, and sizes, for the parts that every model predicted."""
        shape = (int(part.max()) + 1, len(self.models))
        sums, sizes = (
            np.bincount(part * shape[1] + self.model, values, shape[0] * shape[1]).reshape(shape)
            for values in (self._loss * self._weight, self._weight)
        )
        shared = sizes.all(axis=1)
        return sums[shared] / sizes[shared] * sizes[shared, :1], sizes[shared, 0]

    def _count(self, column: str) -> int:
        return int(self._codes(column).max()) + 1

    def _codes(self, column: str) -> np.ndarray:
        if column not in self._factorized:
            self._factorized[column] = pd.factorize(self.predictions[column], sort=True)[0]
        return self._factorized[column]

    @cached_property
    def _factorized(self) -> dict[str, np.ndarray]:
        return {}


def scored_rows(predictions: pd.DataFrame, dataset: DatasetRecord) -> Scored:
    """A table of predictions, as the metrics take it."""
    if not (classes := dataset["classes"]):
        actual, output = (predictions[name].to_numpy(float) for name in ("actual", "predicted"))
        scale = predictions["scale"].to_numpy(float) if "scale" in predictions else None
        return Scored(actual, output, scale=scale)
    codes = pd.Index(classes).get_indexer(pd.Index(predictions["actual"]))
    output = predictions.reindex(columns=[f"p_{label}" for label in classes]).to_numpy(float)
    positive = dataset["positive"]
    return Scored(codes, output, positive=1 if positive is None else classes.index(positive))


def _agree(own: np.ndarray, other: np.ndarray) -> bool:
    return len(own) == len(other) and np.abs(own - other).sum() <= NEGLIGIBLE * np.abs(own).sum()
