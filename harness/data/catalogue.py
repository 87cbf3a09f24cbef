"""The built-in data sets and experiments. Listing them must not import pandas."""

import hashlib
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError
from harness.folders import cache_dir
from harness.messages import Message

if TYPE_CHECKING:
    import pandas as pd

_MJ_PER_KG_IN_A_BTU_PER_LB = 0.002326
_PROXIMATE = ["moisture", "volatile_matter", "fixed_carbon", "ash"]
# The ranks and the other Btu columns derive from the target, so they are never read.
_COAL_NAMES = {
    "State": "state",
    "Btu": "gcv",
    "Moisture": "moisture",
    "VolatileMatter": "volatile_matter",
    "FixedCarbon": "fixed_carbon",
    "StandardAsh": "ash",
    "Sulfur": "sulfur",
    "Carbon": "carbon",
    "Hydrogen": "hydrogen",
    "Nitrogen": "nitrogen",
    "Oxygen": "oxygen",
}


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
    facts = tomllib.loads(text)
    facts["cautions"] = [Message(caution) for caution in facts.get("cautions", ())]
    facts["units"] = {column: Message(unit) for column, unit in facts.get("units", {}).items()}
    return Card(name=name, **facts)


def cards() -> list[Card]:
    """Every built-in data set, by name."""
    return [card(name) for name in names()]


def experiments() -> dict[str, Path]:
    """Every built-in experiment's file, by name."""
    return {path.stem: path for path in sorted(_shipped("experiments").glob("*.toml"))}


def coal_samples(frame: "pd.DataFrame") -> "pd.DataFrame":
    """The samples whose proximate analysis adds up, with the calorific value in MJ/kg."""
    frame = frame[list(_COAL_NAMES)].rename(columns=_COAL_NAMES)
    frame["gcv"] *= _MJ_PER_KG_IN_A_BTU_PER_LB
    return frame[(frame[_PROXIMATE].sum(axis=1) - 100).abs() <= 1].reset_index(drop=True)


def table_file(card: Card) -> Path:
    """The card's file. One that is not ours to ship is downloaded once, and its checksum tested."""
    if not card.download:
        return card.table
    url, sha256 = card.download["url"], card.download["sha256"]
    cached = cache_dir() / "datasets" / url.rsplit("/", 1)[1]
    copies = [cached]
    if shared := os.environ.get("HARNESS_SHARED"):
        copies.append(Path(shared) / card.download["shared"] / cached.name)
    for copy in copies:
        if copy.is_file() and hashlib.sha256(copy.read_bytes()).hexdigest() == sha256:
            return copy

    import pooch

    remedy = f"Download {url} (sha256 {sha256}) and save it as {cached}."
    try:
        pooch.retrieve(url, f"sha256:{sha256}", fname=cached.name, path=cached.parent)
    except OSError as error:
        reason = type(error).__name__
        raise InputError(f"Cannot download {card.name} ({reason}). {remedy}") from None
    except ValueError:
        raise InputError(f"The download of {card.name} has a wrong checksum. {remedy}") from None
    return cached


def _shipped(folder: str) -> Path:
    """A folder that lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder
