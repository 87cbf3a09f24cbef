"""What one comparison of models found: ties, the pairs worth a look, and the model to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from harness.analysis import matches
from harness.analysis.evidence import Evidence, Finding, Outcome
from harness.analysis.intervals import uncertainty
from harness.results import Results, scored

FEW = 15  # with fewer blocks than this, a wide tie says more about the data than the models
# A tied model may replace the first one only if its error is at most this many times as large:
# the first with an equal record, and up to the second with a much better one.
REACH, FURTHEST_REACH = 1.1, 2.0
NO_RECORD = 1.0  # a model without a record is taken to be a middling one


class Reason(Enum):
    """Why a model is recommended."""

    ONLY = auto()  # no other ran
    BEATS_ALL = auto()
    FIRST = auto()  # others tie with it, but none of them is to be preferred
    RECORD = auto()
    SIMPLER = auto()


@dataclass(frozen=True)
class Match:
    """Two rows side by side."""

    model: str
    rival: str
    change: float  # the model's error ÷ the rival's, minus 1
    finding: Finding
    settings: Sequence[str] = ()  # for variants, those in which the two differ


@dataclass(frozen=True)
class Comparison:
    evidence: Evidence
    board: pd.DataFrame  # the models that ran, best first, indexed by name
    recommended: str
    reason: Reason
    without_luck: float | None  # the score to expect of the first model on new data
    like_for_like: list[Match]
    family_leaders: list[Match]
    variants: list[Match]

    @property
    def too_few(self) -> bool:
        """Whether the tie comes from a lack of evidence, more than from the models being alike."""
        evidence, models = self.evidence, len(self.board)
        wide = 2 * (len(evidence.tied) - 1) >= models - 1 and evidence.blocks < FEW
        alike = self.board[evidence.metric.name].nunique() == 1
        return evidence.undecided is Outcome.TOO_FEW or (wide and not alike)

    @property
    def baselines(self) -> list[str]:
        """Empty if there is nothing else to set them against."""
        names = self.board.index[self.board["family"] == "baseline"].tolist()
        return names if len(names) < len(self.board) else []


def compare(results: Results) -> Comparison | None:
    """Add ties and intervals to the leaderboard, and the recommendation to the run's record.

    None if no model ran. docs/verdicts.md has the methods.
    """
    run, board = results.run, results.leaderboard.assign(tied_with_best=False)
    results.tables["leaderboard"] = board
    run["recommended"], run["winner_without_luck"] = None, None
    if (ran := scored(board)).empty:
        return None
    evidence = Evidence.of(results)
    added = uncertainty(evidence, ran, run["dataset"]["breaks"])
    board.loc[ran.index, "tied_with_best"] = ran["model"].isin(evidence.tied)
    board[added.columns] = added
    named = scored(board).set_index("model")
    errors = evidence.metric.loss(named[evidence.metric.name])

    def match(model: str, rival: str, settings: Sequence[str] = ()) -> Match:
        change = errors[model] / errors[rival] - 1 if errors[rival] else np.nan
        change = 0.0 if errors[model] == errors[rival] else float(change)
        return Match(model, rival, change, evidence.pair(model, rival).finding, settings)

    models = ran[~ran["variant"]]  # a variant differs from its base model in more than the tuner
    found = Comparison(
        evidence,
        named,
        *recommend(evidence, named),
        without_luck=_without_luck(evidence, errors),
        like_for_like=[match(*pair) for pair in matches.like_for_like(models)],
        family_leaders=[match(*pair) for pair in matches.family_leaders(models)],
        variants=[match(*each) for each in matches.ablations(ran, run["settings"])],
    )
    run["recommended"], run["winner_without_luck"] = found.recommended, found.without_luck
    return found


def recommend(evidence: Evidence, board: pd.DataFrame) -> tuple[str, Reason]:
    """Of the models that none beats: the best record, then the simplest, then the best score.

    `board` is indexed by the models' names.
    """
    first = evidence.models[0]
    if len(evidence.tied) == 1:
        return first, Reason.BEATS_ALL if len(board) > 1 else Reason.ONLY
    unbeaten = board.loc[[model for model in evidence.tied if not evidence.is_beaten(model)]]
    errors = evidence.metric.loss(unbeaten[evidence.metric.name])
    record = unbeaten.reindex(columns=["record"])["record"].astype(float).fillna(NO_RECORD)
    reach = (REACH * (record[first] / record) ** 2).clip(upper=FURTHEST_REACH)
    close = unbeaten.assign(record=record)[errors <= reach * errors[first]]
    chosen = str(close.sort_values(["record", "complexity"]).index[0])
    if chosen == first:
        return first, Reason.FIRST
    return chosen, Reason.RECORD if record[chosen] < record[first] else Reason.SIMPLER


def _without_luck(evidence: Evidence, errors: pd.Series) -> float | None:
    metric, luck, error = evidence.metric, evidence.luck(), errors.iloc[0]
    if luck is None:
        return None
    score = metric.from_mean_loss((error**2 if metric.root else error) + luck)
    return float(metric.loss(min(metric.loss(score), errors[evidence.tied].max())))
