"""Writing one results folder into MLflow as a parent run with a child for each model."""

import hashlib
import json
import os
import socket
import time
from contextlib import suppress

import psutil
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from mlflow.exceptions import MlflowException

from harness.outputs import files
from harness.outputs.tracking import pyfunc, records, store
from harness.results import Results

_PARENT = "mlflow.parentRunId"
_FOLDER = "harness.folder"  # one folder written by one command
_WRITER = "harness.writer"  # the process that is logging, or did
_VIEW = "mlflow.sharedViewState."
_ABANDONED_AFTER = 3600  # seconds, when the writer's machine cannot be asked


def mirror(client: MlflowClient, results: Results) -> str:
    """Log the results, and return their link. The parent runs until all of it is there."""
    assert results.path is not None
    experiment = _experiment(client, results.name)
    identity = f"{socket.gethostname()} {results.path} {results.run['key']}"
    folder = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
    for stale in _stale_parents(client, experiment, folder):
        _discard(client, stale)

    own_tags = {_FOLDER: folder, _WRITER: f"{os.getpid()}@{socket.gethostname()}"}
    parent = _create(client, experiment, records.parent(results), own_tags)
    parent_id = parent.info.run_id
    try:
        for record in records.children(results):
            child_id = _create(client, experiment, record, {_PARENT: parent_id}).info.run_id
            if (model := record.tags["model"]) in results.saved:
                pyfunc.log(client, experiment, child_id, results.path / files.model_file(model))
            client.set_terminated(child_id, "FAILED" if record.failed else "FINISHED")
        for name in [files.RUN, *results.run["files"]]:
            client.log_artifact(parent_id, results.path / name, name.rpartition("/")[0] or None)
        _save_view(client, parent, folder, results)
        client.set_terminated(parent_id)
    except (MlflowException, OSError):
        with suppress(MlflowException):  # if the store is gone, the next run tidies up
            _discard(client, parent)
        raise
    return store.link(experiment, view=folder if len(results.leaderboard) else None)


def _experiment(client: MlflowClient, name: str) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        database = store.database()
        try:
            return str(
                client.create_experiment(
                    name,
                    artifact_location=(database.parent / "artifacts").as_uri()
                    if database
                    else None,
                    tags={"mlflow.experimentKind": "custom_model_development"},  # not GenAI
                )
            )
        except MlflowException:
            found = client.get_experiment_by_name(name)  # another run may have been quicker
            if found is None:
                raise
    if found.lifecycle_stage == "deleted":  # restoring it would bring back the deleted runs too
        return _experiment(client, f"{name} (new)")
    return str(found.experiment_id)


def _create(
    client: MlflowClient, experiment: str, record: records.Record, tags: dict[str, str]
) -> Run:
    source = {"mlflow.source.name": "harness", "mlflow.source.type": "LOCAL"}
    run = client.create_run(experiment, tags=source | record.tags | tags, run_name=record.name)
    now = run.info.start_time
    client.log_batch(
        run.info.run_id,
        metrics=[Metric(name, value, now, step) for name, value, step in record.metrics],
        params=[Param(name, value) for name, value in record.params.items()],
    )
    return run


def _stale_parents(client: MlflowClient, experiment: str, folder: str) -> list[Run]:
    """Earlier mirrors of this folder, and mirrors whose writer was killed."""
    earlier = client.search_runs([experiment], f"tags.`{_FOLDER}` = '{folder}'")
    unfinished = client.search_runs(
        [experiment], f"attributes.status = 'RUNNING' AND tags.`{_FOLDER}` != '{folder}'"
    )
    # Ask again: since the search, a writer may have ended because it had finished.
    ended = [client.get_run(run.info.run_id) for run in unfinished if _writer_ended(run)]
    return [*earlier, *(run for run in ended if run.info.status == "RUNNING")]


def _writer_ended(run: Run) -> bool:
    pid, _, host = run.data.tags[_WRITER].partition("@")
    if time.time() - run.info.start_time / 1000 > _ABANDONED_AFTER:
        return True
    try:
        here = host == socket.gethostname()
        return here and psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _discard(client: MlflowClient, parent: Run) -> None:
    """Move a mirror to MLflow's deleted runs; the parent last, in case this is cut short too."""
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


def _save_view(client: MlflowClient, parent: Run, key: str, results: Results) -> None:
    """What the link opens: these models alone, best first, with their scores as columns.

    The UI's default would show one collapsed parent run and no metric.
    """
    metrics = [f"metrics.`{name}`" for name in records.headline_metrics(results)]
    state = {
        "searchFilter": f"tags.`{_PARENT}` = '{parent.info.run_id}'",
        "orderByKey": metrics[0],
        "orderByAsc": "accuracy" not in metrics[0],
        "selectedColumns": [*metrics, "tags.`family`", "tags.`knew`"],
        "runsHiddenMode": "SHOW_ALL",
    }
    view = {
        "name": f"{parent.info.run_name} {results.run['created']}",
        "createdAt": parent.info.start_time,
        "state": json.dumps(state),
    }
    client.set_experiment_tag(parent.info.experiment_id, f"{_VIEW}{key}", json.dumps(view))
