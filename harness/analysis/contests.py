"""Families of tuners against each other, like for like and pooled over the base models."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from harness.analysis.wording import finding

SIDES = {
    "metaheuristic": "metaheuristic search",
    "optuna": "Optuna",
    "random": "random search",
    "untuned": "no tuning",
}
_PAIRS = (
    ("metaheuristic", "optuna"),
    ("metaheuristic", "random"),
    ("optuna", "random"),
    ("metaheuristic", "untuned"),
    ("optuna", "untuned"),
    ("random", "untuned"),
)
COLUMNS = ["question", "side", "rival", "change", "p_adjusted", "finding"]
RATIO_LIMIT = 100  # error ratios are clipped to this and its inverse, so that none decides alone
PARAMETERS, WEIGHTS = "hyper-parameters", "starting weights"


@dataclass(frozen=True)
class Contest:
    question: str
    side: str
    rival: str
    teams: Sequence[tuple[list[str], list[str]]]  # for each base model, the rows of either side

    def gaps(self, losses: pd.DataFrame) -> pd.Series:
        """The side's mean loss minus the rival's in each row; `losses` has a column per model."""
        by_base = [
            losses[own].mean(axis=1) - losses[other].mean(axis=1) for own, other in self.teams
        ]
        return pd.concat(by_base, axis=1).mean(axis=1).round(12)

    def record(self, change: float, p: float, too_few: str | None) -> tuple[object, ...]:
        found = too_few or finding(self.side if change < 0 else self.rival, p)
        return self.question, self.side, self.rival, change, p, found


def parameter_contests(board: pd.DataFrame) -> list[Contest]:
    """The contests that these rows allow: both sides must have tuned the same model."""
    bases = [rows.groupby("family")["model"].agg(list) for _, rows in board.groupby("base")]
    contests = []
    for side, rival in _PAIRS:
        teams = [(rows[side], rows[rival]) for rows in bases if side in rows and rival in rows]
        if teams:
            contests.append(Contest(PARAMETERS, SIDES[side], SIDES[rival], teams))
    return contests


def describe_contests(contests: pd.DataFrame) -> list[str]:
    """A sentence for each contest."""
    sentences = []
    for _, side, rival, change, p, found in contests.itertuples(index=False):
        size = f"{abs(change):.1%} {'less' if change < 0 else 'more'} error than"
        if abs(change) < 0.0005:
            size = "practically the same error as"
        test = "" if pd.isna(p) else " (p < 0.001)" if p < 0.001 else f" (p = {p:.2g})"
        text = f"{side} has {size} {rival}: {found}{test}."
        sentences.append(text[0].upper() + text[1:])
    return sentences
