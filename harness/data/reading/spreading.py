"""One column per indicator, from a table that lists indicators down its rows.

A *key* is a column that tells rows apart, such as a region, a sex or a year. An *indicator* column
says what each row's figures measure. *Stubs* are all the columns beside the figures.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness import limits
from harness.data import columns
from harness.data.reading.cells import one_spelling
from harness.data.reading.layout import is_word
from harness.data.reading.numbers import looks_numeric
from harness.data.reading.selecting import called, filled_down, mentioned_columns
from harness.data.reading.table import UNNAMED_FIGURES, Grid, Hints, as_text, check_size, row_codes
from harness.data.spellings import cells as spellings
from harness.data.spellings.names import (
    PERIOD,
    REGION,
    is_called,
    names_a_code,
)
from harness.errors import InputError
from harness.messages import Message


@dataclass
class Roles:
    """The columns beside the figures, as text, and what they do."""

    stubs: pd.DataFrame
    keys: list[str]
    indicator: str | None
    unit: str | None


def spread_long(grid: Grid, hints: Hints) -> None:
    """A table with indicators down one column and figures down another, unless the target is one
    of its columns."""
    cells = grid.cells
    if any(columns.alike(name, cells) for name in filter(None, (hints.target, *hints.numbers))):
        _note_units(grid, hints)
        return
    dated = columns.mentioned([hints.time or ""], cells) or [
        name for name in called(cells.columns, PERIOD) if cells[name].notna().any()
    ]
    value = [x for x in called(cells.columns, spellings.VALUE) if cells[x].notna().any()][:1]
    if not value and (hints.target or hints.numbers):
        free = [name for name in cells if name not in dated and not names_a_code(name)]
        value = [name for name in free if _holds_figures(cells[name])]
    if len(value) != 1:
        return
    notes: list[str] = []
    stubs = stubs_of(cells.drop(columns=value).apply(filled_down), notes)
    grouped = columns.mentioned([hints.group or ""], stubs)
    indicator = find_holder(stubs, hints)
    if not indicator and dated and is_called(value[0], spellings.VALUE):
        # Tables that are joined may list the same items, as they would list regions.
        items = called(stubs.columns, spellings.ITEM) if hints.companion else []
        indicator = find_indicator(stubs, [*grouped, *items])
    if not indicator:
        return
    grid.notes += notes
    regions = grouped or called(stubs.columns, REGION)[:1]
    keys = [name for name in stubs if name in (*dated, *regions) and name != indicator]
    keys = [x for at, x in enumerate(keys) if not any(_twins(stubs, x, y) for y in keys[:at])]
    roles = Roles(stubs, keys, indicator, find_unit(stubs, [indicator, *keys]))
    spread(grid, roles, cells[value], hints, dated)
    grid.notes.append(
        Message(
            "Spread the long table: each label of {indicator!r} is now a column, with the figures "
            "of {value!r}.",
            indicator=indicator,
            value=value[0],
        )
    )


def stubs_of(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Columns as tidy text, without the empty ones."""
    stubs = {name: one_spelling(as_text(x), notes) for name, x in cells.items() if x.notna().any()}
    return pd.DataFrame(stubs, index=cells.index)


def find_holder(stubs: pd.DataFrame, hints: Hints) -> str | None:
    """The column that has the target, or a known feature, among its labels."""
    for wanted in filter(None, (hints.target, *hints.numbers)):
        for name in sorted(stubs, key=lambda name: not is_called(name, spellings.INDICATOR)):
            labels = stubs[name].unique().tolist()
            if len(labels) > limits.ROWS // 10:
                continue
            if columns.alike(wanted, labels):
                return name
            pairs = [spellings.CODE_AND_LABEL.fullmatch(label) for label in labels]
            for half in (1, 2) if all(pairs) else ():
                halves = {pair[0]: pair[half] for pair in pairs if pair}
                if columns.matches(wanted, halves.values()):
                    stubs[name] = stubs[name].map(halves)
                    return name
    return None


def find_indicator(stubs: pd.DataFrame, taken: Sequence[str]) -> str | None:
    named = [name for name in called(stubs.columns, spellings.INDICATOR) if name not in taken]
    return max(named, key=lambda name: stubs[name].nunique(), default=None)


def find_unit(stubs: pd.DataFrame, taken: Sequence[str | None]) -> str | None:
    """The column of units. A multiplier that varies, such as "thousands", joins them."""
    unit = next((x for x in called(stubs.columns, spellings.UNIT) if x not in taken), None)
    for scale in called(stubs.columns, spellings.MULTIPLIER)[:1]:
        if unit and stubs[scale].nunique() > 1:
            stubs[unit] += ", " + stubs[scale]
    return unit


def is_worded(cells: pd.Series) -> bool:
    return any(map(is_word, cells.unique()))


def _holds_figures(cells: pd.Series) -> bool:
    given = as_text(cells.dropna().iloc[:50])
    return 2 * sum(map(looks_numeric, given)) > len(given)


def _twins(stubs: pd.DataFrame, one: str, other: str) -> bool:
    """Whether two columns say the same, as a code and its label do."""
    pairs = len(stubs[[one, other]].drop_duplicates())
    return 1 < pairs == stubs[one].nunique() == stubs[other].nunique()


def _note_units(grid: Grid, hints: Hints) -> None:
    """A table that stays long may hold figures that cannot be compared."""
    if not hints.target or not is_called(hints.target, spellings.VALUE):
        return
    for name in called(grid.cells.columns, spellings.UNIT)[:1]:
        units = as_text(grid.cells[name].dropna()).unique().tolist()
        if len(units) == 1:
            grid.units |= dict.fromkeys(columns.matches(hints.target, grid.cells), units[0])
        elif units:
            _note_mixed_units(grid, hints.target, name, units)


def _note_mixed_units(grid: Grid, name: str, column: str, units: Sequence[str]) -> None:
    grid.notes.append(
        Message(
            "The figures of {name!r} are in different units: {units}. To keep one, add "
            "--where {condition!r}.",
            name=name,
            units=units,
            condition=f"{column}={units[0]}",
        )
    )


def spread(
    grid: Grid,
    roles: Roles,
    figures: pd.DataFrame,
    hints: Hints,
    dated: Sequence[str],
    left_out: Sequence[str] = (),
) -> None:
    """Rebuild the grid: keys, a nameless column for periods that were across, and indicators."""
    stubs, is_wide = roles.stubs, bool(grid.across)
    keys = _keys(roles, is_wide)
    names = _column_names(grid, roles, keys, dated, hints)
    place = row_codes(stubs[keys])
    series, heads = pd.factorize(names)
    first_rows, when = np.unique(place, return_index=True)[1], figures.shape[1]
    if len(heads) > limits.COLUMNS:
        raise InputError(
            f"{roles.indicator!r} names {len(heads):,} indicators; the limit is "
            f"{limits.COLUMNS:,}. Keep some with --where."
        )
    check_size(len(first_rows) * when, len(heads))
    cube = np.full((len(heads), len(first_rows), when), None, object)
    cube[series, place] = figures.to_numpy(object)

    # A long table's other columns stay if they say something of each new row, as a population does.
    others = [name for name in stubs if name not in (*keys, roles.indicator, roles.unit)]
    mentioned = mentioned_columns(grid, hints)
    kept = [
        name
        for name in ([] if is_wide else others)
        if stubs[name].groupby(place).nunique().max() == 1
        and (
            name in mentioned
            or (
                stubs[name].nunique() > 1
                and not names_a_code(name)
                and (_holds_figures(stubs[name]) or not any(_twins(stubs, name, x) for x in keys))
            )
        )
    ]
    rows = np.repeat(first_rows, when)
    cells = stubs[keys].iloc[rows].reset_index(drop=True)
    if is_wide:
        cells[""] = np.tile(figures.columns, len(first_rows))
    where = [
        ("in " if name in ([""] if is_wide else dated[:1]) else "") + cells[name] for name in cells
    ]
    index = where[0].str.cat(where[1:], sep=" ") if where else stubs.index[first_rows]
    new = {name: cells[name].replace("", None).array for name in cells}
    new |= {name: grid.cells[name].iloc[rows].array for name in kept}
    columns.check_distinct([*new, *heads])
    new |= {name: layer.ravel() for name, layer in zip(heads, cube, strict=True)}
    grid.cells = pd.DataFrame(new, index=pd.Index(index).rename(None))
    if dropped := [*(name for name in others if name not in kept), *left_out]:
        grid.notes.append(
            Message(
                "Left out {names}: {names:it is|they are} not needed to tell the rows apart.",
                names=[repr(name) for name in dropped],
            )
        )


def _keys(roles: Roles, is_wide: bool) -> list[str]:
    """The known keys, and as few more columns as tell all rows apart. Labels come before codes."""
    stubs, known = roles.stubs, [*roles.keys, *filter(None, [roles.indicator])]
    if is_wide and (nameless := stubs[known].eq("").any(axis=1)).any():
        raise InputError(f"Row {nameless.idxmax()} has figures but no name beside them. Add one.")
    known += filter(None, [roles.unit])
    codes = stubs.apply(lambda cells: pd.factorize(cells)[0])

    def could_be_key(name: str) -> bool:
        if stubs[name].is_unique:
            return is_wide and is_worded(stubs[name])
        return not stubs[name].str.fullmatch(r"-?\d+[.,]\d+").any()

    more = [name for name in stubs if name not in known and could_be_key(name)]
    if known + more and (twins := codes.duplicated(known + more, keep=False)).any():
        twins = codes[known + more].eq(codes.loc[twins.idxmax(), known + more]).all(axis=1)
        label = ", ".join(stubs.loc[twins.idxmax(), [x for x in known if x != roles.unit]])
        raise InputError(
            f"Rows {columns.listed(stubs.index[twins], 5)} are all named {label!r}. "
            + "Keep one of them, or give each a name of its own."
            + " Add --time none if the columns are not periods." * is_wide
        )
    for name in sorted(more, key=lambda x: (not names_a_code(x), not x.isupper(), -codes[x].max())):
        rest = [other for other in more if other != name]
        if known + rest and not codes.duplicated(known + rest).any():
            more = rest
    keys = [name for name in stubs if name in roles.keys or name in more]
    is_repeated = codes.duplicated(keys).any() if keys else len(stubs) > 1
    if roles.unit and not roles.indicator and is_repeated:
        keys.append(roles.unit)
    return keys


def _column_names(
    grid: Grid, roles: Roles, keys: list[str], dated: Sequence[str], hints: Hints
) -> pd.Series:
    """The column that each row's figures go to. Two units of one series never share a column."""
    stubs = roles.stubs
    names = pd.Series(hints.name or grid.title or UNNAMED_FIGURES, stubs.index, "str")
    if roles.indicator:
        names = stubs[roles.indicator]
        if names.eq("").any():
            raise InputError(f"Row {names.eq('').idxmax()} has no {roles.indicator!r}. Fill it in.")
    if not roles.unit:
        return names
    units = stubs[roles.unit]
    series = [names, *(stubs[name] for name in keys if name not in dated)]
    changes = units.replace("", None).groupby(series).transform("nunique") > 1
    in_name = names.isin(names[changes].unique())
    if grid.across and roles.indicator:
        in_name |= units.groupby(names).transform("nunique") == 1
    for name, found in units[~in_name & units.ne("")].groupby(names).unique().items():
        if len(found) == 1:
            grid.units[name] = found[0]
        else:
            _note_mixed_units(grid, name, roles.unit, list(found))
    return names.where(~in_name | units.eq(""), names + "(" + units + ")")
