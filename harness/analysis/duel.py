"""Tuners against each other: how their searches went, and what that was worth on held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from harness.analysis import matches
from harness.analysis.comparison import Comparison, compare
from harness.analysis.evidence import Finding
from harness.analysis.matches import RATIO_LIMIT, ContestResult, Question
from harness.analysis.significance import holm
from harness.results import Results, scored
from harness.results.tables import SCHEMAS, WinRow, frame_of

KEYS = ["model", "base", "tuner"]


@dataclass(frozen=True)
class Search:
    """For one base model, the rows that did best while tuning and those that did best after."""

    base: str
    best_inside: list[str]
    inner_loss: float
    its_outer_loss: float
    best_outside: list[str]
    outer_loss: float


@dataclass(frozen=True)
class Duel:
    comparison: Comparison
    contests: list[ContestResult]
    searches: list[Search]


def compare_tuners(results: Results) -> Duel | None:
    """Compare the rows as in a bench, and add `curves`, `overtuning` and `wins`."""
    if (comparison := compare(results)) is None:
        return None
    ran = scored(results.leaderboard)
    folds = ran[KEYS].merge(results.tables["folds"]).replace(np.inf, np.nan)
    searched = ran[ran["evaluations"] > 0]
    overtuning = _overtuning(folds[folds["base"].isin(searched["base"])])
    tables = {
        "curves": _curves(searched, results.trials),
        "overtuning": overtuning,
        "wins": frame_of(WinRow, _wins(folds)),
    }
    results.tables |= {name: frame for name, frame in tables.items() if len(frame)}
    tuned = ran["base"].isin(searched["base"])  # elsewhere, a tuner only chose starting weights
    held = matches.contests(
        ran.assign(tuner=ran["tuner"].where(tuned, "none"), family=ran["family"].where(tuned))
    )
    return Duel(comparison, list(_decide(held, comparison)), list(_searches(overtuning)))


def _decide(held: list[matches.Contest], comparison: Comparison) -> Iterator[ContestResult]:
    evidence, board = comparison.evidence, comparison.board
    errors = evidence.metric.loss(board[evidence.metric.name])

    def relative(losses: np.ndarray) -> pd.DataFrame:
        """As multiples of their base model's usual loss, so that each base weighs the same."""
        frame = pd.DataFrame(losses, columns=board.index)
        return frame / frame.mean().groupby(board["base"]).transform("median").replace(0, 1)

    if not held:
        return
    t, p = evidence.test(lambda losses: np.column_stack([c.gaps(relative(losses)) for c in held]))
    for question in Question:
        own = np.array([contest.question is question for contest in held])
        p[own] = holm(p[own])
    logs = np.log(relative(errors.to_numpy()[None]).clip(lower=1 / RATIO_LIMIT))
    for at, contest in enumerate(held):
        change = float(np.expm1(contest.gaps(logs).item()))
        if contest.pair:
            finding = contest.in_sides(evidence.pair(*contest.pair).finding)
        else:
            leader = contest.side if change < 0 else contest.rival
            adjusted = float(p[at]) if t[at] * change > 0 else 1.0  # both must point the same way
            finding = Finding.of(leader, adjusted, evidence.alpha, evidence.undecided)
        yield ContestResult(contest, change, finding)


def _curves(searched: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    if searched.empty:
        return pd.DataFrame()
    best = trials.groupby(["model", "fold", "seed"])["loss"].cummin().replace(np.inf, np.nan)
    progress = trials[["model", "trial"]].assign(seconds=trials["elapsed"], best_loss=best)
    means = progress.groupby(["model", "trial"]).mean(skipna=False).reset_index()
    return searched[KEYS].merge(means)[SCHEMAS["curves"].columns]


def _overtuning(folds: pd.DataFrame) -> pd.DataFrame:
    """Over the folds that had room for a search, so that every row covers the same ones."""
    has_search = folds["inner_loss"].notna().groupby([folds["base"], folds["fold"]])
    folds = folds[has_search.transform("any")].rename(columns={"loss": "outer_loss"})
    means = folds.groupby(KEYS, sort=False)[["inner_loss", "outer_loss"]].mean().reset_index()
    return means.sort_values("base", kind="stable")[SCHEMAS["overtuning"].columns]


def _wins(folds: pd.DataFrame) -> Iterator[WinRow]:
    """The share of folds and seeds in which a tuner's loss is below a rival's; a draw is half."""
    for base, rows in folds.groupby("base"):
        losses = rows.pivot(index=["fold", "seed"], columns="tuner", values=["loss", "inner_loss"])
        losses = losses.groupby("fold").ffill()  # a row without randomness ran at one seed
        for tuner, rival in permutations(rows["tuner"].unique(), 2):
            outer, inner = (
                _win_rate(losses[kind, tuner], losses[kind, rival])
                for kind in ("loss", "inner_loss")
            )
            yield WinRow(
                base=str(base), tuner=tuner, rival=rival, win_rate=outer, inner_win_rate=inner
            )


def _win_rate(own: pd.Series, other: pd.Series) -> float:
    lead = (other - own).mask(np.isclose(own, other, rtol=1e-9, atol=0), 0)
    return float((np.sign(lead).mean() + 1) / 2)


def _searches(overtuning: pd.DataFrame) -> Iterator[Search]:
    for base, rows in overtuning.dropna(subset="outer_loss").set_index("model").groupby("base"):
        inner, outer = rows["inner_loss"], rows["outer_loss"]
        inside, outside = (
            rows.index[np.isclose(each, each.min(), atol=0)].tolist() for each in (inner, outer)
        )
        if inside:
            yield Search(str(base), inside, inner.min(), outer[inside[0]], outside, outer.min())
