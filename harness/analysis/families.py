"""Optuna against the metaheuristics within one bench: like for like, then family by family."""

from itertools import product

import numpy as np
import pandas as pd

from harness.analysis.evidence import Evidence
from harness.analysis.significance import holm
from harness.analysis.wording import NO_DIFFERENCE, finding, metric_name, metric_value

LIKE_FOR_LIKE = "like for like"
BEST_OF_FAMILY = "best of each family"
FAMILIES = ("optuna", "metaheuristic", "grey", "statistical", "baseline")


def compare_families(
    board: pd.DataFrame, pairwise: pd.DataFrame, metric: str, evidence: Evidence
) -> pd.DataFrame:
    """`board` holds the models that ran, best first."""
    tests = {frozenset((row.model_a, row.model_b)): row for row in pairwise.itertuples()}
    score = dict(zip(board["model"], board[metric], strict=True))
    alike = _alike(board)
    leaders = board.drop_duplicates("family").set_index("family")["model"]
    present = [leaders[name] for name in FAMILIES if name in leaders]
    best = [(present[0], rival) for rival in present[1:]]
    # Like pairs were fixed in advance. A family's best was picked, so it answers for each member.
    members = dict(
        zip(board["model"], board.groupby("family")["model"].transform("size"), strict=True)
    )
    adjusted = [
        *holm(np.array([tests[frozenset(pair)].p for pair in alike])),
        *holm(np.array([tests[frozenset((a, b))].p * members[a] * members[b] for a, b in best])),
    ]
    kinds = [LIKE_FOR_LIKE] * len(alike) + [BEST_OF_FAMILY] * len(best)
    ruled_out = set(board.loc[~board["tied_with_best"], "model"])
    rows = []
    for kind, (model, rival), p in zip(kinds, alike + best, adjusted, strict=True):
        better = tests[frozenset((model, rival))].model_a
        found = evidence.too_few or finding(better, p)
        out = ruled_out & {model, rival}
        if kind == BEST_OF_FAMILY and found == NO_DIFFERENCE and len(out) == 1:
            found = f"{out.pop()} is ruled out, though not by this pair's test"
        if evidence.agree(model, rival):
            found = "practically the same predictions"
        rows.append((kind, model, rival, score[model], score[rival], p, found))
    scores = [f"model_{metric}", f"rival_{metric}"]
    return pd.DataFrame(
        rows, columns=["comparison", "model", "rival", *scores, "p_adjusted", "finding"]
    )


def describe_families(families: pd.DataFrame, board: pd.DataFrame, metric: str) -> list[str]:
    """The paragraph on Optuna against the metaheuristics, if both took part."""
    family = dict(zip(board["model"], board["family"], strict=True))
    alike, best = [], []
    for kind, model, rival, own, other, _, found in families.itertuples(index=False):
        text = (
            f"{model} has {metric_name(metric)} {metric_value(metric, own)} and "
            f"{rival} {metric_value(metric, other)}: {found}"
        )
        if kind == LIKE_FOR_LIKE:
            alike.append(text)
        elif (family[model], family[rival]) == ("optuna", "metaheuristic"):
            best.append(
                f"Of the best in each family, {text}. That compares models, not their tuners."
            )
    sentences = [f"Like for like, {'; '.join(alike[:4])}."] if alike else []
    sentences += best
    return [" ".join(["Optuna against the metaheuristics.", *sentences])] if sentences else []


def _alike(board: pd.DataFrame) -> list[tuple[str, str]]:
    """Pairs of an Optuna row and a metaheuristic one that differ in nothing else."""
    optuna = board[board["family"] == "optuna"].itertuples()
    swarms = board[board["family"] == "metaheuristic"].itertuples()
    pairs = [
        (row.model, rival.model)
        for row, rival in product(optuna, swarms)
        if (row.base, row.budget) == (rival.base, rival.budget)
    ]
    networks = ("bp", "ssa-bp")
    if networks not in pairs and set(networks) <= set(board["model"]):
        pairs.append(networks)
    return pairs
