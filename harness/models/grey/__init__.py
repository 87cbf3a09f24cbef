"""Grey models: small differential equations fitted to the running sum of a positive series."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from harness.errors import NotApplicable
from harness.messages import Message
from harness.models.adapter import Lineage, Model, Shape, Tags, require_between
from harness.models.equation import Equation
from harness.models.grey.base import (
    GreyModel,
    background,
    first_order_line,
    first_order_response,
    least_squares,
    least_squares_with_constant,
    restore,
)
from harness.numerics import correlations
from harness.tuning.space import Choice, Float, Space

ALIASES = {
    "gm11": ("gm", "grey", "gray"),
    "ngm11": ("ngm(1,1,k,c)",),
    "verhulst": ("grey-verhulst",),
}


@dataclass
class GM11(GreyModel):
    """GM(1,1): x(k) = −a z(k) + b.

    >>> model = GM11().fit(np.empty((5, 0)), np.array([3, 8, 10, 14, 17]))
    >>> model.predict(np.empty((2, 0))).round(2).tolist()
    [22.03, 28.39]
    """

    def _accumulate(self, series: np.ndarray) -> np.ndarray:
        return series.cumsum()

    def _restore(self, total: np.ndarray) -> np.ndarray:
        return restore(total)

    def _estimate(self, drivers: np.ndarray, series: np.ndarray) -> None:
        total = self._accumulate(series)
        (self.a_,), self.b_ = least_squares_with_constant(
            -background(total)[:, None], np.diff(total)
        )

    def _respond(self, drivers: np.ndarray) -> np.ndarray:
        return self._restore(first_order_response(self.series_[0], self.a_, self.b_, len(drivers)))

    def equation(self) -> Equation:
        return Equation(
            {"total": first_order_line(self.a_, "b"), "y": "total - previous(total)"},
            {"a": self.a_, "b": self.b_, "first": self.series_[0]},
            {"total": self.fitted_.sum()},
        )


@dataclass
class FGM11(GM11):
    """GM(1,1) on a fractional accumulation. Order 1 is GM(1,1); 0 takes the data as accumulated."""

    order: float = 0.5

    def __post_init__(self) -> None:
        require_between("order", self.order, 0, 2)

    def _accumulate(self, series: np.ndarray) -> np.ndarray:
        return _fractional_sum(series, self.order)

    def _restore(self, total: np.ndarray) -> np.ndarray:
        return _fractional_sum(total, -self.order)

    def equation(self) -> Equation:
        """The fractional difference is a weighted sum of all earlier periods, kept as it runs."""
        periods = len(self.series_)
        weights = _fractional_sum(np.eye(1, periods)[0], -self.order)
        return Equation(
            {
                "weight": "previous(weight) * (k - 2 - order) / (k - 1)",
                "level": "previous(level) + weight",
                "curve": "previous(curve) * exp(-a) + weight",
                "y": "(first - b / a) * curve + b / a * level",
            },
            {"a": self.a_, "b": self.b_, "order": self.order, "first": self.series_[0]},
            {
                "weight": weights[-1],
                "level": weights.sum(),
                "curve": weights[::-1] @ np.exp(-self.a_ * np.arange(periods)),
            },
        )


@dataclass
class DGM11(GreyModel):
    """DGM(1,1): X(k) = β₁X(k−1) + β₂, which is exact on a geometric series."""

    def _estimate(self, drivers: np.ndarray, series: np.ndarray) -> None:
        total = series.cumsum()
        (self.beta1_,), self.beta2_ = least_squares_with_constant(total[:-1, None], total[1:])

    def _respond(self, drivers: np.ndarray) -> np.ndarray:
        first = self.series_[0]
        second = (self.beta1_ - 1) * first + self.beta2_
        return np.append(first, second * self.beta1_ ** np.arange(len(drivers) - 1))

    def equation(self) -> Equation:
        return Equation(
            {"y": "((beta1 - 1) * first + beta2) * beta1 ** (k - 2)"},
            {"beta1": self.beta1_, "beta2": self.beta2_, "first": self.series_[0]},
        )


@dataclass
class NGM11(GreyModel):
    """NGM(1,1,k,c): x(k) = −a z(k) + bk + c."""

    min_rows: ClassVar[int] = 4

    def _estimate(self, drivers: np.ndarray, series: np.ndarray) -> None:
        columns = np.column_stack([-background(series.cumsum()), np.arange(2, len(series) + 1)])
        (self.a_, self.b_), self.c_ = least_squares_with_constant(columns, series[1:])

    def _respond(self, drivers: np.ndarray) -> np.ndarray:
        t = np.arange(len(drivers))
        steady = first_order_response(self.series_[0], self.a_, self.b_ + self.c_, len(t))
        # The response to the ramp bt is bt²(eᵘ − 1 − u)/u², which cancels badly near u = 0
        u = -self.a_ * t
        ramp = np.where(np.abs(u) < 1e-4, 1 / 2 + u / 6 + u**2 / 24, (np.expm1(u) - u) / u**2)
        return restore(steady + self.b_ * t**2 * ramp)

    def equation(self) -> Equation:
        ramp = "(exp(-a * (k - 1)) - 1 + a * (k - 1)) / a ** 2"
        ramp = "(k - 1) ** 2 / 2" if abs(self.a_) < 1e-9 else ramp
        total = f"{first_order_line(self.a_, 'b + c')} + b * {ramp}"
        return Equation(
            {"total": total, "y": "total - previous(total)"},
            {"a": self.a_, "b": self.b_, "c": self.c_, "first": self.series_[0]},
            {"total": self.fitted_.sum()},
        )


@dataclass
class Verhulst(GreyModel):
    """The grey Verhulst model, x(k) = −a z(k) + b z(k)².

    The S-curve is the series itself or, with `accumulate`, its running sum.
    """

    accumulate: bool = False

    def _estimate(self, drivers: np.ndarray, series: np.ndarray) -> None:
        total = series.cumsum() if self.accumulate else series
        z = background(total)
        self.a_, self.b_ = least_squares(np.column_stack([-z, z**2]), np.diff(total))

    def _respond(self, drivers: np.ndarray) -> np.ndarray:
        # 1/X follows a linear equation. Where it reaches zero, X has a pole and ends.
        inverse = first_order_response(1 / self.series_[0], -self.a_, -self.b_, len(drivers))
        total = np.where(inverse > 0, 1 / inverse, np.inf)
        return restore(total) if self.accumulate else total

    def equation(self) -> Equation:
        curve = "a * first / (b * first + (a - b * first) * exp(a * (k - 1)))"
        coefficients = {"a": self.a_, "b": self.b_, "first": self.series_[0]}
        if not self.accumulate:
            return Equation({"y": curve}, coefficients)
        lines = {"total": curve, "y": "total - previous(total)"}
        return Equation(lines, coefficients, {"total": self.fitted_.sum()})


def _fractional_sum(series: np.ndarray, order: float) -> np.ndarray:
    lags = np.arange(1, len(series))
    weights = np.cumprod(np.append(1, (order + lags - 1) / lags))
    return np.convolve(series, weights)[: len(series)]


@dataclass
class GM1N(GreyModel):
    """GM(1,N): y(k) = −a z(k) + Σ bᵢXᵢ(k), with the exponential response."""

    min_rows: ClassVar[int] = 4

    def _estimate(self, drivers: np.ndarray, series: np.ndarray) -> None:
        self.kept_ = _closest_drivers(drivers, series, most=len(series) - 3)
        totals = drivers[:, self.kept_].cumsum(axis=0)
        columns = np.column_stack([-background(series.cumsum()), totals[1:]])
        coefficients = least_squares(columns, series[1:])
        self.a_, self.b_ = coefficients[0], coefficients[1:]

    def _respond(self, drivers: np.ndarray) -> np.ndarray:
        forcing = drivers[:, self.kept_].cumsum(axis=0) @ self.b_
        return restore(first_order_response(self.series_[0], self.a_, forcing, len(drivers)))

    def equation(self) -> Equation:
        products, slopes = _products(self.kept_, self.b_)
        return Equation(
            {
                "forcing": f"previous(forcing) + {products}",
                "total": first_order_line(self.a_, "forcing"),
                "y": "total - previous(total)",
            },
            {"a": self.a_, **slopes, "first": self.series_[0]},
            {
                "forcing": self.drivers_[:, self.kept_].sum(axis=0) @ self.b_,
                "total": self.fitted_.sum(),
            },
        )


@dataclass
class GM0N(GreyModel):
    """GM(0,N): Y(k) = c + Σ bᵢXᵢ(k). Past the first, a value depends on its own row alone.

    That value has no intercept, as c cancels in the differences. `intercept` adds a driver of ones.
    """

    intercept: bool = False

    def _columns(self, drivers: np.ndarray) -> np.ndarray:
        kept = drivers[:, self.kept_]
        return np.column_stack([kept, np.ones(len(kept))]) if self.intercept else kept

    def _estimate(self, drivers: np.ndarray, series: np.ndarray) -> None:
        self.kept_ = _closest_drivers(drivers, series, most=len(series) - 2)
        totals = self._columns(drivers).cumsum(axis=0)
        self.b_, self.c_ = least_squares_with_constant(totals, series.cumsum())

    def _respond(self, drivers: np.ndarray) -> np.ndarray:
        values = self._columns(drivers) @ self.b_
        values[0] += self.c_
        return values

    def equation(self) -> Equation:
        products, slopes = _products(self.kept_, self.b_)
        constant = self.b_[-1] if self.intercept else 0.0
        return Equation({"y": f"intercept + {products}"}, {"intercept": constant, **slopes})


def _products(columns: np.ndarray, slopes: np.ndarray) -> tuple[str, dict[str, float]]:
    """Σ bᵢxᵢ as part of an equation, and its coefficients."""
    named = {f"b{column}": slopes[at] for at, column in enumerate(columns)}
    return " + ".join(f"b{column} * x{column}" for column in columns), named


def _closest_drivers(drivers: np.ndarray, series: np.ndarray, most: int) -> np.ndarray:
    """All the drivers or, if the rows cannot determine so many, those most correlated."""
    if not drivers.shape[1]:
        raise NotApplicable(Message("needs at least one driver"))
    strength = np.abs(correlations(drivers, series))
    return np.sort(np.argsort(-strength, kind="stable")[:most])


def _grey(
    name: str, estimator: type[GreyModel], summary: str, unordered: bool = False, **fields: Any
) -> Model:
    return Model(
        name,
        regressor=estimator,
        summary=summary,
        lineage=Lineage("grey", aliases=ALIASES.get(name, ()), complexity=1),
        series=True,
        stochastic=False,
        min_rows=estimator.min_rows,
        tags=Tags(cost=0.1, formula=True, unordered=unordered),
        **{"drivers": "ignored", **fields},
    )


def _gm0n_space(shape: Shape) -> Space:
    """A short series keeps the textbook form: a few inner rows cannot judge another term."""
    return {"intercept": Choice((False, True))} if shape.rows >= 30 else {}


gm11 = _grey("gm11", GM11, Message("GM(1,1): one exponential"))
dgm11 = _grey("dgm11", DGM11, Message("discrete GM(1,1)"))
ngm11 = _grey("ngm11", NGM11, Message("NGM(1,1,k,c): an exponential plus a constant"))
fgm11 = _grey(
    "fgm11",
    FGM11,
    Message("GM(1,1) with a fractional accumulation"),
    space={"order": Float(0.05, 1.5, grid=30)},
)
verhulst = _grey(
    "verhulst",
    Verhulst,
    Message("grey Verhulst: an S-curve"),
    space={"accumulate": Choice((False, True))},
)
gm1n = _grey("gm1n", GM1N, Message("GM(1,N): a series driven by others"), drivers="given")
gm0n = _grey(
    "gm0n",
    GM0N,
    Message("GM(0,N): regression on running sums"),
    drivers="given",
    unordered=True,
    space=_gm0n_space,
)
