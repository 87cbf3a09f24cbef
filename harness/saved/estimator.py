"""A saved model as a scikit-learn estimator."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from harness.data import sources
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.protocol.folds import Fold
from harness.saved.fitted import Choices, FittedModel
from harness.settings import Settings


@dataclass(frozen=True, repr=False, eq=False)
class Blueprint:
    """What to fit: a bench's choices, and the table's columns without their rows."""

    choices: Choices
    dataset: Dataset
    columns: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<{self.choices.entry.label} of {self.dataset.target}>"

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # it never changes


class _Saved(BaseEstimator):
    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from these rows instead, with the same hyper-parameters. Nothing is tuned."""
        dataset, choices = self.blueprint.dataset, self.blueprint.choices
        y, rows = column_or_1d(y), self._rows(X, dataset)
        if dataset.classes is not None:
            classes = tuple(np.unique(y[~pd.isna(y)]).tolist())
            dataset = replace(dataset, classes=classes, threshold=None)
        if dataset.time not in self.blueprint.columns:
            dataset = replace(dataset, time=None, group=None, calendar=None)
        elif dataset.group not in self.blueprint.columns:
            dataset = replace(dataset, group=None)
        frame = rows.assign(**{dataset.target: y})
        train, origin = np.flatnonzero(~pd.isna(y)), None
        if dataset.calendar and dataset.time and choices.recipe.cv == "rolling":
            period = dataset.calendar.index(frame[dataset.time])
            if period.min() < 0:
                raise InputError(f"Give periods from {dataset.calendar.label(0)} on.")
            origin = int(period[train].max())
            train = np.flatnonzero(period <= origin)
        fold = Fold(train, train[:0], origin)
        return self._adopt(FittedModel(choices, replace(dataset, frame=frame), fold))

    def _adopt(self, model: FittedModel) -> Self:
        model.forget_rows()
        self.model_ = model
        self.feature_names_in_ = np.array(self.blueprint.columns, object)
        self.n_features_in_ = len(self.blueprint.columns)
        if model.table.classes:
            self.classes_ = np.array(model.table.classes)
        return self

    def _output(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        model = self.model_
        labels = dict(zip(model.table.features, model.table.categories, strict=True))
        dataset = model.dataset
        if dataset.frame.empty:  # the reader matches text to the labels that it finds here
            known = {name: pd.Series(own, dtype="str") for name, own in labels.items() if own}
            frame = pd.DataFrame(known).reindex(columns=dataset.frame.columns)
            dataset = replace(dataset, frame=frame)
        return model.predict(model.paths(self._rows(X, dataset)))

    def _rows(self, X: Any, dataset: Dataset) -> pd.DataFrame:
        """By name from a DataFrame that has names, and otherwise by position."""
        names = list(self.blueprint.columns)
        if not (isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X)):
            cells = np.asarray(X, None if isinstance(X, np.ndarray) else object)
            if cells.ndim != 2 or cells.shape[1] != len(names):
                raise ValueError(
                    f"X has shape {cells.shape}, and needs a row for each sample with these "
                    f"{len(names)} columns: {', '.join(names)}."
                )
            X = pd.DataFrame(cells, columns=names).infer_objects()
        numbers = set(dataset.frame.select_dtypes(float)) - {dataset.time}
        if set(names) <= numbers & set(X.select_dtypes("number")):  # nothing needs reading
            return X[names].astype(float).replace([np.inf, -np.inf], np.nan).reset_index(drop=True)
        rows = sources.read_rows(X, dataset, Settings())
        if len(rows) != len(X):
            raise InputError(f"Only {len(rows)} of the {len(X)} rows hold data. Remove the others.")
        return rows

    def __getstate__(self) -> dict[str, Any]:
        """Adapters and plugins hold functions that `pickle` cannot find by name."""
        return {"pickled": cloudpickle.dumps(super().__getstate__())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(cloudpickle.loads(state["pickled"]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class SavedRegressor(RegressorMixin, _Saved):
    """A model that a bench saved. `feature_names_in_` gives the order of an array's columns."""

    def predict(self, X: Any) -> np.ndarray:
        return self._output(X)


class SavedClassifier(ClassifierMixin, _Saved):
    """A model that a bench saved. `feature_names_in_` gives the order of an array's columns."""

    def predict(self, X: Any) -> np.ndarray:
        codes = self._output(X).argmax(axis=1)
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._output(X)


def estimator_of(model: FittedModel) -> SavedRegressor | SavedClassifier:
    """The estimator takes the model over."""
    dataset = model.dataset
    placing = [dataset.group, dataset.time] if model.over_time else [dataset.time]
    placing = placing if model.over_time or model.table.season > 1 else []
    features = np.array(dataset.features, object)[model.window.offered].tolist()
    columns = (*filter(None, placing), *features)
    frame = dataset.frame.iloc[:0].copy()
    blueprint = Blueprint(model.choices, replace(dataset, frame=frame, linked=None), columns)
    return (SavedClassifier if dataset.classes else SavedRegressor)(blueprint)._adopt(model)
