"""The built-in data sets and experiments. Listing them must not import pandas."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Card:
    """What is known of a table beyond its cells. A user's own table has the blank card."""

    name: str = ""
    title: str = ""
    summary: str = ""
    task: str = ""
    rows: int = 0
    target: str | None = None
    time: str | None = None
    group: str | None = None
    features: Sequence[str] | None = None
    threshold: float | None = None
    breaks: Sequence[int] = ()  # periods in which the target's definition changed
    publisher: str = ""
    copies: Sequence[str] = ()  # the GitHub repositories in which the figures were seen
    cautions: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    signs: Mapping[str, str] = field(default_factory=dict)
    download: Mapping[str, str] = field(default_factory=dict)

    @property
    def table(self) -> Path:
        return _shipped("datasets") / self.name / "table.csv"


def names() -> list[str]:
    return sorted(path.parent.name for path in _shipped("datasets").glob("*/card.toml"))


def card(name: str) -> Card:
    text = (_shipped("datasets") / name / "card.toml").read_text(encoding="utf-8")
    return Card(name=name, **tomllib.loads(text))


def cards() -> list[Card]:
    """Every built-in data set, by name."""
    return [card(name) for name in names()]


def experiments() -> dict[str, Path]:
    """Every built-in experiment's file, by name."""
    return {path.stem: path for path in sorted(_shipped("experiments").glob("*.toml"))}


def _shipped(folder: str) -> Path:
    """A folder that lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder
