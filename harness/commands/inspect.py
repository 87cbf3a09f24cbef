"""`harness inspect`: how a source was read, before anything is fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from harness.data import columns, sources
from harness.data.checks import jumps, missing_periods
from harness.data.dataset import Dataset
from harness.data.preparation import Prepared, dataset_of, prepare
from harness.data.sources import Source
from harness.errors import InputError
from harness.protocol.study import Study
from harness.settings import Settings

_FOLDS_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Inspection:
    """The cleaned table, and an account of it that prints."""

    _source: Source
    _settings: Settings
    _prepared: Prepared
    dataset: Dataset | None  # None while no target is named

    @property
    def frame(self) -> pd.DataFrame:
        return self._prepared.table.frame.reset_index(drop=True)

    @property
    def columns(self) -> pd.DataFrame:
        """Each column's role, type, unit, count of missing cells and range."""
        table, axes, assigned = self._prepared.table, self._prepared.axes, self._prepared.roles
        roles: dict[str | None, str] = dict.fromkeys(assigned.identifiers, "identifier")
        roles |= dict.fromkeys(axes.parts if axes.time else (), "part of time")
        roles |= dict.fromkeys(axes.keys, "part of group")
        roles |= dict.fromkeys(assigned.features, "feature") | {assigned.sample: "sample"}
        roles |= {axes.time: "time", axes.group: "group", self._prepared.target: "target"}
        units = self.dataset.units if self.dataset else table.units
        rows = [
            {
                "column": name,
                "role": roles.get(name, "unused"),
                "type": "period" if name == axes.time else _type(column),
                "unit": units.get(name) or columns.split_unit(name)[1],
                "missing": int(column.isna().sum()),
                "values": _values(column, ordered=name == axes.time or column.dtype == float),
            }
            for name, column in table.frame.items()
        ]
        return pd.DataFrame(rows)

    def __repr__(self) -> str:
        source, dataset, table = self._source, self.dataset, self._prepared.table
        about = self.columns
        sections = {
            "Layout": [self._shape(), *(dataset.notes if dataset else table.notes)],
            "Columns": _aligned(about if about["unit"].any() else about.drop(columns="unit")),
            "Gaps": self._gaps(),
            "Breaks": _breaks(dataset) if dataset and dataset.time else [],
            "Cautions": list(dataset.cautions if dataset else self._prepared.axes.cautions),
            "Publisher": [source.card.publisher] if source.card.publisher else [],
            "Folds": _folds(dataset, self._settings) if dataset else ["Add --target to see them."],
        }
        blocks = [f"{source.name}: {source.title}" if source.title else source.name]
        blocks += ["\n  ".join([name, *lines]) for name, lines in sections.items() if lines]
        return "\n\n".join(blocks)

    def _shape(self) -> str:
        frame, axes = self._prepared.table.frame, self._prepared.axes
        shape = f"{len(frame):,} rows and {frame.shape[1]} columns"
        if axes.group:
            shape += f", in {frame[axes.group].nunique()} groups"
        if self.dataset and self.dataset.linked is not None:
            shape += f", from {self.dataset.linked.max() + 1:,} separate observations"
        if axes.calendar is None:
            shape += ", in no order of time."
        else:
            shape += f", {'about ' * bool(axes.calendar.uneven)}one {axes.calendar.spacing}."
        if self.dataset and self.dataset.threshold is not None:
            return f"{shape} Class 1 is a target of at most {self.dataset.threshold:g}."
        return f"{shape} The task is {self.dataset.task}." if self.dataset else shape

    def _gaps(self) -> list[str]:
        axes, target = self._prepared.axes, self._prepared.target
        frame = self._prepared.table.frame
        if axes.calendar is None:
            return []
        found = missing_periods(frame, axes, target)
        lines = [f"{kind}: {columns.listed(spans, 8)}." for kind, spans in found.items()]
        return lines or ["None."]


def inspect(source: Any, **options: Any) -> Inspection:
    """Read a source as `bench` would. Print the result; its `.frame` is the cleaned table."""
    found, settings = sources.resolve(source, options)
    prepared = prepare(found, settings)
    dataset = dataset_of(prepared, found, settings) if prepared.target else None
    return Inspection(found, settings, prepared, dataset)


def _type(column: pd.Series) -> str:
    return "number" if column.dtype == float else "text"


def _values(column: pd.Series, ordered: bool) -> str:
    if not column.count():
        return ""
    if ordered:
        ends = (column.min(), column.max())
        return " to ".join(f"{end:.9g}" if isinstance(end, float) else str(end) for end in ends)
    labels = column.dropna().unique()
    shown = [label[:16] for label in labels[:2]] + ["…"] * (len(labels) > 2)
    return f"{len(labels)}: {', '.join(shown)}"


def _aligned(frame: pd.DataFrame) -> list[str]:
    """Lines of a table, padded by display width so that Chinese names line up."""
    rows = [list(frame), *frame.astype(str).to_numpy().tolist()]
    widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    return [
        "  ".join(x + " " * (w - cell_len(x)) for x, w in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _breaks(dataset: Dataset) -> list[str]:
    lines = []
    if dataset.breaks:
        lines.append(f"The target's definition changed in {columns.listed(dataset.breaks)}.")
    if found := jumps(dataset):
        lines.append(f"Unusual jumps, which may be breaks or typos: {columns.listed(found, 6)}.")
    return lines or ["None declared, and no unusual jump in the target."]


def _folds(dataset: Dataset, settings: Settings) -> list[str]:
    try:
        study = Study.of(dataset, settings)
    except InputError as error:
        return [f"A bench would stop here. {error}"]
    plan, calendar, rows = study.plan, dataset.calendar, []
    for number, fold in enumerate(plan.folds[:_FOLDS_SHOWN]):
        row: dict[str, object] = {"fold": number}
        if calendar and study.recipe.cv == "rolling":
            row["learns from"] = calendar.span(study.table.periods[fold.train])
            row["scores"] = calendar.span(study.table.periods[fold.test])
        elif study.recipe.cv == "group":
            held_out = np.unique(study.table.group[fold.test])
            row["scores"] = columns.listed((study.table.groups[at] for at in held_out), 2)
        row |= {"training rows": len(fold.train), "test rows": len(fold.test)}
        rows.append(row | {"inner folds": len(fold.inner)})
    kind = {"rolling": "rolling origins", "group": "folds of whole groups"}
    summary = f"{len(plan.folds)} {kind.get(study.recipe.cv, 'shuffled folds')}"
    summary += f", in {plan.repeats} repeats" * (plan.repeats > 1)
    summary += f"; the first {_FOLDS_SHOWN} are" * (len(plan.folds) > _FOLDS_SHOWN)
    return [f"{summary}:", *_aligned(pd.DataFrame(rows)), *plan.notes]
