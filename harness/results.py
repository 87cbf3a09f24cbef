"""What every command returns: named tables, and the facts and words that go with them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

FORMAT_VERSION = 1


@dataclass(repr=False)
class Results:
    """Tables are written as `<name>.csv`, and `run` as `run.json`; docs/results.md lists them."""

    command: str  # bench, duel, audit, suite or forecast
    name: str  # the data set's
    tables: dict[str, pd.DataFrame]
    run: dict[str, Any]  # plain JSON values
    verdict: list[str] = field(default_factory=list)  # paragraphs, the conclusion first
    notes: list[str] = field(default_factory=list)  # decisions made, and limits of these results
    cautions: list[str] = field(default_factory=list)  # doubts about the data
    saved: dict[str, dict[str, Any]] = field(default_factory=dict)  # saved models, by name
    path: Path | None = None  # the results folder
    link: str | None = None  # the runs in the MLflow UI
    html: Callable[["Results"], str] | None = None  # how a notebook displays these results

    def table(self, name: str) -> pd.DataFrame:
        """The named table; empty if this command did not produce it."""
        return self.tables.get(name, pd.DataFrame())

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.table("leaderboard")

    @property
    def predictions(self) -> pd.DataFrame:
        return self.table("predictions")

    @property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    @property
    def forecast(self) -> pd.DataFrame:
        return self.table("forecast")

    @property
    def metric(self) -> str:
        """The column that models are ranked by."""
        return "accuracy" if self.run["task"] == "classification" else "mae"

    @property
    def failed(self) -> bool:
        """Whether any model failed or timed out."""
        boards = (table for table in self.tables.values() if "status" in table)
        return any(board["status"].isin(["failed", "timeout"]).any() for board in boards)

    def __repr__(self) -> str:
        return "\n".join([f"<harness {self.command} of {self.name}>", *self.verdict[:1]])

    def _repr_html_(self) -> str | None:
        return self.html(self) if self.html else None
