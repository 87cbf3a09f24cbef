"""Out-of-fold losses, gathered into the units that the folds make independent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.analysis import resampling, significance, standing
from harness.analysis.significance import ALPHA
from harness.results import Results, scored

MOST_BLOCKS = 100  # more units than this are merged, which costs almost no power
NEGLIGIBLE = 0.005  # a share of a model's loss


@dataclass(frozen=True)
class Evidence:
    """The predictions of the models that ran. A unit is an origin, a group or a row."""

    models: list[str]  # best first
    predictions: pd.DataFrame
    model: np.ndarray  # each prediction's index in `models`
    unit: np.ndarray  # and its unit, from 0
    loss: np.ndarray  # and its absolute error, or 1 for a wrong class
    cv: str
    repeats: int

    @classmethod
    def of(cls, results: Results) -> "Evidence":
        protocol = results.run["protocol"]
        models = scored(results.leaderboard)["model"].tolist()
        codes, names = pd.factorize(results.predictions["model"])
        model = pd.Index(models).get_indexer(names)[codes]
        predictions = results.predictions[model >= 0]
        loss = standing.losses(results, predictions).to_numpy()
        column = {"rolling": "fold", "group": "group", "kfold": "row"}[protocol["cv"]]
        unit = pd.factorize(predictions[column], sort=True)[0]
        repeats = protocol.get("repeats") or 1
        return cls(models, predictions, model[model >= 0], unit, loss, protocol["cv"], repeats)

    @cached_property
    def units(self) -> int:
        return int(self.unit.max()) + 1

    @cached_property
    def horizon(self) -> int:
        """How many consecutive units share a test period."""
        return int(self.predictions["step"].max()) if self.cv == "rolling" else 1

    @cached_property
    def blocks(self) -> int:
        """The number of independent pieces of evidence."""
        return int(np.clip(self.units // self.horizon, 1, MOST_BLOCKS))

    @property
    def noun(self) -> str:
        """What the units are called."""
        if self.cv != "rolling":
            return "groups" if self.cv == "group" else "rows"
        period = str(self.predictions["time"].iloc[0])
        return "years" if period.isdigit() and 1500 <= int(period) <= 2500 else "periods"

    @property
    def too_few(self) -> str | None:
        """The only finding there can be, if even losing in every block could be chance."""
        return f"too few {self.noun} to tell" if 0.5**self.blocks > ALPHA else None

    @property
    def method(self) -> str:
        """How ties were decided, for a paper's methods section."""
        if self.cv == "kfold":
            test = "the corrected resampled t-test over folds and a sign-flip test over rows"
        elif self.cv == "group":
            test = "a sign-flip test over whole groups"
        elif self.horizon > 1:
            test = f"a sign-flip test over blocks of at least {self.horizon} consecutive origins"
        else:
            test = "a sign-flip test over whole test periods"
        return (
            f"A model was tied with the best unless its largest t statistic against any rival was "
            f"significant at the {ALPHA:.0%} level in {test}."
        )

    def merged(self, count: int) -> np.ndarray:
        """Each prediction's block: runs of origins, or groups and rows dealt out in turn."""
        return self.unit * count // self.units if self.cv == "rolling" else self.unit % count

    def tied(self) -> np.ndarray:
        """Which models cannot be told from the best."""
        losses, _ = self._by_block
        p = resampling.p_of_being_best(losses, resampling.sign_patterns(len(losses)))
        if self.cv == "kfold":  # rows miss the noise of training; folds alone can be too few
            folds = self._by_fold
            inflation = 1 + len(folds) * self._test_share
            patterns = resampling.rotations(len(folds))
            p = np.maximum(p, resampling.p_of_being_best(folds, patterns, inflation))
        return p > ALPHA

    def agree(self, model: str, rival: str) -> bool:
        """Whether two models' losses differ, row by row, by next to nothing."""
        own, other = (self.loss[self.model == self.models.index(name)] for name in (model, rival))
        return len(own) == len(other) and np.abs(own - other).sum() <= NEGLIGIBLE * own.sum()

    def luck(self) -> float | None:
        """The mean loss that the winner saved by being picked; None if that cannot be told."""
        losses, rows = self._by_block
        return resampling.luck(losses, rows) if len(losses) > 1 else None

    @cached_property
    def test_name(self) -> str:
        """The two-sided test that suits these folds."""
        if self.cv == "kfold":
            return "corrected t"
        panel = self.predictions["group"].nunique() > 1
        return "sign flip" if self.cv == "group" or panel else "Diebold-Mariano"

    @property
    def sample(self) -> np.ndarray:
        """The losses that `test` takes differences of, a column per model."""
        return self._by_block[0] if self.test_name == "sign flip" else self._by_fold

    def test(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each column's statistic, its p-value, and that adjusted for the number of columns."""
        if len(gaps) < 2 or not gaps.size:
            t, p, adjusted = np.full((3, gaps.shape[1]), np.nan)
            return t, p, adjusted
        if self.test_name == "sign flip":
            return resampling.sign_flip_test(gaps)
        if self.cv == "kfold":
            t = significance.corrected_t(gaps, self._test_share)
        else:
            t = significance.diebold_mariano(gaps, self.horizon)
        p = significance.two_sided(t, len(gaps) - 1)
        return t, p, significance.holm(p)

    def pairwise(self) -> pd.DataFrame:
        """A test for each pair; a negative statistic favours `model_a`."""
        first, second = np.triu_indices(len(self.models), 1)
        t, p, adjusted = self.test(resampling.differences(self.sample, first, second))
        names = np.array(self.models)
        pairs = {"model_a": names[first], "model_b": names[second], "test": self.test_name}
        statistic = np.where(np.isfinite(t), t, np.nan)
        return pd.DataFrame({**pairs, "statistic": statistic, "p": p, "p_adjusted": adjusted})

    @cached_property
    def _by_block(self) -> tuple[np.ndarray, np.ndarray]:
        """Summed losses, so that blocks weigh as they do in the pooled metric, and row counts."""
        means, rows = self._means(self.merged(self.blocks))
        return means * rows[:, None], rows

    @cached_property
    def _by_fold(self) -> np.ndarray:
        return self._means(pd.factorize(self.predictions["fold"], sort=True)[0])[0]

    @property
    def _test_share(self) -> float:
        return 1 / max(len(self._by_fold) / self.repeats - 1, 1)

    def _means(self, part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mean losses, seeds averaged, and sizes of the parts that every model predicted."""
        shape = (int(part.max()) + 1, len(self.models))
        cell = part * shape[1] + self.model
        counts = np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)
        sums = np.bincount(cell, self.loss, counts.size).reshape(shape)
        shared = counts.all(axis=1)
        return sums[shared] / counts[shared], counts[shared, 0]
