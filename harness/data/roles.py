"""What is learnt from and what is predicted: features, the sample, classes and declared signs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache

import numpy as np
import pandas as pd

from harness import limits
from harness.data import columns, samples
from harness.data.catalogue import Card
from harness.data.ordering import Axes, is_none
from harness.data.reading.table import TypedTable, place
from harness.data.spellings import names, periods
from harness.data.time_column import is_whole
from harness.errors import InputError
from harness.messages import Message
from harness.settings import Settings


@dataclass
class Roles:
    """What the columns beside the time, the group and the target are for."""

    # By variant; None stands for the models that are not variants.
    used: dict[str | None, tuple[str, ...]] = field(default_factory=dict)
    sample: str | None = None
    identifiers: list[str] = field(default_factory=list)

    @property
    def features(self) -> tuple[str, ...]:
        """Those that any model uses."""
        return tuple(dict.fromkeys(name for own in self.used.values() for name in own))


def reserved(frame: pd.DataFrame, settings: Settings) -> list[str]:
    """The columns that options give a role of their own: the folds and the sample."""
    given = (settings.fold_column, settings.sample)
    return [columns.find(str(name), frame) for name in given if not is_none(name)]


def assign(
    table: TypedTable, axes: Axes, target: str | None, card: Card, settings: Settings
) -> Roles:
    """The features are those asked for, or else the card's, or else all that describe a row."""
    frame, roles = table.frame, Roles()
    if target in (dropped := columns.find_all(settings.drop, frame)):
        raise InputError(f"--drop cannot name the target, {target!r}. Leave it out of --drop.")
    taken: dict[str | None, str] = dict.fromkeys(reserved(frame, settings), "sample or fold column")
    if target in taken:
        raise InputError(f"{target!r} is the target, so it cannot name the samples or folds too.")
    placing = {axes.time: "time column", axes.group: "group column", target: "target"}
    free = [x for x in frame if x not in (*taken, *placing, *axes.keys, *axes.parts)]
    if not is_none(settings.sample):
        roles.sample = columns.find(str(settings.sample), frame)
    elif settings.sample is None and not axes.time:
        roles.sample = samples.id_column(frame, free, target)
        if few := None if roles.sample else samples.too_few(frame, free):
            axes.cautions.append(few)
    reasons = {x: _why_not(table, x, axes) for x in free if x != roles.sample}
    named = [x for x in frame if x == roles.sample or x in axes.keys or _identifies(reasons.get(x))]
    roles.identifiers = [name for name in named if name not in placing]

    @cache
    def usual(carded: bool) -> list[str]:
        offered = card.features if card.features and carded else free
        offered = [name for name in offered if name in reasons and name not in dropped]
        if axes.time and not any(_changes(frame, x, axes) for x in offered if not reasons[x]):
            reasons.update({name: _Unused.STILL for name in offered if not reasons[name]})
        for reason in _Unused:
            if found := [repr(name) for name in offered if reasons[name] is reason]:
                table.notes.append(_unused_note(reason, found, axes))
        return [name for name in offered if not reasons[name]]

    def chosen(asked: Sequence[str] | None, drop: Sequence[str]) -> tuple[str, ...]:
        found = _named(frame, asked, drop, taken | placing, lambda: usual(asked is None))
        return tuple(name for name in found if name != roles.sample)

    roles.used[None] = chosen(settings.features, settings.drop)
    for name, variant in settings.variants.items():
        roles.used[name] = (
            chosen(settings.features, (*settings.drop, *variant.drop))
            if variant.features is None
            else chosen(variant.features, variant.drop)
        )
    roles.identifiers = [name for name in roles.identifiers if name not in roles.features]
    return roles


def _named(
    frame: pd.DataFrame,
    asked: Sequence[str] | None,
    drop: Sequence[str],
    taken: Mapping[str | None, str],
    usual: Callable[[], Sequence[str]],
) -> tuple[str, ...]:
    """What --features and --drop select. `taken` gives the roles of other columns."""
    dropped = columns.find_all(drop, frame)
    word = asked[0].strip().lower() if asked and len(asked) == 1 and asked[0] not in frame else None
    if word == "none":
        return ()
    offered = usual() if asked is None or word == "all" else columns.find_all(asked, frame)
    chosen = tuple(name for name in offered if name not in dropped)
    for name in chosen:
        if role := taken.get(name):
            option = {"time column": "--time", "group column": "--group"}.get(role)
            raise InputError(
                f"{name!r} is the {role}, so it cannot be a feature too. Leave it out of "
                f"--features{f', or add {option} none' if option else ''}."
            )
    return chosen


class _Unused(Enum):
    EMPTY = auto()
    NAMELESS = auto()
    TIME = auto()
    CONSTANT = auto()
    STILL = auto()  # differs between groups, but not over time
    IDENTIFIER = auto()
    ALIAS = auto()  # of the group


def _identifies(reason: _Unused | None) -> bool:
    return reason in (_Unused.NAMELESS, _Unused.IDENTIFIER, _Unused.ALIAS)


def _why_not(table: TypedTable, name: str, axes: Axes) -> _Unused | None:
    frame, column = table.frame, table.frame[name]
    count, distinct, is_text = column.count(), column.nunique(), column.dtype != float
    if not count:
        return _Unused.EMPTY
    if names.is_nameless(name):
        return _Unused.NAMELESS
    if axes.time and (names.is_called(name, names.YEAR_OR_DATE) or _is_season(frame, name, axes)):
        return _Unused.TIME
    if axes.time and not is_text and distinct > 2 and column.eq(frame[axes.time]).all():
        return _Unused.TIME
    if name in table.faults:
        return _Unused.IDENTIFIER if names.names_a_code(name) else None
    # A mark in some rows and nothing in the others still tells them apart.
    if distinct == 1 < len(column) and (count == len(column) or (axes.time and count > 1)):
        return _Unused.CONSTANT
    if not axes.time and samples.numbers_replicates(column):
        return _Unused.IDENTIFIER
    if is_text and axes.group and _is_alias(frame, name, axes.group):
        return _Unused.ALIAS
    if is_text and count > 1 and all(map(periods.is_period, column.dropna().unique()[:20])):
        return _Unused.TIME if axes.time or distinct > 12 else None
    if is_text:
        is_free_text = distinct > max(count / 2, 4) or distinct == len(column) > 1
        return _Unused.IDENTIFIER if is_free_text else None
    values = column.dropna().to_numpy()
    if not is_whole(values):
        return None
    counts_rows = distinct == len(column) and np.ptp(values) < 2 * len(values)
    if names.names_a_code(name) or (counts_rows and names.is_row_number(name, True)):
        return _Unused.IDENTIFIER
    return _Unused.IDENTIFIER if counts_rows and names.is_called(name, names.SAMPLE) else None


def _is_season(frame: pd.DataFrame, name: str, axes: Axes) -> bool:
    """Whether a column such as the month only repeats the place of each period in its cycle."""
    if not (
        axes.calendar and axes.calendar.season > 1 and names.is_called(name, names.PART_OF_YEAR)
    ):
        return False
    places = axes.calendar.index(frame[axes.time]) % axes.calendar.season
    return bool(frame[name].groupby(places).nunique().max() == 1)


def _is_alias(frame: pd.DataFrame, name: str, group: str) -> bool:
    """Whether a column gives each group a label of its own, or none: a code beside a name."""
    pairs = frame[[name, group]].dropna().drop_duplicates()
    is_one_to_one = pairs[name].is_unique and pairs[group].is_unique
    return is_one_to_one and (len(pairs) > 4 or names.names_a_code(name))


def _changes(frame: pd.DataFrame, name: str, axes: Axes) -> bool:
    counts = frame.groupby(axes.group)[name].nunique() if axes.group else frame[name].nunique()
    return bool(np.max(counts) > 1) or len(frame) < 3


def _unused_note(reason: _Unused, found: list[str], axes: Axes) -> Message:
    why = {
        _Unused.EMPTY: Message("The cells are empty."),
        _Unused.NAMELESS: Message("The header cell is empty."),
        _Unused.TIME: Message("The cells only tell the time."),
        _Unused.CONSTANT: Message("Every row has the same value."),
        _Unused.STILL: Message("The values do not change over time."),
        _Unused.IDENTIFIER: Message("The cells are identifiers or free text."),
        _Unused.ALIAS: Message("The cells are other names for {group!r}.", group=axes.group),
    }
    return Message(
        "{names} {names:is not a feature|are not features}. {why} To change this, use --features.",
        names=found,
        why=why[reason],
    )


def classes(
    table: TypedTable, target: str, threshold: float | None, task: str | None
) -> tuple[str | int, ...] | None:
    """The target's classes, or None if it is to be regressed."""
    column = table.frame[target].dropna()
    if column.empty:
        raise InputError(f"The target {target!r} is empty. Fill it, or name another --target.")
    if column.dtype != float and (threshold is not None or task == "regression"):
        option = "--task regression" if threshold is None else "--threshold"
        raise InputError(
            f"{option} needs a target of numbers, but {target!r}, {place(column.index[0])}, "
            f"holds {column.iloc[0]!r}. Leave the option out, or name another --target."
        )
    if threshold is not None:
        if task == "regression":
            raise InputError("--threshold makes classes, so it cannot go with --task regression.")
        if not column.min() <= threshold < column.max():
            raise InputError(
                f"--threshold {threshold:g} puts every row in one class: {target!r} runs from "
                f"{column.min():g} to {column.max():g}. Choose a value between them."
            )
        return (0, 1)
    if column.dtype == float and task != "classification":
        if task is None and column.isin((0, 1)).all():
            table.notes.append(
                Message(
                    "{target!r} holds only 0 and 1, and is predicted as a number. To predict "
                    "classes, add --task classification.",
                    target=target,
                )
            )
        return None
    return _labels(column, target)


def _labels(column: pd.Series, target: str) -> tuple[str | int, ...]:
    found = sorted(column.unique())
    if column.dtype == float:
        if fractions := [value for value in found if value % 1]:
            raise InputError(
                f"Classes must be labels or whole numbers, but {target!r} holds {fractions[0]:g}. "
                "Use --threshold to make two classes of it."
            )
        found = [int(value) for value in found]
    if not 2 <= len(found) <= limits.CLASSES:
        raise InputError(
            f"The target {target!r} has {len(found)} classes ({columns.listed(found, 4)}); "
            f"classification takes 2 to {limits.CLASSES}. Name another --target."
        )
    return tuple(found)


def signs(frame: pd.DataFrame, carded: Mapping[str, str], settings: Settings) -> dict[str, int]:
    """Each driver's declared effect, the user's over the card's; 'any' withdraws one."""
    declared = {**carded, **{columns.find(name, frame): x for name, x in settings.signs.items()}}
    return {name: 1 if sign == "+" else -1 for name, sign in declared.items() if sign != "any"}
