"""What each run holds: results turned into names, tags, parameters and metrics."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from harness.analysis.standing import leaks
from harness.results import Results

Point = tuple[str, float, int]  # a metric's name, value and step

_TAGS = [
    "model",
    "dataset",
    "status",
    "reason",
    "family",
    "base",
    "tuner",
    "knew",
    "tied_with_best",
]
_PARAMS = ["budget", "seeds"]
_COSTS = {"seconds", "evaluations"}  # true even of an evaluation that leaks


@dataclass
class Record:
    name: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[Point] = field(default_factory=list)
    failed: bool = False


def parent(results: Results) -> Record:
    """The command as a whole. It has no scores, so that sorting by one ranks only models."""
    run = results.run
    tags = _shared_tags(results) | {"mlflow.note.content": "\n\n".join(results.verdict)}
    params = _flat(run.get("settings", {})) | _flat(run.get("protocol", {}), "protocol.")
    params |= _flat(run.get("dataset", {}), "dataset.")
    return Record(
        name=_named(results, f"{results.command} {results.name}"),
        tags=_texts(tags | _flat(run.get("versions", {}), "version.")),
        params=_texts(params),
        metrics=_kept(results, [("expected_mape", run.get("expected_mape"), 0)]),
    )


def children(results: Results) -> Iterator[Record]:
    """One record for each row of the leaderboard."""
    folds, trials = _by_model(results.table("folds")), _by_model(results.trials)
    for row in results.leaderboard.to_dict("records"):
        model = row["model"]
        points = [(str(name), row[name], 0) for name in row if name not in _TAGS + _PARAMS]
        params = {name: row.get(name) for name in _PARAMS}
        if model in folds and row["status"] == "ok":
            points += _fold_errors(folds[model], results.metric)
            params |= _chosen(folds[model])
        if model in trials and "dataset" not in trials[model]:  # a suite's losses differ in unit
            points += _tuning_curve(trials[model])
        yield Record(
            name=_named(results, model),
            tags=_texts(_shared_tags(results) | {n: row[n] for n in _TAGS if n in row}),
            params=_texts(params),
            metrics=_kept(results, points),
            failed=row["status"] in ("failed", "timeout"),
        )


def headline_metrics(results: Results) -> list[str]:
    """Their names in MLflow, the one that models are ranked by first."""
    names = ["mae", "mape", "r2"] if results.metric == "mae" else ["accuracy", "f1", "auc"]
    ranks = ["mean_rank"] if "mean_rank" in results.leaderboard else []
    return [_metric_name(results, name) for name in ranks + names]


def _named(results: Results, name: str) -> str:
    return f"{name} (leaking)" if leaks(results) else name


def _metric_name(results: Results, name: str) -> str:
    """Scores that leak get names of their own, so no sort or chart mixes them with honest ones."""
    return _key(f"leaking_{name}" if leaks(results) and name not in _COSTS else name)


def _shared_tags(results: Results) -> dict[str, Any]:
    return {
        "command": results.command,
        "dataset": results.name,
        "fingerprint": results.run.get("fingerprint"),
        "leaking": leaks(results),
    }


def _by_model(table: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    return dict(iter(table.groupby("model"))) if len(table) else {}


def _fold_errors(folds: pd.DataFrame, metric: str) -> list[Point]:
    name = "fold_mae" if metric == "mae" else "fold_error_rate"
    return [(name, loss, int(fold)) for fold, loss in folds.groupby("fold")["loss"].mean().items()]


def _chosen(folds: pd.DataFrame) -> dict[str, Any]:
    """The parameters of the last fold, which over time is the one that saw the most data."""
    params = folds.loc[folds["fold"].idxmax(), "params"]
    return json.loads(params) if isinstance(params, str) else {}


def _tuning_curve(trials: pd.DataFrame) -> list[Point]:
    """The best inner loss so far, averaged over searches, where it changes and at its end."""
    searches = [name for name in ("fold", "seed") if name in trials]
    losses = trials.groupby(["trial", *searches], dropna=False)["loss"].min().unstack(searches)
    curve = losses.cummin().ffill().mean(axis=1)
    corners = curve[(curve.diff() != 0) | (curve.index == curve.index[-1])]
    return [("best_inner_loss", loss, int(trial)) for trial, loss in corners.items()]


def _kept(results: Results, points: list[tuple[str, Any, int]]) -> list[Point]:
    """The points that are numbers; an undefined metric is left out."""
    return [
        (_metric_name(results, name), float(value), step)
        for name, value, step in points
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    ]


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    return {f"{prefix}{name}": value for name, value in values.items()}


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    texts = {_key(name): _text(value) for name, value in values.items()}
    return {
        name: text for name, text in texts.items() if text not in ("null", "NaN", "[]", "{}", "")
    }


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # a CSV column with gaps holds its counts as floats
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _key(name: str) -> str:
    """A name that MLflow accepts.

    >>> _key("产量,万吨 (R&D %)")
    '产量_万吨 _R_D __'
    """
    return re.sub(r"[^\w.\- ]|^\.", "_", name)[:250]
