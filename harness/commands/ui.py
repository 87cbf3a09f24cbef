"""`harness ui`: browse the tracked runs."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harness.errors import InputError
from harness.outputs.tracking import store

_HOST = "127.0.0.1"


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
    if (database := store.database()) and not database.exists():
        with _quietly("harness.outputs.tracking.connection") as creation:
            creation.wait()
    with _quietly("mlflow", "server", f"--host={_HOST}", f"--port={port}", "--workers=1") as server:
        while server.poll() is None and not _listening(port):
            time.sleep(0.1)
        if server.poll() is None:
            print(_welcome(port), flush=True)
        server.wait()


@contextmanager
def _quietly(module: str, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a module for the length of the block. Its output is shown only if it fails."""
    environment = store.environment() | {
        "MLFLOW_BACKEND_STORE_URI": store.uri(),
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # background workers for GenAI features
    }
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        command = store.python(module, *arguments)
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
            place = store.database() or "MLFLOW_TRACKING_URI"
            raise InputError(f"The MLflow UI stopped ({cause}). Check the store, {place}.")


def _check_free(port: int) -> None:
    if not 0 < port < 2**16:
        raise InputError(f"--port cannot be {port}: choose one from 1 to 65535.")
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. If the UI is running "
            f"already, open {store.local_address(port)}; otherwise choose another with --port."
        ) from None


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _welcome(port: int) -> str:
    lines = [f"MLflow UI: {store.local_address(port)}/#/experiments?workflowType=machine_learning"]
    if port != store.PORT:
        lines.append(f"In the links that commands print, change port {store.PORT} to {port}.")
    return "\n".join([*lines, "Press Ctrl-C to stop."])
