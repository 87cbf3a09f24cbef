"""From what a user names (a built-in, a file, an experiment, a DataFrame) to a Dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from harness.data import catalogue, columns
from harness.data.catalogue import Card
from harness.data.dataset import Dataset
from harness.data.experiment import read_experiment
from harness.errors import InputError, unknown
from harness.settings import Settings


@dataclass(frozen=True)
class Source:
    """Tables to read and join, each with any reading options of its own."""

    name: str
    tables: tuple[tuple[Path | pd.DataFrame, Mapping[str, str]], ...] = ()
    card: Card = field(default_factory=Card)
    title: str = ""
    experiment: Path | None = None


def resolve(source: object, options: Mapping[str, Any]) -> tuple[Source, Settings]:
    """Find the source and settle the settings. An option that is None was not given."""
    given = {key.replace("-", "_"): value for key, value in options.items() if value is not None}
    if isinstance(source, pd.DataFrame):
        return Source("dataframe", ((source, {}),)), Settings.of(given)
    if not isinstance(source, str | Path):
        raise InputError(
            f"The source cannot be a {type(source).__name__}. "
            "Give a built-in data set's name, a file's path or a DataFrame."
        )
    path = _experiment_path(source)
    if path is None:
        return _named(str(source), Path(), {}), Settings.of(given)
    experiment = read_experiment(path)
    parts = [_named(entry["file"], path.parent, entry) for entry in experiment.sources]
    found = parts[0]
    if len(parts) > 1:
        found = Source(path.stem, tuple(table for part in parts for table in part.tables))
    found = replace(found, title=experiment.title or found.title, experiment=path)
    return found, _overridden(experiment.options, given)


def _overridden(written: dict[str, Any], given: dict[str, Any]) -> Settings:
    """An experiment's settings under the explicit ones; parameters and signs merge by name."""
    base, explicit = Settings.of(written), Settings.of(given)
    params = {
        model: base.params.get(model, {}) | explicit.params.get(model, {})
        for model in base.params | explicit.params
    }
    merged = {"params": params or None, "signs": (base.signs | explicit.signs) or None}
    return Settings.of(written | given | merged)


def _experiment_path(source: str | Path) -> Path | None:
    path = Path(source).expanduser()
    is_toml = path.suffix.lower() == ".toml"
    if path.is_file():
        return path if is_toml else None
    if any(card.name == str(source) for card in catalogue.cards()):
        return None
    if path.parent in (Path(), Path("experiments")) and (is_toml or not path.suffix):
        return catalogue.experiments().get(path.stem)
    return None


def _named(name: str, folder: Path, entry: Mapping[str, str]) -> Source:
    cards = {card.name: card for card in catalogue.cards()}
    if card := cards.get(name):
        return Source(name, ((card.table, {}),), card, card.title)
    path = folder / Path(name).expanduser()
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Name a table file or a built-in data set.")
    if path.exists():
        reading = {key: value for key, value in entry.items() if key != "file"}
        return Source(path.stem, ((path, reading),))
    if path.suffix == ".toml" and path.parent.name == "experiments":
        raise unknown("experiment", path.stem, catalogue.experiments())
    if path.suffix or len(Path(name).parts) > 1:
        raise InputError(f"There is no file {str(path)!r}. Check its name and folder.")
    raise unknown("data set", name, [*cards, *catalogue.experiments()])


def _read(item):
    frame = item.copy() if isinstance(item, pd.DataFrame) else pd.read_csv(item)
    return frame.astype({name: float for name in frame.select_dtypes("number")})


def load(source: Source, settings: Settings) -> Dataset:
    """Read the source, give its columns their roles and check them."""
    from harness.data.calendar import Calendar

    card = source.card
    if card.download:
        from harness.data.coal import coal_table

        frame = _read(coal_table(card))
    else:
        frame = _read(source.tables[0][0])

    def role(name):
        return None if name in (None, "none") else columns.find(name, frame)

    target = role(settings.target or card.target)
    if target is None:
        raise InputError(f"Name the column to predict with --target: {columns.listed(frame)}.")
    time = role(settings.time or card.time or next(iter(columns.matches("year", frame)), None))
    group = role(settings.group or card.group)
    wanted = settings.features or card.features or ("all",)
    features = (
        list(frame)
        if wanted == ("all",)
        else []
        if wanted == ("none",)
        else columns.find_all(wanted, frame)
    )
    out = {target, time, group, card.time, card.group, *columns.find_all(settings.drop, frame)}
    calendar = None
    if time:
        frame[time] = frame[time].astype(int)
        calendar = Calendar("year", int(frame[time].min()))
        if settings.train_until:
            frame = frame[frame[time] <= int(settings.train_until)]
        frame = frame.sort_values([name for name in (group, time) if name]).reset_index(drop=True)
    threshold = settings.threshold if settings.threshold is not None else card.threshold
    classes = (0, 1) if threshold is not None else None
    if frame[target].dtype != float:
        classes = tuple(sorted(frame[target].dropna().unique()))
    signs = {columns.find(n, frame): s for n, s in {**card.signs, **settings.signs}.items()}
    return Dataset(
        source.name,
        frame,
        target,
        tuple(f for f in features if f not in out),
        time,
        group,
        calendar,
        classes,
        threshold,
        source.title,
        card.units,
        {n: int(s + "1") for n, s in signs.items() if s != "any"},
        tuple(card.breaks),
        tuple(card.cautions),
    )


def read_rows(
    source: Path | str | pd.DataFrame, dataset: Dataset, settings: Settings
) -> pd.DataFrame:
    """New rows, named and typed like the dataset's."""
    frame = _read(source)
    if dataset.time in frame:
        frame[dataset.time] = frame[dataset.time].astype(int)
    return frame
