"""Opens a saved model, by fitting it again through the engine, and scores new rows with it."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.data import sources
from harness.engine.entries import Entries, Entry
from harness.engine.learners import Learner, learner_for
from harness.errors import InputError, NotApplicable
from harness.forecasting import intervals
from harness.forecasting.scope import check_reach, locate, require
from harness.models.provenance import harness_digest
from harness.models.registry import Registry
from harness.protocol.folds import Fold, Plan
from harness.protocol.recipe import Recipe
from harness.protocol.study import Study
from harness.protocol.table import Table
from harness.protocol.window import Paths, Window
from harness.saved.conformal import conformal
from harness.saved.document import Document, dataset_in, migrated
from harness.saved.novelty import warn_of_novel_rows
from harness.settings import Settings


class SavedModel:
    """`settings` says how to read new rows, which plugins to load, and the intervals' coverage."""

    def __init__(self, stored: Mapping[str, Any], settings: Settings) -> None:
        self.settings = settings
        try:
            self._read(document := migrated(stored))
            with self._declining():
                self.learner = self._learner(_fold(document))
                self.fitted = self.learner.fit(document["params"])
            if document["code"] != harness_digest() + self.entry.code:
                self._verify(document["check"])
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"The saved model is damaged, or no longer fits its model's code "
                f"({type(error).__name__}: {error}). Run the bench that saved it again."
            ) from None

    def _read(self, document: Document) -> None:
        self.label, self.seed = document["label"], int(document["seed"])
        self.dataset, self.recipe = dataset_in(document), Recipe(**document["recipe"])
        self.table = Table.of(self.dataset)
        asked = "coverage" in self.settings.model_fields_set
        self.coverage = self.settings.coverage if asked else float(document["coverage"])
        errors = document["errors"]
        self.errors: Any = errors and intervals.Errors(
            **{k: np.array(v) for k, v in errors.items()}
        )
        self.entry = self._entry(document)

    def _entry(self, document: Document) -> Entry:
        """The model comes from what is installed or handed over, never from the file."""
        name, registry = document["model"], Registry.load(self.settings.plugins)
        study = Study(
            self.dataset, self.settings, self.table, self.recipe, Plan((), _fold(document))
        )
        entries = Entries(study, registry)
        start = {key: value for key, value in document["params"].items() if key == "start"}
        if document["built_in"]:
            return entries.entry(registry.built_in[name], start)
        for item in [*(self.settings.models or ()), *[name] * (name in registry.models)]:
            (entry,) = entries.rows([item], each_tuner=False)
            if entry.model.name == name and not entry.built_in:
                return entries.entry(entry.model, start)
        raise InputError(
            f"{self.label} is not a built-in model, and a saved model holds no code. Give its "
            "plugin again with --plugin FILE, or in Python its estimator with models=[...]."
        )

    def _learner(self, fold: Fold) -> Learner:
        return learner_for(self.entry, self.table, self.recipe, fold, self.seed)

    def _verify(self, check: Mapping[str, Any]) -> None:
        """The code has changed, so repeat the bench's last fold and compare."""
        with self._declining():
            learner = self._learner(fold := _fold(check))
            found = learner.predict(learner.fit(check["params"]), learner.paths(fold))
        gap = np.abs(found - check["predicted"]).max()
        if not gap <= 1e-6 * np.abs(check["predicted"]).max():
            logging.getLogger("harness").warning(
                "%s no longer predicts as it did when it was saved: its check predictions differ "
                "by up to %.3g. Install the versions listed in its file, or run the bench again.",
                self.label,
                gap,
            )

    @contextmanager
    def _declining(self) -> Iterator[None]:
        try:
            yield
        except NotApplicable as reason:
            raise InputError(f"{self.label} cannot predict these rows: {reason}.") from None

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """A row for each row of a file or DataFrame. The arguments' names are MLflow's."""
        rows = sources.read_rows(model_input, self.dataset, self.settings)
        if not len(rows):
            raise InputError("There are no rows to predict. Put at least one under the header.")
        X, where = self._features(rows), None
        if self.recipe.cv == "rolling" or self.recipe.memory:
            where = locate(rows, self.dataset, self.table)
        paths = self._separate_paths(rows, X) if where is None else self._later_paths(*where, X)
        with self._declining():
            output = self.learner.predict(self.fitted, paths)
        if self.entry.model.drivers == "given":
            warn_of_novel_rows(self.table, rows, X, self.learner.window.kept)
        index = model_input.index if isinstance(model_input, pd.DataFrame) else None
        frame = self._frame(output, where, self.learner.spread(self.fitted, paths))
        return frame.set_axis(index) if index is not None and len(index) == len(frame) else frame

    def _features(self, rows: pd.DataFrame) -> np.ndarray:
        """Only those that the model uses must be there. An unseen category counts as a gap."""
        table, uses = self.table, self.entry.model.drivers == "given"
        require(rows, [table.features[at] for at in self.learner.window.kept if uses])
        X = np.full((len(rows), len(table.features)), np.nan)
        for at, (name, labels) in enumerate(zip(table.features, table.categories, strict=True)):
            if name in rows:
                codes = {label: code for code, label in enumerate(labels or ())}
                X[:, at] = rows[name] if labels is None else rows[name].map(codes)
        return X

    def _separate_paths(self, rows: pd.DataFrame, X: np.ndarray) -> Paths:
        each, zeros = np.arange(len(X)), np.zeros(len(X), int)
        table = replace(self.table, y=np.full(len(X), np.nan), X=X, group=zeros, period=None)
        paths = Window(table, self.recipe, Fold(each, each)).paths(each)
        if table.season == 1 or self.dataset.calendar is None:
            return paths
        require(rows, [self.dataset.time])
        return replace(paths, start=self.dataset.calendar.index(rows[self.dataset.time]))

    def _later_paths(self, group: np.ndarray, period: np.ndarray, X: np.ndarray) -> Paths:
        table, calendar = self.table, self.dataset.calendar
        assert calendar is not None
        last = table.last_observed(np.arange(len(table.y)))[group]
        if (last < 0).any():
            raise InputError(
                f"{table.groups[group[last.argmin()]]} has no target to continue from."
            )
        first, furthest = (period - last).argmin(), (period - last).argmax()
        if period[first] <= last[first]:
            raise InputError(
                f"This model continues its series after {calendar.label(last[first])}, and a row "
                f"is for {calendar.label(period[first])}. Give only later periods; predictions.csv "
                "has those of the backtest."
            )
        check_reach(calendar, last[furthest], period[furthest])
        continued = replace(
            table,
            y=np.r_[table.y, np.full(len(X), np.nan)],
            X=np.vstack([table.X, X]),
            group=np.r_[table.group, group],
            period=np.r_[table.periods, period],
        )
        known, new = np.split(np.arange(len(continued.y)), [len(table.y)])
        return Window(continued, self.recipe, Fold(known, new, table.periods.max())).paths(new)

    def _frame(
        self,
        output: np.ndarray,
        where: tuple[np.ndarray, np.ndarray] | None,
        spread: np.ndarray | None,
    ) -> pd.DataFrame:
        if classes := self.table.classes:
            shares = {f"p_{label}": output[:, code] for code, label in enumerate(classes)}
            return pd.DataFrame({"predicted": np.array(classes)[output.argmax(axis=1)], **shares})
        if where is None:
            band = conformal(self.table, self.errors, output, self.coverage)
        elif spread is not None:
            own = intervals.from_spread(self.table, where[0], output, spread)
            band = own.band(self.coverage)
        else:
            band = intervals.over_time(self.table, self.errors, where, output, self.coverage)
        lower, upper = np.clip([band.lower, band.upper], *self.learner.window.bounds)
        return pd.DataFrame({"predicted": output, "lower": lower, "upper": upper})


def _fold(record: Mapping[str, Any]) -> Fold:
    train, test = np.array(record["train"], int), np.array(record.get("test", []), int)
    return Fold(train, test, record["origin"])
