"""A saved model as one JSON document: data, never code. docs/saved-models.md has the format."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from typing_extensions import TypedDict  # pydantic can check only this one on Python 3.11

from harness.data.calendar import Calendar
from harness.data.dataset import Dataset
from harness.engine.evaluation import Evaluation
from harness.errors import InputError
from harness.forecasting.intervals import errors_of
from harness.messages import Message
from harness.models import RESERVED
from harness.models.provenance import harness_digest, versions

FORMAT_VERSION = 2
CHECKED_ROWS = 10


class Roles(TypedDict):
    name: str
    target: str
    features: list[str]
    time: str | None
    group: str | None
    classes: list[str | int] | None
    threshold: float | None


class ErrorsRecord(TypedDict):
    """Out-of-fold predictions of the training rows."""

    row: list[int]
    step: list[int]
    predicted: list[float]


class Check(TypedDict):
    """The bench's last fold, which shows whether later code still predicts alike."""

    params: dict[str, Any]
    train: list[int]
    origin: int | None
    test: list[int]
    predicted: list[Any]


class Document(TypedDict):
    format_version: int

    # What to fit
    label: str
    model: str
    built_in: bool
    params: dict[str, Any]
    seed: int
    recipe: dict[str, Any]

    # The table
    roles: Roles
    signs: dict[str, int]
    units: dict[str, str]
    calendar: dict[str, Any] | None
    numeric: list[str]
    identifiers: list[str]  # their names only
    rows: dict[str, list[Any]]
    observations: list[int] | None  # if some rows are copies or replicates
    train: list[int]
    origin: int | None

    # The intervals
    errors: ErrorsRecord | None
    coverage: float

    # The code that made it
    versions: dict[str, str]
    code: str
    check: Check


def describe(evaluation: Evaluation) -> dict[str, Any]:
    """All that is needed to fit the model again. It must have been fitted on all rows.

    Raises `TypeError` if a parameter is not plain data.
    """
    study, entry, final = evaluation.study, evaluation.entry, evaluation.final
    assert final is not None
    dataset = study.dataset
    used = [name for name in (dataset.target, dataset.time, dataset.group) if name]
    cells = dataset.frame[[*used, *dataset.features]].astype(object)
    fold, checked = study.plan.folds[-1], evaluation.results[0][len(study.plan.folds) - 1]
    errors = None if dataset.classes else asdict(errors_of(study, evaluation))
    document = Document(
        format_version=FORMAT_VERSION,
        label=entry.label,
        model=entry.model.name,
        built_in=entry.built_in,
        params=dict(final.params),
        seed=entry.fit_seed(study.settings.seed),
        recipe=asdict(evaluation.recipe),
        roles=cast(Roles, {role: getattr(dataset, role) for role in Roles.__annotations__}),
        signs=dict(dataset.signs),
        units=dict(dataset.units),
        calendar=asdict(dataset.calendar) if dataset.calendar else None,
        numeric=[name for name in cells if dataset.frame[name].dtype == float],
        identifiers=list(dataset.identifiers),
        rows=cells.where(cells.notna(), None).to_dict("list"),
        observations=None if dataset.linked is None else dataset.linked.tolist(),
        train=study.plan.final.train.tolist(),
        origin=study.plan.final.origin,
        errors=cast(ErrorsRecord | None, errors),
        coverage=study.settings.coverage,
        versions=versions(),
        code=harness_digest() + entry.code,
        check=Check(
            params=dict(checked.params),
            train=fold.train.tolist(),
            origin=fold.origin,
            test=fold.test[:CHECKED_ROWS].tolist(),
            predicted=checked.predicted[:CHECKED_ROWS].tolist(),
        ),
    )
    return json.loads(json.dumps(document, default=_plain))


def _plain(value: object) -> object:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(
            Message("a parameter is a {kind}, not plain data", kind=type(value).__name__)
        )
    return value.tolist()


def read_document(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a saved model: {error}.") from None


def migrated(stored: Mapping[str, Any]) -> Document:
    """With today's keys, such that it predicts as it did. Raises `ValueError` if it is damaged."""
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The saved model has format {stored['format_version']}, and this version reads "
            f"up to {FORMAT_VERSION}. Upgrade model-harness."
        )
    document = dict(stored)
    if stored["format_version"] == 1:
        # It took one zero to mean plain differences, and kept a target above zero only over time.
        recipe = stored["recipe"]
        over_time = recipe["cv"] == "rolling" or recipe["lags"] or recipe["form"] == "growth"
        document["recipe"] = recipe | {"rare_zeros": 0, "related_gaps": False}
        document["recipe"]["bounds"] = None if over_time else [None, None]
        # It took no depth for AdaBoost's classifier to mean the usual one.
        if stored["model"] == "adaboost" and stored["roles"]["classes"]:
            params = stored["params"]
            document["params"] = params | {"max_depth": params.get("max_depth") or 1}
        # It took a plugin's tuner for a plugin's model.
        document["built_in"] = stored["built_in"] or stored["model"] in RESERVED
        document |= {"identifiers": [], "observations": None}
    TypeAdapter(Document).validate_python(document)
    return cast(Document, document)


def dataset_in(document: Document) -> Dataset:
    """The training rows, with their roles."""
    roles: dict[str, Any] = dict(document["roles"])
    roles["features"] = tuple(roles["features"])
    roles["classes"] = roles["classes"] and tuple(roles["classes"])
    return Dataset(
        frame=pd.DataFrame(document["rows"]).astype(dict.fromkeys(document["numeric"], float)),
        calendar=Calendar(**document["calendar"]) if document["calendar"] else None,
        signs=document["signs"],
        units=document["units"],
        identifiers=tuple(document["identifiers"]),
        linked=None if document["observations"] is None else np.array(document["observations"]),
        **roles,
    )
