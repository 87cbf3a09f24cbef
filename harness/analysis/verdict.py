"""What a bench's evidence supports, as columns, tables and plain words."""

import pandas as pd

from harness.analysis.evidence import Evidence
from harness.analysis.families import compare_families, describe_families
from harness.analysis.intervals import uncertainty
from harness.analysis.significance import ALPHA
from harness.analysis.wording import LEVEL, counted, figure, listed, metric_name, metric_value
from harness.results import Results, scored

FEW = 15  # with fewer blocks than this, a wide tie says more about the data than the models


def judge(results: Results) -> None:
    """Add ties, intervals, pairwise tests and the verdict. docs/verdicts.md has the methods."""
    board, metric = results.leaderboard.assign(tied_with_best=False), results.metric.name
    ran = scored(board)
    if ran.empty:
        results.tables["leaderboard"] = board
        results.run["winner_without_luck"] = None
        results.verdict = ["No model ran, so there is no verdict. The leaderboard says why."]
        return
    evidence, dataset = Evidence.of(results), results.run["dataset"]
    added = uncertainty(evidence, ran, dataset.get("classes") or (), dataset.get("breaks") or ())
    board.loc[ran.index, "tied_with_best"] = evidence.tied()
    board[added.columns] = added
    ran = board.loc[ran.index]

    pairwise, luck = evidence.pairwise(), evidence.luck()
    families = compare_families(ran, pairwise, metric, evidence)
    best = float(ran[metric].iloc[0])
    unlucky = None if luck is None else best + luck if metric == "mae" else max(best - luck, 0.0)
    results.tables.update(leaderboard=board, pairwise=pairwise, families=families)
    results.run["winner_without_luck"] = unlucky
    results.run["ties"] = {
        "level": 1 - ALPHA,
        "units": evidence.units,
        "unit": evidence.noun,
        "method": evidence.method,
    }
    paragraphs = [
        [*leak_warning(results), _conclusion(ran, metric, evidence), *_baseline(ran)],
        [*_winner(ran, metric, unlucky), *_seeds(ran, metric), *_breaks(ran)],
        describe_families(families, ran, metric),
    ]
    results.verdict = [" ".join(sentences) for sentences in paragraphs if sentences]


def leak_warning(results: Results) -> list[str]:
    """The sentence that must open any verdict on leaking results."""
    if results.leaking:
        return ["These results leak: models learnt from periods after those that they predict."]
    return []


def _conclusion(ran: pd.DataFrame, metric: str, evidence: Evidence) -> str:
    noun = evidence.noun
    winner, *tied = ran.loc[ran["tied_with_best"], "model"]
    over = counted(evidence.units, "origins" if evidence.horizon > 1 else f"test {noun}")
    score = f"{metric_name(metric)} ({metric_value(metric, ran[metric].iloc[0])})"
    if len(ran) == 1:
        return f"Only {winner} ran, so its {score} over {over} has nothing to be compared with."
    lead = f"{winner} has the {'lowest' if metric == 'mae' else 'highest'} {score} over {over}"
    if not tied:
        return f"{winner} is the best model. {lead}, and every other is worse at the {LEVEL} level."
    if evidence.too_few:
        return (
            f"There are too few {noun} to tell which model is best. {lead}, but on so little "
            "evidence no test can rule any model out."
        )
    worse = len(ran) - 1 - len(tied)
    if evidence.blocks < FEW and len(tied) >= max(worse, 1) and ran[metric].nunique() > 1:
        opening = f"There are too few {noun} to tell which model is best."
    else:
        opening = "There is no single winner."
    rest = f" The evidence rules out {worse} of the {len(ran)} models." if worse else ""
    return (
        f"{opening} {lead}, but {listed(tied)} cannot be told from it at the {LEVEL} level.{rest}"
    )


def _baseline(ran: pd.DataFrame) -> list[str]:
    baselines = ran[ran["family"] == "baseline"]
    if len(baselines) in (0, len(ran)):
        return []
    tied = baselines.loc[baselines["tied_with_best"], "model"]
    if tied.empty:
        return ["Every baseline is beaten."]
    return [f"No model is shown to beat the baseline {tied.iloc[0]}."]


def _winner(ran: pd.DataFrame, metric: str, unlucky: float | None) -> list[str]:
    winner, sentences = ran.iloc[0], []
    low, high = winner[f"{metric}_low"], winner[f"{metric}_high"]
    if pd.notna(low):
        sentences.append(
            f"The {LEVEL} interval for the {metric_name(metric)} of {winner['model']} is "
            f"{metric_value(metric, low)} to {metric_value(metric, high)}."
        )
    expected = None if unlucky is None else metric_value(metric, unlucky)
    if expected not in (None, metric_value(metric, winner[metric])):
        sentences.append(
            f"Without the luck of having been picked from {len(ran)} models, expect about "
            f"{expected}."
        )
    return sentences


def _seeds(ran: pd.DataFrame, metric: str) -> list[str]:
    winner = ran.iloc[0]
    spread = winner.get(f"{metric}_sd", 0)
    if not spread > 0:
        return []
    return [f"Its standard deviation over seeds is {metric_value(metric, spread)}."]


def _breaks(ran: pd.DataFrame) -> list[str]:
    if "mae_without_breaks" not in ran:
        return []
    scores = ran.set_index("model")["mae_without_breaks"]
    leader, winner = scores.idxmin(), scores.index[0]
    text = f"Leaving out the breaks in the data, {winner} has MAE {figure(scores.iloc[0])}"
    if leader == winner:
        return [f"{text}."]
    return [f"{text}, and {leader} leads with {figure(scores.min())}."]
