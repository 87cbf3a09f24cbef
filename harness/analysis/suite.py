"""Ranks across data sets, each of which counts once whatever its size and units."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis import contests, significance
from harness.analysis.contests import RATIO_LIMIT, Contest, describe_contests, parameter_contests
from harness.analysis.resampling import sign_flip_test
from harness.analysis.significance import ALPHA, Friedman
from harness.analysis.verdict import leak_warning
from harness.analysis.wording import LEVEL, counted, listed
from harness.protocol import metrics
from harness.results import Results, scored
from harness.results.run import FriedmanRecord

ERRORS = ("mae", "mape", "rmse", "log_loss")  # averaged geometrically; the rest by the median


def judge_suite(results: Results, benches: Mapping[str, Results]) -> None:
    """Fill `results` with `scores`, `ranks`, `contests`, a leaderboard and the verdict."""
    boards = pd.concat([_board(name, bench) for name, bench in benches.items()], ignore_index=True)
    names = [name for name in metrics.METRICS if name in boards]
    losses = boards.pivot(index="dataset", columns="model", values="loss")
    losses = losses.dropna(how="all").dropna(how="all", axis=1)
    ranks = _complete(losses).rank(axis=1)
    test = significance.friedman(ranks.to_numpy()) if min(ranks.shape) > 1 else None
    board = _leaderboard(boards, names, ranks.mean(), test)
    decided = _decide(scored(board), losses)
    ranked = board.loc[board["mean_rank"].notna(), ["model", "mean_rank", "skill"]]
    scores = boards[["dataset", "model", "status", *names, "rank", "reason"]]
    results.tables |= {"leaderboard": board, "scores": scores, "ranks": ranked}
    if len(decided):
        results.tables["contests"] = decided
    results.run["friedman"] = (
        None
        if test is None
        else FriedmanRecord(
            chi2=test.chi2,
            p=test.p,
            critical_difference=test.critical_difference,
            datasets=test.datasets,
            alpha=ALPHA,
        )
    )
    paragraphs = [[*leak_warning(results), _conclusion(board, test)], describe_contests(decided)]
    results.verdict = [" ".join(sentences) for sentences in paragraphs if sentences]
    if unranked := [name for name in losses if name not in ranks]:
        results.notes.append(
            f"Without a score on every data set, and so without a mean rank: {', '.join(unranked)}."
        )
    if unused := [name for name in benches if name not in ranks.index]:
        results.notes.append(
            f"Left out of the mean ranks, as models are missing: {listed(unused)}."
        )


def _board(name: str, bench: Results) -> pd.DataFrame:
    board = bench.leaderboard.assign(dataset=name)
    loss = bench.metric.loss(board[bench.metric.name])
    if bench.metric.name == "accuracy":
        majority = 1 - bench.predictions["actual"].value_counts(normalize=True).max()
        board["skill"] = 1 - loss / majority if majority > 0 else np.nan
    loss = loss.map(lambda value: float(f"{value:.10g}"))  # rounding error breaks no tie
    return board.assign(loss=loss, rank=loss.rank())


def _complete(losses: pd.DataFrame) -> pd.DataFrame:
    """The models that ran everywhere or, failing two of those, the tables on which all ran."""
    models, tables = losses.dropna(axis=1), losses.dropna()
    return models if models.shape[1] > 1 or tables.empty else tables


def _leaderboard(
    boards: pd.DataFrame, names: list[str], mean_ranks: pd.Series, test: Friedman | None
) -> pd.DataFrame:
    records = [_summary(rows, names) for _, rows in boards.groupby("model", sort=False)]
    board = pd.DataFrame(records)
    board.insert(2, "mean_rank", board["model"].map(mean_ranks).astype(float))
    reach = test.critical_difference if test and test.p <= ALPHA else np.inf
    ok = board["status"] == "ok"
    board["tied_with_best"] = ok & (board["mean_rank"] - board["mean_rank"].min() <= reach)
    order = np.lexsort((-board["skill"], board["mean_rank"], ~ok))
    return board.iloc[order].reset_index(drop=True)


def _summary(rows: pd.DataFrame, names: list[str]) -> dict[str, Any]:
    """One model over all its data sets. A failure anywhere leaves it without a score."""
    ran, broken = scored(rows), rows[rows["status"].isin(["failed", "timeout"])]
    missed = broken if len(broken) else rows[rows["status"] != "ok"]
    status = "ok" if len(ran) and broken.empty else missed["status"].iloc[0]
    scores = {
        name: _average(name, ran[name].dropna()) if status == "ok" else np.nan for name in names
    }
    reason = f"{missed['dataset'].iloc[0]}: {missed['reason'].iloc[0]}" if len(missed) else ""
    fullest = rows.loc[rows["evaluations"].idxmax()]  # a table too short to tune on says "untuned"
    return {
        "model": fullest["model"],
        "status": status,
        **scores,
        "datasets": len(ran),
        "reason": reason,
        **fullest[["family", "base", "tuner"]],
        "evaluations": rows["evaluations"].sum(),
        "seconds": rows["seconds"].sum(),
        "seeds": rows["seeds"].max(),
        "leaking": rows["leaking"].any(),
    }


def _average(name: str, values: pd.Series) -> float:
    if name == "skill":
        return 1 - np.exp(np.log((1 - values).clip(1 / RATIO_LIMIT, RATIO_LIMIT)).mean())
    if name in ERRORS:
        return np.exp(np.log(values).mean()) if values.all() else 0.0
    return values.median()


def _decide(ran: pd.DataFrame, losses: pd.DataFrame) -> pd.DataFrame:
    """Wilcoxon's signed-rank test of each contest's error ratios, over the data sets."""
    logs = np.log(losses.clip(lower=np.finfo(float).tiny))
    limit, found = np.log(RATIO_LIMIT), []
    held = parameter_contests(ran[~ran["model"].str.startswith("ssa-bp")])
    if {"ssa-bp", "bp"} <= set(ran["model"]):
        teams = [(["ssa-bp"], ["bp"])]
        held.append(Contest(contests.WEIGHTS, "SSA's start", "one random start", teams))
    for contest in held:
        gaps = contest.gaps(logs).dropna().clip(-limit, limit)
        if gaps.empty:
            continue
        moved = gaps[gaps != 0]
        signed_ranks = (np.sign(moved) * moved.abs().rank()).to_frame().to_numpy()
        p = sign_flip_test(signed_ranks)[1].item() if len(moved) > 1 else 1.0
        too_few = "too few data sets to tell" if 2 * 0.5 ** len(gaps) > ALPHA else None
        found.append((contest, np.expm1(gaps.mean()), p, too_few))
    adjusted = significance.holm(np.array([p for _, _, p, _ in found]))
    records = [
        contest.record(change, p, too_few)
        for (contest, change, _, too_few), p in zip(found, adjusted, strict=True)
    ]
    return pd.DataFrame(records, columns=contests.COLUMNS)


def _conclusion(board: pd.DataFrame, test: Friedman | None) -> str:
    tied = board[board["tied_with_best"]]
    if tied.empty:
        return "No model has a score on every data set, so none is ranked. The scores say why."
    (best, *others), rank = tied["model"], tied["mean_rank"].iloc[0]
    if test is None:
        return (
            f"{best} ranks first, but that proves nothing: a test needs two or more models with "
            "scores on two or more data sets."
        )
    lead = f"{best} has the best mean rank ({rank:.2f}) over {counted(test.datasets, 'data sets')}"
    friedman = f"Friedman's χ² = {test.chi2:.3g}, p = {test.p:.2g}"
    if test.p > ALPHA:
        return f"No model is shown to be best. {lead}, which may be chance ({friedman})."
    rest = f"{listed(others)} cannot be told from it" if others else "every other ranks worse"
    return (
        f"{lead}, {'but' if others else 'and'} {rest} at the {LEVEL} level ({friedman}; critical "
        f"difference {test.critical_difference:.2f})."
    )
