"""Opening the store without harming it.

MLflow upgrades a database as soon as it opens one that lacks a table, and the MLflow that made the
database cannot read it afterwards. So every database is looked at first, through a connection that
cannot write. Only one that holds nothing but our own runs is ever upgraded.
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import mlflow.db
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.store import db_migrations
from mlflow.store.db.base_sql_model import Base
from mlflow.store.db.db_types import DATABASE_ENGINES

from harness.folders import write_atomically
from harness.messages import Message
from harness.outputs.tracking import store

SOURCE = {"mlflow.source.name": "harness", "mlflow.source.type": "LOCAL"}  # tags of our runs
ARTIFACTS = "artifacts"  # the folder beside a SQLite store that holds our runs' files
_FIRST_SCHEMA = "a8f7c2d654e9"  # MLflow 3.19's: we never made an older database
_LOCK_SECONDS = 5
_IN_MEMORY = "file:harness?mode=memory&cache=shared"


class ForeignStore(Exception):
    """The store cannot be used without changing it. The one argument is a `Message`."""


def prepare() -> Callable[[], MlflowClient]:
    """Do the slow work now, and return the quick step that connects.

    Only that step touches the store, so a command that fails leaves nothing behind.
    """
    if urlsplit(store.uri()).scheme.partition("+")[0] not in DATABASE_ENGINES:
        return MlflowClient  # a server looks after its own database
    from mlflow.store.tracking import sqlalchemy_store  # noqa: F401  (slow, and fills `Base`)

    _schemas()
    file = store.database()
    blank = _up_to_date(None) if file and _is_new(file) else None

    def connect() -> MlflowClient:
        if file is None:
            _require_current(sqlalchemy.create_engine(store.uri()))
        else:
            if blank:
                _create(file, blank)
            _check_file(file)
        return MlflowClient()

    return connect


def _is_new(file: Path) -> bool:
    return not file.exists() or file.stat().st_size == 0


@cache
def _schemas() -> list[str]:
    """The names of the database layouts that the installed MLflow knows, newest first."""
    scripts = ScriptDirectory(next(iter(db_migrations.__path__)))
    return [script.revision for script in scripts.walk_revisions()]


def _schema(engine: sqlalchemy.Engine) -> str | None:
    with engine.connect() as connection:
        return MigrationContext.configure(connection).get_current_revision()


def _require_current(engine: sqlalchemy.Engine) -> None:
    """Let through an empty database, and one that MLflow will open as it is."""
    tables, schema = set(sqlalchemy.inspect(engine).get_table_names()), _schema(engine)
    if not tables or (schema == _schemas()[0] and tables >= set(Base.metadata.tables)):
        return
    names = {"store": store.name(), "version": mlflow.__version__}
    if schema in _schemas():
        reason = Message(
            "{store} was made by an MLflow older than {version}, and was left unchanged. To use "
            "it, make a copy and run `mlflow db upgrade` on it; older versions of MLflow cannot "
            "open it after that.",
            **names,
        )
    elif "experiments" in tables and schema:
        reason = Message(
            "{store} was made by an MLflow newer than {version}, and was left unchanged. To use "
            "it, run `pip install --upgrade mlflow`.",
            **names,
        )
    else:
        reason = Message(
            "{store} is not a database of MLflow {version}, and was left unchanged.", **names
        )
    raise ForeignStore(reason)


def _create(file: Path, blank: bytes) -> None:
    """Of two first runs, one puts its database in place and the other then uses it."""
    if any(file.parent.glob("*/meta.yaml")) and file == store.DEFAULT_FILE.resolve():
        raise ForeignStore(  # that MLflow would take our folder of files for a damaged experiment
            Message(
                "{folder} holds the runs of an older MLflow as plain files, and was left "
                "unchanged.",
                folder=file.parent,
            )
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{file}.lock", timeout=_LOCK_SECONDS):
        if _is_new(file):
            write_atomically(file, blank)


def _check_file(file: Path) -> None:
    # After a kill during a write, SQLite must undo that write before anyone can read.
    mode = "rw" if Path(f"{file}-journal").exists() else "ro"
    with closing(_connect(file, mode)) as connection:
        connection.execute("SELECT 1 FROM sqlite_master")  # fails in SQLite's own plain words
        engine = sqlalchemy.create_engine("sqlite://", creator=lambda: connection)
        schema = _schema(engine)
        if schema != _schemas()[0] and _is_ours(file, schema, connection):
            _upgrade(file, schema)
        _require_current(engine)
    with closing(_connect(file, "rw")) as connection:
        connection.execute("BEGIN IMMEDIATE")  # MLflow would wait far longer for a locked store


def _connect(file: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.as_uri()}?mode={mode}", timeout=_LOCK_SECONDS, uri=True)


def _is_ours(file: Path, schema: str | None, connection: sqlite3.Connection) -> bool:
    """Whether we made this database, in the default place, and nobody else has logged to it."""
    since_our_release = _schemas()[: _schemas().index(_FIRST_SCHEMA) + 1]
    if file != store.DEFAULT_FILE.resolve() or schema not in since_our_release:
        return False
    ours, total = connection.execute(
        "SELECT count(tags.value), count(*) FROM runs LEFT JOIN tags"
        " ON tags.run_uuid = runs.run_uuid AND tags.key = 'mlflow.source.name' AND tags.value = ?"
        " AND runs.artifact_uri LIKE ?",  # runs that came through a server lie elsewhere
        (SOURCE["mlflow.source.name"], f"file:%/{ARTIFACTS}/{'_' * 32}/artifacts"),
    ).fetchone()
    return bool(0 < ours == total)


def _upgrade(file: Path, schema: str | None) -> None:
    """MLflow itself was upgraded since we made the store. The old database is kept beside it."""
    backup = file.with_name(f"{file.name}.{schema}.backup")
    with FileLock(f"{file}.lock", timeout=_LOCK_SECONDS), closing(_connect(file, "rw")) as live:
        if not backup.exists():
            write_atomically(backup, live.serialize())
        with closing(sqlite3.connect(":memory:")) as upgraded:
            upgraded.deserialize(_up_to_date(live))
            upgraded.backup(live)


def _up_to_date(old: sqlite3.Connection | None) -> bytes:
    """A new or an upgraded database. MLflow works in memory, where a kill leaves no half of it."""
    address = f"sqlite:///{_IN_MEMORY}&uri=true"
    with closing(sqlite3.connect(_IN_MEMORY, uri=True)) as memory:
        if old:
            old.backup(memory)
            mlflow.db.commands.main(["upgrade", address], standalone_mode=False)
        else:
            MlflowClient(address)
        return memory.serialize()
