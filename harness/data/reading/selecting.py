"""What is left out of a table: rows by --where, rows of totals, and columns of status flags."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.data import columns
from harness.data.reading.table import Grid, Hints, as_text
from harness.data.spellings import cells as spellings
from harness.data.spellings import periods
from harness.data.spellings.names import PERIOD, SAMPLE, WHOLE_YEAR, is_called
from harness.errors import InputError, unknown
from harness.messages import Message

_MOST_PERIODS = 3_000  # two centuries of months, quarters and years


def keep_rows(grid: Grid, conditions: Sequence[str]) -> list[str]:
    """Apply --where, and return the conditions whose column is not here."""
    wanted: dict[str, list[str]] = {}
    unmet = []
    for condition in conditions:
        splits = [
            (condition[: x.start()], condition[x.end() :]) for x in re.finditer("=", condition)
        ]
        if not splits:
            raise InputError(f"--where {condition!r} has no '='. Write it as COLUMN=VALUE.")
        if found := [split for split in splits if columns.matches(split[0], grid.cells)]:
            wanted.setdefault(columns.find(found[0][0], grid.cells), []).append(found[0][1].strip())
        else:
            unmet.append(condition)
    for name in wanted:
        grid.cells[name] = filled_down(grid.cells[name])
    everything = grid.cells
    for name, values in wanted.items():
        labels = as_text(everything[name]).unique().tolist()
        kept = []
        for value in values:
            if not (found_labels := _labels_meant(value, labels)):
                raise unknown(f"value of {name!r} in --where:", value, labels)
            kept += found_labels
        keep = as_text(grid.cells[name]).isin(kept)
        if not keep.any():
            raise InputError(f"No row meets all of --where {', '.join(conditions)}. Remove one.")
        grid.cells = grid.cells[keep]
        grid.notes.append(
            Message(
                "Left out {count:,} {count:row|rows} by --where, which keeps {values} in {name!r}.",
                count=(~keep).sum(),
                values=[repr(value) for value in values],
                name=name,
            )
        )
    return unmet


def _labels_meant(value: str, labels: list[str]) -> list[str]:
    """The cells that a typed value means: by their text, or else as a region, number or period."""

    def meanings(text: str) -> set[object]:
        found: set[object] = {columns.region_key(text), periods.parse(text)}
        if pair := spellings.CODE_AND_LABEL.fullmatch(text):
            found |= set(map(columns.key, pair.groups()))
        if re.fullmatch(r"-?\d{1,15}([.,]\d+)?", text):
            found.add(float(text.replace(",", ".")))
        return found - {None}

    if len(value) <= 2 and value in labels:  # among short codes, Aa is not aa
        return [value]
    same = [label for label in labels if columns.key(label) == columns.key(value)]
    wanted = meanings(value)
    return same or [label for label in labels if meanings(label) & wanted]


def filled_down(cells: pd.Series) -> pd.Series:
    """A text file saves a merged cell once, and then empty cells down to the next label."""
    given = cells.dropna()
    if not 1 < len(given) <= len(cells) / 2 or pd.isna(cells.iloc[0]):
        return cells
    return cells if given.eq(given.shift()).any() else cells.ffill()


def fill_repeats(grid: Grid, hints: Hints) -> None:
    """A sample is often named only in its first row. The others are empty, or say 'the same'."""
    named = columns.mentioned([hints.sample or ""], grid.cells)
    for name in named or called(grid.cells.columns, SAMPLE):
        cells = grid.cells[name]
        is_measured = as_text(cells).str.fullmatch(r"-?\d*[.,]\d+").any()
        if not named and (is_measured or columns.matches(hints.target or "", [name])):
            continue
        ditto = cells.isin(spellings.DITTO)
        grid.cells[name] = filled_down(cells.mask(ditto, cells.mask(ditto).ffill()))
        if grid.cells[name].count() > cells.count():
            grid.notes.append(
                Message("Each empty cell of {name!r} repeats the one above it.", name=name)
            )


def skip_totals(grid: Grid, totals: pd.Series) -> None:
    if totals.any():
        grid.notes.append(
            Message(
                "Skipped {count} {count:row that sums|rows that sum} up others: {rows}.",
                count=totals.sum(),
                rows=totals.index[totals],
            )
        )


def drop_longer_periods(grid: Grid, hints: Hints) -> None:
    """Figures for whole years or quarters may stand among those for the months."""
    names = list(grid.cells)
    target = columns.matches(hints.target or "", names)[:1]
    given = grid.cells[target].notna().all(axis=1)
    for name in dict.fromkeys([*names[:1], *called(names, PERIOD)]):
        if hints.time == "none" or name in target or grid.cells[name].dtype == float:
            continue
        cells = as_text(grid.cells[name])
        labels = cells[given & cells.ne("")].unique()
        if len(labels) <= _MOST_PERIODS and (longer := _longer_periods(labels.tolist())):
            skip_totals(grid, totals := cells.isin(longer))
            grid.cells, given = grid.cells[~totals], given[~totals]


def _longer_periods(labels: list[str]) -> list[str]:
    """The labels for whole years beside those of every month or quarter, with or without years."""
    if len(labels) < 20 and (whole := [label for label in labels if is_called(label, WHOLE_YEAR)]):
        parts = {periods.part_of_year(label) for label in labels if label not in whole}
        return whole if None not in parts and len(parts) in (4, 12) else []
    found = {}
    for label in labels:
        if not (period := periods.parse(label)) or period[0] not in periods.PER_YEAR:
            return []
        found[label] = periods.PER_YEAR[period[0]], period[1]
    finest = max(found.values(), default=(0, 0))[0]
    kept = [ordinal for count, ordinal in found.values() if count == finest]
    longer = [label for label, (count, _) in found.items() if count < finest]
    # A year typed in the place of a month is a slip: then the months have a gap.
    return longer if len(longer) > 1 and len(kept) > max(np.ptp(kept), len(longer)) else []


def called(names: Sequence[str] | pd.Index, words: str) -> list[str]:
    """The columns that are called so. Of a code and its label, the label comes first."""
    return sorted((name for name in names if is_called(name, words)), key=str.isupper)


def mentioned_columns(grid: Grid, hints: Hints) -> list[str]:
    roles = (hints.target or "", hints.time or "", hints.group or "", hints.sample or "")
    return columns.mentioned([*roles, *hints.mentioned, *hints.labels, *hints.numbers], grid.cells)


def drop_annotations(grid: Grid, hints: Hints) -> None:
    """Status flags and footnotes describe figures. They are neither keys nor features."""
    cells, names = grid.cells, list(grid.cells)
    values = called(names, spellings.VALUE)
    is_dated = bool(called(names, PERIOD))

    def holds_flags(name: str) -> bool:
        given = set(as_text(cells[name]).unique()) - {""}
        is_answer = len(given) > 1 and {x.lower() for x in given} <= spellings.ANSWERS
        return not is_answer and all(re.fullmatch(r"[A-Z][a-z]?|[a-z]{1,2}|\W+", x) for x in given)

    paired = spellings.flag_columns(names)
    found = called(names, spellings.ANNOTATION) + (paired if grid.across else [])
    found += filter(holds_flags, paired)
    if values and is_dated:
        found += [
            *called(names, spellings.REMARKS),
            *filter(holds_flags, called(names, spellings.STATUS)),
        ]
    kept = mentioned_columns(grid, hints)
    if not (dropped := [name for name in names if name in found and name not in kept]):
        return
    grid.cells = cells.drop(columns=dropped)
    grid.notes.append(
        Message(
            "Left out {names}: {names:it holds|they hold} status flags or notes on the figures.",
            names=[repr(name) for name in dropped],
        )
    )
    if values and hints.guesses_missing:
        flagged = cells[dropped].isin(spellings.FLAGS_OF_NO_FIGURE).any(axis=1)
        zeros = as_text(cells[values[0]][flagged]).str.fullmatch(r"0([.,]0*)?")
        if zeros.any():
            grid.cells.loc[zeros.index[zeros], values[0]] = np.nan
            grid.notes.append(
                Message(
                    "Read {count:,} {count:zero|zeros} as missing, because a flag says so.",
                    count=zeros.sum(),
                )
            )
