"""Grey models: small differential equations fitted to the running sum of a positive series."""

from typing import Any

from harness.models.adapter import Lineage, Model, Shape, Tags
from harness.models.grey.base import GreyModel
from harness.models.grey.multivariate import GM0N, GM1N
from harness.models.grey.univariate import DGM11, FGM11, GM11, NGM11, Verhulst
from harness.tuning.space import Choice, Float, Space

__all__ = ["DGM11", "FGM11", "GM0N", "GM1N", "GM11", "NGM11", "Verhulst"]


def _grey(
    name: str, estimator: type[GreyModel], summary: str, unordered: bool = False, **fields: Any
) -> Model:
    return Model(
        name,
        regressor=estimator,
        summary=summary,
        lineage=Lineage("grey", complexity=1),
        series=True,
        stochastic=False,
        min_rows=estimator.min_rows,
        tags=Tags(cost=0.1, formula=True, unordered=unordered),
        **{"drivers": "ignored", **fields},
    )


def _gm0n_space(shape: Shape) -> Space:
    """A short series keeps the textbook form: a few inner rows cannot judge another term."""
    return {"intercept": Choice((False, True))} if shape.rows >= 30 else {}


gm11 = _grey("gm11", GM11, "GM(1,1): one exponential")
dgm11 = _grey("dgm11", DGM11, "discrete GM(1,1)")
ngm11 = _grey("ngm11", NGM11, "NGM(1,1,k,c): an exponential plus a constant")
fgm11 = _grey(
    "fgm11",
    FGM11,
    "GM(1,1) with a fractional accumulation",
    space={"order": Float(0.05, 1.5, grid=30)},
)
verhulst = _grey(
    "verhulst", Verhulst, "grey Verhulst: an S-curve", space={"accumulate": Choice((False, True))}
)
gm1n = _grey("gm1n", GM1N, "GM(1,N): a series driven by others", drivers="given")
gm0n = _grey(
    "gm0n",
    GM0N,
    "GM(0,N): regression on running sums",
    drivers="given",
    unordered=True,
    space=_gm0n_space,
)
