"""`harness predict`: score new rows with a model that a bench saved."""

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
    `model` names a saved model; by default the best. Columns are matched by name.
    """
    settings, saved = Settings.of(options), _saved_in(results)
    if not saved:
        raise InputError("These results hold no saved model. `harness bench` saves its winner.")
    name = next(iter(saved)) if model is None else model.strip().lower()
    if name not in saved:
        hint = "A bench saves its winner, or every model named in --models."
        raise InputError(f"{unknown('saved model', model, saved)} {hint}")
    return SavedModel(saved[name], settings).predict(rows)


def _saved_in(results: Results | Path | str) -> dict[str, dict[str, Any]]:
    if isinstance(results, Results):
        return results.saved
    path = user_path(results)
    return {path.stem: read_document(path)} if path.is_file() else files.load_results(path).saved
