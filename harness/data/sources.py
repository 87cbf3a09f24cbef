"""From what a user names (a built-in, a file, an experiment, a DataFrame) to a Dataset.

Resolving is quick, so that mistakes are refused at once: pandas is imported only to load.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.data import catalogue
from harness.data.catalogue import Card
from harness.data.user_files import read_toml, user_path
from harness.errors import InputError, unknown
from harness.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from harness.data.dataset import Dataset


_SCENARIO_PRESETS = ("quartiles", "extremes", "forecast")
_PART_KEYS = ("file", "name", "sheet", "encoding", "decimal", "dates", "missing", "where")
_FUTURES = ("future", "scenarios", "growth")  # alternatives: giving one displaces the others


@dataclass(frozen=True)
class Part:
    """One table, with any options for reading that are its own."""

    origin: "Card | Path | pd.DataFrame"
    options: Mapping[str, Any] = field(default_factory=dict)
    joined: bool = False  # it is one of several


@dataclass(frozen=True)
class Source:
    name: str
    parts: tuple[Part, ...]  # several are joined on period and region
    card: Card = field(default_factory=Card)
    title: str = ""
    experiment: Path | None = None


@dataclass(frozen=True)
class Experiment:
    """`sources` holds one entry per table: its `file` (or built-in name), and how to read it."""

    title: str
    sources: list[dict[str, Any]]
    options: dict[str, Any]


def resolve(source: object, options: Mapping[str, Any]) -> tuple[Source, Settings]:
    """Find the source and settle the settings. An option that is None was not given."""
    given = {key.replace("-", "_"): value for key, value in options.items() if value is not None}
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame | pandas.Series):
        return Source("dataframe", (Part(pandas.DataFrame(source)),)), Settings.of(given)
    if not isinstance(source, str | Path):
        raise InputError(
            f"The source cannot be a {type(source).__name__}. "
            "Give a built-in data set's name, a file's path or a DataFrame."
        )
    if "\n" in str(source) or max(map(len, Path(source).parts), default=0) > 255:
        raise InputError("The source is not a name or a path. Save the table to a file first.")
    path = _experiment_path(source)
    if path is None:
        return _named(str(source), Path(), {}), Settings.of(given)
    experiment = read_experiment(path)
    found, *others = (_named(entry["file"], path.parent, entry) for entry in experiment.sources)
    if others:
        parts = tuple(replace(each.parts[0], joined=True) for each in (found, *others))
        found = replace(found, name=path.stem, parts=parts)
    found = replace(found, title=experiment.title or found.title, experiment=path)
    return found, _overridden(experiment.options, given)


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


def _source(entry: object) -> dict[str, Any]:
    part: dict[str, Any] = entry if isinstance(entry, dict) else {"file": entry}
    for key in part:
        if key not in _PART_KEYS:
            raise unknown("key of a source", key, _PART_KEYS)
    if "file" not in part or not all(
        isinstance(part.get(key, ""), str) for key in ("file", "name")
    ):
        raise InputError(f'A source cannot be {entry!r}. Write "a.csv" or {{ file = "a.csv" }}.')
    Settings.of({key: value for key, value in part.items() if key not in ("file", "name")})
    return part


def _overridden(written: dict[str, Any], given: dict[str, Any]) -> Settings:
    """An experiment's settings under the explicit ones; parameters and signs merge by name."""
    base, explicit = Settings.of(written), Settings.of(given)
    params = {
        model: base.params.get(model, {}) | explicit.params.get(model, {})
        for model in base.params | explicit.params
    }
    merged = {"params": params or None, "signs": (base.signs | explicit.signs) or None}
    if any(key in given for key in _FUTURES):
        written = {key: value for key, value in written.items() if key not in _FUTURES}
    return Settings.of(written | given | merged)


def _experiment_path(source: str | Path) -> Path | None:
    path = user_path(source)
    is_toml = path.suffix.lower() == ".toml"
    if path.is_file():
        return path if is_toml else None
    if str(source) in catalogue.names():
        return None
    if path.parent in (Path(), Path("experiments")) and (is_toml or not path.suffix):
        return catalogue.experiments().get(path.stem)
    return None


def _named(name: str, folder: Path, entry: Mapping[str, Any]) -> Source:
    reading = {key: value for key, value in entry.items() if key != "file"}
    if name in catalogue.names():
        card = catalogue.card(name)
        return Source(name, (Part(card, reading),), card, card.title)
    path = folder / user_path(name)
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Name a table file or a built-in data set.")
    if path.exists():
        return Source(path.stem, (Part(path, reading),))
    if path.suffix == ".toml" and path.parent.name == "experiments":
        raise unknown("experiment", path.stem, catalogue.experiments())
    if path.suffix or len(Path(name).parts) > 1:
        raise InputError(f"There is no file {str(path)!r}. Check its name and folder.")
    raise unknown("data set", name, [*catalogue.names(), *catalogue.experiments()])


def load(source: Source, settings: Settings) -> "Dataset":
    """Read the source, give its columns their roles and check them."""
    from harness.data.preparation import dataset_of, prepare

    return dataset_of(prepare(source, settings), source, settings)


def read_rows(
    source: "str | Path | pd.DataFrame", dataset: "Dataset", settings: Settings
) -> "pd.DataFrame":
    """New rows in their own order, with the dataset's columns named and typed as it has them."""
    from harness.data.new_rows import read_new_rows

    return read_new_rows(source, dataset, settings)
