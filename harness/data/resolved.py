"""What a source turned out to be, before anything is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from harness.data.catalogue import Card

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Part:
    """One table, with any options for reading that are its own."""

    origin: "Card | Path | pd.DataFrame"
    options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    name: str
    parts: tuple[Part, ...]  # several are joined on period and region
    card: Card = field(default_factory=Card)
    title: str = ""
    experiment: Path | None = None
