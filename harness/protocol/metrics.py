"""The metrics. Each is declared once, in `METRICS`, and pooled over out-of-fold predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from harness.errors import InputError, unknown
from harness.messages import Message
from harness.numerics import correlations

SMALLEST_PROBABILITY = 1e-15
IMBALANCE = 3  # classes are imbalanced if one has this many times the rows of another
FEWEST_IN_CLASS = 3  # a class with fewer rows is too small to count for that


@dataclass(frozen=True)
class Scored:
    """Predictions beside the truth, a row each."""

    actual: np.ndarray  # numbers, or class codes
    output: np.ndarray  # predicted numbers, or a column of probabilities for each class
    reference: np.ndarray | None = None  # the simplest prediction, which `skill` compares with
    scale: np.ndarray | None = None  # the usual change in the training rows, for `mase`
    positive: int = 1  # of two classes, the code of the one that F1 is about

    def __getitem__(self, rows: Any) -> "Scored":
        reference, scale = (v if v is None else v[rows] for v in (self.reference, self.scale))
        return Scored(self.actual[rows], self.output[rows], reference, scale, self.positive)

    def with_output(self, output: np.ndarray) -> "Scored":
        return Scored(self.actual, output, self.reference, self.scale, self.positive)

    @property
    def task(self) -> str:
        return "regression" if self.output.ndim == 1 else "classification"

    @property
    def error(self) -> np.ndarray:
        return self.output - self.actual

    @cached_property
    def is_class(self) -> np.ndarray:
        """A column for each class: whether the row belongs to it."""
        return self.actual[:, None] == np.arange(self.output.shape[1])

    @cached_property
    def is_called(self) -> np.ndarray:
        """A column for each class: whether it is the row's most probable one."""
        return self.output.argmax(axis=1)[:, None] == np.arange(self.output.shape[1])

    @property
    def judged_classes(self) -> list[int]:
        return [self.positive] if self.output.shape[1] == 2 else list(range(self.output.shape[1]))


@dataclass(frozen=True)
class Metric:
    """A metric is made from a loss for each row, or else by its own `formula`.

    Only a metric with `losses` can tune, rank and test models. Where a metric is not a mean over
    rows (F1, AUC), a row's loss is its first-order share in it, and may be negative.
    """

    name: str
    label: Message
    meaning: Message
    task: Literal["regression", "classification"]
    losses: Callable[[Scored], np.ndarray] | None = None
    formula: Callable[[Scored], float] | None = None
    best: Literal["low", "high", "zero"] = "low"  # a high one is 1 minus the mean loss
    root: bool = False  # it is the square root of the mean loss
    unit: Literal["target", "percent", "share", "none"] = "none"  # a share lies from 0 to 1
    in_full: Message | None = None  # its name within a sentence of a paper
    needs: str = "test rows whose targets differ"  # what it is undefined without
    on_fits: bool = True  # whether it means anything on the training rows

    @property
    def higher_is_better(self) -> bool:
        return self.best == "high"

    def score(self, scored: Scored) -> float:
        """NaN where the metric is undefined."""
        if self.formula:
            return float(self.formula(scored))
        score = self.from_mean_loss(float(self.row_losses(scored).sum()) / len(scored.actual))
        # Rounding error must not take a share past its limits, or break a tie.
        return round(score, 12) + 0.0 if self.unit == "share" else score

    def row_losses(self, scored: Scored) -> np.ndarray:
        assert self.losses is not None
        return self.losses(scored)

    def from_mean_loss(self, mean: float) -> float:
        return mean**0.5 if self.root else 1 - mean if self.higher_is_better else mean

    def loss(self, score: Any) -> Any:
        """A score turned so that lower is better, and 0 is perfect."""
        return 1 - score if self.higher_is_better else score


def _divided(values: Any, by: Any) -> Any:
    """NaN where the divisor is zero or absent."""
    return values / np.where(by, by, np.nan) if by is not None else values * np.nan


def _symmetric_errors(s: Scored) -> np.ndarray:
    size = np.abs(s.actual) + np.abs(s.output)
    return 2 * np.abs(s.error) / np.where(size > 0, size, 1)


def _unexplained(s: Scored) -> np.ndarray:
    return _divided(s.error**2, s.actual.var() * (np.ptp(s.actual) > 0))


def _skill(s: Scored) -> float:
    simplest = None if s.reference is None else np.abs(s.actual - s.reference).mean()
    return 1 - _divided(np.abs(s.error).mean(), simplest)


def _kling_gupta(s: Scored) -> float:
    """Gupta and others (2009)."""
    if not (np.ptp(s.actual) > 0 and np.ptp(s.output) > 0):
        return np.nan
    spread, level = s.output.std() / s.actual.std(), _divided(s.output.mean(), s.actual.mean())
    correlation = correlations(s.output[:, None], s.actual)[0]
    return 1 - float(np.linalg.norm([correlation - 1, spread - 1, level - 1]))


def _mean_over_classes(by_class: list[np.ndarray], rows: int) -> np.ndarray:
    return np.mean(by_class, axis=0) if by_class else np.full(rows, np.nan)


def _balanced_errors(s: Scored) -> np.ndarray:
    shares = []
    for member, called in zip(s.is_class.T, s.is_called.T, strict=True):
        if member.any():
            recall = called[member].mean()
            shares.append(1 - recall - member * (called - recall) / member.mean())
    return _mean_over_classes(shares, len(s.actual))


def _f1_losses(s: Scored) -> np.ndarray:
    shares = []
    for code in s.judged_classes:
        member, called = s.is_class[:, code], s.is_called[:, code]
        hits, chances = 2.0 * (member & called), 1.0 * member + called
        if chances.any():
            f1 = hits.sum() / chances.sum()
            shares.append(1 - f1 - (hits - f1 * chances) / chances.mean())
    return _mean_over_classes(shares, len(s.actual))


def _auc_losses(s: Scored) -> np.ndarray:
    """From DeLong's placements: how well each row is ranked against the other classes' rows."""
    shares = []
    for code in s.judged_classes:
        member, score = s.is_class[:, code], s.output[:, code]
        if member.any() and not member.all():
            placed = np.empty(len(score))
            placed[member] = _share_below(score[member], score[~member])
            placed[~member] = 1 - _share_below(score[~member], score[member])
            auc, share = placed[member].mean(), np.where(member, member.mean(), 1 - member.mean())
            shares.append(1 - auc - (placed - auc) / share)
    return _mean_over_classes(shares, len(s.actual))


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Ties count half."""
    others = np.sort(others)
    return (others.searchsorted(values) + others.searchsorted(values, "right")) / (2 * len(others))


def _log_losses(s: Scored) -> np.ndarray:
    return -np.log(np.maximum(s.output[s.is_class], SMALLEST_PROBABILITY))


_DECLARED = (
    Metric(
        "mae",
        Message("MAE"),
        Message("mean absolute error: the usual size of an error, in the target's unit"),
        "regression",
        lambda s: np.abs(s.error),
        unit="target",
        in_full=Message("the mean absolute error (MAE)"),
    ),
    Metric(
        "mape",
        Message("MAPE"),
        Message("mean absolute percentage error: the error as a share of the actual value"),
        "regression",
        lambda s: _divided(np.abs(s.error), np.abs(s.actual)),
        unit="percent",
        in_full=Message("the mean absolute percentage error (MAPE)"),
        needs="targets that are never zero",
    ),
    Metric(
        "r2",
        Message("R²"),
        Message("the share of the target's variance that is explained; 1 is perfect"),
        "regression",
        _unexplained,
        best="high",
        in_full=Message("the coefficient of determination (R²)"),
    ),
    Metric(
        "rmse",
        Message("RMSE"),
        Message("root mean squared error: like MAE, but large errors count more"),
        "regression",
        lambda s: s.error**2,
        root=True,
        unit="target",
        in_full=Message("the root mean squared error (RMSE)"),
    ),
    Metric(
        "skill",
        Message("Skill"),
        Message("the share of error saved against the last value, or the mean of unordered rows"),
        "regression",
        formula=_skill,
        best="high",
        on_fits=False,
    ),
    Metric(
        "smape",
        Message("sMAPE"),
        Message("symmetric MAPE: the error as a share of the mean of actual and predicted"),
        "regression",
        _symmetric_errors,
        unit="percent",
        in_full=Message("the symmetric mean absolute percentage error (sMAPE)"),
    ),
    Metric(
        "mase",
        Message("MASE"),
        Message("mean absolute scaled error: the error divided by the usual past change"),
        "regression",
        lambda s: _divided(np.abs(s.error), s.scale),
        in_full=Message("the mean absolute scaled error (MASE)"),
        needs="rolling folds, and a target that changed in the training rows",
        on_fits=False,
    ),
    Metric(
        "nse",
        Message("NSE"),
        Message("Nash-Sutcliffe efficiency, which has the same formula as R² here"),
        "regression",
        _unexplained,
        best="high",
        in_full=Message("the Nash-Sutcliffe efficiency (NSE)"),
    ),
    Metric(
        "kge",
        Message("KGE"),
        Message("Kling-Gupta efficiency: agreement in correlation, spread and mean; 1 is perfect"),
        "regression",
        formula=_kling_gupta,
        best="high",
    ),
    Metric(
        "bias",
        Message("Bias"),
        Message("the mean of predicted minus actual; above 0, the model predicts too much"),
        "regression",
        formula=lambda s: s.error.mean(),
        best="zero",
        unit="target",
    ),
    Metric(
        "accuracy",
        Message("Accuracy"),
        Message("the share of rows that get the right class"),
        "classification",
        lambda s: 1.0 * (s.output.argmax(axis=1) != s.actual),
        best="high",
        unit="share",
        in_full=Message("accuracy"),
    ),
    Metric(
        "f1",
        Message("F1"),
        Message("how well a class is found without false alarms; 1 is perfect"),
        "classification",
        _f1_losses,
        best="high",
        unit="share",
        in_full=Message("the F1 score"),
    ),
    Metric(
        "auc",
        Message("AUC"),
        Message("the chance that a row of a class is ranked above another row; 0.5 is guessing"),
        "classification",
        _auc_losses,
        best="high",
        unit="share",
        in_full=Message("the area under the ROC curve (AUC)"),
    ),
    Metric(
        "balanced_accuracy",
        Message("Balanced accuracy"),
        Message("accuracy when every class counts equally, however rare it is"),
        "classification",
        _balanced_errors,
        best="high",
        unit="share",
        in_full=Message("balanced accuracy"),
    ),
    Metric(
        "log_loss",
        Message("Log loss"),
        Message("a penalty for giving the right class a low probability; 0 is perfect"),
        "classification",
        _log_losses,
        in_full=Message("the log loss"),
    ),
)
METRICS = {metric.name: metric for metric in _DECLARED}
USUAL = {"regression": METRICS["mae"], "classification": METRICS["accuracy"]}  # always defined


def metrics_for(task: str) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.task == task]


def scores(scored: Scored) -> dict[str, float]:
    """Every metric of the task."""
    return {metric.name: metric.score(scored) for metric in metrics_for(scored.task)}


def chosen_metric(asked: str | None, class_rows: np.ndarray) -> Metric:
    """The metric to rank by. `class_rows` counts each class's rows, and is empty for numbers."""
    task = "classification" if len(class_rows) else "regression"
    if asked is None:
        sizeable = class_rows[class_rows >= FEWEST_IN_CLASS]
        imbalanced = len(sizeable) and sizeable.max() >= IMBALANCE * sizeable.min()
        return METRICS["auc"] if imbalanced else USUAL[task]
    name = "_".join(asked.lower().replace("²", "2").replace("-", " ").split())
    usable = {metric.name: metric for metric in metrics_for(task) if metric.losses}
    name = {"logloss": "log_loss", "roc_auc": "auc", "r_squared": "r2"}.get(name, name)
    if name in usable:
        return usable[name]
    if name in METRICS:
        raise InputError(f"--metric {asked} cannot rank models here. Use {', '.join(usable)}.")
    raise unknown("metric", asked, usable)


def confusion(scored: Scored) -> np.ndarray:
    """Counts by actual class (rows) and predicted class (columns)."""
    return scored.is_class.T.astype(int) @ scored.is_called
