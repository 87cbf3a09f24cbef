"""`harness ui`: browse the tracked runs."""

import signal
import socket
import subprocess
import tempfile
import time

from harness.errors import InputError
from harness.outputs.tracking import store

_HOST = "127.0.0.1"


def ui(port: int = store.PORT) -> None:
    """Serve the MLflow UI on loopback until Ctrl-C."""
    if store.server():
        print(f"MLFLOW_TRACKING_URI names a server, which has its own UI: {store.server()}")
        return
    database = store.database()
    if database and not database.exists():
        raise InputError(
            f"There are no runs to show: {database} does not exist. Run `harness bench` in this "
            "folder first, or set MLFLOW_TRACKING_URI."
        )
    _check_free(port)
    command = store.python("mlflow", "server", "--host", _HOST, "--port", str(port), "--workers=1")
    environment = store.environment() | {
        "MLFLOW_BACKEND_STORE_URI": store.uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # GenAI workers, a gigabyte of memory
    }
    print("Starting the MLflow UI...", flush=True)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            while server.poll() is None and not _listening(port):
                time.sleep(0.1)
            if server.poll() is None:
                print(_welcome(port), flush=True)
            if server.wait():
                log.seek(0)
                last_words = log.read().strip().rpartition("\n")[2]
                raise InputError(f"The MLflow UI stopped: {last_words}")
        except KeyboardInterrupt:
            pass
        finally:
            signal.signal(signal.SIGTERM, previous)
            server.terminate()
            server.wait()


def _check_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OverflowError:
        raise InputError(f"--port cannot be {port}: choose one from 1024 to 65535.") from None
    except OSError as error:
        raise InputError(
            f"Port {port} is taken or not allowed ({error.strerror}). If the UI is running "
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
