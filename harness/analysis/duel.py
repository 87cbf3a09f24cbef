"""Tuners against each other: how their searches went, and what that was worth on held-out rows."""

from itertools import permutations

import numpy as np
import pandas as pd

from harness.analysis import contests, significance
from harness.analysis.contests import Contest, describe_contests, parameter_contests
from harness.analysis.evidence import Evidence
from harness.analysis.verdict import judge, leak_warning
from harness.analysis.wording import continued, counted, figure, listed
from harness.results import Results, scored

WEIGHTS_BASE = "bp weights"  # the `base` of the rows that differ in their starting weights
KEYS = ["model", "base", "tuner"]


def judge_duel(results: Results) -> None:
    """Judge the rows as a bench's, then add `curves`, `overtuning`, `wins` and `contests`."""
    judge(results)
    ran = scored(results.leaderboard)
    if ran.empty:
        return
    del results.tables["families"]
    folds = ran[KEYS].merge(results.tables["folds"]).replace(np.inf, np.nan)
    searched = ran[(ran["base"] != WEIGHTS_BASE) & (ran["evaluations"] > 0)]
    tuned = ran[ran["base"].isin(searched["base"])]
    held = parameter_contests(tuned) + _weight_contests(ran[ran["base"] == WEIGHTS_BASE])
    evidence = Evidence.of(results)
    table = _decide(held, evidence, ran, folds)
    found = {
        "contests": table,
        "curves": _curves(searched, results.trials),
        "overtuning": _overtuning(folds[folds["model"].isin(tuned["model"])]),
        "wins": _wins(folds),
    }
    results.tables |= {name: frame for name, frame in found.items() if len(frame)}
    opening = leak_warning(results)
    if not results.run["protocol"]["inner_folds"]:
        opening.append("No hyper-parameter was tuned: the table has no room for an inner fold.")
    if len(table) and not table["finding"].str.endswith("is better").any():
        opening.append(
            f"There are {evidence.too_few} the tuners apart."
            if evidence.too_few
            else "On held-out rows, no kind of search is shown to beat another, or the defaults."
        )
    by_row = results.verdict[0].removeprefix(" ".join(leak_warning(results))).strip()
    paragraphs = [
        opening + describe_contests(table[table["question"] == contests.PARAMETERS]),
        describe_contests(table[table["question"] == contests.WEIGHTS]),
        _describe_searches(found["overtuning"]),
        [continued("Row by row,", by_row)],
    ]
    results.verdict = [" ".join(sentences) for sentences in paragraphs if sentences]
    results.notes.append(
        f"Stochastic rows ran with {counted(int(ran['seeds'].max()), 'seeds')}. A finding must "
        "hold over the folds and, given several, over the seeds."
    )


def _weight_contests(networks: pd.DataFrame) -> list[Contest]:
    rows = dict(zip(networks["tuner"], networks["model"], strict=True))
    rivals = {"random": "the best of as many random starts", "none": "one random start"}
    return [
        Contest(contests.WEIGHTS, f"{tuner.upper()}'s start", name, [([model], [rows[rival]])])
        for tuner, model in sorted(rows.items(), reverse=True)
        for rival, name in rivals.items()
        if tuner not in rivals and rival in rows
    ]


def _decide(
    held: list[Contest], evidence: Evidence, ran: pd.DataFrame, folds: pd.DataFrame
) -> pd.DataFrame:
    """A seed's luck lasts through every fold, so the seeds are tested as well as the folds."""
    if not held:
        return pd.DataFrame(columns=contests.COLUMNS)
    bases = ran.set_index("model")["base"]
    sums = folds.assign(loss=folds["loss"] * folds["test_rows"])
    by_seed = _relative(sums.pivot_table("loss", "seed", "model", "sum").ffill(), bases)
    by_fold = _relative(pd.DataFrame(evidence.sample, columns=evidence.models), bases)
    _, p, _ = evidence.test(np.column_stack([contest.gaps(by_fold) for contest in held]))
    for question in (contests.PARAMETERS, contests.WEIGHTS):
        own = np.array([contest.question == question for contest in held])
        p[own] = significance.holm(p[own])
    if len(by_seed) > 1:
        gaps = np.column_stack([contest.gaps(by_seed) for contest in held])
        t = significance.corrected_t(gaps, test_share=0)
        p = np.maximum(p, significance.two_sided(t, len(gaps) - 1))
    logs = np.log(by_seed.mean().clip(lower=1 / contests.RATIO_LIMIT)).to_frame().T
    records = [
        contest.record(np.expm1(contest.gaps(logs).item()), adjusted, evidence.too_few)
        for contest, adjusted in zip(held, p, strict=True)
    ]
    return pd.DataFrame(records, columns=contests.COLUMNS)


def _relative(losses: pd.DataFrame, bases: pd.Series) -> pd.DataFrame:
    """Losses as multiples of their base model's typical one, so that each base weighs the same."""
    return losses / losses.mean().groupby(bases).transform("median").replace(0, 1)


def _curves(searched: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    if searched.empty:
        return pd.DataFrame()
    best = trials.groupby(["model", "fold", "seed"])["loss"].cummin().replace(np.inf, np.nan)
    progress = trials[["model", "trial"]].assign(seconds=trials["elapsed"], best_loss=best)
    means = progress.groupby(["model", "trial"]).mean(skipna=False).reset_index()
    return searched[KEYS].merge(means)


def _overtuning(folds: pd.DataFrame) -> pd.DataFrame:
    """Over the folds that had room for a search, so that every row covers the same ones."""
    folds = folds[
        folds["inner_loss"].notna().groupby([folds["base"], folds["fold"]]).transform("any")
    ]
    means = folds.groupby(KEYS, sort=False)[["inner_loss", "loss"]].mean().reset_index()
    return means.rename(columns={"loss": "outer_loss"}).sort_values("base", kind="stable")


def _wins(folds: pd.DataFrame) -> pd.DataFrame:
    """The share of folds and seeds in which a tuner's loss is below a rival's; a draw is half."""
    records = []
    for base, rows in folds.groupby("base"):
        losses = rows.pivot(index=["fold", "seed"], columns="tuner", values=["loss", "inner_loss"])
        losses = losses.groupby("fold").ffill()  # a row without randomness ran at one seed
        for tuner, rival in permutations(rows["tuner"].unique(), 2):
            rates = (
                _win_rate(losses[kind, tuner], losses[kind, rival])
                for kind in ("loss", "inner_loss")
            )
            records.append((base, tuner, rival, *rates))
    return pd.DataFrame(records, columns=["base", "tuner", "rival", "win_rate", "inner_win_rate"])


def _win_rate(own: pd.Series, other: pd.Series) -> float:
    lead = (other - own).mask(np.isclose(own, other, rtol=1e-9, atol=0), 0)
    return float((np.sign(lead).mean() + 1) / 2)


def _describe_searches(overtuning: pd.DataFrame) -> list[str]:
    sentences = []
    for base, rows in overtuning.groupby("base"):
        losses = rows.set_index("model")
        inner, outer = (
            listed(losses.index[np.isclose(losses[kind], losses[kind].min(), atol=0)].tolist(), 3)
            for kind in ("inner_loss", "outer_loss")
        )
        searcher = losses.loc[losses["inner_loss"].idxmin()]
        sentences.append(
            f"For {base}, the lowest inner loss was {figure(searcher['inner_loss'])} ({inner}), "
            f"which became {figure(searcher['outer_loss'])} on held-out rows; the lowest there was "
            f"{figure(losses['outer_loss'].min())} ({outer})."
        )
    return sentences
