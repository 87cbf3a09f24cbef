"""Writing one results folder into MLflow, as a parent run with a child run for each model."""

import hashlib
import json
import os
import platform
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import mlflow.pyfunc
import psutil
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Param, Run
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.utils.uri import is_local_uri
from packaging.requirements import Requirement
from packaging.version import Version

from harness.messages import Message, paragraph
from harness.outputs import files
from harness.outputs.tracking import database, records, store
from harness.outputs.tracking.tracker import explain
from harness.results import Results

_PARENT = "mlflow.parentRunId"
_NOTE = "mlflow.note.content"
_VIEW = "mlflow.sharedViewState."
_FOLDER = "harness.folder"  # one folder written by one command
_WRITER = "harness.writer"  # the process that is logging, or did
_LOGGED = "harness.logged"  # when it began to
_ABANDONED_AFTER = 3600  # seconds, when the writer's machine cannot be asked
_DISTRIBUTION = "model-harness"
_MODEL = "model"
_REPORT = "report.html"


def log(
    client: MlflowClient,
    results: Results,
    started: float | None = None,
    written: Callable[[], list[str]] | None = None,
) -> tuple[str, list[Message]]:
    """Log a command that began at `started`. Returns its link, and notes on what was left out.

    If the folder is still being written, `written` waits for it and lists its files. The parent's
    status is RUNNING until all is there.
    """
    experiment = _experiment(client, results.name)
    identity = f"{socket.gethostname()} {results.path} {results.run['key']}"
    folder = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
    stale = {run.info.run_id: run for run in _stale_parents(client, experiment, folder)}
    found = client.search_runs([experiment], f"tags.`{_FOLDER}` LIKE '%'", max_results=200)
    record = records.parent(results, [_record_of(r) for r in found if r.info.run_id not in stale])
    record.tags |= {
        _FOLDER: folder,
        _WRITER: f"{os.getpid()}@{socket.gethostname()}",
        _LOGGED: str(int(time.time())),
    }
    parent = _create(client, experiment, record, int(1000 * (started or time.time())))
    try:
        children = _add_children(client, parent, results)
        names = written() if written else results.run["files"]
        for run in stale.values():
            with suppress(MlflowException):  # not every user of a server may delete
                _discard(client, run)
        notes = _attach(client, parent, children, results, [files.RUN, *names])
        client.set_terminated(parent.info.run_id)
    except (MlflowException, OSError):
        with suppress(MlflowException):  # if the store is gone, the next run tidies up
            _discard(client, parent)
        raise
    return store.address() + "/" + page(parent), notes


def page(parent: Run) -> str:
    """Where a command's link leads, within the UI: a forecast's own run, or else the models."""
    forecast = parent.data.tags.get("command") == "forecast"
    return _page(parent, f"/{parent.info.run_id}" if forecast else "")


def newest(client: MlflowClient) -> Run | None:
    """The parent run of the command that ended last."""
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    finished = f"tags.`{_FOLDER}` LIKE '%' AND attributes.status = 'FINISHED'"
    found = client.search_runs(experiments, finished, max_results=1, order_by=["end_time DESC"])
    return found[0] if found else None


def _page(parent: Run, path: str = "") -> str:
    """Without `workflowType`, a new browser gets MLflow's pages for language models."""
    query = f"workflowType=machine_learning&viewStateShareKey={parent.data.tags[_FOLDER]}"
    return f"#/experiments/{parent.info.experiment_id}/runs{path}?{query}"


def _add_children(client: MlflowClient, parent: Run, results: Results) -> dict[str, Run]:
    parent_id, experiment = parent.info.run_id, parent.info.experiment_id
    children: dict[str, Run] = {}
    for place, record in enumerate(reversed(list(records.children(results))), 1):
        record.tags |= {_PARENT: parent_id, "parent": parent.info.run_name}
        start = parent.info.start_time + place  # MLflow lists the newest first, so the best is last
        child = children[record.tags["model"]] = _create(client, experiment, record, start)
        status = "FAILED" if record.failed else "FINISHED"
        client.set_terminated(child.info.run_id, status, start + round(1000 * record.seconds))
    return children


def _attach(
    client: MlflowClient, parent: Run, children: dict[str, Run], results: Results, names: list[str]
) -> list[Message]:
    """The files, saved models and description. A file or model that fails costs only a note."""
    assert results.path is not None
    parent_id, experiment = parent.info.run_id, parent.info.experiment_id
    local = store.database() and is_local_uri(parent.info.artifact_uri)
    with_rows = local or results.run.get("settings", {}).get("upload_rows")
    names = names if with_rows else records.files_without_rows(results)
    notes = [] if with_rows else [_rows_kept()]
    with _or_note(notes, Message("MLflow has the scores, but not all of the files.")):
        for name in names:
            client.log_artifact(parent_id, results.path / name, name.rpartition("/")[0] or None)
    with _or_note(notes, Message("MLflow has the scores, but not all of the saved models.")):
        for model in reversed(results.saved if with_rows else {}):  # the recommended one is newest
            _log_model(client, children[model], results.path / files.model_file(model), results)

    with suppress(MlflowException):  # a server may keep the experiment's tags for its managers
        _save_view(client, parent, results)
    report = _page(parent, f"/{parent_id}/artifacts/{_REPORT}") if _REPORT in names else None
    runs = f"#/experiments/{experiment}/runs"
    pages = {model: f"{runs}/{child.info.run_id}" for model, child in children.items()}
    description = records.description(results, _page(parent), report, pages)
    client.set_tag(parent_id, _NOTE, description)
    return notes


def _rows_kept() -> Message:
    return Message(
        "MLflow got the scores and settings. The saved models, the report and the other files that "
        "hold your rows stayed on this computer. To send them too, pass --upload-rows."
    )


@contextmanager
def _or_note(notes: list[Message], loss: Message) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each kind of file store has errors of its own
        notes.append(paragraph([loss, explain(error)]))


def _experiment(client: MlflowClient, name: str) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        file = store.database()
        place = (file.parent / database.ARTIFACTS).as_uri() if file else None
        kind = {"mlflow.experimentKind": "custom_model_development"}  # not language models
        try:
            return str(client.create_experiment(name, artifact_location=place, tags=kind))
        except MlflowException:
            found = client.get_experiment_by_name(name)  # another run may have been quicker
            if found is None:
                raise
    if found.lifecycle_stage == "deleted":  # restoring it would bring back the deleted runs too
        return _experiment(client, f"{name} (new)")
    return str(found.experiment_id)


def _create(client: MlflowClient, experiment: str, record: records.Record, start: int) -> Run:
    tags = database.SOURCE | record.tags | ({_NOTE: record.note} if record.note else {})
    run_id = client.create_run(experiment, start, tags, record.name).info.run_id
    client.log_batch(
        run_id,
        metrics=[Metric(name, value, start, step) for name, value, step in record.metrics],
        params=[Param(name, value) for name, value in record.params.items()],
    )
    return client.get_run(run_id)


def _record_of(run: Run) -> records.Record:
    return records.Record(run.info.run_name, run.data.tags, run.data.params)


def _save_view(client: MlflowClient, parent: Run, results: Results) -> None:
    """What the link opens: these models alone, best first, with their scores as columns.

    The UI's default would show one closed parent run and no metric.
    """
    metrics = [f"metrics.`{name}`" for name in records.headline_metrics(results)]
    state = {
        "searchFilter": f"tags.`{_PARENT}` = '{parent.info.run_id}'",
        "orderByKey": metrics[0],
        "orderByAsc": records.lower_is_better(results),
        "selectedColumns": [*metrics, "tags.`family`", "tags.`knew`", "tags.`parent`"],
        "runsHiddenMode": "SHOW_ALL",
    }
    named = {"name": parent.info.run_name, "createdAt": parent.info.start_time}
    view = named | {"state": json.dumps(state)} | state  # older servers read the state unwrapped
    key = f"{_VIEW}{parent.data.tags[_FOLDER]}"
    client.set_experiment_tag(parent.info.experiment_id, key, json.dumps(view))


def _stale_parents(client: MlflowClient, experiment: str, folder: str) -> list[Run]:
    """Earlier copies of this folder, and copies whose writer was killed."""
    earlier = client.search_runs([experiment], f"tags.`{_FOLDER}` = '{folder}'")
    unfinished = client.search_runs(
        [experiment], f"attributes.status = 'RUNNING' AND tags.`{_FOLDER}` != '{folder}'"
    )
    # Ask again: since the search, a writer may have ended because it had finished.
    ended = [client.get_run(run.info.run_id) for run in unfinished if _writer_ended(run)]
    return [*earlier, *(run for run in ended if run.info.status == "RUNNING")]


def _writer_ended(run: Run) -> bool:
    pid, _, host = run.data.tags[_WRITER].partition("@")
    if time.time() - int(run.data.tags.get(_LOGGED, run.info.start_time / 1000)) > _ABANDONED_AFTER:
        return True
    try:
        here = host == socket.gethostname()
        return here and psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _discard(client: MlflowClient, parent: Run) -> None:
    """Move a command to MLflow's deleted runs; the parent last, in case this is cut short too."""
    experiment = parent.info.experiment_id
    children = client.search_runs(
        [experiment], f"tags.`{_PARENT}` = '{parent.info.run_id}'", max_results=50_000
    )
    for run in [*children, parent]:
        for output in run.outputs.model_outputs if run.outputs else []:
            client.delete_logged_model(output.model_id)
        if run.info.status == "RUNNING":
            client.set_terminated(run.info.run_id, "KILLED")
        client.delete_run(run.info.run_id)


def _log_model(client: MlflowClient, child: Run, saved: Path, results: Results) -> None:
    """Make a saved model loadable as runs:/<run id>/model, and as models:/<its id>."""
    run_id, data = child.info.run_id, child.data
    tags = {name: data.tags[name] for name in ("model", "recommended", "parent")}
    try:
        logged = client.create_logged_model(
            child.info.experiment_id, _MODEL, run_id, tags=tags, params=data.params
        )
    except MlflowException:  # MLflow 2 has no logged models, and keeps one among its run's files
        with _model_folder(Model(_MODEL, run_id), saved) as folder:
            client.log_artifacts(run_id, folder, _MODEL)
        return
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    model = Model(logged.artifact_location, run_id, model_id=logged.model_id)
    with _model_folder(model, saved) as folder:
        client.log_model_artifacts(logged.model_id, folder)
    scores = [
        Metric(name, data.metrics[name], child.info.start_time, 0, model_id=logged.model_id)
        for name in records.headline_metrics(results)
        if name in data.metrics
    ]
    client.log_batch(run_id, metrics=scores)
    client.finalize_logged_model(logged.model_id, "READY")


@contextmanager
def _model_folder(model: Model, saved: Path) -> Iterator[str]:
    """The files of `mlflow.pyfunc.save_model`, without its slow scan of every installed package."""
    python = platform.python_version()
    mlflow.pyfunc.add_to_model(
        model,
        loader_module="harness.forecasting.saved",  # stores record this name: it must stay
        data="model.json",
        conda_env="conda.yaml",
        python_env="python_env.yaml",
    )
    conda = {"name": _MODEL, "dependencies": [f"python={python}", "pip", {"pip": _requirements()}]}
    venv = {"python": python, "build_dependencies": [], "dependencies": ["-r requirements.txt"]}
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "MLmodel"))
        shutil.copyfile(saved, Path(folder, "model.json"))
        Path(folder, "conda.yaml").write_text(json.dumps(conda))  # JSON is YAML
        Path(folder, "python_env.yaml").write_text(json.dumps(venv))
        Path(folder, "requirements.txt").write_text("\n".join(_requirements()))
        yield folder


@cache
def _requirements() -> list[str]:
    """The libraries as installed, and this project by where it came from.

    Never by its name alone: it is not on PyPI, where that name could be anyone's.
    """
    project = metadata.distribution(_DISTRIBUTION)
    pins = []
    for need in map(Requirement, project.requires or []):
        if need.marker is None or need.marker.evaluate({"extra": ""}):
            with suppress(metadata.PackageNotFoundError):  # such as xgboost-cpu in xgboost's place
                pins.append(f"{need.name}=={Version(metadata.version(need.name)).public}")
    origin = json.loads(project.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return [*pins, f"{_DISTRIBUTION} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"]
    return [*pins, f"{_DISTRIBUTION} @ {origin['url']}"] if origin else pins
