"""What a reader is shown: which tables, which of their columns, and how numbers are written."""

import math
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from harness.results import Results, scored
from harness.results.tables import SCHEMAS, TableSchema

UNDEFINED = "–"

_HEADERS = {
    "mae": "MAE",
    "mape": "MAPE",
    "r2": "R²",
    "rmse": "RMSE",
    "f1": "F1",
    "auc": "AUC",
    "tied_with_best": "Tied",
    "mae_without_breaks": "MAE without breaks",
    "dataset": "Data set",
    "datasets": "Data sets",
    "change": "Change in error",
    "p": "p",
    "p_adjusted": "Adjusted p",
    "flattery_same_rows": "On the same rows",
}
_PERCENTAGES = re.compile(r"mape(_.+)?|(.+_)?rate|kept|stability|change")
_FIXED_DECIMALS = {
    **dict.fromkeys(["r2", "skill", "mean_rank", "flattery", "flattery_same_rows"], 2),
    **dict.fromkeys(["accuracy", "f1", "auc"], 3),
    "seconds": 1,
}
_LABELS = {"time", "origin", "group", "fold", "step", "seed"}  # numbers that name, not measure


@dataclass(frozen=True)
class Table:
    """A table ready to show. `values` and `text` have the same rows and columns."""

    name: str  # as in `results.tables`
    title: str
    values: pd.DataFrame  # the chosen columns at full precision, under their names in the CSV
    text: pd.DataFrame  # the same as strings, under readable headers
    numeric: list[bool]  # for each column, whether to align it to the right
    keys: int  # how many leading columns identify a row
    brief: bool  # whether it belongs on the console as well as in the report
    details: int = 0  # how many trailing columns a narrow console may leave out


_METRICS = "mae mape r2 accuracy f1 auc"


def displayed(results: Results) -> list[Table]:
    """The tables worth showing, in reading order. The leaderboard has the models that ran."""
    tables = (display(results, name) for name, schema in SCHEMAS.items() if schema.title)
    return [table for table in tables if table is not None]


def display(results: Results, name: str) -> Table | None:
    """One table ready to show, or None if it has no rows."""
    view = SCHEMAS.get(name) or TableSchema(name, dict, None, "", "", 1, True, True)
    frame = results.table(name)
    if "status" in frame:
        frame = scored(frame).drop(columns=["status", "reason"], errors="ignore")
    if frame.empty:
        return None
    if name == "leaderboard" and len(frame) == 1:  # it has nothing to be tied with
        frame = frame.drop(columns="tied_with_best", errors="ignore")
    frame = _with_intervals(frame.reset_index(drop=True))
    chosen = [
        column
        for column in f"{view.shown} {view.details}".replace("metrics", _METRICS).split()
        or frame.columns
        if column in frame and _says_something(frame[column])
    ]
    title: str = view.title or header(name)
    if name == "families" and {"optuna", "metaheuristic"} <= set(
        scored(results.leaderboard)["family"]
    ):
        title = "Optuna against the metaheuristics"
    if name in ("leaderboard", "steps", "families") and results.leaking:
        title += " (LEAKING: these scores flatter the models)"
    text = {column: format_column(frame[column]) for column in chosen}
    if name == "families":  # scores that are read across get the same decimals
        ours, theirs = f"model_{results.metric.name}", f"rival_{results.metric.name}"
        both = format_column(pd.concat([frame[ours], frame[theirs]]).rename(ours))
        text[ours], text[theirs] = both[: len(frame)], both[len(frame) :]
    return Table(
        name=name,
        title=title,
        values=frame[chosen],
        text=pd.DataFrame({header(column): text[column] for column in chosen}),
        numeric=[_is_measure(frame[column]) or column.endswith("_interval") for column in chosen],
        keys=view.keys,
        brief=view.console and "fold" not in frame,
        details=len(set(chosen) & set(view.details.split())),
    )


def not_run(results: Results) -> list[tuple[str, str, str]]:
    """(names, status, reason) for the rows without a score; one entry per reason."""
    names: dict[tuple[str, str], list[str]] = {}
    for table, qualifier in [("leaderboard", ""), ("audit", "evaluation"), ("scores", "dataset")]:
        listed = {name for group in names.values() for name in group}
        for row in results.table(table).to_dict("records"):
            if row["status"] != "ok" and row["model"] not in listed:
                name = f"{row['model']} / {row[qualifier]}" if qualifier else row["model"]
                names.setdefault((row["status"], _label(row["reason"])), []).append(name)
    return [(", ".join(group), status, reason) for (status, reason), group in names.items()]


def header(column: str) -> str:
    """A column's readable name.

    >>> header("mae_sd"), header("inner_loss")
    ('MAE SD', 'Inner loss')
    """
    words = _HEADERS.get(column) or " ".join(
        (_HEADERS | {"sd": "SD"}).get(word, word) for word in column.split("_")
    )
    return words if words == "p" else words[:1].upper() + words[1:]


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
    name = str(values.name)
    if not _is_measure(values):
        return [_label(value) for value in values]
    if _PERCENTAGES.fullmatch(name):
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


def _decimals(value: float) -> int:
    return max(0, 3 - math.floor(math.log10(abs(value)))) if value else 0


def _label(value: Any) -> str:
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _is_measure(values: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(values)
    numeric = kind in ("floating", "integer", "mixed-integer-float")
    return numeric and values.name not in _LABELS


def _says_something(values: pd.Series) -> bool:
    """An undefined headline metric is shown as undefined; any other empty column is left out."""
    return values.name in ("mape", "r2") or bool((values.notna() & (values != "")).any())


def _with_intervals(frame: pd.DataFrame) -> pd.DataFrame:
    """Join each pair of `<x>_low` and `<x>_high` into one text column, `<x>_interval`."""
    for low in [column for column in frame if column.endswith("_low")]:
        name = low.removesuffix("_low")
        if (high := f"{name}_high") not in frame:
            continue
        ends = format_column(pd.concat([frame[low], frame[high]]).rename(name))
        spans = [f"{a} to {b}" for a, b in zip(ends[: len(frame)], ends[len(frame) :], strict=True)]
        frame = frame.assign(**{low: pd.Series(spans).where(frame[low].notna())})
        frame = frame.rename(columns={low: f"{name}_interval"}).drop(columns=high)
    return frame
