"""The graph: its constraints, hill climbing in pyAgrum, and the counts and scores that it gives."""

import math
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from harness.errors import InputError
from harness.models.adapter import columns_named

Arc = tuple[int, int]  # parent, child
Score = Literal["k2", "bic"]

TABLE_CELLS = 1_000_000
Family = tuple[int, ...]  # a node's parents, then the node


def read_arcs(
    parameter: str, pairs: Any, names: Sequence[str], unselected: Sequence[str]
) -> set[Arc]:
    """An arc lapses in a fold whose selection has left out one of its ends."""
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs
    ):
        raise InputError(
            f"The parameter {parameter} cannot be {pairs!r}: "
            'give a list of arcs, such as [["parent", "child"]].'
        )
    found = (columns_named(pair, names, unselected) for pair in pairs)
    return {(ends[0], ends[1]) for ends in found if len(ends) == 2}


def check_constraints(
    required: set[Arc], forbidden: set[Arc], names: Sequence[str], sizes: Sequence[int]
) -> None:
    """Refuse constraints that no network can meet."""
    if both := required & forbidden:
        arc = " → ".join(names[node] for node in min(both))
        raise InputError(f"The arc {arc} is both required and forbidden. Remove it from one list.")
    parents = {child: parents_of(child, required) for _, child in required}
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = " → ".join(names[node] for node in error.args[1])
        raise InputError(f"The required arcs form a cycle, {cycle}. Remove one of them.") from None
    for child, given in parents.items():
        cells = math.prod(sizes[node] for node in [*given, child])
        if cells > TABLE_CELLS:
            raise InputError(
                f"The {len(given)} arcs required into {names[child]} make a table of {cells:,} "
                f"probabilities, and the limit is {TABLE_CELLS:,}. Require fewer, or lower bins."
            )


def make_learner(states: np.ndarray, sizes: Sequence[int], score: Score) -> Any:
    """A pyAgrum learner whose nodes are the columns, in order. It never sees users' names."""
    # Its bindings warn as they load, and crash if the caller has made warnings errors
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        import pyagrum

    names = [f"v{node}" for node in range(len(sizes))]
    template = pyagrum.BayesNet()
    for name, size in zip(names, sizes, strict=True):
        template.add(pyagrum.RangeVariable(name, name, 0, size - 1))
    # pyAgrum reads only files, and its own route from a DataFrame leaves them behind
    with TemporaryDirectory() as folder:
        path = Path(folder, "states.csv")
        row = ",".join(["%d"] * len(names)) + "\n"
        path.write_text(",".join(names) + "\n" + row * len(states) % tuple(states.ravel().tolist()))
        learner = pyagrum.BNLearner(str(path), template)
    learner.setNumberOfThreads(1)
    {"k2": learner.useScoreK2, "bic": learner.useScoreBIC}[score]()
    return learner


def climb(
    learner: Any, max_parents: int, required: Sequence[Arc] = (), forbidden: Sequence[Arc] = ()
) -> list[Arc]:
    """Add, remove and reverse arcs while the score rises."""
    learner.useGreedyHillClimbing()
    learner.setMaxIndegree(max([max_parents, *Counter(child for _, child in required).values()]))
    for arc in required:
        learner.addMandatoryArc(*arc)
    for arc in forbidden:
        learner.addForbiddenArc(*arc)
    return sorted(learner.learnDAG().arcs())


def parents_of(node: int, arcs: Iterable[Arc]) -> list[int]:
    return sorted(parent for parent, child in arcs if child == node)


def relations(target: int, arcs: Sequence[Arc]) -> dict[int, str]:
    """The nodes with a path to the target, whichever way its arcs point."""
    found: dict[int, str] = {}
    frontier, relation = {target}, "direct"
    while frontier:
        touched = {node for arc in arcs if frontier.intersection(arc) for node in arc}
        frontier = touched - {target, *found}
        found |= dict.fromkeys(frontier, relation)
        relation = "indirect"
    return found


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
