"""ARIMA and exponential smoothing (ETS) from statsmodels, each with an automatic choice of form.

Forms are compared by AICc: the likelihood, less a penalty for each parameter that is larger on a
short series.
"""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np

from harness.errors import NotApplicable
from harness.messages import Message
from harness.models.adapter import Context, Lineage, Model, Tags
from harness.models.trend import Seasons

LONGEST_CYCLE = 24  # a longer one is taken out before the fit, and put back afterwards
LATEST = 400  # periods that are learnt from
STRONG_SEASON = 0.64  # the share of the variation around the trend that calls for a difference
LARGEST_ORDERS = (3, 3, 1, 1)  # p, q, and their seasonal counterparts
POINTS = 0.2  # `spread` gives the ends of the interval that misses this share


class _Classical:
    """Bridges gaps and scales the series. Subclasses fit what is left."""

    context = Context()

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y, season = np.asarray(X, float), np.asarray(y, float), self.context.season
        pattern, self.periods_ = Seasons(y, season), len(y)
        y = pattern.restore(_bridged(pattern.remove(y)))
        self.seasons_ = Seasons(y, season if season > LONGEST_CYCLE else 1)
        self.cycle_ = season if 2 * season <= len(y) and season <= LONGEST_CYCLE else 1
        plain = self.seasons_.remove(y)[-LATEST:]
        self.last_, self.scale_ = plain[-1], np.std(plain)
        self.result_: Any = None
        if self.scale_ > 1e-12 * np.abs(plain).max():
            with _quietly():
                self.result_ = self._fit(X[-LATEST:], plain / self.scale_)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._in_units(self._mean, X, 1)[0]

    def spread(self, X: np.ndarray) -> np.ndarray:
        """The library's 10% and 90% points, which take the drivers as known."""
        return self._in_units(self._interval, X, 2).T

    def _in_units(self, rows_of: Callable[[np.ndarray], Any], X: Any, rows: int) -> np.ndarray:
        values = np.full((rows, len(X)), self.last_)
        if self.result_ is not None:
            with _quietly():
                values[:] = self.scale_ * np.asarray(rows_of(np.asarray(X, float)))
        return np.array([self.seasons_.restore(row, self.periods_) for row in values])

    def _fit(self, X: np.ndarray, y: np.ndarray) -> Any:
        raise NotImplementedError

    def _mean(self, X: np.ndarray) -> Any:
        raise NotImplementedError

    def _interval(self, X: np.ndarray) -> Any:
        raise NotImplementedError


class Arima(_Classical):
    """A regression on the drivers, with seasonal ARIMA errors.

    With `order` (p, d, q), and optionally `seasonal_order` (P, D, Q), nothing is searched and
    every driver is used.
    """

    def __init__(
        self, order: Sequence[int] | None = None, seasonal_order: Sequence[int] = (0, 0, 0)
    ) -> None:
        self.order = None if order is None else _three_numbers(order)
        self.seasonal_order = _three_numbers(seasonal_order)
        if order is None and any(self.seasonal_order):
            raise ValueError("seasonal_order needs an order too")

    def _fit(self, X: np.ndarray, y: np.ndarray) -> Any:
        self.drivers_ = np.array([_bridged(column) for column in X.T]).reshape(-1, len(y)).T
        self.used_ = np.flatnonzero(np.ptp(self.drivers_, axis=0) > 0).tolist()
        if self.order is None:
            (p, d, q), (P, D, Q) = self._search(y)
        else:
            (p, d, q), (P, D, Q) = self.order, self.seasonal_order
            self.trend_ = [0] * (d + D == 0)
        if P + D + Q and self.cycle_ == 1:
            raise NotApplicable(Message("needs two seasonal cycles of at most 24 periods each"))
        self.form_ = f"ARIMA({p},{d},{q})" + f"({P},{D},{Q})[{self.cycle_}]" * (P + D + Q > 0)
        model = partial(
            _sarimax, y, self._regressors(self.drivers_), (p, d, q), (P, D, Q), self.cycle_
        )
        # The likelihood of the differences is the same, and is quicker to compute.
        return model().filter(_estimated(model(simple_differencing=True)), cov_type="none")

    def _search(self, y: np.ndarray) -> tuple[Sequence[int], Sequence[int]]:
        """The differences by tests; then the trend, the drivers and the orders by AICc."""
        from statsmodels.tsa.statespace.tools import diff

        D = int(_season_strength(y, self.cycle_) > STRONG_SEASON)
        d = 0
        while d + D < 2 and _wanders(diff(y, d, D, self.cycle_)):
            d += 1
        changes = partial(diff, k_diff=d, k_seasonal_diff=D, seasonal_periods=self.cycle_)
        offered = {("driver", at): changes(self.drivers_[:, at]) for at in self.used_}
        constant = np.ones(len(changes(y)))
        offered |= {("trend", 1): constant} if d + D == 1 else {}
        always = {("trend", 0): constant} if d + D == 0 else {}
        chosen, left = _forward_selection(changes(y), always, offered)
        self.used_ = [at for kind, at in chosen if kind == "driver"]
        self.trend_ = [power for kind, power in chosen if kind == "trend"]
        p, q, P, Q = _orders(left, self.cycle_, len(chosen))
        return (p, d, q), (P, D, Q)

    def _regressors(self, drivers: np.ndarray) -> np.ndarray | None:
        past = self.drivers_[:, self.used_]
        scaled = (drivers[:, self.used_] - past.mean(axis=0)) / past.std(axis=0)
        trend = np.arange(len(drivers))[:, None] ** np.array(self.trend_)
        return np.c_[trend, scaled] if self.trend_ or self.used_ else None

    def _ahead(self, X: np.ndarray) -> Any:
        import pandas as pd

        regressors = self._regressors(pd.DataFrame(np.r_[self.drivers_, X]).ffill().to_numpy())
        later = None if regressors is None else regressors[-len(X) :]
        return self.result_.get_forecast(len(X), exog=later)

    def _mean(self, X: np.ndarray) -> Any:
        return self._ahead(X).predicted_mean

    def _interval(self, X: np.ndarray) -> Any:
        return self._ahead(X).conf_int(alpha=POINTS).T

    def explain(self) -> dict[str, list[dict[str, Any]]]:
        if self.result_ is None:
            return {}
        used = [name for at, name in enumerate(self.context.features) if at in self.used_]
        return {"forms": [{"form": self.form_, "drivers": ", ".join(used)}]}


def _three_numbers(order: object) -> Sequence[int]:
    """From a sequence, or from text as the command line gives it."""
    parts = re.split("[, ]+", str(order).strip("([ ])"))
    if len(parts) != 3 or not all(part.isdecimal() for part in parts):
        raise ValueError("an order is three whole numbers, such as 1,1,0")
    return [int(part) for part in parts]


def _sarimax(
    y: np.ndarray,
    regressors: np.ndarray | None,
    order: Sequence[int],
    seasonal: Sequence[int],
    cycle: int,
    **options: Any,
) -> Any:
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    seasonal = (*seasonal, cycle if any(seasonal) else 0)
    return SARIMAX(y, regressors, order, seasonal, concentrate_scale=True, **options)


def _estimated(model: Any) -> np.ndarray:
    return model.fit(disp=False, return_params=True) if model.k_params else np.empty(0)


def _aicc(log_likelihood: float, parameters: int, rows: int) -> float:
    if rows <= parameters + 1 or not np.isfinite(log_likelihood):
        return np.inf
    return -2 * log_likelihood + 2 * parameters * rows / (rows - parameters - 1)


def _season_strength(y: np.ndarray, cycle: int) -> float:
    from statsmodels.tsa.seasonal import STL

    if cycle == 1:
        return 0.0
    parts = STL(y, cycle, seasonal=11, seasonal_deg=0).fit()
    around = np.var(parts.seasonal + parts.resid)
    return 1 - np.var(parts.resid) / around if around > 1e-12 else 0.0


def _wanders(y: np.ndarray) -> bool:
    """Whether the KPSS test finds, at the 5% level, that the series has no fixed mean."""
    from statsmodels.tsa.stattools import kpss

    if len(y) < 4 or np.std(y) < 1e-9:
        return False
    statistic, _, _, critical = kpss(y, nlags=int(3 * np.sqrt(len(y)) / 13))[:4]
    return bool(statistic > critical["5%"])


def _forward_selection(
    y: np.ndarray, always: dict[Any, np.ndarray], offered: dict[Any, np.ndarray]
) -> tuple[list[Any], np.ndarray]:
    """Add columns to a least-squares fit while AICc falls. Returns them, and what they leave."""

    def left(names: list[Any]) -> np.ndarray:
        X = np.array([(always | offered)[name] for name in names]).reshape(-1, len(y)).T
        return y - X @ np.linalg.lstsq(X, y)[0]

    def aicc(names: list[Any]) -> float:
        return _aicc(
            -len(y) / 2 * np.log(np.mean(left(names) ** 2) + 1e-20), len(names) + 1, len(y)
        )

    chosen = list(always)
    while True:
        best = min([chosen, *([*chosen, name] for name in offered if name not in chosen)], key=aicc)
        if best is chosen:
            return chosen, left(chosen)
        chosen = best


def _orders(errors: np.ndarray, cycle: int, regressors: int) -> tuple[int, ...]:
    """From the best of a few starts, raise or lower one order at a time while AICc falls."""

    @cache
    def aicc(orders: tuple[int, ...]) -> float:
        (p, q, P, Q), count = orders, sum(orders) + regressors + 1
        with suppress(ValueError, IndexError):  # a form that these few rows cannot start
            model = _sarimax(errors / errors.std(), None, (p, 0, q), (P, 0, Q), cycle)
            params = _estimated(model)
            if np.abs(model.untransform_params(params)).max(initial=0) < 7:  # no root near 1
                return _aicc(model.loglike(params), count, len(errors))
        return np.inf

    best: tuple[int, ...] = (0, 0, 0, 0)
    starts = [[2, 0, 0, 0], [1, 1, 0, 0], [0, 1, 0, 1]]
    largest = np.array(LARGEST_ORDERS) * [1, 1, *[len(errors) > 2 * cycle > 2] * 2]
    while errors.std() > 1e-9 and len(errors) > regressors + sum(best) + 4:
        near = np.array(best) + np.r_[np.eye(4, dtype=int), -np.eye(4, dtype=int)]
        near = near if any(best) else np.r_[near, starts]
        near = near[((near >= 0) & (near <= largest)).all(axis=1)]
        previous, best = best, min([best, *map(tuple, near.tolist())], key=aicc)
        if best == previous:
            break
    return best


class Ets(_Classical):
    """Errors and seasons that add or multiply, with a trend that is absent, straight or damped."""

    def _fit(self, X: np.ndarray, y: np.ndarray) -> Any:
        import pandas as pd
        from statsmodels.tsa.exponential_smoothing.ets import ETSModel

        # Estimating a start for each season is slow, so a seasonal series takes the usual rule.
        by_rule = self.cycle_ > 1 and len(y) >= 10 + self.cycle_

        @cache
        def fitted(form: str) -> tuple[float, Any]:
            error, trend, season = ({"A": "add", "D": "add", "M": "mul"}.get(at) for at in form)
            with suppress(ValueError):
                model = ETSModel(
                    pd.Series(y),
                    error,
                    trend,
                    damped_trend=form[1] == "D",
                    seasonal=season,
                    seasonal_periods=self.cycle_ if season else None,
                    initialization_method="heuristic" if by_rule else "estimated",
                )
                params = model.fit(disp=False, return_params=True)
                result = model.smooth(params)
                count = 3 + 2 * bool(trend) + (form[1] == "D") + self.cycle_ * bool(season)
                return _aicc(result.llf, count, len(y)), result
            return np.inf, None

        def best_of(forms: list[str]) -> str:
            return min(forms, key=lambda form: fitted(form)[0])

        errors = "AM" if y.min() > 0 else "A"
        seasons = "N" + errors * (self.cycle_ > 1)
        trend = best_of([f"A{trend}{seasons[:2][-1]}" for trend in "NDA"])[1]
        form = best_of([e + trend + s for e in errors for s in seasons if e + s != "AM"])
        form = best_of([form[0] + trend + form[2] for trend in "NDA"])
        self.form_ = f"ETS({','.join(form).replace('D', 'Ad')})"
        if (result := fitted(form)[1]) is None:
            raise NotApplicable(Message("could not be fitted to this series"))
        return result

    def _mean(self, X: np.ndarray) -> Any:
        return self.result_.forecast(len(X))

    def _interval(self, X: np.ndarray) -> Any:
        start = self.result_.nobs
        ahead = self.result_.get_prediction(start, start + len(X) - 1, rng=0)
        return np.asarray(ahead.pred_int(POINTS)).T

    def explain(self) -> dict[str, list[dict[str, Any]]]:
        return {} if self.result_ is None else {"forms": [{"form": self.form_}]}


def _quietly() -> warnings.catch_warnings:
    """A search tries many forms that fit badly, and the library warns of each."""
    import statsmodels.tools.sm_exceptions  # noqa: F401 (its first import turns its warnings on)

    return warnings.catch_warnings(action="ignore")


def _bridged(values: np.ndarray) -> np.ndarray:
    """Gaps filled by straight lines; zeros if there is no value at all."""
    seen = np.flatnonzero(~np.isnan(values))
    at = np.arange(len(values))
    return np.interp(at, seen, values[seen]) if len(seen) else np.zeros(len(values))


ARIMA = Model(
    "arima",
    regressor=Arima,
    summary=Message("ARIMA with drivers and seasons; its orders are chosen automatically"),
    lineage=Lineage(
        "statistical", aliases=("auto-arima", "arimax", "sarima", "sarimax"), complexity=2
    ),
    stochastic=False,
    series=True,
    raw=True,
    tags=Tags(
        needs_features=False,
        cost=3,
        explain_all_rows=True,
        list_parameters=("order", "seasonal_order"),
    ),
)
ETS = replace(
    ARIMA,
    name="ets",
    regressor=Ets,
    summary=Message("exponential smoothing; its error, trend and season are chosen automatically"),
    lineage=Lineage("statistical", aliases=("auto-ets", "holt-winters"), complexity=2),
    drivers="ignored",
    tags=Tags(cost=3, explain_all_rows=True),
)
