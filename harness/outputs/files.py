"""The results folder: claiming it, writing it safely, and reading it again.

`run.json` is written last, so it marks a complete folder. A hidden manifest, written first, holds
the run's key and a digest of each file. So only the same command may write the folder again, and
it never replaces a file that someone has edited.
"""

import errno
import hashlib
import io
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict, get_args
from urllib.parse import quote

import pandas as pd

from harness.data.user_files import user_path
from harness.errors import InputError
from harness.folders import write_atomically
from harness.messages import Message
from harness.outputs.language import say
from harness.results import Results
from harness.results.run import FORMAT_VERSION, RunRecord, migrated
from harness.results.tables import SCHEMAS, Period, Target

RUN = "run.json"
_MANIFEST = ".written.json"
_ALWAYS = ("leaderboard", "predictions", "trials")
# Checked before any work. The full list of files is known, and checked, only when writing.
_USUAL_FILES = [
    RUN,
    "report.html",
    "forecast.csv",
    "experiment.toml",
    *(f"{name}.csv" for name in _ALWAYS),
]


class _Manifest(TypedDict):
    key: str
    files: dict[str, list[str]]  # each file's digests: the old one too, while it is being replaced


def claim(out: Path | None, name: str, key: str, usual: Iterable[str] = _USUAL_FILES) -> Path:
    """Choose the results folder and check that it can be used, without creating it yet."""
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S-%f")
    try:
        folder = user_path(out or Path("results", _file_name(name[:60]), stamp)).resolve()
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest).close()
        _check_ours(folder, key, usual)
    except OSError as error:
        raise _unwritable(out or Path("results"), error) from None
    return folder


def stored_form(results: Results) -> dict[str, bytes]:
    """The files that `load_results` reads: every table and saved model, and run.json."""
    contents = table_files(_tables(results)) | _model_files(results)
    _sum_up(results, list(contents))
    return contents | {RUN: _json(results.run)}


def write(
    results: Results, extra: Mapping[str, bytes], stored: Mapping[str, bytes] | None = None
) -> None:
    """Write the stored form and the extra files into `results.path`, with run.json last."""
    assert results.path is not None, "claim a folder first"
    note = say(Message("This folder held an earlier run of this command. Its files were replaced."))
    if (results.path / RUN).exists() and note not in results.notes:
        results.notes.append(note)
    contents = {**(stored or stored_form(results)), **extra}
    del contents[RUN]
    _sum_up(results, list(contents))
    _store(results.path, results.run["key"], contents | {RUN: _json(results.run)}, replace_all=True)


def add(results: Results, tables: Mapping[str, pd.DataFrame], extra: Mapping[str, bytes]) -> None:
    """Add tables and files to a folder that is complete. The others stay as they are."""
    assert results.path is not None
    results.tables |= tables
    contents = table_files(tables) | dict(extra)
    _sum_up(results, list(dict.fromkeys([*results.run["files"], *contents])))
    contents[RUN] = _json(results.run)
    _store(results.path, results.run["key"], contents, replace_all=False)


def write_export(folder: Path, key: str, contents: Mapping[str, bytes]) -> None:
    """Write an export. It replaces an earlier one of the same results, unless that was edited."""
    _store(folder, key, contents, replace_all=True)


def was_edited(folder: Path, name: str, content: bytes) -> bool:
    """Whether a file differs from what was written. Without a manifest, that is not known."""
    try:
        return _digest(content) not in json.loads((folder / _MANIFEST).read_bytes())["files"][name]
    except (OSError, ValueError, KeyError):
        return False


def load_results(folder: Path | str) -> Results:
    """Open a results folder that any release wrote."""
    folder = user_path(folder).resolve()
    if not (folder / RUN).is_file():
        raise InputError(f"{folder} has no {RUN}. Name the results folder that a command printed.")
    return from_stored_form(folder, lambda name: (folder / name).read_bytes())


def from_stored_form(folder: Path, read: Callable[[str], bytes]) -> Results:
    """`read` gives a file's content by its name."""
    try:
        stored = json.loads(read(RUN))
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has results format {stored['format_version']}, and this version reads "
                f"up to {FORMAT_VERSION}. Upgrade model-harness."
            )
        run = migrated(stored)
        known = {text: Message.of(r).worded(text) for text, r in run.get("messages", {}).items()}
        verdict, notes, cautions = (
            [known.get(text, text) for text in texts]
            for texts in (run["verdict"], run["notes"], run["cautions"])
        )
        tables = {name: _read_table(read(f"{name}.csv"), name, run) for name in run["tables"]}
        saved = {name: json.loads(read(model_file(name))) for name in run["saved"]}
        return Results(run, tables, verdict, notes, cautions, known, saved, folder)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise InputError(
            f"The results in {folder} are damaged ({cause}). Run the command that wrote them again."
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


def _store(folder: Path, key: str, contents: Mapping[str, bytes], replace_all: bool) -> None:
    try:
        if not replace_all and not (folder / _MANIFEST).exists():  # format 1 had none
            earlier = {RUN: [_digest((folder / RUN).read_bytes())]}
            write_atomically(folder / _MANIFEST, _json(_Manifest(key=key, files=earlier)))
        earlier = _check_ours(folder, key, contents, every_file=replace_all)
        new = {name: [_digest(content)] for name, content in contents.items()}
        both = earlier | {name: earlier.get(name, []) + own for name, own in new.items()}
        write_atomically(folder / _MANIFEST, _json(_Manifest(key=key, files=both)))
        for number, (name, content) in enumerate(contents.items(), 1):
            if number == len(contents) and replace_all:  # before run.json marks it complete
                _remove_leftovers(folder, earlier, contents)
            write_atomically(folder / name, content)
        if (kept := new if replace_all else earlier | new) != both:
            write_atomically(folder / _MANIFEST, _json(_Manifest(key=key, files=kept)))
    except OSError as error:
        raise _unwritable(folder, error) from None


def _check_ours(
    folder: Path, key: str, names: Iterable[str], every_file: bool = True
) -> dict[str, list[str]]:
    """Refuse to touch what this run did not write. Returns the digests of what it did write."""
    remedy = "Move it away, or choose another --out."
    try:
        manifest: _Manifest = json.loads((folder / _MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):
        manifest = _Manifest(key=key, files={})
    if manifest["key"] != key:
        raise InputError(f"{folder} holds results of other data, settings or code. {remedy}")
    written = manifest["files"]
    for name in dict.fromkeys([*names, *(written if every_file else ())]):
        if not (folder / name).exists():
            continue
        if name not in written:
            raise InputError(f"{folder} holds {name}, which would be overwritten. {remedy}")
        if _digest((folder / name).read_bytes()) not in written[name]:
            raise InputError(
                f"{folder / name} was edited after it was written, and the edits would be lost. "
                f"{remedy}"
            )
    return written


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _unwritable(folder: Path, error: OSError) -> InputError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return InputError(
            f"The disk is full, so {folder} could not be written. "
            "Free some space, then run the same command again."
        )
    return InputError(f"Cannot write results to {folder}: {error.strerror}. Choose another --out.")


def _remove_leftovers(folder: Path, earlier: Iterable[str], kept: Iterable[str]) -> None:
    """Remove an earlier attempt's files that this one lacks, and any that a kill cut short."""
    paths = {folder / name for name in set(earlier) - set(kept)}
    for place in {folder, *((folder / name).parent for name in earlier)}:
        paths.update(place.glob(f".{'?' * 32}.partial"))
    for path in paths:
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)


def _tables(results: Results) -> dict[str, pd.DataFrame]:
    headers_only = {name: pd.DataFrame(columns=SCHEMAS[name].columns) for name in _ALWAYS}
    return headers_only | {name: t for name, t in results.tables.items() if len(t.columns)}


def table_files(tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    return {
        f"{name}.csv": _utf8(table.to_csv(index=False, lineterminator="\n"))
        for name, table in tables.items()
    }


def _model_files(results: Results) -> dict[str, bytes]:
    return {model_file(name): _utf8(json.dumps(model)) for name, model in results.saved.items()}


def _sum_up(results: Results, files: list[str]) -> None:
    """Add to the run's record what `load_results` needs to rebuild the results."""
    run, texts = results.run, [*results.verdict, *results.notes, *results.cautions]
    messages = [text for text in texts if isinstance(text, Message)]
    run["format_version"] = FORMAT_VERSION
    run["verdict"], run["notes"], run["cautions"] = results.verdict, results.notes, results.cautions
    run["messages"] = {text: text.record() for text in (*messages, *results.cell_messages.values())}
    run["tables"], run["saved"], run["files"] = list(_tables(results)), list(results.saved), files


def _json(record: Mapping[str, Any]) -> bytes:
    strict = json.loads(json.dumps(record), parse_constant=lambda _: None)  # JSON has no NaN
    return _utf8(json.dumps(strict, indent=2, ensure_ascii=False) + "\n")


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")  # a file's name may hold undecodable bytes


def _read_table(content: bytes, name: str, run: RunRecord) -> pd.DataFrame:
    """With the types that its schema declares, so that a label such as 007 stays text."""
    types = SCHEMAS[name].types if name in SCHEMAS else {"model": str, "group": str | None}
    classes = run["dataset"]["classes"] if "dataset" in run else None
    named_classes = bool(classes and isinstance(classes[0], str))
    texts = [
        column
        for column, kind in types.items()
        if (named_classes if kind == Target else str in (kind, *get_args(kind)))
    ]
    table = pd.read_csv(
        io.BytesIO(content),
        dtype=dict.fromkeys(texts, "str"),
        keep_default_na=False,  # "NA" is Namibia, and "None" a parameter's value
        na_values=[""],
        low_memory=False,
    )
    for column in set(texts) & set(table):
        if types[column] is str:
            table[column] = table[column].fillna("")
        elif types[column] == Period and table[column].str.fullmatch(r"-?\d+").all():
            table[column] = table[column].astype(int)
    return table
