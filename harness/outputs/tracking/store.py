"""Where runs are kept, and how to reach them. Nothing here imports MLflow."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

PORT = 5000
DEFAULT_FILE = Path("mlruns/mlflow.db")


def uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{DEFAULT_FILE.as_posix()}"


def database() -> Path | None:
    """The store's file, if it is a SQLite store."""
    found = re.match(r"sqlite(?:\+\w+)?:///(?:file:)?([^?]+)", uri())
    return Path(unquote(found[1])).resolve() if found else None


def server() -> str | None:
    """The store's address without any password, if it is a server with its own UI."""
    address = urlsplit(uri())
    if address.scheme not in ("http", "https"):
        return None
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"


def name() -> str:
    """The store as messages name it: never with a password."""
    return str(database() or server() or re.sub(r"://.*@", "://", uri()).partition("?")[0])


def address(port: int = PORT) -> str:
    """Where the store's UI is."""
    return server() or f"http://127.0.0.1:{port}"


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
        "PYTHONSAFEPATH": "1",  # no file in the working folder can replace a module
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
