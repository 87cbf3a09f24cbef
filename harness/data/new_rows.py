"""Rows to predict, or drivers' future values, made to match the table that was learnt from."""

from pathlib import Path

import pandas as pd

from harness.data import columns, time_column
from harness.data.columns import region_key
from harness.data.dataset import Dataset
from harness.data.ordering import JOINT, as_text, group_labels, keys_of
from harness.data.reading import read_table
from harness.data.reading.cells import blank_codes
from harness.data.reading.table import Hints
from harness.data.spellings import names as vocabulary
from harness.data.user_files import user_path
from harness.errors import InputError
from harness.settings import Settings


def read_new_rows(
    source: str | Path | pd.DataFrame, dataset: Dataset, settings: Settings
) -> pd.DataFrame:
    """Columns that the dataset has no role for are kept as they were read."""
    if not isinstance(source, str | Path | pd.DataFrame):
        raise InputError(f"New rows cannot be a {type(source).__name__}. Give a file or DataFrame.")
    measured = [name for name in (dataset.target, *dataset.features) if name in dataset.frame]
    numbers = [name for name in measured if dataset.frame[name].dtype == float]
    text = [name for name in (*measured, dataset.group) if name and name not in numbers]
    hints = Hints(
        sheet=settings.sheet,
        encoding=settings.encoding,
        decimal=settings.decimal,
        time=dataset.time or "none",
        missing=settings.missing,
        where_present=settings.where,
        labels={name: dataset.frame[name].dropna().unique().tolist() for name in text}
        | _key_labels(dataset),
        numbers=numbers,
        any_sheet=True,
    )
    origin = source if isinstance(source, pd.DataFrame) else user_path(source)
    table = read_table(origin, hints)
    names = _matching(list(table.frame), dataset)
    for theirs, ours in names.items():
        if ours in numbers and table.frame[theirs].dtype == float:
            blank_codes(table, theirs, hints, dataset.frame[ours].to_numpy())
    table.require(theirs for theirs, ours in names.items() if ours in numbers)
    for theirs, ours in names.items():
        if ours in numbers and ours in dataset.features:
            _check_unit(theirs, table.units.get(theirs, ""), dataset.units.get(ours, ""))
    frame = table.frame.rename(columns=names)
    columns.check_distinct(list(frame))
    _place(frame, dataset, settings.dates)
    for name in text:
        if name in frame:
            frame[name] = _known_labels(as_text(frame[name]), dataset.frame[name])
    return frame.reset_index(drop=True)


def _place(frame: pd.DataFrame, dataset: Dataset, dates: str | None) -> None:
    """Give rows to predict the group and time columns of the table that was learnt from."""
    if dataset.group and dataset.group in frame:
        frame[dataset.group] = time_column.filled(as_text(frame[dataset.group]), "group", [])
    elif dataset.group and (keys := keys_of(dataset.group, list(frame))):
        known = set(dataset.frame[dataset.group])
        readings = (group_labels(frame[keys]), group_labels(frame[keys].ffill()))
        frame[dataset.group] = max(readings, key=lambda labels: labels.isin(known).sum())
    if dataset.calendar and dataset.time and dataset.time in frame:
        others = [x for x in frame if x not in (dataset.time, dataset.group, dataset.target)]
        frame[dataset.time] = time_column.read_later(
            frame, dataset.time, others, dataset.calendar, dates
        )


def _key_labels(dataset: Dataset) -> dict[str, list[str]]:
    """The labels of each column of which the group is made, if there are several."""
    keys = (dataset.group or "").split(JOINT)
    labels = [x.split(JOINT) for x in dataset.frame[dataset.group].unique()] if keys[1:] else []
    return {key: list(set(cells)) for key, *cells in zip(keys, *labels, strict=False) if cells}


def _matching(found: list[str], dataset: Dataset) -> dict[str, str]:
    """The dataset's name for each of the new table's columns that has one."""
    roles = [x for x in (dataset.time, dataset.group, dataset.target, *dataset.features) if x]
    names = {name: name for name in roles if name in found}
    for ours in (name for name in roles if name not in found):
        theirs = columns.alike(ours, (name for name in found if name not in names))
        rivals = columns.matches(theirs[0], roles) if theirs else []
        if len(theirs) > 1:
            raise InputError(f"{ours!r} could be {' or '.join(map(repr, theirs))}. Keep one.")
        if len(rivals) > 1:
            raise InputError(f"{theirs[0]!r} could be {' or '.join(map(repr, rivals))}. Say which.")
        if theirs and rivals in ([], [ours]):
            names[theirs[0]] = ours
    for role, words in ((dataset.time, vocabulary.PERIOD), (dataset.group, vocabulary.REGION)):
        others = [name for name in found if name not in names and vocabulary.is_called(name, words)]
        if len(others) > 1 and role == dataset.time:  # a year, beside its month or week
            others = [name for name in others if vocabulary.is_called(name, vocabulary.YEAR)]
        if role and role not in names.values() and len(others) == 1 and not keys_of(role, found):
            names[others[0]] = role
    return names


def _check_unit(name: str, unit: str, learnt: str) -> None:
    """A growth of 5% must not be taken for the level 5."""
    percent = columns.is_percent(unit or columns.split_unit(name)[1])
    if columns.is_percent(learnt) if percent else columns.key(unit) in ("", columns.key(learnt)):
        return
    raise InputError(
        f"The new rows give {name!r} in {unit or '%'}, but the table that was learnt from has it "
        f"{f'in {learnt}' if learnt else 'as plain numbers'}. Write its values as that table does."
        + " For growth rates, use `harness forecast --growth COLUMN=5%`."
        * percent
    )


def _known_labels(new: pd.Series, known: pd.Series) -> pd.Series:
    """Each label in the dataset's spelling; one that it has never seen stays as it is."""
    exact = set(known.dropna().unique())
    spelling = {region_key(label): label for label in sorted(exact)}
    unseen = set(new.dropna().unique()) - exact
    return new.replace({label: spelling.get(region_key(label), label) for label in unseen})
