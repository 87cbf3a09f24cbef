"""A saved model as one JSON document: data, never code. docs/saved-models.md has the format."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from harness.data.calendar import Calendar
from harness.data.dataset import Dataset
from harness.engine.evaluation import Evaluation
from harness.forecasting.projection import errors_of
from harness.messages import Message
from harness.models import RESERVED
from harness.models.provenance import harness_digest, versions

FORMAT_VERSION = 2
CHECKED_ROWS = 10
_ROLES = ("name", "target", "features", "time", "group", "classes", "threshold")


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
    document = {
        "format_version": FORMAT_VERSION,
        "label": entry.label,
        "model": entry.model.name,
        "built_in": entry.built_in,
        "params": final.params,
        "seed": entry.fit_seed(study.settings.seed),
        "coverage": study.settings.coverage,
        "recipe": asdict(evaluation.recipe),
        "roles": {role: getattr(dataset, role) for role in _ROLES},
        "signs": dict(dataset.signs),
        "units": dict(dataset.units),
        "calendar": asdict(dataset.calendar) if dataset.calendar else None,
        "numeric": [name for name in cells if dataset.frame[name].dtype == float],
        "rows": cells.where(cells.notna(), None).to_dict("list"),
        "train": study.plan.final.train,
        "origin": study.plan.final.origin,
        "errors": None if dataset.classes else asdict(errors_of(study, evaluation)),
        "versions": versions(),
        "code": harness_digest() + entry.code,
        "check": {
            "params": checked.params,
            "train": fold.train,
            "origin": fold.origin,
            "test": fold.test[:CHECKED_ROWS],
            "predicted": checked.predicted[:CHECKED_ROWS],
        },
    }
    return json.loads(json.dumps(document, default=_plain))


def _plain(value: object) -> object:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(
            Message("a parameter is a {kind}, not plain data", kind=type(value).__name__)
        )
    return value.tolist()


def migrated(document: Mapping[str, Any]) -> Mapping[str, Any]:
    """The document in today's format, such that it predicts as it did."""
    if document["format_version"] > 1:
        return document
    # Format 1 took one zero to mean plain differences, and a plugin's tuner for a plugin's model.
    built_in = document["built_in"] or document["model"] in RESERVED
    return {**document, "recipe": document["recipe"] | {"rare_zeros": 0}, "built_in": built_in}


def dataset_in(document: Mapping[str, Any]) -> Dataset:
    """The training rows, with their roles."""
    frame = pd.DataFrame(document["rows"]).astype(dict.fromkeys(document["numeric"], float))
    roles = {role: document["roles"][role] for role in _ROLES}
    roles["features"] = tuple(roles["features"])
    roles["classes"] = roles["classes"] and tuple(roles["classes"])
    calendar = Calendar(**document["calendar"]) if document["calendar"] else None
    return Dataset(
        frame=frame, calendar=calendar, signs=document["signs"], units=document["units"], **roles
    )
