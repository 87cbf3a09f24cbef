"""`harness ui`: browse the tracked runs."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.outputs.tracking import store

_HOST = "127.0.0.1"
_ALL_EXPERIMENTS = "#/experiments?workflowType=machine_learning"


def ui(port: int = store.PORT) -> None:
    """Serve the MLflow UI on loopback until Ctrl-C."""
    if store.server():
        print(f"MLFLOW_TRACKING_URI names a server, which has its own UI: {store.server()}")
        return
    _check_free(port)
    print("Starting the MLflow UI...", flush=True)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            _serve(port)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _serve(port: int) -> None:
    welcome = _welcome(port)
    options = {
        "host": _HOST,
        "port": port,
        "workers": 1,
        "app-name": "harness",  # `app` below
        "backend-store-uri": store.uri(),
        "registry-store-uri": store.uri(),  # the one database that was checked
        "uvicorn-opts": shlex.join(["--app-dir", str(Path(__file__).parents[2])]),
    }
    with _server([f"--{name}={value}" for name, value in options.items()]) as server:
        while server.poll() is None and not _listening(port):
            time.sleep(0.1)
        if server.poll() is None:
            print(welcome, flush=True)
        server.wait()


def _welcome(port: int) -> str:
    """Open the store, which is made if it is new and refused if MLflow would change it."""
    os.environ.update(store.environment())
    from harness.outputs.tracking import database, tracker, writer

    try:
        newest = writer.newest(database.prepare()())
    except Exception as error:  # a store may fail in any way
        remedy = "Set MLFLOW_TRACKING_URI to another store, or run `harness ui` in another folder."
        raise InputError(f"{tracker.explain(error)} {remedy}") from None
    lines = [f"Store: {store.name()}"]
    if newest is None:
        lines.append(
            "This store has no results yet. Run `harness bench` in this folder, or run "
            "`harness ui` in the folder where you ran it."
        )
    else:
        lines.append(f"Newest results: {newest.data.tags['dataset']}, {newest.info.run_name}")
    page = writer.page(newest) if newest else _ALL_EXPERIMENTS
    lines.append(f"MLflow UI: {store.address(port)}/{page}")
    if port != store.PORT:
        lines.append(f"In the links that commands print, change port {store.PORT} to {port}.")
    return "\n".join([*lines, "Press Ctrl-C to stop."])


def app() -> Any:
    """MLflow's own server, with the script `keep_view.js` added to its page."""
    from mlflow.server import app as flask_app
    from mlflow.server.fastapi_app import app as server

    script = Path(store.__file__).with_name("keep_view.js").read_bytes()

    @flask_app.after_request
    def add_script(response: Any) -> Any:
        from flask import request

        if request.path != "/":
            return response
        page = Path(flask_app.static_folder, "index.html").read_bytes()
        page = page.replace(b"</head>", b"<script>" + script + b"</script></head>")
        return flask_app.response_class(page, mimetype="text/html")

    return server


@contextmanager
def _server(arguments: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """Run `mlflow server` for the length of the block. Its output is shown only if it fails."""
    environment = store.environment() | {
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # background workers for language models
    }
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        command = [sys.executable, "-m", "mlflow", "server", *arguments]
        with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
            try:
                yield process
            finally:
                process.terminate()
                process.wait()
        if process.returncode:
            log.seek(0)
            errors = [
                line.strip() for line in log if re.match(r"[\w.]*(Error|Exception)|ERROR", line)
            ]
            cause = errors[0] if errors else f"exit status {process.returncode}"
            raise InputError(f"The MLflow UI stopped ({cause}). Check the store, {store.name()}.")


def _check_free(port: int) -> None:
    if not 0 < port < 2**16:
        raise InputError(f"--port cannot be {port}: choose one from 1 to 65535.")
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. If the UI is running "
            f"already, open {store.address(port)}; otherwise choose another with --port."
        ) from None


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
