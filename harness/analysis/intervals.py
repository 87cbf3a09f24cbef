"""The leaderboard's uncertainty: intervals, the spread over seeds, and scores without breaks."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from harness.analysis.evidence import Evidence
from harness.analysis.significance import ALPHA
from harness.protocol import metrics

JACKKNIFE_BLOCKS = 20
LARGE = 2_000  # from this many shuffled rows on, each block is big enough to be scored alone
SHARES = ("accuracy", "f1", "auc", "balanced_accuracy")
WIDEST = 10  # the largest half-width on the log scale, so that bounds stay finite

Scorer = Callable[[np.ndarray], dict[str, float]]


def uncertainty(
    evidence: Evidence, board: pd.DataFrame, classes: Sequence[object], breaks: Sequence[object]
) -> pd.DataFrame:
    """The columns to add to `board`, which holds the models that ran, best first."""
    predictions = evidence.predictions
    score = scorer(predictions, classes)
    count = min(evidence.units, JACKKNIFE_BLOCKS)
    block, seed = evidence.merged(count), predictions["seed"].to_numpy()
    unbroken = None if classes else _unbroken(evidence, breaks)
    quantile = stdtrit(max(count - 1, 1), 1 - ALPHA / 2)
    tested = predictions["row"].nunique()
    alone = evidence.cv == "kfold" and tested >= LARGE
    records = []
    for index, entry in enumerate(board.to_dict("records")):
        rows = np.flatnonzero(evidence.model == index)
        if classes:  # AUC is many times quicker on sorted rows
            rows = rows[predictions[f"p_{classes[-1]}"].to_numpy()[rows].argsort()]
        record = {}
        for name, error in _standard_errors(score, rows, block[rows], alone).items():
            error *= np.sqrt(evidence.horizon)  # overlapping origins repeat each other
            bounds = _interval(name, entry[name], error, quantile, tested)
            record[f"{name}_low"], record[f"{name}_high"] = bounds
        by_seed = [rows[seed[rows] == value] for value in pd.unique(seed[rows])]
        if len(by_seed) > 1:
            for name, values in _scores(score, by_seed).items():
                record[f"{name}_sd"] = values.std(ddof=1)
            if entry.get("mae"):
                record["skill_sd"] = record["mae_sd"] * (1 - entry["skill"]) / entry["mae"]
        if unbroken is not None and unbroken[rows].any():
            scores = score(rows[unbroken[rows]])
            record |= {f"{name}_without_breaks": scores[name] for name in ("mae", "mape")}
        records.append(record)
    return pd.DataFrame(records, index=board.index)


def scorer(predictions: pd.DataFrame, classes: Sequence[object]) -> Scorer:
    """A function from positions in `predictions` to their metrics."""
    if not classes:
        actual, output = (predictions[name].to_numpy(float) for name in ("actual", "predicted"))
        return lambda rows: metrics.scores(metrics.Scored(actual[rows], output[rows]))
    codes = pd.Index(classes).get_indexer(pd.Index(predictions["actual"]))
    output = predictions.reindex(columns=[f"p_{label}" for label in classes]).to_numpy(float)
    return lambda rows: metrics.scores(metrics.Scored(codes[rows], output[rows]))


def _scores(score: Scorer, parts: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Each metric on each part. Skill is left out: it needs the baseline's predictions."""
    scores = [score(part) for part in parts]
    return {
        name: np.array([each[name] for each in scores])
        for name in scores[0]
        if name not in ("skill", "kge", "bias", "mase", "nse")
    }


def _standard_errors(
    score: Scorer, rows: np.ndarray, block: np.ndarray, alone: bool
) -> dict[str, float]:
    """By the jackknife over blocks or, faster, from the scores of each block `alone`."""
    present = np.flatnonzero(np.bincount(block))
    if len(present) < 2:
        return dict.fromkeys(_scores(score, [rows]), np.nan)
    scores = _scores(score, [rows[(block == each) == alone] for each in present])
    scale = (len(present) - 1) ** (-0.5 if alone else 0.5)
    defined = {name: values[np.isfinite(values)] for name, values in scores.items()}
    return {name: scale * kept.std() if len(kept) > 1 else np.nan for name, kept in defined.items()}


def _interval(
    name: str, value: float, error: float, quantile: float, rows: int
) -> tuple[float, float]:
    """Wilson's interval for a share; for an error, or 1 - R², a t interval on the log scale."""
    if np.isnan(value + error):
        return np.nan, np.nan
    if name in SHARES:
        effective_rows = min(rows, value * (1 - value) / error**2) if error else rows
        pull = quantile**2 / (effective_rows or rows)
        centre = (value + pull / 2) / (1 + pull)
        half = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
        return float(np.clip(centre - half, 0, value)), float(np.clip(centre + half, value, 1))
    size = 1 - value if name == "r2" else value
    factor = np.exp(min(quantile * error / size, WIDEST)) if size > 0 else 1.0
    low, high = size / factor, size * factor
    return (1 - high, 1 - low) if name == "r2" else (low, high)


def _unbroken(evidence: Evidence, breaks: Sequence[object]) -> np.ndarray | None:
    """The predictions that neither land on a break nor reach across one; None if all are so."""
    if not breaks:
        return None
    predictions = evidence.predictions
    broken = predictions["time"].isin([*breaks, *map(str, breaks)])
    if evidence.horizon > 1:
        first = predictions["step"].where(broken).groupby(evidence.unit).transform("min")
        broken = predictions["step"] >= first
    return ~broken.to_numpy(bool) if broken.any() else None
