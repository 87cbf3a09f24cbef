"""Counts of each node's states given its parents', and the probabilities and scores they give."""

import math
from collections.abc import Sequence

import numpy as np

from harness.models.bayesian_networks.structure import Arc, parents_of

Family = tuple[int, ...]  # a node's parents, then the node


def count(states: np.ndarray, sizes: Sequence[int], family: Family) -> np.ndarray:
    shape = [sizes[node] for node in family]
    cells = np.ravel_multi_index(tuple(states[:, node] for node in family), shape)
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)


def count_families(
    states: np.ndarray, sizes: Sequence[int], arcs: Sequence[Arc]
) -> dict[Family, np.ndarray]:
    families = [(*parents_of(node, arcs), node) for node in range(len(sizes))]
    return {family: count(states, sizes, family) for family in families}


def probabilities(counts: np.ndarray) -> np.ndarray:
    """With add-one smoothing, so that nothing unseen is impossible."""
    return (counts + 1) / (counts + 1).sum(axis=-1, keepdims=True)


def scores(families: dict[Family, np.ndarray], prior_rows: float = 1) -> dict[str, float]:
    """A graph's scores in nats, higher being better. pyAgrum's own are approximate, and in bits."""
    from scipy.special import gammaln, xlogy

    def marginal_likelihood(table: np.ndarray, prior: float) -> float:
        row_prior = prior * table.shape[1]
        cells = gammaln(table + prior) - gammaln(prior)
        return cells.sum() - (gammaln(table.sum(axis=1) + row_prior) - gammaln(row_prior)).sum()

    tables = [counts.reshape(-1, counts.shape[-1]) for counts in families.values()]
    loglik = sum(xlogy(t, t / np.maximum(t.sum(axis=1, keepdims=True), 1)).sum() for t in tables)
    parameters = sum(table.size - len(table) for table in tables)
    return {
        "loglik": float(loglik),
        "aic": float(loglik - parameters),
        "bic": float(loglik - parameters * math.log(tables[0].sum()) / 2),
        "k2": float(sum(marginal_likelihood(table, 1) for table in tables)),
        "bdeu": float(sum(marginal_likelihood(t, prior_rows / t.size) for t in tables)),
    }
