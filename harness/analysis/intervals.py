"""The leaderboard's uncertainty: intervals, the spread over seeds, and scores without breaks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from harness.analysis.evidence import Evidence
from harness.analysis.significance import uncorrected
from harness.protocol.metrics import Metric, metrics_for

JACKKNIFE_BLOCKS = 20
LARGE = 2_000  # from this many shuffled rows on, each block is big enough to be scored alone


def uncertainty(evidence: Evidence, board: pd.DataFrame, breaks: Sequence[object]) -> pd.DataFrame:
    """The columns to add to `board`, which holds the models that ran, best first."""
    scored = evidence.scored
    # Skill needs the baseline's predictions, which the results may lack.
    metrics = [m for m in metrics_for(scored.task) if m.name in board and m.name != "skill"]
    unbroken = _unbroken(evidence, breaks) if scored.task == "regression" else None
    records = []
    for runs, (_, entry) in zip(evidence.runs, board.iterrows(), strict=True):
        rows = np.concatenate(runs)
        record = _intervals(evidence, rows, {metric: entry[metric.name] for metric in metrics})
        if len(runs) > 1:
            spreads = _scores(evidence, metrics, runs).std(axis=0, ddof=1)
            record |= {f"{m.name}_sd": sd for m, sd in zip(metrics, spreads, strict=True)}
            if entry.get("mae"):
                record["skill_sd"] = record["mae_sd"] * (1 - entry["skill"]) / entry["mae"]
        if unbroken is not None and unbroken[rows].any():
            kept = scored[rows[unbroken[rows]]]
            for metric in (m for m in metrics if m.name in ("mae", "mape", evidence.metric.name)):
                record[f"{metric.name}_without_breaks"] = metric.score(kept)
        records.append(record)
    return pd.DataFrame(records, index=board.index)


def _scores(
    evidence: Evidence, metrics: Sequence[Metric], parts: Sequence[np.ndarray]
) -> np.ndarray:
    """A row for each part of the predictions, and a column for each metric."""
    chosen = (evidence.scored[part] for part in parts)
    return np.array([[metric.score(part) for metric in metrics] for part in chosen])


def _intervals(
    evidence: Evidence, rows: np.ndarray, values: dict[Metric, float]
) -> dict[str, float]:
    """By the jackknife over blocks or, faster, from the scores of each block alone."""
    ends = {f"{metric.name}_{end}": np.nan for metric in values for end in ("low", "high")}
    if evidence.scored.task == "classification":  # AUC is many times quicker on sorted rows
        rows = rows[evidence.scored.output[rows, -1].argsort()]
    count = min(evidence.blocks, JACKKNIFE_BLOCKS)
    block = evidence.merged(count)[rows]
    if len(present := np.unique(block)) < 2:
        return ends
    alone = evidence.cv == "kfold" and evidence.units >= LARGE
    scores = _scores(evidence, list(values), [rows[(block == each) == alone] for each in present])
    correction = evidence.correction(count) or uncorrected
    observations = int(evidence.observation.max()) + 1
    for (metric, value), own in zip(values.items(), scores.T, strict=True):
        if len(own := own[np.isfinite(own)]) < 2 or np.isnan(value):
            continue
        inflation, degrees = map(np.mean, correction(own[:, None]))
        if np.isfinite(inflation):
            error = own.std() * (len(present) - 1) ** (-0.5 if alone else 0.5) * inflation**0.5
            quantile = stdtrit(degrees, 1 - evidence.alpha / 2)
            low, high = _interval(metric, value, error, quantile, observations)
            ends[f"{metric.name}_low"], ends[f"{metric.name}_high"] = low, high
    return ends


def _interval(
    metric: Metric, value: float, error: float, quantile: float, rows: int
) -> tuple[float, float]:
    """Wilson's interval for a share, and Student's for the rest: on the log scale, for a loss."""
    if metric.unit == "share":
        effective_rows = min(rows, value * (1 - value) / error**2) if error else rows
        pull = quantile**2 / (effective_rows or rows)
        centre = (value + pull / 2) / (1 + pull)
        half = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
        return float(np.clip(centre - half, 0, value)), float(np.clip(centre + half, value, 1))
    if metric.best == "zero":
        return value - quantile * error, value + quantile * error
    size = metric.loss(value)
    half = quantile * error / size if size > 0 else 0.0
    factor = np.exp(half) if half < 1 else np.e * half  # the log scale suits only a moderate width
    low, high = sorted([metric.loss(size / factor), metric.loss(size * factor)])
    return low, high


def _unbroken(evidence: Evidence, breaks: Sequence[object]) -> np.ndarray | None:
    """The predictions that neither land on a break nor reach across one; None if all are so."""
    if not breaks:
        return None
    predictions = evidence.predictions
    broken = predictions["time"].isin([*breaks, *map(str, breaks)])
    if evidence.cv == "rolling":
        first = predictions["step"].where(broken).groupby(predictions["fold"]).transform("min")
        broken = predictions["step"] >= first
    return ~broken.to_numpy(bool) if broken.any() else None
