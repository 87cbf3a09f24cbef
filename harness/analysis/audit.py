"""How far each paper-style evaluation flatters. Its numbers go into the `audit` table alone."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from harness.analysis.intervals import scorer
from harness.analysis.verdict import judge
from harness.analysis.wording import continued, metric_name, metric_value
from harness.protocol import metrics
from harness.results import Results, scored

HONEST, IN_SAMPLE, SHUFFLED, TUNED_ON_TEST = "honest", "in-sample", "shuffled", "tuned-on-test"
PRACTICES = {
    IN_SAMPLE: "Scoring the rows that a model was fitted on",
    SHUFFLED: "Shuffling the rows",
    TUNED_ON_TEST: "Tuning on the test rows",
}
PERFECT = 1e9  # a factor beyond this is a division by rounding error

Tables = tuple[pd.DataFrame, pd.DataFrame]  # a leaderboard and its predictions


def judge_audit(results: Results, flattering: Mapping[str, Tables]) -> None:
    """`results` is honest; `flattering` holds each other evaluation's board and predictions."""
    judge(results)
    classes = results.run["dataset"]["classes"] or ()
    tested = results.predictions["row"].unique()
    parts = [
        _rows(name, tables, classes, tested)
        for name, tables in {
            HONEST: (results.leaderboard, results.predictions),
            **flattering,
        }.items()
    ]
    audit = pd.concat(parts, ignore_index=True)
    honest = audit["model"].map(parts[0].set_index("model")["loss"])
    for factor, loss in {"flattery": "loss", "flattery_same_rows": "same"}.items():
        ratio = (honest / audit[loss]).mask(honest == audit.pop(loss), 1.0)
        audit[factor] = ratio.where(ratio < PERFECT)
    order = pd.Index(results.leaderboard["model"]).get_indexer(audit["model"])
    audit = audit.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)
    results.tables["audit"] = audit
    ran = scored(audit)
    sentences = [
        _describe(name, rows, ran, results.metric.name)
        for name in PRACTICES
        if len(rows := ran[ran["evaluation"] == name])
    ]
    if sentences:
        sentences.append("Those scores leak: they are never evidence of accuracy.")
        results.verdict[0] = continued("Evaluated honestly,", results.verdict[0])
        results.verdict.insert(0, " ".join(sentences))


def _rows(name: str, tables: Tables, classes: Sequence[object], tested: np.ndarray) -> pd.DataFrame:
    """One evaluation's scores, with its loss on all its rows and on those tested honestly."""
    board, predictions = tables
    predictions = predictions.dropna(subset="predicted")  # a series model's first periods
    shared = predictions["row"].isin(tested).to_numpy()
    runs = predictions.groupby(["model", "seed"]).indices
    score, records = scorer(predictions, classes), []
    for (model, _), rows in runs.items():
        scores, same = score(rows), rows[shared[rows]]
        on_same_rows = _loss(score(same)) if len(same) else np.nan
        records.append({"model": model, **scores, "loss": _loss(scores), "same": on_same_rows})
    names = [name for name in metrics.METRICS if name in board]
    columns = ["model", *(name for name in names if name != "skill"), "loss", "same"]
    means = pd.DataFrame(records, columns=columns).groupby("model").mean().astype(float)
    means = means[means.index.isin(scored(board)["model"])]
    labels = board[["model"]].assign(evaluation=name, leaking=name != HONEST)
    return labels.join(means, on="model").join(board[["status", "reason"]])


def _loss(scores: Mapping[str, float]) -> float:
    return scores["mae"] if "mae" in scores else 1 - scores["accuracy"]


def _describe(name: str, rows: pd.DataFrame, ran: pd.DataFrame, metric: str) -> str:
    factors = rows.set_index("model")["flattery"].fillna(np.inf)
    model, largest, median = factors.idxmax(), factors.max(), np.median(factors)
    if largest < 1.005:
        return f"{PRACTICES[name]} flatters no model here."
    values = ran[ran["model"] == model].set_index("evaluation")[metric]
    claimed, honest = (metric_value(metric, values[each]) for each in (name, HONEST))
    size = f"by a factor of {largest:.3g} ({metric_name(metric)} {claimed} for an honest {honest})"
    if np.isinf(largest):
        size = f"to a perfect fit (its honest {metric_name(metric)} is {honest})"
    text = f"{PRACTICES[name]} flatters {model}{' most' * (len(rows) > 1)}, {size}"
    if len(rows) == 1 or np.isinf(median):
        return f"{text}."
    typical = f"the median factor is {median:.3g}"
    on_same_rows = np.median(rows["flattery_same_rows"].fillna(np.inf))
    if f"{on_same_rows:.3g}" != f"{median:.3g}":
        typical += f", or {on_same_rows:.3g} on the rows that were tested honestly"
    return f"{text}; {typical}."
