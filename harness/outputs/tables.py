"""What a reader is shown: which tables, which of their columns, and how numbers are written."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from harness.messages import Message, paragraph
from harness.outputs import facts, terms
from harness.outputs.language import say
from harness.outputs.terms import CODES, TITLES, Term
from harness.protocol.metrics import METRICS
from harness.results import Results, scored
from harness.results.tables import SCHEMAS, TableSchema

UNDEFINED = "–"

MAIN_METRICS = ("mae", "mape", "r2", "accuracy", "f1", "auc")
_PERCENTAGES = {
    "share",
    "kept",
    "stability",
    "change",
    "inside",
    "p_above",
    "probability",
    "expected_mape",
}
_FIXED_DECIMALS = {
    **dict.fromkeys([name for name, metric in METRICS.items() if metric.higher_is_better], 3),
    **dict.fromkeys(["skill", "mean_rank", "flattery", "flattery_same_rows"], 2),
    "seconds": 1,
}
_LABELS = {"time", "origin", "start", "end", "group", "fold", "step", "seed"}  # they name a row
_USERS_TEXT = {"model", "group", "scenario", "feature", "dataset", "term", "value", "saved"}
_READ_ACROSS = ("forecast lower upper actual", "model_{0} rival_{0}", "{0} train_{0}")
_NUMBER = r"-?\d[\d.]*(?:e[-+]?\d+)?"
_STATES = {"missing": Message("missing"), "present": Message("present")}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class DisplayTable:
    """A table ready to show, in the reader's language. `values` and `text` have one shape."""

    name: str  # as in `results.tables`
    title: str
    values: pd.DataFrame  # the chosen columns at full precision, under their names in the CSV
    text: pd.DataFrame  # the same as strings, under readable headers
    numeric: list[bool]  # for each column, whether to align it to the right
    keys: int  # how many leading columns identify a row
    details: int  # how many trailing columns a narrow page may leave out
    legend: dict[str, list[Term]]  # by column: what its header and its codes mean

    @property
    def terms(self) -> list[Term]:
        """Those that need explaining."""
        return [*dict.fromkeys(t for column in self.values for t in self.legend.get(column, ()))]

    @property
    def note(self) -> str:
        """The terms, explained in sentences."""
        return say(
            paragraph(Message("{term} = {meaning}.", term=t, meaning=m) for t, m in self.terms)
        )

    def columns(self, names: list[str]) -> "DisplayTable":
        """With only these columns, in this order."""
        places = [self.values.columns.get_loc(name) for name in names]
        details = set(self.values.columns[len(self.numeric) - self.details :])
        return replace(
            self,
            values=self.values.iloc[:, places],
            text=self.text.iloc[:, places],
            numeric=[self.numeric[place] for place in places],
            keys=len(set(names) & set(self.values.columns[: self.keys])),
            details=len(set(names) & details),
        )

    def rows(self, chosen: Any) -> "DisplayTable":
        return replace(self, values=self.values[chosen], text=self.text[chosen])


def displayed(results: Results, with_untitled: bool = False) -> list[DisplayTable]:
    """The tables worth showing, in reading order. The leaderboard has the models that ran."""
    names = [name for name, schema in SCHEMAS.items() if schema.title]
    names.insert(1, "training")
    names += [name for name in TITLES if with_untitled and name not in names]
    if not results.table("assumptions").empty:  # it has the rates as given, not just their means
        names.remove("rates")
    return [table for name in names if (table := display(results, name))]


def display(results: Results, name: str) -> DisplayTable | None:
    """One table ready to show, or None if it has no rows."""
    schema, frame = _view(results, name)
    if frame.empty:
        return None
    metric = results.metric.name
    main = " ".join([metric, *MAIN_METRICS, f"train_{metric}"])
    shown, details = (
        names.replace("metrics", main).format(metric=metric).split()
        for names in (schema.shown, schema.details)
    )
    chosen = [
        column
        for column in dict.fromkeys([*(shown or frame.columns), *details])
        if column in frame and _says_something(frame[column])
    ]
    frame = frame[chosen]
    headers = {column: terms.header(results, name, column, chosen) for column in chosen}
    text = pd.DataFrame(_texts(results, frame))
    return DisplayTable(
        name=name,
        title=label(_title(results, schema)),
        values=frame,
        text=text.set_axis([say(term.name) for term in headers.values()], axis=1),
        numeric=[_is_measure(frame[column]) or column.endswith("_interval") for column in chosen],
        keys=schema.keys,
        details=len(set(chosen) & set(details) - set(shown)),
        legend={column: list(terms.legend(frame[column], headers[column])) for column in chosen},
    )


def _view(results: Results, name: str) -> tuple[TableSchema, pd.DataFrame]:
    """The rows to show, and the schema that picks their columns."""
    schema = SCHEMAS.get(name) or TableSchema(name, dict, None, "", "", 1, from_models=True)
    frame = results.table("leaderboard" if name == "training" else name)
    if "status" in frame:
        frame = scored(frame).drop(columns=["status", "reason"], errors="ignore")
    if name == "training":
        metrics = dict.fromkeys([results.metric.name, *MAIN_METRICS, "rmse"])
        pairs = [f"train_{each} {each}" for each in metrics if f"train_{each}" in frame]
        schema, frame = (
            replace(schema, shown=" ".join(["model", *pairs])),
            frame[: len(pairs) and None],
        )
    if name == "leaderboard" and len(frame) == 1:  # it has nothing to be tied with
        frame = frame.drop(columns="tied_with_best", errors="ignore")
    if (
        name == "forecast"
        and "p_above" in results.table("totals")
        and frame["p_above"].max() < 0.01
    ):
        frame = frame.drop(columns="p_above")  # the cap was meant for the total
    if name == "groups" and not frame.empty:  # a group's rows together, best model first
        places = {model: place for place, model in enumerate(results.leaderboard["model"])}
        order = frame.assign(
            group=pd.factorize(frame["group"])[0], model=frame["model"].map(places)
        )
        frame = frame.loc[order.sort_values(["group", "model"]).index]
    if name == "confusion" and not frame.empty:
        classes = frame[["actual", "predicted"]].map(lambda each: facts.class_name(results, each))
        frame = frame.assign(**classes)
    if name == "probabilities" and not frame.empty:
        frame = _with_named_states(results, frame)
    return schema, _with_interval(frame.reset_index(drop=True), results.metric.name)


def _with_named_states(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """A Bayesian network's states as classes and ranges, also where they are conditions."""

    def named(variable: str, state: str) -> str:
        if variable == results.run["dataset"]["target"] and facts.classifies(results):
            return facts.class_name(results, state)
        if ends := re.fullmatch(rf"(up to|above|{_NUMBER} to) ({_NUMBER})", state):
            sign, end = {"up to": "≤", "above": ">"}.get(ends[1]), ends[2]
            return f"{sign} {end}" if sign else _spans([ends[1][:-3]], [end])[0]
        return label(_STATES.get(state, state))

    def conditions(given: str) -> str:
        parts = (part.rpartition(": ") for part in given.split("; "))
        return "; ".join(name + colon + named(name, state) for name, colon, state in parts)

    states = list(map(named, table["variable"], table["state"].map(label)))
    return table.assign(state=states, given=table["given"].map(label).map(conditions))


def _title(results: Results, schema: TableSchema) -> str:
    title = schema.title or TITLES.get(schema.name) or terms.spelt_out(schema.name)
    if schema.name == "families" and {"optuna", "metaheuristic"} <= set(
        scored(results.leaderboard)["family"]
    ):
        title = Message("Optuna against the metaheuristics")
    if schema.name in ("leaderboard", "steps", "families") and results.leaking:
        title = Message("{title} ({warning})", title=title, warning=facts.LEAK_WARNING)
    return title


def _texts(results: Results, frame: pd.DataFrame) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = {}
    for names in _READ_ACROSS:  # these get the same decimals
        columns = [name for name in names.format(results.metric.name).split() if name in frame]
        if len(columns) > 1:
            cells = format_column(pd.concat([frame[name] for name in columns]).rename(columns[0]))
            texts |= {
                name: cells[at * len(frame) :][: len(frame)] for at, name in enumerate(columns)
            }
    for name in frame.columns.difference(list(texts)):
        if _is_measure(frame[name]):
            texts[name] = format_column(frame[name])
        else:
            known = {value: cell(results, name, value) for value in frame[name].dropna().unique()}
            texts[name] = [known.get(value, "") for value in frame[name]]
    return {name: texts[name] for name in frame}


def cell(results: Results, column: str, value: Any) -> str:
    """A cell that is no measurement: a code or a sentence of ours is translated."""
    if isinstance(value, str) and column not in _USERS_TEXT:
        code = CODES.get(column, {}).get(value)
        value = code.name if code else results.cell_messages.get(value, value)
    if column in ("value", "saved") and re.fullmatch(r"-?\d+\.\d{5,}(e-?\d+)?", str(value)):
        return f"{float(value):.4g}"  # a hyper-parameter
    return label(value)


def main_table(results: Results, narrow: bool = False) -> DisplayTable | None:
    """The one table that answers the command."""
    for name in ("totals", "forecast"):
        if table := display(results, name):
            return overview(table, results, narrow)
    if results.command == "explain":
        return display(results, "influence")
    return display(results, "audit") or display(results, "leaderboard")


def overview(table: DisplayTable, results: Results, narrow: bool = False) -> DisplayTable:
    """A forecast for reading: every period of one series, or the last period of every group."""
    if "group" in table.values and table.values["group"].nunique() > 1:
        last = table.values["time"] == table.values.groupby("group")["time"].transform("max")
        title = Message("Forecast for the last period, by group")
        table = replace(table.rows(last), title=label(title))
        table = table.columns(
            [name for name in table.values if _says_something(table.values[name])]
        )
    return side_by_side(table, results, narrow)


def side_by_side(table: DisplayTable, results: Results, narrow: bool = False) -> DisplayTable:
    """A forecast with a row for each period, and a column for each scenario.

    A `narrow` table of many scenarios gives the interval of only the first.
    """
    names, scenarios = list(table.values), list(table.values["scenario"].map(label).unique())
    if len(scenarios) == 1:
        return replace(
            table.columns([n for n in names if n not in ("model", "scenario")]),
            keys=1 + ("group" in names),
        )
    text = table.text.set_axis(names, axis=1)
    keys = [name for name in ("group", "time", "actual") if name in names]
    rows = text.groupby(keys, sort=False).ngroup()
    wide = table.rows(~rows.duplicated()).columns(keys)
    values, cells = wide.values.copy(), [wide.text]
    for place, (scenario, own) in enumerate(text.groupby("scenario", sort=False)):
        spans = _spans(own["lower"], own["upper"])
        columns = {scenario: [f"{a} ({b})" for a, b in zip(own["forecast"], spans, strict=True)]}
        if narrow and len(scenarios) > 2 and place:
            columns = {scenario: list(own["forecast"])}
        elif "p_above" in own:
            chance = Message("{scenario}: above the cap", scenario=scenario)
            columns[label(chance)] = list(own["p_above"])
        part = pd.DataFrame(columns, rows[own.index]).reindex(rows[values.index], fill_value="")
        cells.append(part.set_axis(values.index))
        values[[f"scenario_{place}_{at}" for at in range(len(columns))]] = cells[-1].to_numpy()
    in_brackets = Term(Message("In brackets"), facts.interval_name(results))
    legend = {"scenario_0_0": [*table.legend["scenario"], in_brackets]}
    legend["scenario_0_1"] = table.legend.get("p_above", [])
    numeric = wide.numeric + [True] * (values.shape[1] - len(keys))
    text = pd.concat(cells, axis=1)
    return replace(
        wide, values=values, text=text, numeric=numeric, keys=1 + ("group" in keys), legend=legend
    )


def first_rows(table: DisplayTable, count: int) -> Message:
    return Message(
        "These are the first {count:,} of {total:,} rows. {name}.csv has all of them.",
        count=count,
        total=len(table.text),
        name=table.name,
    )


def not_run(results: Results) -> list[tuple[str, str, str]]:
    """(names, status, reason) for the rows without a score; one entry per reason."""
    names: dict[tuple[str, ...], list[str]] = {}
    for table, qualifier in [("leaderboard", ""), ("audit", "evaluation"), ("scores", "dataset")]:
        listed = {name for group in names.values() for name in group}
        for row in results.table(table).to_dict("records"):
            if row["status"] != "ok" and row["model"] not in listed:
                where = qualifier and cell(results, qualifier, row[qualifier])
                name = f"{row['model']} / {where}" if where else row["model"]
                why = tuple(cell(results, column, row[column]) for column in ("status", "reason"))
                names.setdefault(why, []).append(name)
    return [(", ".join(group), status, reason) for (status, reason), group in names.items()]


def number(value: float, decimals: int | None = None) -> str:
    """A number for reading, by default to four significant digits.

    >>> number(12345.678), number(0.012345), number(3e-9), number(float("nan"))
    ('12,346', '0.01235', '3.00e-09', '–')
    """
    if pd.isna(value):
        return UNDEFINED
    if abs(value) >= 1e12 or (decimals is None and 0 < abs(value) < 1e-5):
        return f"{value:.2e}"
    return f"{value:z,.{_decimals(value) if decimals is None else decimals}f}"


def percent(value: float) -> str:
    """A fraction as a percentage: 0.0712 is 7.1%."""
    return UNDEFINED if pd.isna(value) else f"{number(100 * value, 1)}%"


def format_column(values: pd.Series) -> list[str]:
    """A column as strings, in the style its name calls for, with decimal points that line up."""
    if not _is_measure(values):
        return [label(value) for value in values]
    name = terms.metric_in(str(values.name))[1]
    if name == "rate":
        return [_rate(value) for value in values]
    is_percent = name in METRICS and METRICS[name].unit == "percent"
    if is_percent or name in _PERCENTAGES or name.endswith("_rate"):
        return [percent(value) for value in values]
    if name in ("p", "p_adjusted"):
        return ["<0.001" if value < 0.001 else number(value, 3) for value in values.astype(float)]
    if name in _FIXED_DECIMALS:
        return [number(value, _FIXED_DECIMALS[name]) for value in values]
    sizes = values.astype(float).abs()
    sizes = sizes[sizes.between(0, math.inf, inclusive="neither")]
    if (sizes % 1 == 0).all():
        return [number(value, 0) for value in values]
    decimals = _decimals(sizes.median())
    # A value that the shared decimals would all but erase keeps its own.
    return [
        number(value, None if pd.notna(value) and 0 < abs(value) < 10**-decimals else decimals)
        if decimals <= 8
        else number(value)
        for value in values
    ]


def _rate(value: float) -> str:
    """A rate that was typed keeps its digits.

    >>> _rate(0.06125), _rate(0.05), _rate(1 / 3)
    ('6.125%', '5%', '33.33%')
    """
    if pd.isna(value):
        return UNDEFINED
    typed = math.isclose(100 * value, round(100 * value, 4), abs_tol=1e-9)
    return f"{round(100 * value, 4 if typed else 2):zg}%"


def _decimals(value: float) -> int:
    return max(0, 3 - math.floor(math.log10(abs(value)))) if value else 0


def label(value: Any) -> str:
    """A value as one line of text. A message is translated, and other text stays as it is."""
    if pd.api.types.is_bool(value):
        value = Message("yes") if value else Message("no")
    elif pd.isna(value):
        return ""
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return _CONTROL.sub(" ", str(say(value) if isinstance(value, Message) else value))


def _spans(lows: Iterable[str], highs: Iterable[str]) -> list[str]:
    pattern = label(Message("{low} to {high}", low="{0}", high="{1}"))
    return list(map(pattern.format, lows, highs))


def _is_measure(values: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(values)
    numeric = kind in ("floating", "integer", "mixed-integer-float")
    return numeric and values.name not in _LABELS


def _says_something(values: pd.Series) -> bool:
    """An undefined headline metric is shown as undefined; any other empty column is left out."""
    return values.name in ("mape", "r2") or bool((values.notna() & (values != "")).any())


def _with_interval(frame: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Join `<metric>_low` and `<metric>_high` into one text column, `<metric>_interval`."""
    if f"{metric}_low" not in frame:
        return frame
    low, high = frame[f"{metric}_low"], frame[f"{metric}_high"]
    ends = format_column(pd.concat([low, high]).rename(metric))
    spans = pd.Series(_spans(ends[: len(frame)], ends[len(frame) :]), dtype=object)
    return frame.assign(**{f"{metric}_interval": spans.where(low.notna())})
