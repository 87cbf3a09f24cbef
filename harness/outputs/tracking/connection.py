"""Opening the store, and creating it when it is a new SQLite file."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient

from harness.folders import write_atomically
from harness.outputs.tracking import store

_LOCK_SECONDS = 5
_IN_MEMORY = "file:blank?mode=memory&cache=shared"


def prepare() -> Callable[[], MlflowClient]:
    """Do the slow work now, and return the quick step that connects.

    Only that step touches the store, so a command that fails leaves nothing behind.
    """
    database = store.database()
    if not store.server():
        from mlflow.store.db import utils
        from mlflow.store.tracking import sqlalchemy_store  # noqa: F401

        utils.MAX_RETRY_COUNT = 1  # ten tries at a dead database take two minutes
    if database is None:
        return MlflowClient
    blank = _blank_database() if _is_new(database) else None

    def connect() -> MlflowClient:
        if blank:
            _install(blank, database)
        _check_writable(database)
        return MlflowClient()

    return connect


def _is_new(database: Path) -> bool:
    return not database.exists() or database.stat().st_size == 0


def _blank_database() -> bytes:
    """Let MLflow run its migrations in memory, where a kill cannot leave them half done."""
    with closing(sqlite3.connect(_IN_MEMORY, uri=True)) as memory:
        MlflowClient(f"sqlite:///{_IN_MEMORY}&uri=true")
        return memory.serialize()


def _install(blank: bytes, database: Path) -> None:
    """Of two first runs, one puts its database in place and the other then uses it."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock", timeout=_LOCK_SECONDS):
        if _is_new(database):
            write_atomically(database, blank)


def _check_writable(database: Path) -> None:
    """Fail quickly, and in SQLite's own plain words, on a locked or damaged store."""
    with closing(sqlite3.connect(database, timeout=_LOCK_SECONDS)) as connection:
        connection.execute("BEGIN IMMEDIATE")


if __name__ == "__main__":  # for the UI, which may be the first to need the store
    prepare()()
