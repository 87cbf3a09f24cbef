"""What each run holds: results turned into names, tags, parameters, metrics and descriptions."""

import json
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import pandas as pd

from harness.messages import Message, figure
from harness.protocol.metrics import Metric
from harness.results import Results, scored
from harness.results.tables import SCHEMAS
from harness.settings import RUNNING, Settings

Point = tuple[str, float, int]  # a metric's name, value and step

_TAGS = "model dataset status reason family base tuner start searched knew tied_with_best"
_PARAMS = ["budget", "seeds"]
_COSTS = {"seconds", "evaluations"}  # true even of an evaluation that leaks
_LONGEST_NAME = 200
_LONGEST_DESCRIPTION = 5000  # what MLflow 2 takes
_MOST_FORECAST_POINTS = 1000


@dataclass
class Record:
    name: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[Point] = field(default_factory=list)
    note: str = ""  # Markdown
    seconds: float = 0
    failed: bool = False


def files_without_rows(results: Results) -> list[str]:
    """The files that may leave this computer unasked."""
    return [
        f"{name}.csv"
        for name, table in results.tables.items()
        if name in SCHEMAS and SCHEMAS[name].no_rows and "actual" not in table
    ]


def parent(results: Results, earlier: Sequence[Record] = ()) -> Record:
    """The command as a whole. It has no scores, so that sorting by one ranks only models.

    `earlier` are the commands on this data set so far, newest first.
    """
    run = results.run
    params = _flat(run.get("settings", {})) | _flat(run.get("protocol", {}), "protocol.")
    params |= _flat(run.get("dataset", {}), "dataset.")
    tags = _shared_tags(results) | _flat(run.get("versions", {}), "version.")
    points = [("expected_mape", run.get("expected_mape"), 0), *_forecast_points(results.forecast)]
    record = Record("", _texts(tags), _texts(params), _kept(results, points))
    record.name = _parent_name(results, record, earlier)
    return record


def children(results: Results) -> Iterator[Record]:
    """One record for each row of the leaderboard."""
    folds, trials = _by_model(results.table("folds")), _by_model(results.trials)
    periods, run = _fold_periods(results), results.run
    shared = {
        "seed": run.get("settings", {}).get("seed"),
        "target": run.get("dataset", {}).get("target"),
    }
    for row in results.leaderboard.to_dict("records"):
        model = row["model"]
        tags = {name: row[name] for name in _TAGS.split() if name in row}
        points = [(str(name), row[name], 0) for name in row if name not in [*tags, *_PARAMS]]
        params: dict[str, Any] = {}
        words: list[Message] = []
        if model in folds and row["status"] == "ok":
            points += _fold_errors(folds[model], results.metric, periods)
            params, words = _chosen(folds[model], results.saved.get(model))
            words += [_axis_note()] if periods else []
        if model in trials and "dataset" not in trials[model]:  # a suite's losses differ in unit
            points += _tuning_curve(trials[model])
        tags |= {"recommended": model == _recommended(results)}
        yield Record(
            name=_marked(results, model),
            tags=_texts(_shared_tags(results) | tags),
            params=_texts(params | shared | {name: row.get(name) for name in _PARAMS}),
            metrics=_kept(results, points),
            note="\n\n".join(words),
            seconds=row["seconds"] if pd.notna(row.get("seconds")) else 0,
            failed=row["status"] in ("failed", "timeout"),
        )


def headline_metrics(results: Results) -> list[str]:
    """Their names in MLflow, the one that models are ranked by first."""
    return [_metric_name(results, name) for name in _headline(results)]


def lower_is_better(results: Results) -> bool:
    """Of the first headline metric."""
    return "mean_rank" in results.leaderboard or not results.metric.higher_is_better


def _headline(results: Results) -> list[str]:
    classes = results.run["task"] == "classification"
    usual = ["accuracy", "f1", "auc"] if classes else ["mae", "mape", "r2"]
    ranks = ["mean_rank"] if "mean_rank" in results.leaderboard else []
    return list(dict.fromkeys([*ranks, results.metric.name, *usual]))


def _recommended(results: Results) -> str | None:
    """The model to use: the one that forecasts, the one that the verdict names, or the best."""
    named = results.run.get("forecast", {}).get("model") or results.run.get("recommended")
    return named or next(iter(scored(results.leaderboard).get("model", [])), None)


def _parent_name(results: Results, record: Record, earlier: Sequence[Record]) -> str:
    """Such as `bench: ridge (seed=1, lags=2)`, led by what differs from the command before."""
    unset = _texts(Settings().record())
    options = {
        name: text
        for name, text in _texts(results.run.get("settings", {})).items()
        if text != unset.get(name) and name not in RUNNING
    }
    same_command = (other for other in earlier if other.tags.get("command") == results.command)
    last = next(same_command, record)
    order = sorted(options, key=lambda name: (options[name] == last.params.get(name), name))
    parts = [f"{name}={_short(options[name])}" for name in order]
    if (data := record.tags.get("fingerprint", "")) != last.tags.get("fingerprint", ""):
        changed = sum(options[name] != last.params.get(name) for name in order)
        parts.insert(changed, f"data={data[:6]}")
    head = _marked(results, ": ".join(filter(None, [results.command, _recommended(results)])))
    tail = textwrap.shorten(", ".join(parts), _LONGEST_NAME, placeholder=" …")
    tail, taken = tail and f" ({tail})", {other.name for other in earlier}
    names = (f"{head} #{number}{tail}" if number > 1 else head + tail for number in count(1))
    return next(name for name in names if name not in taken)


def _short(text: str) -> str:
    """A setting's JSON text as one would type it.

    >>> _short('["naive", "ridge"]'), _short('{"svr": {"C": 1}}')
    ('naive,ridge', 'svr.C:1')
    """
    text = re.sub(r'["{}\[\]]|(?<=[,:]) ', "", text.replace('": {', "."))
    return text if len(text) <= 60 else f"{text[:59]}…"


def _marked(results: Results, name: str) -> str:
    return f"{name} (leaking)" if results.leaking else name


def _metric_name(results: Results, name: str) -> str:
    """Scores that leak get names of their own, so no sort or chart mixes them with honest ones."""
    return _key(f"leaking_{name}" if results.leaking and name not in _COSTS else name)


def _shared_tags(results: Results) -> dict[str, Any]:
    return {
        "command": results.command,
        "dataset": results.name,
        "fingerprint": results.run.get("fingerprint"),
        "leaking": results.leaking,
    }


def _by_model(table: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    return dict(iter(table.groupby("model"))) if len(table) else {}


def _fold_periods(results: Results) -> dict[Any, int]:
    """Over time, the first period that each fold tests. Empty if folds are not periods."""
    rows = results.predictions
    if results.run.get("protocol", {}).get("cv") != "rolling" or "time" not in rows:
        return {}
    tested = rows[["fold", "time"]].dropna().drop_duplicates()
    first = tested["time"].map(_step).groupby(tested["fold"]).min()
    return first.to_dict() if first.is_unique else {}


def _step(period: object) -> int:
    """A period as a whole number, which is all that MLflow takes for a chart's axis.

    >>> _step("2021"), _step("2021Q3"), _step("2021-07"), _step("-3")
    (2021, 20213, 202107, -3)
    """
    return int(re.sub(r"(?!^-)\D", "", str(period)))


def _axis_note() -> Message:
    return Message(
        "In the chart of errors by fold, the step is the first period that the fold tests, in "
        "digits: 2021 is a year, 20213 a quarter and 202107 a month."
    )


def _fold_errors(folds: pd.DataFrame, metric: Metric, periods: Mapping[Any, int]) -> list[Point]:
    name, means = f"fold_{metric.name}", folds.groupby("fold")["loss"].mean()
    if metric.name == "accuracy":
        name = "fold_error_rate"
    elif metric.higher_is_better:
        means = 1 - means  # the score again, of which folds.csv has the loss
    losses: dict[Any, float] = means.to_dict()
    steps = periods if set(losses) <= set(periods) else {fold: fold for fold in losses}
    return [(name, loss, int(steps[fold])) for fold, loss in losses.items()]


def _chosen(
    folds: pd.DataFrame, saved: Mapping[str, Any] | None
) -> tuple[dict[str, Any], list[Message]]:
    """A model's parameters, and a sentence that says where they were chosen."""
    text = folds.loc[folds["fold"].idxmax(), "params"]
    last = json.loads(text) if isinstance(text, str) else {}
    if saved and (params := saved["params"]):
        note = Message(
            "The parameters are those of the saved model, which learnt from all rows. For the "
            "scores, each fold chose its own from its training rows: `last_fold.*` shows where "
            "the last fold's differ, and folds.csv has every fold's."
        )
        differing = {name: value for name, value in last.items() if params.get(name) != value}
        return params | _flat(differing, "last_fold."), [note]
    note = Message("The parameters are those of the last fold. folds.csv has every fold's.")
    return last, [note] if last else []


def _forecast_points(forecast: pd.DataFrame) -> list[Point]:
    """A line over the periods for each scenario and group, unless there would be too many."""
    if not 0 < len(forecast) <= _MOST_FORECAST_POINTS:
        return []
    columns = ["forecast"] if forecast["group"].notna().any() else ["forecast", "lower", "upper"]
    return [
        (".".join([column, *_labels(row, "scenario", "group")]), row[column], _step(row["time"]))
        for row in forecast.to_dict("records")
        for column in columns
    ]


def _labels(row: Mapping[Any, Any], *columns: str) -> list[str]:
    return [str(row[column]) for column in columns if pd.notna(row[column])]


def description(results: Results, models: str, report: str | None, runs: Mapping[str, str]) -> str:
    """The parent's page, in Markdown. The other arguments are the addresses that it links to."""
    links = [f"[{Message('Compare the models')}]({models})"]
    links += [f"[{Message('Open the report')}]({report})"] if report else []
    paragraphs = [" · ".join(links), *map(_escaped, results.verdict)]
    lines = [line for text in paragraphs for line in (text, "")]
    lines += _forecast_lines(results) if len(results.forecast) else _score_lines(results, runs)
    cut = Message("This page has no room for the rest. The result files have all of it.")
    text = "\n".join(lines)
    if len(text) <= _LONGEST_DESCRIPTION:
        return text
    whole_lines = text[: _LONGEST_DESCRIPTION - len(cut) - 2].rsplit("\n", 1)[0]
    return f"{whole_lines}\n\n{cut}"


def _score_lines(results: Results, runs: Mapping[str, str]) -> list[str]:
    board = scored(results.leaderboard)
    names = [name for name in _headline(results) if name in board]
    rows = [
        [f"[{_escaped(row['model'])}]({runs[row['model']]})", *(_number(row[n]) for n in names)]
        for row in board.to_dict("records")
    ]
    return _table(["model", *(_metric_name(results, name) for name in names)], rows)


def _forecast_lines(results: Results) -> list[str]:
    """A column for each scenario, and a row for each period or, in a panel, each group's last."""
    forecast, key, lead = results.forecast, "time", Message("The forecast, with its interval:")
    if forecast["group"].nunique() > 1:
        key, last = "group", max(forecast["time"], key=_step)
        forecast = forecast[forecast["time"] == last]
        lead = Message("The forecast for {period}, with its interval:", period=last)
    cells: dict[Any, dict[Any, str]] = {}
    for row in forecast.to_dict("records"):
        point, lower, upper = (_number(row[name]) for name in ("forecast", "lower", "upper"))
        text = f"{point} ({lower} – {upper})" if lower and upper else point
        cells.setdefault(row[key], {})[row["scenario"]] = text
    scenarios = list(forecast["scenario"].unique())
    rows = [[_escaped(at), *(own.get(name, "") for name in scenarios)] for at, own in cells.items()]
    return [lead, "", *_table([key, *map(_escaped, scenarios)], rows)]


def _table(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    """MLflow puts no room between the columns, so each cell ends in a wide space."""
    head, *body = (f"| {'&emsp;| '.join(cells)} |" for cells in (header, *rows))
    return [head, "|" + "---|" * len(header), *body]


def _number(value: float) -> str:
    return figure(value) if pd.notna(value) else ""


def _escaped(text: object) -> str:
    """Users' names stay text in Markdown.

    >>> _escaped("gdp_yuan <b> *x* a|b")
    'gdp_yuan &#60;b&#62; &#42;x&#42; a&#124;b'
    """
    special = r"[\\`*\[\]<>|&~$\r\n]|^[#+-]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda found: f"&#{ord(found[0])};", str(text))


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
