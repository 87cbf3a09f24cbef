"""Which rows of a leaderboard are worth setting against each other. No test is run here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations, product
from typing import Any

import pandas as pd

from harness.analysis.evidence import Finding

FAMILIES = ("optuna", "metaheuristic", "grey", "statistical", "baseline")
SEARCHES = ("metaheuristic", "optuna", "random", "untuned")  # the families that a tuner gives
PLAIN_STARTS = ("random", "none")
RATIO_LIMIT = 100  # error ratios are clipped to this and its inverse, so that none decides alone


class Question(StrEnum):
    PARAMETERS = "hyper-parameters"
    WEIGHTS = "starting weights"


@dataclass(frozen=True)
class Contest:
    """One kind of search against another, on the same base models.

    For hyper-parameters the sides are families of tuners, and for starting weights single tuners.
    """

    question: Question
    side: str
    rival: str
    teams: Sequence[tuple[list[str], list[str]]]  # for each base model, the rows of either side

    @property
    def pair(self) -> tuple[str, str] | None:
        """The two rows, if there are only two. Their own test then decides the contest."""
        rows = [model for team in self.teams for side in team for model in side]
        return (rows[0], rows[1]) if len(rows) == 2 else None

    def gaps(self, losses: pd.DataFrame) -> pd.Series:
        """The side's mean loss minus the rival's in each row; `losses` has a column per model."""
        by_base = [
            losses[own].mean(axis=1) - losses[other].mean(axis=1) for own, other in self.teams
        ]
        return pd.concat(by_base, axis=1).mean(axis=1).round(12)

    def in_sides(self, finding: Finding) -> Finding:
        """The finding about its two rows, with the better row's side in place of that row."""
        sides = dict(zip(self.pair or (), (self.side, self.rival), strict=True))
        return Finding(
            finding.outcome, finding.better and sides[finding.better], finding.p_adjusted
        )


@dataclass(frozen=True)
class ContestResult:
    contest: Contest
    change: float  # the side's error ÷ the rival's, minus 1
    finding: Finding  # `better` is a side


def contests(board: pd.DataFrame) -> list[Contest]:
    """Those that these rows allow: both sides must have searched the same model."""
    plain = board[_with_start(board)["start"] == "none"]
    tuned = _contests(Question.PARAMETERS, plain, "family", combinations(SEARCHES, 2))
    started = board[board["start"].notna()].assign(base=board["base"] + "+" + board["tuner"])
    searches = dict.fromkeys(started.loc[~started["start"].isin(PLAIN_STARTS), "start"])
    sides = product(sorted(searches), PLAIN_STARTS)
    return [*tuned, *_contests(Question.WEIGHTS, started, "start", sides)]


def like_for_like(board: pd.DataFrame) -> list[tuple[str, str]]:
    """Pairs that differ only in the tuner (Optuna's, then a metaheuristic), or in the start."""
    rows = _with_start(board).to_dict("records")
    tuned, started = [], []
    for own, other in product(rows, rows):
        same = {key for key in ("base", "budget", "start", "tuner") if own[key] == other[key]}
        families = own["family"], other["family"]
        if same == {"base", "budget", "start"} and families == ("optuna", "metaheuristic"):
            tuned.append((own["model"], other["model"]))
        elif same == {"base", "budget", "tuner"} and own["start"] == "none":
            started.append((own["model"], other["model"]))
    return tuned + started


def family_leaders(board: pd.DataFrame) -> list[tuple[str, str]]:
    """The best row of the first family that is present, against each other family's best."""
    leaders = board.drop_duplicates("family").set_index("family")["model"]
    present = [leaders[name] for name in FAMILIES if name in leaders]
    return [(present[0], rival) for rival in present[1:]]


def ablations(
    board: pd.DataFrame, settings: Mapping[str, Any]
) -> Iterator[tuple[str, str, list[str]]]:
    """Each variant, the earlier row that is most like it, and the settings in which they differ."""
    rows, variants = _with_start(board).set_index("model"), settings["variants"]
    shared: dict[str, Any] = {key: settings[key] for key in ("select", "form", "lags")}
    shared["drop"] = []

    def described(name: str) -> dict[str, Any]:
        given = {key: value for key, value in variants.get(name, {}).items() if value is not None}
        base, tuner, start = rows.loc[name, ["base", "tuner", "start"]]
        params = given.pop("params", {})
        return shared | given | params | {"model": base, "tuner": tuner, "start": start}

    plain = ~rows["variant"] & rows["base"].isin(rows.loc[rows["variant"], "base"])
    earlier = {name: described(name) for name in sorted(rows.index[plain])}
    for name in (name for name in variants if name in rows.index):
        own = described(name)
        changes = {
            other: [key for key in own | its if own.get(key) != its.get(key)]
            for other, its in earlier.items()
        }
        if changes:
            yield name, *min(changes.items(), key=lambda change: len(change[1]))
        earlier[name] = own


def _with_start(board: pd.DataFrame) -> pd.DataFrame:
    """A model without starting weights has no search for them."""
    return board.assign(start=board["start"].astype(object).fillna("none"))


def _contests(
    question: Question, board: pd.DataFrame, column: str, sides: Iterator[tuple[str, str]]
) -> Iterator[Contest]:
    bases = [rows.groupby(column)["model"].agg(list) for _, rows in board.groupby("base")]
    for side, rival in sides:
        if teams := [(rows[side], rows[rival]) for rows in bases if side in rows and rival in rows]:
            yield Contest(question, side, rival, teams)
