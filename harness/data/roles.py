"""What is learnt from and what is predicted: features, classes and declared signs."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from harness import limits
from harness.data import columns
from harness.data.catalogue import Card
from harness.data.ordering import Axes
from harness.data.reading.table import TypedTable, place
from harness.data.spellings import names as vocabulary
from harness.errors import InputError
from harness.settings import Settings


def features(
    table: TypedTable, axes: Axes, target: str | None, card: Card, settings: Settings
) -> tuple[str, ...]:
    """The columns asked for, or else the card's, or else all that say something of a row."""
    frame = table.frame
    dropped = columns.find_all(settings.drop, frame)
    if target in dropped:
        raise InputError(f"--drop cannot name the target, {target!r}. Leave it out of --drop.")
    taken = {axes.time: "time column", axes.group: "group column", target: "target"}
    asked = settings.features
    word = asked[0].strip().lower() if asked and len(asked) == 1 and asked[0] not in frame else None
    if word == "none":
        return ()
    if asked is not None and word != "all":
        chosen = [name for name in columns.find_all(asked, frame) if name not in dropped]
        for name in chosen:
            if name in taken:
                raise InputError(
                    f"{name!r} is the {taken[name]}, so it cannot be a feature too. Leave it out "
                    f"of --features{_to_free(name, axes)}."
                )
        return tuple(chosen)

    fold_column = getattr(settings, "fold_column", None)
    offered = card.features if card.features is not None and asked is None else list(frame)
    chosen = []
    for name in offered:
        if name in taken or name in dropped or name in axes.spent or name == fold_column:
            continue
        if reason := _why_not(frame, name, axes, name in table.faults):
            table.notes.append(f"{name!r} is not learnt from: {reason}. --features can add it.")
        else:
            chosen.append(name)
    return tuple(chosen)


def named_features(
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
    chosen = usual() if asked is None or word == "all" else columns.find_all(asked, frame)
    for name in chosen:
        if name in taken and name not in dropped:
            raise InputError(f"{name!r} is the {taken[name]}, so it cannot be a feature too.")
    return tuple(name for name in chosen if name not in dropped)


def _to_free(name: str, axes: Axes) -> str:
    return {axes.time: ", or add --time none", axes.group: ", or add --group none"}.get(name, "")


def _why_not(frame: pd.DataFrame, name: str, axes: Axes, faulty: bool) -> str | None:
    column = frame[name]
    if not (count := column.count()):
        return "it is empty"
    if vocabulary.is_nameless(name):
        return "it has no name"
    if axes.time and vocabulary.is_called(name, vocabulary.YEAR_OR_DATE):
        return "it only tells the time"
    if faulty:
        return "it is an identifier" if vocabulary.names_a_code(name) else None
    if column.dtype == float:
        is_code = vocabulary.names_a_code(name) and (column.dropna() % 1 == 0).all()
        counts_rows = vocabulary.is_called(name, vocabulary.ROW_NUMBER) and _counts_rows(column)
        return "it is an identifier" if is_code or counts_rows else None
    distinct = column.nunique()
    if distinct > max(count / 2, 4) or distinct == len(column) > 1:
        return "it is an identifier or free text, with a new value in most rows"
    if axes.group and distinct == frame[axes.group].nunique() > 4:
        pairs = frame[[name, axes.group]].dropna().drop_duplicates()
        if len(pairs) == distinct:
            return f"it is another name for {axes.group!r}"
    return None


def _counts_rows(column: pd.Series) -> bool:
    values = column.to_numpy()
    return column.is_unique and bool((values % 1 == 0).all()) and np.ptp(values) < 2 * len(values)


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
            table.notes.append(f"{target!r} is regressed; --task classification classifies it.")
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
