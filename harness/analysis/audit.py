"""How much better each leaking evaluation makes a model look. Only `audit` has those scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from harness.analysis.comparison import Comparison, compare
from harness.analysis.evidence import scored_rows
from harness.protocol.metrics import Metric, metrics_for
from harness.results import Results, scored
from harness.results.tables import AuditRow, frame_of

PERFECT = 1e9  # a factor beyond this is a division by rounding error

Tables = tuple[pd.DataFrame, pd.DataFrame]  # a leaderboard and its predictions


class Practice(StrEnum):
    """A way to evaluate: the `evaluation` column."""

    HONEST = "honest"
    IN_SAMPLE = "in-sample"
    SHUFFLED = "shuffled"
    TUNED_ON_TEST = "tuned-on-test"


@dataclass(frozen=True)
class Flattery:
    """What one practice does. A factor is the honest error ÷ its error: inf for a perfect fit."""

    practice: Practice
    models: int
    model: str  # the one with the largest factor
    factor: float
    score: float
    honest_score: float
    median: float
    median_same_rows: float


@dataclass(frozen=True)
class Audit:
    comparison: Comparison  # the honest one
    practices: list[Flattery]


def compare_practices(results: Results, leaking: Mapping[Practice, Tables]) -> Audit | None:
    """Compare the honest `results` as in a bench, and add the table `audit`."""
    comparison = compare(results)
    metric = comparison.evidence.metric if comparison else results.metric
    every = {Practice.HONEST: (results.leaderboard, results.predictions), **leaking}
    rows = [row for each in every.items() for row in _rows(results, metric, *each)]
    order = results.leaderboard["model"].tolist()
    table = frame_of(AuditRow, sorted(rows, key=lambda row: order.index(row["model"])))
    results.tables["audit"] = table
    return Audit(comparison, list(_flatteries(scored(table), metric))) if comparison else None


def _rows(
    results: Results, metric: Metric, practice: Practice, tables: Tables
) -> Iterator[AuditRow]:
    board, predictions = tables
    predictions = predictions.dropna(subset="predicted")  # a series model's first periods
    honest = metric.loss(results.leaderboard.set_index("model")[metric.name])
    metrics = [each for each in metrics_for(metric.task) if each.name != "skill"]
    shared = predictions["row"].isin(results.predictions["row"]).to_numpy()
    if "scale" in results.predictions and practice is not Practice.HONEST:
        predictions = predictions.assign(scale=_honest_scales(results.predictions, predictions))
    truth = scored_rows(predictions, results.run["dataset"])
    positions = predictions.groupby(["model", "seed"]).indices

    def mean(own: Metric, runs: list[np.ndarray]) -> float:
        scores = [own.score(truth[rows]) for rows in runs if len(rows)]
        return float(np.mean(scores)) if scores else np.nan

    for model, status, reason in board[["model", "status", "reason"]].to_numpy():
        runs = [rows for key, rows in positions.items() if key[0] == model and status == "ok"]
        same_rows = mean(metric, [rows[shared[rows]] for rows in runs])
        yield AuditRow(
            model=model,
            evaluation=practice.value,
            leaking=practice is not Practice.HONEST,
            metrics={each.name: mean(each, runs) for each in metrics},
            status=status,
            reason=reason,
            flattery=_factor(honest[model], metric.loss(mean(metric, runs))),
            flattery_same_rows=_factor(honest[model], metric.loss(same_rows)),
        )


def _honest_scales(honest: pd.DataFrame, predictions: pd.DataFrame) -> pd.Series:
    """MASE's divisor as in the honest folds; for a row that they do not test, its group's mean."""
    by_row = predictions["row"].map(honest.groupby("row")["scale"].mean())
    by_group = honest.groupby(honest["group"].fillna(""))["scale"].mean()
    return by_row.fillna(predictions["group"].fillna("").map(by_group)).fillna(by_group.mean())


def _factor(honest: float, claimed: float) -> float:
    if np.isclose(honest, claimed, rtol=1e-9, atol=0):
        return 1.0
    return honest / claimed if honest < claimed * PERFECT else np.nan


def _flatteries(ran: pd.DataFrame, metric: Metric) -> Iterator[Flattery]:
    ran = ran.dropna(subset=metric.name).set_index("model")
    honest = ran.loc[ran["evaluation"] == Practice.HONEST, metric.name]
    for practice in (each for each in Practice if each is not Practice.HONEST):
        if len(rows := ran[ran["evaluation"] == practice]):
            factors = rows["flattery"].fillna(np.inf)
            model = str(factors.idxmax())
            yield Flattery(
                practice,
                len(rows),
                model,
                factors[model],
                rows.loc[model, metric.name],
                honest[model],
                float(np.median(factors)),
                float(np.median(rows["flattery_same_rows"].fillna(np.inf))),
            )
