"""The experiment file that reruns a command, with a copy of every file that the command read."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, TypedDict

import pandas as pd
import tomli_w

from harness.commands import options_of
from harness.data.catalogue import Card
from harness.data.sources import Part, Source
from harness.data.user_files import user_path
from harness.models.provenance import plugin_files
from harness.settings import RUNNING, Settings
from harness.tuning.space import Dimension

EXPERIMENT, INPUTS = "experiment.toml", "inputs"
LARGEST_COPY = 50_000_000  # bytes; a larger file is named by its path, until it is exported
NEEDS = f"{INPUTS}/needs.json"  # written only if the copies are not enough


class Needs(TypedDict):
    """What an experiment file needs besides the files that lie beside it."""

    files: dict[str, str]  # too large to copy: by path, the SHA-256 digest
    objects: list[str]  # Python objects, which no file can hold
    packages: dict[str, str]  # that plugins bring or import: by name, the version


def rerun_files(command: str, source: Source, settings: Settings) -> dict[str, bytes]:
    """By their paths within the results folder."""
    return _Rerun(command).files(source, settings)


def suite_files(members: Mapping[str, tuple[Source, Settings]]) -> dict[str, bytes]:
    """An experiment file for each data set, and one that lists those."""
    files: dict[str, bytes] = {}
    listed = {}
    for number, (name, (source, settings)) in enumerate(members.items(), 1):
        folder = f"{INPUTS}/{number}"
        files |= {f"{folder}/{k}": v for k, v in rerun_files("bench", source, settings).items()}
        listed[name] = f"{folder}/{EXPERIMENT}"
    return files | {EXPERIMENT: experiment_file("suite", {"datasets": listed}, [])}


class _Rerun:
    def __init__(self, command: str) -> None:
        self.command = command
        self.copies: dict[str, bytes] = {}
        self.sources: list[bytes] = []  # the plugins' code
        self.needs = Needs(files={}, objects=[], packages={})

    def files(self, source: Source, settings: Settings) -> dict[str, bytes]:
        parts = [self._part(part) for part in source.parts]
        content: dict[str, Any] = {"title": source.title} if source.title else {}
        content["source"] = parts if len(parts) > 1 else parts[0]
        for name in Settings.model_fields:
            given = name in settings.model_fields_set and name in options_of(self.command)
            if given and (name == "plugins" or name not in RUNNING):
                value = self._setting(name, getattr(settings, name))
                content |= {} if value is None else {name: value}
        self.needs["packages"] = _packages(self.sources)
        if any(self.needs.values()):
            self.copies[NEEDS] = json.dumps(self.needs, indent=2).encode()
        return {
            EXPERIMENT: experiment_file(self.command, content, self.needs["objects"])
        } | self.copies

    def _part(self, part: Part) -> Any:
        file = (
            part.origin.name
            if isinstance(part.origin, Card)
            else self._copy(part.origin, "dataframe")
        )
        return {"file": file, **part.options} if part.options else file

    def _setting(self, name: str, value: Any) -> Any:
        if value is None:
            return None
        if name == "plugins":
            return [self._plugin(path.resolve(), number) for number, path in enumerate(value, 1)]
        if name == "bounds":
            return ",".join("" if end is None else repr(end) for end in value)
        if name == "variants":
            value = {key: {k: v for k, v in own if v is not None} for key, own in value.items()}
        is_file = isinstance(value, str | Path) and name in ("future", "scenarios")
        if isinstance(value, pd.DataFrame) or (is_file and user_path(value).is_file()):
            return self._copy(value, name)
        return self._plain(value)

    def _plain(self, value: Any) -> Any:
        """TOML has no None, so the text "null" stands for it."""
        if isinstance(value, Dimension):
            value = {key: item for key, item in vars(value).items() if item is not None}
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, Mapping):
            return {str(key): self._plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [self._plain(item) for item in value]
        if value is None or isinstance(value, str | int | float):
            return "null" if value is None else value
        self.needs["objects"].append(name := str(getattr(value, "name", type(value).__name__)))
        return f"<{name}>"

    def _copy(self, origin: "str | Path | pd.DataFrame", role: str) -> str:
        if isinstance(origin, pd.DataFrame):
            return self._keep(f"{role}.parquet", _parquet(origin))
        path = user_path(origin).resolve()
        if not path.is_file() or path.stat().st_size > LARGEST_COPY:
            self.needs["files"][str(path)] = file_digest(path)
            return str(path)
        return self._keep(path.name, path.read_bytes())

    def _plugin(self, path: Path, number: int) -> str:
        """With the user's own modules that it imports."""
        folder = f"{INPUTS}/plugin-{number}"
        for file in plugin_files(path):
            # One from elsewhere on the import path is found just as well beside the plugin.
            home = path.parent if file.is_relative_to(path.parent) else _import_root(file)
            self.sources.append(file.read_bytes())
            self.copies[f"{folder}/{file.relative_to(home).as_posix()}"] = self.sources[-1]
        return f"{folder}/{path.name}"

    def _keep(self, name: str, content: bytes) -> str:
        taken = self.copies.get(f"{INPUTS}/{name}", content) != content
        taken |= f"{INPUTS}/{name}" == NEEDS
        place = f"{INPUTS}/{len(self.copies)}/{name}" if taken else f"{INPUTS}/{name}"
        self.copies[place] = content
        return place


def _import_root(file: Path) -> Path:
    """The folder that holds a module, or its outermost package."""
    packages = [folder for folder in file.parents if (folder / "__init__.py").is_file()]
    return (packages[-1] if packages else file).parent


def _packages(sources: Iterable[bytes]) -> dict[str, str]:
    """Installed plugin packages, and the packages that plugin files import."""
    points = metadata.entry_points()
    names = {
        point.dist.name
        for group in ("harness.models", "harness.tuners")
        for point in points.select(group=group)
        if point.dist
    }
    lines = re.findall(rb"^\s*(?:from +(\w+)|import +([\w., ]+))", b"\n".join(sources), re.M)
    if words := {w.decode() for line in lines for w in re.findall(rb"\b(?<!\.)\w+", max(line))}:
        providers = metadata.packages_distributions()
        names.update(name for word in words for name in providers.get(word, ()))
    return {name: metadata.version(name) for name in sorted(names - {"model-harness"})}


def file_digest(path: Path) -> str:
    """Empty if there is no such file, or if it is a pipe, which cannot be read again."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _parquet(frame: pd.DataFrame) -> bytes:
    """Parquet keeps the columns' types. It needs one type in each, so a mixed column is text."""
    mixed = [name for name, column in frame.items() if column.dtype == object]
    plain = frame.astype(dict.fromkeys(mixed, "str")).rename(columns=str)
    plain.attrs = {}
    return plain.to_parquet()


def experiment_file(command: str, content: Mapping[str, Any], objects: list[str]) -> bytes:
    header = f"# To get these results again: harness {command} {EXPERIMENT}\n"
    if objects:
        header += (
            "# The names in <angle brackets> were Python objects, which this file cannot hold.\n"
            "# Pass them again in Python, or put them in a plugin.\n"
        )
    return (header + tomli_w.dumps(content)).encode("utf-8", "backslashreplace")
