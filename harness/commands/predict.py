"""`harness predict` and `harness.load_model`: use a model that a bench saved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from harness.data.user_files import user_path
from harness.errors import InputError, unknown
from harness.outputs import files
from harness.results import Results
from harness.saved.document import read_document
from harness.saved.model import SavedModel
from harness.settings import Settings


def predict(
    results: Results | Path | str, rows: Any, model: str | None = None, **options: Any
) -> pd.DataFrame:
    """Predictions for a table file or a DataFrame, in its order, with intervals or probabilities.

    `results` is what `bench` returned, its folder, or one of the files in its `models` folder.
    `model` names a saved model; by default the recommended one. Columns are matched by name.
    `in_range` says whether the model learnt from rows like each one.
    """
    return _opened(results, model, options).predict(rows)


def load_model(results: Results | Path | str, model: str | None = None, **options: Any) -> Any:
    """A saved model as a fitted scikit-learn estimator. The arguments are those of `predict`."""
    from harness.saved.estimator import estimator_of

    return estimator_of(_opened(results, model, options).fitted)


def saved_name(saved: Mapping[str, Any], asked: str | None) -> str:
    """Which of a bench's saved models is meant."""
    if not saved:
        raise InputError("These results hold no saved model. `harness bench` saves its winner.")
    if asked is None:
        return next(iter(saved))
    if (name := asked if asked in saved else asked.strip().lower()) not in saved:
        hint = "A bench saves its winner, or every model named in --models."
        raise InputError(f"{unknown('saved model', asked, saved)} {hint}")
    return name


def _opened(
    results: Results | Path | str, model: str | None, options: Mapping[str, Any]
) -> SavedModel:
    settings = Settings.of(options)
    if isinstance(results, Results):
        saved = results.saved
    elif (path := user_path(results)).is_file():
        saved = {path.stem: read_document(path)}
    else:
        saved = files.load_results(path).saved
    return SavedModel(saved[saved_name(saved, model)], settings)
