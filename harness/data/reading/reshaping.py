"""One row per observation, whatever the layout of the file.

Tables with periods across, and grids of years by months, are turned here. Like long tables, they
are then rebuilt by `spreading`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.data import columns
from harness.data.reading.layout import periods_across
from harness.data.reading.selecting import (
    called,
    drop_annotations,
    drop_longer_periods,
    fill_repeats,
    filled_down,
    keep_rows,
    skip_totals,
)
from harness.data.reading.spreading import (
    Roles,
    find_holder,
    find_indicator,
    find_unit,
    is_worded,
    spread,
    spread_long,
    stubs_of,
)
from harness.data.reading.table import UNNAMED_FIGURES, Grid, Hints, as_text
from harness.data.spellings import cells as spellings
from harness.data.spellings import periods
from harness.data.spellings.names import (
    MONTH,
    PERIOD,
    REGION,
    TOTAL,
    YEAR,
    is_called,
    is_nameless,
    names_a_code,
)
from harness.errors import InputError, unknown
from harness.messages import Message

_PERIOD = r"(?P<period>(?:19|20)\d\d(?:[-. ]?[QM]\d\d?|[-.]\d\d|\.\d/4)?)[年년]?"
_DATED_NAMES = [
    re.compile(rf"(?P<name>.*[^\d_. -])[-_. ]*{_PERIOD}"),
    re.compile(rf"{_PERIOD}[-_. ]*(?P<name>[^\d_. -].*)"),
]


def reshape(grid: Grid, hints: Hints) -> list[str]:
    """Change the grid in place. Returns the conditions whose column it does not have."""
    _split_names(grid)
    _stack_indicators(grid, hints)
    fill_repeats(grid, hints)
    waiting = keep_rows(grid, [*hints.where, *hints.where_present])
    before = list(grid.cells)
    drop_annotations(grid, hints)
    if grid.across or _parts_across(grid, hints):
        _turn(grid, hints)
    elif periods_across(list(grid.cells), replace(hints, target=None)):
        grid.notes.append(
            Message(
                "The table has periods across, but was not turned: the target, {target!r}, is a "
                "column beside them. To turn it, name one of its rows as --target.",
                target=hints.target,
            )
        )
    else:
        spread_long(grid, hints)
        drop_longer_periods(grid, hints)
    unmet = keep_rows(grid, waiting)
    for condition in unmet:
        if condition in hints.where:
            raise unknown("--where column", condition.partition("=")[0], [*before, *grid.cells])
    return unmet


def _split_names(grid: Grid) -> None:
    """Eurostat packs all keys in one column, `unit,geo\\TIME`. SDMX adds labels to its names."""
    cells = grid.cells
    for packed in [name for name in cells if grid.across and "\\" in name][:1]:
        names = [name.strip() for name in packed.partition("\\")[0].split(",")]
        keys = as_text(cells[packed]).str.split(",", expand=True)
        if keys.shape[1] == len(names) and all(names):
            cells = pd.concat([keys.set_axis(names, axis=1), cells.drop(columns=packed)], axis=1)
    codes = {
        name: found[1] for name in cells if (found := spellings.CODE_AND_LABEL.fullmatch(name))
    }
    if "TIME_PERIOD" in codes.values():
        cells = cells.rename(columns=codes)
    columns.check_distinct(list(cells))
    grid.cells = cells


def _stack_indicators(grid: Grid, hints: Hints) -> None:
    """Columns such as gdp_2020 and pop_2020 become rows of gdp and pop under 2020, if the target
    is one of those names."""
    cells = grid.cells
    if grid.across or hints.time == "none" or not hints.target:
        return
    blocks: dict[str, dict[str, str]] = {}
    for name in cells:
        if found := next(filter(None, (x.fullmatch(name) for x in _DATED_NAMES)), None):
            blocks.setdefault(found["name"], {})[name] = found["period"]
    blocks = {name: block for name, block in blocks.items() if len(block) > 1}
    if columns.matches(hints.target, cells) or not columns.matches(hints.target, blocks):
        return
    beside = [name for name in cells if not any(name in block for block in blocks.values())]
    for block in blocks.values():
        columns.check_distinct([*beside, "indicator", *block.values()])
    grid.across = sorted({period for block in blocks.values() for period in block.values()})
    stacked = pd.concat(
        cells[[*beside, *block]].astype(object).rename(columns=block).assign(indicator=name)
        for name, block in blocks.items()
    )
    grid.cells = stacked[[*beside, "indicator", *grid.across]].reset_index(drop=True)


def _parts_across(grid: Grid, hints: Hints) -> bool:
    """Whether years go down and their months or quarters across. If so, those become `across`."""
    names = list(grid.cells)
    if hints.time == "none" or not (across := _whole_year(names)) or not _year(grid.cells, across):
        return False
    if columns.mentioned([*hints.numbers, *hints.mentioned], across):
        return False
    if hints.target and columns.matches(hints.target, names):
        grid.notes.append(
            Message(
                "The table has years down and their parts across. It was not made one series, "
                "because the target, {target!r}, is one of its columns. For one series, use "
                "--target value.",
                target=hints.target,
            )
        )
        return False
    grid.across = list(across)
    return True


def _whole_year(labels: Sequence[str]) -> dict[str, tuple[str, int]]:
    """The labels that are months, or else quarters or halves, if most of a year is there."""
    if [label.lstrip("0") for label in labels if label.isdigit()] == list(map(str, range(1, 13))):
        return {label: ("month", int(label)) for label in labels if label.isdigit()}
    parts = {label: part for label in labels if (part := periods.part_of_year(label))}
    for unit, count in reversed(periods.PER_YEAR.items()):
        found = {label: part for label, part in parts.items() if part[0] == unit}
        if len(set(found.values())) == len(found) > count / 2:
            return found
    return {}


def _year(cells: pd.DataFrame, across: Sequence[str] | dict[str, tuple[str, int]]) -> str | None:
    beside = [name for name in cells if name not in across]
    for name in (*called(beside, YEAR), *beside[:1]):
        years = as_text(cells[name].dropna()).unique().tolist()
        if years and all(x and x[0] == "year" for x in periods.parse_all(years, "day-first")):
            return name
    return None


def _turn(grid: Grid, hints: Hints) -> None:
    """A table with periods across its columns."""
    figures, beside = grid.cells[grid.across], grid.cells.drop(columns=grid.across)
    used = figures.notna().any(axis=1)  # the other rows are headings of sections
    if not used.any():
        raise InputError("It has periods across the columns but no figures below them.")
    stubs = stubs_of(beside.loc[:, beside[used].notna().any()], grid.notes)
    # Columns after the first period hold totals or flags, unless they hold names.
    after = grid.cells.columns[grid.cells.columns.get_loc(grid.across[0]) :]
    trailing = [x for x in stubs if x in after and (is_nameless(x) or not is_worded(stubs[x]))]
    parts, down = _whole_year(grid.across), None
    if parts:
        down = _year(beside, parts)
    elif periods.heading(grid.across) == "year":
        down = next((x for x in stubs if _names_parts(x, stubs[x])), None)
    if down and not parts:
        parts = _whole_year(stubs[down].unique().tolist())
        skip_totals(grid, used & ~stubs[down].isin(parts))
        used &= stubs[down].isin(parts)
    trailing = [name for name in trailing if name != down]
    roles = _wide_roles(stubs.drop(columns=trailing), down, grid.title, hints)
    region = next((name for name in roles.keys if name != down), None)
    if region:
        totals = stubs[region].map(lambda label: is_called(label, TOTAL))
        skip_totals(grid, totals)
        used &= ~totals
        if not roles.indicator:
            used |= stubs[region].map(columns.is_province) & (down is None)
    if len(roles.stubs.columns) > 1:  # an empty cell is the lower part of a merged one
        for name in roles.stubs:
            cells = roles.stubs[name].replace("", None)
            is_key = name in (*roles.keys, roles.indicator) and region and (roles.indicator or down)
            roles.stubs[name] = (cells.ffill() if is_key else filled_down(cells)).fillna("")
    if (headings := int((~used & figures.isna().all(axis=1)).sum())) > 0:
        grid.notes.append(
            Message(
                "Left out {count:,} {count:row that has|rows that have} no figures.", count=headings
            )
        )
    roles.stubs = roles.stubs[used]
    if roles.stubs.columns.empty and used.sum() > 1:
        raise InputError(
            "It has periods across the columns, but no column names its rows. Add one."
        )
    spread(grid, roles, figures[used], hints, [down] if down else [], trailing)

    if down:
        _join_parts(grid, down, parts)
    time = "period" if down else periods.heading(grid.across) or "period"
    if hints.time and is_called(hints.time, PERIOD):
        time = hints.time  # the file has no name for its periods, so the user's own will do
    names = {"": time}
    if region and (is_nameless(region) or region == "TIME"):  # Eurostat heads its years so
        names[region] = hints.group if hints.group and hints.group != "none" else "region"
    grid.cells = grid.cells.rename(columns=names)
    columns.check_distinct(list(grid.cells))
    grid.notes.append(Message("Turned the table: its periods were columns, and are now rows."))


def _names_parts(name: str, cells: pd.Series) -> bool:
    """Whether a column lists the months or quarters of a year. Bare numbers need its name too."""
    labels = cells.unique().tolist()
    parts = _whole_year(labels) if len(labels) < 20 else {}
    return bool(parts) and (not next(iter(parts)).isdigit() or is_called(name, MONTH))


def _wide_roles(stubs: pd.DataFrame, down: str | None, title: str | None, hints: Hints) -> Roles:
    """Which of the columns beside the periods names regions, and which indicators."""
    free = stubs.drop(columns=[down] if down else [])
    grouped = columns.mentioned([hints.group or ""], free)
    indicator = find_holder(free, hints)
    if indicator:
        stubs[indicator] = free[indicator]
    own_name = hints.name or title or UNNAMED_FIGURES
    one_column = not indicator and bool(hints.target and columns.matches(hints.target, [own_name]))
    if not indicator and not one_column:
        indicator = find_indicator(free, grouped)
    unit = find_unit(stubs, [indicator, *grouped])
    worded = [x for x in free if x not in (indicator, unit) and not names_a_code(x)]
    worded = [name for name in worded if is_worded(stubs[name])]
    if down and stubs[down][stubs[down] != ""].is_unique:
        worded = []  # remarks beside a single series
    if any(stubs[name].nunique() > 1 for name in worded):
        worded = [name for name in worded if stubs[name].nunique() > 1]
    provinces = [name for name in worded if stubs[name].map(columns.is_province).mean() > 0.5]
    named = grouped or [*called(free.columns, REGION), *provinces][:1]
    keys = [name for name in named if name != indicator]
    worded = [name for name in worded if name not in keys]

    def tells_rows_apart(name: str) -> bool:
        is_merged = len(stubs.columns) > 1 and stubs[name].eq("").mean() >= 0.5
        rows = stubs[stubs[name] != ""][[name, *filter(None, [down])]]
        return not is_merged and (len(free.columns) == 1 or not rows.duplicated().any())

    are_regions = one_column or title or hints.name or hints.group not in (None, "none")
    if not keys and worded and (are_regions or not tells_rows_apart(indicator or worded[0])):
        keys = [worded.pop(0)]
    if not indicator and not one_column and worded and not (keys and tells_rows_apart(keys[0])):
        indicator = worded[0]
    if not keys and not indicator and not down:
        keys = [name for name in free if name != unit][:1]  # codes alone
    return Roles(stubs, [*keys, *filter(None, [down])], indicator, unit)


def _join_parts(grid: Grid, down: str, parts: dict[str, tuple[str, int]]) -> None:
    """Make one period of a year and its month or quarter, of which one went down and one across."""
    cells = grid.cells
    years, labels = (
        (cells[down], cells[""]) if grid.across[0] in parts else (cells[""], cells[down])
    )
    unit, first = next(iter(parts.values()))
    count, order = periods.PER_YEAR[unit], [number for _, number in parts.values()]
    is_fiscal = first > 1 and order == [(first - 1 + at) % count + 1 for at in range(count)]
    spelt = years.unique().tolist()
    starts = {x: y[1] for x, y in zip(spelt, periods.parse_all(spelt, None), strict=True) if y}
    ordinals = years.map(starts) * count + labels.map({x: n - 1 for x, (_, n) in parts.items()})
    if is_fiscal:
        # 2019/20 is named by its start. A single year names the one that holds most of its months.
        by_start = re.search(r"\d{4}[-/–]\d\d", spelt[0]) or first <= count / 2
        ordinals += count * (ordinals % count < first - 1) - (0 if by_start else count)
    cells[""] = ordinals.map(lambda ordinal: periods.name((unit, int(ordinal))))
    if is_fiscal:
        grid.notes.append(
            Message(
                "The year {year!r} does not begin in January. It was taken to begin in {first}.",
                year=spelt[0],
                first=cells[""][years == spelt[0]].min(),
            )
        )
    # The first and the last year are often incomplete.
    figures = cells.iloc[:, cells.columns.get_loc("") + 1 :]
    given = ordinals[
        figures.apply(lambda x: ~as_text(x).str.lower().isin(spellings.NO_FIGURE)).any(axis=1)
    ]
    inside = ordinals.between(given.min(), given.max())
    grid.cells = cells[inside].drop(columns=down).iloc[np.argsort(ordinals[inside], kind="stable")]
