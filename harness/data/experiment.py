"""Experiment files: a source and settings, written in TOML."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.data.user_files import read_toml, user_path
from harness.errors import InputError, unknown
from harness.settings import Settings

_SCENARIO_PRESETS = ("quartiles", "extremes", "forecast")
_PART_KEYS = ("file", "name", "sheet", "encoding", "decimal", "dates")


@dataclass(frozen=True)
class Experiment:
    """`sources` holds one entry per table: its `file` (or built-in name), and how to read it."""

    title: str
    sources: list[dict[str, str]]
    options: dict[str, Any]


def read_experiment(path: Path) -> Experiment:
    """Validate an experiment file, and anchor the paths among its settings at its folder."""
    return read_toml(
        path, lambda content: _experiment(content, path.parent), "Check its permissions."
    )


def _experiment(content: dict[str, Any], folder: Path) -> Experiment:
    options = {key.replace("-", "_"): value for key, value in content.items()}
    known = ("source", "title", *Settings.model_fields)
    for key in options:
        if key not in known:
            raise unknown("key", key, known)
    source, title = options.pop("source", None), options.pop("title", "")
    if not source:
        raise InputError('Add source = "…": a built-in data set, a table file or a list of files.')
    settings = Settings.of(options)
    is_preset = options.get("scenarios") in _SCENARIO_PRESETS
    for key in ("future", "out") if is_preset else ("future", "out", "scenarios"):
        if isinstance(options.get(key), str):
            options[key] = str(folder / user_path(options[key]))
    if settings.plugins:
        options["plugins"] = [folder / user_path(plugin) for plugin in settings.plugins]
    entries = source if isinstance(source, list) else [source]
    return Experiment(str(title), [_source(entry) for entry in entries], options)


def _source(entry: object) -> dict[str, str]:
    part: dict[str, Any] = entry if isinstance(entry, dict) else {"file": entry}
    for key in part:
        if key not in _PART_KEYS:
            raise unknown("key of a source", key, _PART_KEYS)
    if "file" not in part or not all(isinstance(value, str) for value in part.values()):
        raise InputError(f'A source cannot be {entry!r}. Write "a.csv" or {{ file = "a.csv" }}.')
    return part
