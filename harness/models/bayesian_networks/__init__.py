"""Discrete Bayesian networks as classifiers, whose graphs are learnt by hill climbing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from harness.errors import InputError
from harness.messages import Message
from harness.models.adapter import (
    Context,
    Lineage,
    Model,
    Shape,
    Tags,
    columns_named,
    require_between,
)
from harness.models.bayesian_networks import structure
from harness.models.bayesian_networks.states import Flag, Variable, learn_bins, learn_categories
from harness.models.bayesian_networks.structure import Arc, Score
from harness.tuning.space import Int, Space

SEARCHED_COLUMNS = 30  # hill climbing is quadratic in the columns


@dataclass
class BayesianNetwork:
    """The nodes are the columns of X, then the target."""

    score: Score = "k2"
    bins: int = 3
    max_parents: int = 3
    required: Sequence[Sequence[str]] = ()
    forbidden: Sequence[Sequence[str]] = ()
    flags: Sequence[str] | str = ()
    context: Context = field(default_factory=Context)

    def __post_init__(self) -> None:
        require_between("bins", self.bins, 2, 12, whole=True)
        require_between("max_parents", self.max_parents, 1, 6, whole=True)
        if self.score not in ("k2", "bic"):
            raise InputError(f"The parameter score cannot be {self.score!r}: use k2 or bic.")

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X = np.asarray(X, dtype=float)
        features = self.context.features or [f"x{index}" for index in range(X.shape[1])]
        self.names_ = [*features, self.context.target]
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.variables_ = self._learn_variables(X)
        sizes = [len(variable.labels) for variable in self.variables_] + [len(self.classes_)]
        states = self.states(X, labels)
        self.arcs_ = self._learn_arcs(states, sizes)
        self.counts_ = structure.count_families(states, sizes, self.arcs_)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Exact inference: with every other node observed, only the target's own tables matter."""
        target = len(self.variables_)
        states = self.states(np.asarray(X, dtype=float), np.zeros(len(X), dtype=int))
        classes = np.arange(len(self.classes_))
        log_odds = np.zeros((len(X), len(classes)))
        for family, counts in self.counts_.items():
            if target in family:
                cells = tuple(classes if node == target else states[:, [node]] for node in family)
                log_odds += np.log(structure.probabilities(counts)[cells])
        odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def explain(self) -> dict[str, list[dict[str, Any]]]:
        *features, _ = names = self.names_
        relations = structure.relations(len(features), self.arcs_)
        return {
            "arcs": [{"parent": names[tail], "child": names[head]} for tail, head in self.arcs_],
            "factors": [
                {"feature": name, "relation": relations.get(node, "unrelated")}
                for node, name in enumerate(features)
            ],
            "probabilities": list(self._probability_records()),
            "network_scores": [structure.scores(self.counts_)],
        }

    def _learn_variables(self, X: np.ndarray) -> list[Variable]:
        context = self.context
        flagged = columns_named(self.flags, self.names_[:-1], context.unselected)
        categories = context.categories or ((),) * X.shape[1]
        variables: list[Variable] = []
        for node, column in enumerate(X.T):
            if node in flagged or np.isnan(column).all():
                variables.append(Flag())
            elif categories[node]:
                variables.append(learn_categories(column, categories[node]))
            else:
                variables.append(learn_bins(column, self.bins))
        return variables

    def states(self, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        pairs = zip(self.variables_, X.T, strict=True)
        return np.column_stack([*(variable.states(column) for variable, column in pairs), labels])

    def _learn_arcs(self, states: np.ndarray, sizes: list[int]) -> list[Arc]:
        names, unselected = self.names_, self.context.unselected
        required = structure.read_arcs("required", self.required, names, unselected)
        forbidden = structure.read_arcs("forbidden", self.forbidden, names, unselected)
        structure.check_constraints(required, forbidden, names, sizes)
        nodes = sorted({len(sizes) - 1, *_informative(states, sizes)}.union(*required))

        def renumbered(arcs: set[Arc]) -> list[Arc]:
            return [(nodes.index(a), nodes.index(b)) for a, b in sorted(arcs) if {a, b} <= {*nodes}]

        learner = structure.make_learner(states[:, nodes], [sizes[n] for n in nodes], self.score)
        arcs = structure.climb(
            learner, self.max_parents, renumbered(required), renumbered(forbidden)
        )
        return [(nodes[parent], nodes[child]) for parent, child in arcs]

    def _probability_records(self) -> Iterator[dict[str, Any]]:
        """Parents' states that never met in training are left out: their rows are uniform."""
        labels = [variable.labels for variable in self.variables_]
        classes = self.context.classes
        labels.append(tuple(str(classes[int(code)] if classes else code) for code in self.classes_))
        for (*parents, node), counts in self.counts_.items():
            table = structure.probabilities(counts)
            for seen in np.argwhere(counts.sum(axis=-1)):
                given = "; ".join(
                    f"{self.names_[parent]}: {labels[parent][state]}"
                    for parent, state in zip(parents, seen, strict=True)
                )
                for label, probability in zip(labels[node], table[tuple(seen)], strict=True):
                    yield {
                        "variable": self.names_[node],
                        "state": label,
                        "given": given,
                        "probability": float(probability),
                    }


def _informative(states: np.ndarray, sizes: list[int]) -> list[int]:
    """The columns that vary or, of too many, those whose arc to the target gains most AIC."""
    target = len(sizes) - 1
    varying = np.flatnonzero(np.ptp(states[:, :target], axis=0)).tolist()
    if len(varying) <= SEARCHED_COLUMNS:
        return varying

    def gain(node: int) -> float:
        counts = structure.count(states, sizes, (node, target))
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(states)
        met = counts > 0
        likelihood = counts[met] @ np.log(counts[met] / expected[met])
        return likelihood - (sizes[node] - 1) * (sizes[target] - 1)

    return sorted(varying, key=gain, reverse=True)[:SEARCHED_COLUMNS]


def _space(shape: Shape) -> Space:
    most_bins = min(8, max(3, round(shape.rows ** (1 / 3))))
    return {"bins": Int(2, most_bins), "max_parents": Int(1, min(4, max(1, shape.features)))}


def _network(score: Score, *aliases: str) -> Model:
    return Model(
        f"bn-{score}",
        classifier=partial(BayesianNetwork, score=score),
        space=_space,
        summary=Message(
            "Bayesian network, by hill climbing on the {score} score", score=score.upper()
        ),
        lineage=Lineage(aliases=aliases, complexity=2),
        stochastic=False,
        raw=True,
        tune_rows=10_000,
        tags=Tags(
            cost=0.5,
            explain_all_rows=True,
            stable_tables=("arcs",),
            list_parameters=("flags", "required", "forbidden"),
        ),
    )


bn_k2 = _network("k2", "bn", "bayesian-network")
bn_bic = _network("bic")
