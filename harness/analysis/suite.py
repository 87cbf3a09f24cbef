"""Ranks across data sets, each of which counts once whatever its size and units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.analysis import matches, significance
from harness.analysis.evidence import Finding, Outcome
from harness.analysis.matches import RATIO_LIMIT, ContestResult
from harness.analysis.significance import Friedman, Sample
from harness.protocol.metrics import METRICS
from harness.results import Results, scored
from harness.results.run import FriedmanRecord
from harness.results.tables import SCHEMAS, LeaderboardRow, frame_of


@dataclass(frozen=True)
class Suite:
    mean_ranks: pd.Series  # of the ranked models, best first
    friedman: Friedman | None  # None without two models on two data sets
    tied: list[str]  # the first model, and those that it does not beat
    contests: list[ContestResult]
    unranked: list[str]  # models that lack a score on some data set
    unused: list[str]  # data sets that are left out of the ranks
    missed: dict[str, tuple[str, str]]  # by model, a data set on which it has no score, and why


def compare_across(results: Results, benches: Mapping[str, Results]) -> Suite:
    """Fill `results` with `scores`, `ranks` and a leaderboard."""
    alpha = results.run["settings"]["alpha"]
    boards = pd.concat([_board(name, bench) for name, bench in benches.items()], ignore_index=True)
    names = [name for name in METRICS if name in boards]
    losses = boards.pivot(index="dataset", columns="model", values="loss")
    losses = losses.dropna(how="all").dropna(how="all", axis=1)
    ranks = _complete(losses).rank(axis=1)
    test = Friedman.of(ranks.to_numpy()) if min(ranks.shape) > 1 else None
    board = _leaderboard(boards, names, ranks.mean())
    mean_ranks = scored(board).set_index("model")["mean_rank"].dropna()
    gaps = mean_ranks - mean_ranks.min()
    tied = [str(model) for model, gap in gaps.items() if not test or test.p_of_gap(gap) > alpha]
    results.tables |= {
        "leaderboard": board.assign(tied_with_best=board["model"].isin(tied)),
        "scores": boards[["dataset", "model", "status", *names, "rank", "reason"]],
        "ranks": board.loc[board["mean_rank"].notna(), SCHEMAS["ranks"].columns],
    }
    results.run["friedman"] = (
        None
        if test is None
        else FriedmanRecord(
            chi2=test.chi2,
            p=test.p,
            critical_difference=test.critical_difference(alpha),
            datasets=test.datasets,
            alpha=alpha,
        )
    )
    held = matches.contests(scored(board[~board["variant"]]))
    return Suite(
        mean_ranks,
        test,
        tied,
        list(_decide(held, losses, mean_ranks, test, alpha)),
        unranked=[name for name in losses if name not in ranks],
        unused=[name for name in benches if name not in ranks.index],
        missed={
            str(model): (missed["dataset"].iloc[0], missed["reason"].iloc[0])
            for model, rows in boards.groupby("model")
            if len(missed := _missed(rows))
        },
    )


def _board(name: str, bench: Results) -> pd.DataFrame:
    board = bench.leaderboard.assign(dataset=name)
    if "accuracy" in board:
        majority = 1 - bench.predictions["actual"].value_counts(normalize=True).max()
        board["skill"] = 1 - (1 - board["accuracy"]) / majority if majority > 0 else np.nan
    loss = bench.metric.loss(board[bench.metric.name])
    loss = loss.map(lambda value: float(f"{value:.10g}"))  # rounding error breaks no tie
    return board.assign(loss=loss, rank=loss.rank())


def _complete(losses: pd.DataFrame) -> pd.DataFrame:
    """The models that ran everywhere or, failing two of those, the tables on which all ran."""
    models, tables = losses.dropna(axis=1), losses.dropna()
    return models if models.shape[1] > 1 or tables.empty else tables


def _leaderboard(boards: pd.DataFrame, names: list[str], mean_ranks: pd.Series) -> pd.DataFrame:
    models = boards.groupby("model", sort=False)
    board = frame_of(LeaderboardRow, (_summary(rows, names, mean_ranks) for _, rows in models))
    order = np.lexsort((-board["skill"], board["mean_rank"], board["status"] != "ok"))
    return board.iloc[order].reset_index(drop=True)


def _summary(rows: pd.DataFrame, names: list[str], mean_ranks: pd.Series) -> LeaderboardRow:
    """One model over all its data sets. A failure anywhere leaves it without a score."""
    ran, missed = scored(rows), _missed(rows)["status"]
    status = "ok" if len(ran) and (missed == "skipped").all() else missed.iloc[0]
    fullest = rows.loc[rows["evaluations"].idxmax()]  # a table too short to tune on says "untuned"
    return LeaderboardRow(
        model=fullest["model"],
        status=status,
        mean_rank=mean_ranks.get(fullest["model"], np.nan),
        metrics={n: _average(n, ran[n].dropna()) if status == "ok" else np.nan for n in names},
        datasets=len(ran),
        reason="",  # `Suite.missed` has it
        family=fullest["family"],
        base=fullest["base"],
        tuner=fullest["tuner"],
        evaluations=rows["evaluations"].sum(),
        seconds=rows["seconds"].sum(),
        seeds=rows["seeds"].max(),
        leaking=rows["leaking"].any(),
        start=fullest["start"],
        searched=fullest["searched"],
        approximate=rows["approximate"].any(),
        complexity=fullest["complexity"],
        variant=fullest["variant"],
        summary=fullest["summary"],
        own=fullest["own"],
    )


def _missed(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows without a score, failures first."""
    missed = rows[rows["status"] != "ok"]
    return missed.sort_values("status", key=lambda status: status == "skipped", kind="stable")


def _average(name: str, values: pd.Series) -> float:
    """Errors are averaged geometrically, and other metrics by the median."""
    if name == "skill":
        return 1 - np.exp(np.log((1 - values).clip(1 / RATIO_LIMIT, RATIO_LIMIT)).mean())
    if METRICS[name].best == "low":
        return np.exp(np.log(values).mean()) if values.all() else 0.0
    return values.median()


def _decide(
    held: list[matches.Contest],
    losses: pd.DataFrame,
    mean_ranks: pd.Series,
    friedman: Friedman | None,
    alpha: float,
) -> Iterator[ContestResult]:
    """Two ranked rows differ if their ranks do. Teams get Wilcoxon's test of their error ratios."""
    logs, limit = np.log(losses.clip(lower=np.finfo(float).tiny)), np.log(RATIO_LIMIT)
    every = ((contest, contest.gaps(logs).dropna().clip(-limit, limit)) for contest in held)
    played = [(contest, gaps) for contest, gaps in every if len(gaps)]
    tests = np.array([_wilcoxon(gaps) for _, gaps in played]).reshape(-1, 2)
    adjusted = significance.holm(tests[:, 1])
    for (contest, gaps), lead, p in zip(played, tests[:, 0], adjusted, strict=True):
        if friedman and contest.pair and set(contest.pair) <= set(mean_ranks.index):
            lead = mean_ranks[contest.pair[0]] - mean_ranks[contest.pair[1]]
            p = friedman.p_of_gap(lead)
        few = significance.too_few(len(gaps), alpha)
        leader = contest.side if lead < 0 else contest.rival
        finding = Finding.of(leader, float(p), alpha, Outcome.TOO_FEW if few else Outcome.UNCLEAR)
        yield ContestResult(contest, float(np.expm1(gaps.mean())), finding)


def _wilcoxon(gaps: pd.Series) -> tuple[float, float]:
    """The sum of the signed ranks, and its two-sided p-value."""
    moved = gaps[gaps != 0]
    signed_ranks = (np.sign(moved) * moved.abs().rank()).to_frame().to_numpy()
    return signed_ranks.sum(), Sample(signed_ranks).test(signed_ranks)[1].item()
