"""The results folder: claiming it, writing it safely, and reading it again.

`run.json` is written last, so it marks a complete folder. Until then a marker holds the run's
key, which lets the same command, and no other, finish a folder that was cut short.
"""

import errno
import json
import re
import tempfile
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from harness.data.user_files import user_path
from harness.errors import InputError
from harness.folders import write_atomically
from harness.results import FORMAT_VERSION, Results

RUN = "run.json"
_MARKER = ".unfinished"
_ALWAYS = {
    "leaderboard": ["model", "status", "mae", "mape", "r2", "reason", "tied_with_best"],
    "predictions": ["model", "fold", "row", "group", "time", "step", "actual", "predicted"],
    "trials": ["model", "fold", "trial", "loss"],
}
# Checked before any work. The full list of files is known, and checked, only when writing.
_USUAL_FILES = [RUN, "report.html", "forecast.csv", *(f"{name}.csv" for name in _ALWAYS)]
_TEXT_COLUMNS = ["model", "group", "time", "scenario", "feature", "dataset", "reason"]
_REWRITTEN = "This folder held an earlier run of the same command; its files were replaced."


def claim(out: Path | None, name: str, key: str) -> Path:
    """Choose the results folder and check that it can be used, without creating it yet."""
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S-%f")
    try:
        folder = user_path(out or Path("results", _file_name(name[:60]), stamp)).resolve()
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest).close()
        _refuse_other_results(folder, key, _USUAL_FILES)
    except OSError as error:
        raise _unwritable(out or Path("results"), error) from None
    return folder


def write(results: Results, extra: Mapping[str, bytes]) -> None:
    """Write every table, saved model and extra file into `results.path`, then run.json."""
    folder, key = results.path, results.run["key"]
    assert folder is not None, "claim a folder first"
    contents = _table_files(results) | _model_files(results) | dict(extra)
    try:
        _refuse_other_results(folder, key, [RUN, *contents])
        if (folder / RUN).exists() and _REWRITTEN not in results.notes:
            results.notes.append(_REWRITTEN)
        results.run.update(_summary(results), files=list(contents))
        earlier = _owner(folder).get("files", [])
        write_atomically(folder / _MARKER, _json({"key": key, "files": [*earlier, *contents]}))
        for name, content in contents.items():
            write_atomically(folder / name, content)
        _remove_leftovers(folder, earlier, contents)
        write_atomically(folder / RUN, _json(results.run))
        (folder / _MARKER).unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(folder, error) from None


def read(folder: Path | str) -> Results:
    """Open a folder that `write` completed."""
    folder = user_path(folder).resolve()
    if not (folder / RUN).is_file():
        raise InputError(f"{folder} has no {RUN}. Name the results folder that a command printed.")
    try:
        run = json.loads((folder / RUN).read_bytes())
        if run["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has results format {run['format_version']}, and this version reads "
                f"up to {FORMAT_VERSION}. Upgrade model-harness."
            )
        return Results(
            command=run["command"],
            name=run["name"],
            tables={name: _read_table(folder / f"{name}.csv") for name in run["tables"]},
            run=run,
            verdict=run["verdict"],
            notes=run["notes"],
            cautions=run["cautions"],
            saved={
                name: json.loads((folder / model_file(name)).read_bytes()) for name in run["saved"]
            },
            path=folder,
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"The results in {folder} are damaged ({type(error).__name__}: {error}). "
            "Run the command that wrote them again."
        ) from None


def model_file(name: str) -> str:
    """Where a saved model lies within its results folder."""
    return f"models/{_file_name(name)}.json"


def _file_name(name: str) -> str:
    """Escape what some file system would refuse, or take for a path.

    >>> _file_name("../产量 2021"), _file_name("svr+pso")
    ('%2E.%2F产量 2021', 'svr+pso')
    """
    escaped = re.sub(r'[\x00-\x1f<>:"/\\|?*%]| $', lambda found: quote(found[0], safe=""), name)
    return re.sub(r"^\.|\.$", "%2E", escaped) or "data"


def _owner(folder: Path) -> dict[str, Any]:
    """The key and files of the run that last wrote here; empty if there was none."""
    for name in (_MARKER, RUN):
        try:
            record = json.loads((folder / name).read_bytes())
        except (FileNotFoundError, ValueError):
            continue
        if isinstance(record, dict) and "key" in record:
            return record
    return {}


def _refuse_other_results(folder: Path, key: str, names: Iterable[str]) -> None:
    remedy = "Choose another --out, or move that away."
    owner = _owner(folder)
    if owner and owner["key"] != key:
        raise InputError(f"{folder} holds results of other data, settings or code. {remedy}")
    ours = {RUN, *owner.get("files", [])} if owner else set()
    for name in names:
        if name not in ours and (folder / name).exists():
            raise InputError(f"{folder} holds {name}, which would be overwritten. {remedy}")


def _unwritable(folder: Path, error: OSError) -> InputError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return InputError(
            f"The disk is full, so {folder} could not be written. "
            "Free some space, then run the same command again."
        )
    return InputError(f"Cannot write results to {folder}: {error.strerror}. Choose another --out.")


def _remove_leftovers(folder: Path, earlier: list[str], kept: Iterable[str]) -> None:
    """Remove an earlier attempt's files that this one lacks, and any that a kill cut short."""
    paths = {folder / name for name in set(earlier) - set(kept)}
    for place in {folder, *((folder / name).parent for name in earlier)}:
        paths.update(place.glob(f".{'?' * 32}.partial"))
    for path in paths:
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)


def _tables(results: Results) -> dict[str, pd.DataFrame]:
    headers_only = {name: pd.DataFrame(columns=columns) for name, columns in _ALWAYS.items()}
    return headers_only | {name: t for name, t in results.tables.items() if len(t.columns)}


def _table_files(results: Results) -> dict[str, bytes]:
    return {
        f"{name}.csv": _utf8(table.to_csv(index=False, lineterminator="\n"))
        for name, table in _tables(results).items()
    }


def _model_files(results: Results) -> dict[str, bytes]:
    return {model_file(name): _utf8(json.dumps(model)) for name, model in results.saved.items()}


def _summary(results: Results) -> dict[str, Any]:
    """What run.json needs, beyond `results.run`, for `read` to rebuild the results."""
    ranked = [name for name in results.leaderboard.get("model", []) if name in results.saved]
    return {
        "format_version": FORMAT_VERSION,
        "command": results.command,
        "name": results.name,
        "verdict": results.verdict,
        "notes": results.notes,
        "cautions": results.cautions,
        "tables": list(_tables(results)),
        "saved": list(dict.fromkeys([*ranked, *results.saved])),
    }


def _json(record: dict[str, Any]) -> bytes:
    strict = json.loads(json.dumps(record), parse_constant=lambda _: None)  # JSON has no NaN
    return _utf8(json.dumps(strict, indent=2, ensure_ascii=False) + "\n")


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")  # a file's name may hold undecodable bytes


def _read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(
        path,
        dtype=dict.fromkeys(_TEXT_COLUMNS, "str"),
        keep_default_na=False,  # "NA" is Namibia, and "None" a parameter's value
        na_values=[""],
        low_memory=False,
    )
