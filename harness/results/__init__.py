"""What every command returns: named tables, and the facts and words that go with them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from harness.messages import Message
from harness.protocol.metrics import METRICS, Metric
from harness.results.run import RunRecord, StudyRecord


@dataclass(repr=False)
class Results:
    """Tables are written as `<name>.csv`, and `run` as `run.json`. docs/results.md lists them."""

    run: RunRecord
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    verdict: list[str] = field(default_factory=list)  # paragraphs, the conclusion first
    notes: list[str] = field(default_factory=list)  # decisions made, and limits of these results
    cautions: list[str] = field(default_factory=list)  # doubts about the data
    # The sentences that stand in the tables' cells, by their text, so that they can be translated
    cell_messages: dict[str, Message] = field(default_factory=dict)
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
    def command(self) -> str:
        return self.run["command"]

    @property
    def name(self) -> str:
        """The data set's."""
        return self.run["name"]

    @property
    def title(self) -> str:
        return ("dataset" in self.run and self.run["dataset"]["title"]) or self.name

    @property
    def studies(self) -> list[StudyRecord]:
        """The facts of each data set: one, or several in a suite."""
        if "datasets" in self.run:
            return list(self.run["datasets"].values())
        run = self.run
        return [
            StudyRecord(
                fingerprint=run["fingerprint"],
                task=run["task"],
                dataset=run["dataset"],
                protocol=run["protocol"],
            )
        ]

    @property
    def metric(self) -> Metric:
        """What models are ranked by."""
        own = (each for each in self.studies if each["task"] == self.run["task"])
        return METRICS[next(own)["protocol"]["metric"]]

    @property
    def leaking(self) -> bool:
        """Whether models learnt from what they were scored on, or from later periods."""
        return any(each["protocol"]["leaking"] for each in self.studies)

    @property
    def failed(self) -> bool:
        """Whether any model failed or timed out."""
        boards = (table for table in self.tables.values() if "status" in table)
        return any(board["status"].isin(["failed", "timeout"]).any() for board in boards)

    def __repr__(self) -> str:
        return "\n".join([f"<harness {self.command} of {self.name}>", *self.verdict[:1]])

    def _repr_html_(self) -> str | None:
        return self.html(self) if self.html else None


def scored(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a score, in their order. Without a status column, all of them."""
    return table[table["status"] == "ok"] if "status" in table else table
