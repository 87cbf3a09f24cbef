"""Yearbook layouts, with periods across the columns, turned to one row per period and region."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.data import columns, regions
from harness.data.reading.header import Header, is_word
from harness.data.reading.labels import tidy
from harness.data.reading.table import Grid, Hints, check_size
from harness.data.spellings import names as vocabulary
from harness.data.spellings import periods
from harness.errors import InputError

UNNAMED_FIGURES = "value"
_INDICATOR_TITLE = re.compile(r"(?i)(?:指标|指標|indicator|series)\s*[:：]\s*(.+)")


def turn(grid: Grid, header: Header, titles: list[str], hints: Hints) -> list[str]:
    """Turn the grid in place, and return its new column names."""
    figures = np.column_stack([grid.columns[at].to_pylist() for at in header.across])
    used = (figures != "").any(axis=1)  # the others are headings of sections
    stubs = {
        name or f"column {at + 1}": pd.Series(map(tidy, grid.columns[at].to_pylist()))
        for at, name in enumerate(header.names)
        if at not in header.across
    }
    stubs = {name: cells for name, cells in stubs.items() if cells[used].ne("").any()}
    titled = next((found[1] for x in titles if (found := _INDICATOR_TITLE.match(x))), None)
    region, indicator, unit = _roles(stubs, titled, hints)
    if not stubs and used.sum() > 1:
        raise InputError(
            "It has periods across the columns, but no column names its rows. Add one."
        )
    if region:
        totals = stubs[region].map(lambda x: vocabulary.is_called(x, vocabulary.TOTAL)).to_numpy()
        grid.notes += [f"Skipped row {row}, which sums up others." for row in grid.rows[totals]]
        used &= ~totals
    if region and not indicator:
        used |= stubs[region].ne("").to_numpy() & stubs[region].map(regions.is_province).to_numpy()

    keys = pd.DataFrame(
        {"region": "", "indicator": hints.name or titled or UNNAMED_FIGURES}, index=range(len(used))
    )
    for role, name in (("region", region), ("indicator", indicator)):
        if name:  # with two stubs, an empty cell is the lower part of a merged one
            keys[role] = (
                stubs[name].replace("", None).ffill() if region and indicator else stubs[name]
            )
    if unit:
        keys["indicator"] += stubs[unit].map(lambda text: f"({text})" if text else "")
    keys, figures, rows = keys[used].fillna(""), figures[used], grid.rows[used]
    _check_keys(keys[["region"] * bool(region) + ["indicator"]], rows)

    when = [header.names[at] for at in header.across]
    columns.check_distinct(when)
    (place, places), (series, names) = (pd.factorize(keys[role]) for role in keys)
    check_size(len(places) * len(when), len(names))
    cube = np.full((len(names), len(places), len(when)), "", object)
    cube[series, place] = figures
    stub_cells = [np.repeat(list(places), len(when))] * bool(region) + [np.tile(when, len(places))]
    grid.columns = [pa.array(cells.ravel().tolist(), pa.string()) for cells in (*stub_cells, *cube)]
    grid.rows = np.array([f"{x} in {y}" if x else f"in {y}" for x in places for y in when], object)

    down = " and ".join(["regions"] * bool(region) + ["indicators"] * bool(indicator))
    grid.notes.append(f"Turned the table: it has periods across and {down or 'figures'} down.")
    if others := [name for name in stubs if name not in (region, indicator, unit)]:
        grid.notes.append(f"Left out, since they are not periods: {columns.listed(others)}.")
    heads = [_region_name(region, hints)] if region else []
    heads += [_time_name(when, hints), *names]
    columns.check_distinct(heads)
    return heads


def _roles(
    stubs: dict[str, pd.Series], titled: str | None, hints: Hints
) -> tuple[str | None, str | None, str | None]:
    """The columns that name each row's region, indicator and unit."""

    def called(words: str) -> str | None:
        return next((name for name in stubs if vocabulary.is_called(name, words)), None)

    unit, indicator = called(vocabulary.UNIT), called(vocabulary.INDICATOR)
    worded = [
        name
        for name, cells in stubs.items()
        if name != unit and not vocabulary.names_a_code(name) and cells.map(is_word).any()
    ]
    if hints.target:
        holders = (x for x in worded if columns.matches(hints.target, stubs[x].unique()))
        indicator = next(holders, indicator)
    worded = [name for name in worded if name != indicator]
    named = columns.matches(hints.group, stubs) if hints.group else []
    provinces = [name for name in worded if stubs[name].map(regions.is_province).mean() > 0.5]
    region = next(filter(None, (*named, called(vocabulary.REGION), *provinces)), None)
    region = None if region == indicator else region
    worded = [name for name in worded if name != region]

    one_indicator = titled or hints.name or hints.target == UNNAMED_FIGURES
    grouped = hints.group not in (None, "none")
    if (
        not region
        and worded
        and (one_indicator or grouped or not _is_key(stubs, indicator, worded))
    ):
        region = worded.pop(0)
    if not indicator and worded and (not region or not _is_key(stubs, region, [])):
        indicator = worded[0]
    if not region and not indicator and stubs:
        region = next(iter(stubs))  # codes alone
    return region, indicator, unit


def _is_key(stubs: dict[str, pd.Series], name: str | None, others: list[str]) -> bool:
    """Whether one column tells the rows apart: the named one, or else the first of the others."""
    cells = stubs[name or others[0]]
    merged = len(stubs) > 1 and cells.eq("").mean() >= 0.5
    return not merged and (cells[cells != ""].is_unique or len(stubs) == 1)


def _check_keys(keys: pd.DataFrame, rows: np.ndarray) -> None:
    if keys.empty:
        raise InputError("It has periods across the columns but no figures below them.")
    nameless = keys.eq("").any(axis=1).to_numpy()
    if nameless.any():
        raise InputError(f"Row {rows[nameless][0]} has figures but no name beside them. Add one.")
    if keys.duplicated().any():
        label = keys[keys.duplicated()].iloc[0]
        twins = rows[keys.eq(label).all(axis=1).to_numpy()]
        raise InputError(
            f"Rows {columns.listed(twins, 5)} are all named {', '.join(label)!r}. Give each a name "
            "of its own, or add --time none if the columns are not periods."
        )


def _region_name(region: str, hints: Hints) -> str:
    if not vocabulary.is_nameless(region):
        return region
    return hints.group if hints.group and hints.group != "none" else "region"


def _time_name(when: list[str], hints: Hints) -> str:
    """The file has no name for its periods, so the user's own will do."""
    if hints.time and vocabulary.is_called(hints.time, vocabulary.PERIOD):
        return hints.time
    return periods.heading(when) or "period"
