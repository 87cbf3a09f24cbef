"""The steps from a Source to a Dataset, in order."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.data import checks, columns, roles, samples
from harness.data.dataset import Dataset
from harness.data.joining import join
from harness.data.ordering import Axes, arrange, is_none
from harness.data.reading import read_part
from harness.data.reading.table import TypedTable
from harness.data.sources import Source
from harness.errors import InputError
from harness.messages import Message
from harness.settings import Settings


@dataclass
class Prepared:
    """A table in order, with its roles. It may lack a target, which only a Dataset must have."""

    table: TypedTable
    axes: Axes
    target: str | None
    roles: roles.Roles
    held_back: pd.DataFrame | None


def prepare(source: Source, settings: Settings) -> Prepared:
    card = source.card
    wanted = settings.target or card.target
    time, group = settings.time or card.time, settings.group or card.group
    if len(source.parts) == 1:
        table = read_part(source.parts[0], settings)
    else:
        table, joined_on = join(source.parts, settings)
        time = time if is_none(time) else joined_on
    target = columns.find(wanted, table.frame) if wanted else None
    table.require([target])
    axes = arrange(
        table, time, group, target, settings.dates, roles.reserved(table.frame, settings)
    )
    assigned = roles.assign(table, axes, target, card, settings)
    table.require(assigned.features)
    held_back = None if settings.train_until is None else _cut(table, axes, settings)
    return Prepared(table, axes, target, assigned, held_back)


def dataset_of(prepared: Prepared, source: Source, settings: Settings) -> Dataset:
    table, axes, target, card = prepared.table, prepared.axes, prepared.target, source.card
    if target is None:
        names = columns.listed(name for name in table.frame if name not in (axes.time, axes.group))
        raise InputError(f"Name the column to predict with --target. The columns are: {names}.")
    as_carded = target == card.target
    threshold = settings.threshold
    if threshold is None and as_carded and settings.task != "regression":
        threshold = card.threshold
    classes = roles.classes(table, target, threshold, settings.task)
    frame = table.frame.reset_index(drop=True)
    named = {name: unit for name in frame if (unit := columns.split_unit(name)[1])}
    breaks = card.breaks if as_carded and axes.time else ()
    linked, found = _observations(prepared, frame, target, settings)
    dataset = Dataset(
        name=source.name,
        frame=frame,
        target=target,
        features=prepared.roles.features,
        time=axes.time,
        group=axes.group,
        calendar=axes.calendar,
        classes=classes,
        threshold=threshold,
        title=source.title,
        units={**named, **table.units, **card.units},
        signs=roles.signs(frame, card.signs if as_carded else {}, settings),
        breaks=tuple(year for year in breaks if year <= frame[axes.time].max()),
        notes=(*table.notes, *found, *_without_target(frame, target)),
        held_back=prepared.held_back,
        identifiers=tuple(prepared.roles.identifiers),
        places=axes.places,
        sample=prepared.roles.sample,
        linked=linked,
        unused={
            name: tuple(feature for feature in prepared.roles.features if feature not in own)
            for name, own in prepared.roles.used.items()
        },
    )
    doubts = checks.cautions(dataset, trending=bool(axes.time) or axes.ignores_time)
    return replace(dataset, cautions=(*card.cautions, *axes.cautions, *doubts))


def _observations(
    prepared: Prepared, frame: pd.DataFrame, target: str, settings: Settings
) -> tuple[np.ndarray | None, list[Message]]:
    """Over time, each row is an observation of its own: a period of one series."""
    axes, sample = prepared.axes, prepared.roles.sample
    if axes.time:
        return None, []
    replicates = settings.sample is None and not axes.ignores_time
    numbers, notes = samples.observations(
        frame, target, list(dict.fromkeys(prepared.roles.used.values())), sample, replicates
    )
    return (None if numbers.max() + 1 == len(frame) else numbers), notes


def _without_target(frame: pd.DataFrame, target: str) -> list[Message]:
    note = Message(
        "{count} of {rows} rows {count:has|have} no value for {target!r}, so no model is scored on "
        "{count:it|them} or learns to predict {count:it|them}.",
        count=int(frame[target].isna().sum()),
        rows=len(frame),
        target=target,
    )
    return [note] if frame[target].hasnans else []


def _cut(table: TypedTable, axes: Axes, settings: Settings) -> pd.DataFrame:
    """Take the rows after --train-until out of the table, and return them."""
    until = settings.train_until
    if axes.calendar is None:
        raise InputError(f"--train-until {until} needs a time column. Name one with --time.")
    try:
        last = axes.calendar.end_of(until, settings.dates)
    except InputError as error:
        raise InputError(f"--train-until: {error}") from None
    if last < 0:
        raise InputError(
            f"--train-until {until} leaves no rows: the first period is {axes.calendar.label(0)}."
        )
    early = axes.calendar.index(table.frame[axes.time]) <= last
    later = table.frame[~early]
    if len(later):
        table.frame = table.frame[early]
        axes.places = None if axes.places is None else axes.places[early]
        table.notes.append(
            Message(
                "Left out {count} {count:row|rows} after {last}, because of --train-until.",
                count=len(later),
                last=axes.calendar.label(last),
            )
        )
    return later
