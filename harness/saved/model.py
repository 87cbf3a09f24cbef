"""Opens a saved model, by fitting it again through the engine, and scores new rows with it."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.data import columns, sources
from harness.data.dataset import Dataset
from harness.data.spellings import names
from harness.engine.entries import Entries, Entry
from harness.errors import InputError
from harness.models.provenance import harness_digest
from harness.models.registry import Registry
from harness.protocol.folds import Fold, Plan
from harness.protocol.recipe import Recipe
from harness.protocol.study import Study
from harness.protocol.table import Table
from harness.saved.document import Check, Document, dataset_in, migrated
from harness.saved.fitted import Choices, FittedModel
from harness.saved.scoring import Scorer
from harness.settings import Settings


class SavedModel:
    """`settings` says how to read new rows, which plugins to load, and the intervals' coverage."""

    def __init__(self, stored: Mapping[str, Any], settings: Settings) -> None:
        self.settings = settings
        try:
            document = migrated(stored)
            self.label, self.dataset = document["label"], dataset_in(document)
            recipe = Recipe(**document["recipe"])
            entry = replace(self._entry(document, recipe), label=self.label)
            choices = Choices(entry, recipe, document["params"], document["seed"])
            self.fitted = FittedModel(choices, self.dataset, _fold(document))
            if document["code"] != harness_digest() + entry.code:
                self._verify(choices, document["check"])
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise InputError(
                f"The saved model is damaged, or no longer fits its model's code ({cause}). "
                "Run the bench that saved it again."
            ) from None
        asked = "coverage" in settings.model_fields_set
        self.coverage = settings.coverage if asked else document["coverage"]
        self.scorer = Scorer(self.fitted, document)

    def _entry(self, document: Document, recipe: Recipe) -> Entry:
        """The model comes from what is installed or handed over, never from the file."""
        name, registry = document["model"], Registry.load(self.settings.plugins)
        table, plan = Table.of(self.dataset), Plan((), _fold(document))
        entries = Entries(Study(self.dataset, self.settings, table, recipe, plan), registry)
        start = {key: value for key, value in document["params"].items() if key == "start"}
        if document["built_in"]:
            return entries.entry(registry.built_in.get(name) or registry.model(name), start)
        for item in [*(self.settings.models or ()), *[name] * (name in registry.models)]:
            (entry,) = entries.rows([item], each_tuner=False)
            if entry.model.name == name and not entry.built_in:
                return entries.entry(entry.model, start)
        raise InputError(
            f"{self.label} is not a built-in model, and a saved model holds no code. Give its "
            "plugin again with --plugin FILE, or in Python its estimator with models=[...]."
        )

    def _verify(self, choices: Choices, check: Check) -> None:
        """The code has changed, so repeat the bench's last fold and compare."""
        fold = _fold(check)
        model = FittedModel(replace(choices, params=check["params"]), self.dataset, fold)
        found = model.predict(model.learner.paths(fold))
        gap = np.abs(found - np.clip(check["predicted"], *model.window.bounds)).max()
        if not gap <= 1e-6 * np.abs(check["predicted"]).max():
            logging.getLogger("harness").warning(
                "%s no longer predicts as it did when it was saved: its check predictions differ "
                "by up to %.3g. Install the versions listed in its file, or run the bench again.",
                self.label,
                gap,
            )

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """A row for each row of a file or DataFrame. The arguments' names are MLflow's."""
        rows = sources.read_rows(model_input, self.dataset, self.settings)
        if not len(rows):
            raise InputError("There are no rows to predict. Put at least one under the header.")
        scores = self.scorer.score(rows, self.coverage)
        kept = pd.DataFrame({name: _whole(rows[name]) for name in _identifiers(rows, self.dataset)})
        kept = kept.rename(columns=lambda name: f"input_{name}" if name in scores else name)
        frame = pd.concat([kept, scores], axis=1) if len(kept.columns) else scores
        if isinstance(model_input, pd.DataFrame) and len(model_input) == len(frame):
            frame = frame.set_axis(model_input.index)
            if model_input.columns.is_unique:  # just as they were given
                given = set(kept) & set(model_input) - {self.dataset.time, self.dataset.group}
                frame = frame.assign(**{name: model_input[name].array for name in given})
        return frame


def _identifiers(rows: pd.DataFrame, dataset: Dataset) -> list[str]:
    """The columns that say which row is which: of those that the model does not use, any that did
    so in training, holds text, or is named like a code or a row number."""
    known = [name for name in (dataset.time, dataset.group, *dataset.identifiers) if name]
    known += [found for name in known for found in columns.alike(name, rows)]
    return [
        name
        for name in rows
        if name not in (dataset.target, *dataset.features)
        and (
            name in known
            or rows[name].dtype != float
            or names.names_a_code(name)
            or names.is_row_number(name, True)
            or names.is_called(name, names.SAMPLE)
            or names.is_nameless(name)
        )
    ]


def _whole(column: pd.Series) -> pd.Series:
    """Sample 17 is not written as 17.0."""
    if column.dtype == float and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**63:
        return column.astype("Int64")
    return column


def _fold(record: Mapping[str, Any]) -> Fold:
    train, test = np.array(record["train"], int), np.array(record.get("test", []), int)
    return Fold(train, test, record["origin"])
