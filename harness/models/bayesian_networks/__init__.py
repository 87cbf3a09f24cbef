"""Bayesian-network classifiers whose graphs are learnt by hill climbing."""

from functools import partial

from harness.models.adapter import Model, Shape, Tags
from harness.models.bayesian_networks.classifier import BayesianNetwork
from harness.models.bayesian_networks.structure import Score
from harness.tuning.space import Int, Space


def _space(shape: Shape) -> Space:
    most_bins = min(8, max(3, round(shape.rows ** (1 / 3))))
    return {"bins": Int(2, most_bins), "max_parents": Int(1, min(4, max(1, shape.features)))}


def _network(score: Score) -> Model:
    return Model(
        f"bn-{score}",
        classifier=partial(BayesianNetwork, score=score),
        space=_space,
        summary=f"Bayesian network, by hill climbing on the {score.upper()} score",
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


bn_k2 = _network("k2")
bn_bic = _network("bic")
