"""A saved model as an MLflow model: its JSON file, and the module that reads it."""

import json
import platform
import shutil
import tempfile
from functools import cache
from importlib import metadata
from pathlib import Path

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model
from packaging.requirements import Requirement
from packaging.version import Version

_DISTRIBUTION = "model-harness"
_NAME = "model"


def log(client: MlflowClient, experiment: str, run_id: str, saved: Path) -> None:
    """Make the model loadable as runs:/<run_id>/model, and as models:/<its id>."""
    logged = client.create_logged_model(experiment, name=_NAME, source_run_id=run_id)
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    with tempfile.TemporaryDirectory() as folder:
        model = Model(logged.artifact_location, run_id, model_id=logged.model_id)
        _lay_out(Path(folder), model, saved)
        client.log_model_artifacts(logged.model_id, folder)
    client.finalize_logged_model(logged.model_id, "READY")


def _lay_out(folder: Path, model: Model, saved: Path) -> None:
    """The files of `mlflow.pyfunc.save_model`, without its slow scan of every installed package."""
    python = platform.python_version()
    mlflow.pyfunc.add_to_model(
        model,
        loader_module="harness.forecasting.saved",
        data="model.json",
        conda_env="conda.yaml",
        python_env="python_env.yaml",
    )
    model.save(folder / "MLmodel")
    shutil.copyfile(saved, folder / "model.json")
    conda = {"name": _NAME, "dependencies": [f"python={python}", "pip", {"pip": _requirements()}]}
    venv = {"python": python, "build_dependencies": [], "dependencies": ["-r requirements.txt"]}
    (folder / "conda.yaml").write_text(json.dumps(conda))  # JSON is YAML
    (folder / "python_env.yaml").write_text(json.dumps(venv))
    (folder / "requirements.txt").write_text("\n".join(_requirements()))


@cache
def _requirements() -> list[str]:
    """The libraries as installed, and this project by where it came from.

    Never by its name alone: it is not on PyPI, where that name could be anyone's.
    """
    project = metadata.distribution(_DISTRIBUTION)
    needs = map(Requirement, project.requires or [])
    pins = [
        f"{need.name}=={Version(metadata.version(need.name)).public}"
        for need in needs
        if need.marker is None or need.marker.evaluate({"extra": ""})
    ]
    origin = json.loads(project.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return [*pins, f"{_DISTRIBUTION} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"]
    return [*pins, f"{_DISTRIBUTION} @ {origin['url']}"] if origin else pins
