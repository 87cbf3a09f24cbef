"""MLflow stores record this module's name as the loader of saved models, so it must stay."""

from pathlib import Path

from harness.saved.document import read_document
from harness.saved.model import SavedModel
from harness.settings import Settings


def _load_pyfunc(path: str) -> SavedModel:
    """What `mlflow.pyfunc.load_model` calls."""
    return SavedModel(read_document(Path(path)), Settings())
