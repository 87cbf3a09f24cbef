"""Table models from the literature on coal's calorific value. They serve any table."""

from harness.messages import Message
from harness.models.adapter import Lazy, Lineage, Model, Shape, Tags
from harness.models.coal_methods.lookup_table import MOST_KEYS, LookupTable
from harness.models.coal_methods.polynomial import (
    FUZZY_CROSSED,
    QUADRATIC_CROSSED,
    FuzzyRegression,
    Quadratic,
    term_count,
)
from harness.tuning.space import Float, Int, Params, Space

ROWS_PER_TERM = 5  # with fewer, an untuned polynomial is penalised


def _is_roomy(shape: Shape, crossed: int) -> bool:
    return shape.rows >= ROWS_PER_TERM * term_count(shape.features, crossed)


def _root(shape: Shape, power: float, low: int, high: int) -> int:
    return min(high, max(low, round(shape.rows**power)))


def _fuzzy_defaults(shape: Shape) -> Params:
    return {
        "degree": 2 if _is_roomy(shape, FUZZY_CROSSED) else 1,
        "alpha": 0.0 if _is_roomy(shape, 0) else 1.0,
    }


def _lookup_space(shape: Shape) -> Space:
    return {
        "bins": Int(2, _root(shape, 1 / 2, 2, 80), log=True),
        "dimensions": Int(1, min(MOST_KEYS, max(1, shape.features))),
        "smoothing": Float(0.1, 100, log=True, grid=7),
    }


def _radial_space(shape: Shape, most_centres: int) -> Space:
    most = max(2, min(most_centres, shape.rows))
    return {
        "centres": Int(max(2, most // 20), most, log=True),
        "width": Float(0.2, 5, log=True),
        "alpha": Float(1e-7, 10, log=True),
    }


def _radial_defaults(shape: Shape) -> Params:
    return {"centres": _root(shape, 1 / 2, 2, 100), "alpha": 1 / shape.rows}


def _clustered_space(shape: Shape) -> Space:
    return {
        **_radial_space(shape, most_centres=80),
        "clusters": Int(2, _root(shape, 1 / 4, 2, 6)),
        "fuzziness": Float(1.25, 2.5, grid=6),
    }


quadratic = Model(
    "quadratic",
    regressor=Quadratic,
    space=lambda shape: {"alpha": Float(1e-4, 100 * shape.rows, log=True, grid=30)},
    defaults=lambda shape: {"alpha": 0.0 if _is_roomy(shape, QUADRATIC_CROSSED) else 1.0},
    summary=Message("regression on every column, square and product"),
    stochastic=False,
    tune_rows=10_000,
    max_rows=200_000,
    lineage=Lineage(aliases=("rsm", "polynomial"), complexity=2),
    tags=Tags(cost=0.2, formula=True),
)
fuzzy = Model(
    "fuzzy",
    regressor=FuzzyRegression,
    space=lambda shape: {
        "degree": Int(1, 2),
        "outside": Float(0.1, 0.9, grid=5),
        "alpha": Float(0.01, 2 * shape.rows**0.5, log=True, grid=8),
    },
    defaults=_fuzzy_defaults,
    summary=Message("regression with triangular fuzzy coefficients"),
    stochastic=False,
    tune_rows=1_000,
    max_rows=10_000,
    lineage=Lineage(aliases=("fuzzy-regression",), complexity=2),
    tags=Tags(cost=2, formula=True),
)
lookup = Model(
    "lookup",
    regressor=LookupTable,
    space=_lookup_space,
    defaults=lambda shape: {"bins": _root(shape, 1 / 3, 2, 40)},
    summary=Message("a table of means over the most telling columns"),
    stochastic=False,
    tune_rows=20_000,
    lineage=Lineage(aliases=("lookup-table",), complexity=2),
    tags=Tags(cost=0.2, list_parameters=("keys",)),
)
rbf = Model(
    "rbf",
    regressor=Lazy("harness.models.coal_methods.radial.RBFNetwork"),
    space=lambda shape: _radial_space(shape, most_centres=200),
    defaults=_radial_defaults,
    summary=Message("radial-basis-function network"),
    tune_rows=4_000,
    max_rows=100_000,
    lineage=Lineage(aliases=("rbfnn", "rbfn"), complexity=4),
    tags=Tags(cost=2),
)
fcm_rbf = Model(
    "fcm-rbf",
    regressor=Lazy("harness.models.coal_methods.radial.ClusteredRBF"),
    space=_clustered_space,
    defaults=_radial_defaults,
    summary=Message("fuzzy c-means, with an RBF network per cluster"),
    tune_rows=4_000,
    max_rows=100_000,
    lineage=Lineage(complexity=5),
    tags=Tags(cost=3),
)
