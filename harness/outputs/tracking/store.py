"""Where runs are kept, and how to reach them. Nothing here imports MLflow."""

import os
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

PORT = 5000
_SQLITE = "sqlite:///"
_EMBEDDED = f"{_SQLITE}mlruns/mlflow.db"


def uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _EMBEDDED


def database() -> Path | None:
    """The store's file, if it is a SQLite store."""
    if not uri().startswith(_SQLITE):
        return None
    return Path(unquote(uri().removeprefix(_SQLITE).partition("?")[0])).resolve()


def server() -> str | None:
    """The store's address without any password, if it is a server with its own UI."""
    address = urlsplit(uri())
    if address.scheme not in ("http", "https"):
        return None
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"


def local_address(port: int = PORT) -> str:
    return f"http://127.0.0.1:{port}"


def link(experiment_id: str, view: str | None) -> str:
    """An experiment's runs table. Without `workflowType` a new browser gets the GenAI view."""
    query = "workflowType=machine_learning" + (f"&viewStateShareKey={view}" if view else "")
    return f"{server() or local_address()}/#/experiments/{experiment_id}/runs?{query}"


def python(module: str, *arguments: str) -> list[str]:
    """The command that runs a module, which no file in the working folder can shadow."""
    return [sys.executable, "-P", "-m", module, *arguments]


def environment() -> dict[str, str]:
    """The variables for any process that imports MLflow."""
    impatient = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "8"}
    return {
        **impatient,  # by default a dead server is retried for four minutes
        **os.environ,
        "MLFLOW_TRACKING_URI": uri(),
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",  # a download of language models' prices
        "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
