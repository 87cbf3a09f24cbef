"""The ensemble as a series model, and the shapes that are forecast by a rule of their own."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from harness.models import shapes
from harness.models.adapter import Context
from harness.models.ensemble import blend, members
from harness.models.ensemble.evidence import Arrays, evidence_of
from harness.models.ensemble.series import SHORTEST, WINDOW, Series, fading

History = tuple[np.ndarray, np.ndarray]  # one group's drivers and targets

NORMAL_90, ELASTICITY_REACH = 1.28, 2.2  # standard deviations to a 90% point; to a 95% interval
UNKNOWN_WIDTH = 0.15  # of the first step's interval in logs, where no errors are known
SHORT_PENALTY = 1.25  # a short group is this much less certain than the least certain other one


def with_probe(evidence: Arrays) -> Arrays:
    """Add where each member puts the target a few steps on, to show how far they agree."""
    parts, memories, step = evidence["parts"], evidence["memories"], np.r_[blend.AGREEMENT_STEP]
    return evidence | {"probe": members.paths(parts[:, 0], memories[:, 0], step)[..., 0]}


class Ensemble:
    context = Context()
    learnt: Arrays | None = None  # other coefficients than the stored ones, for benchmarks
    series_: Series
    bounds_: tuple[float, float]
    choice_: Arrays | None
    widest_: float

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._fit_all([self], [(X, y)])
        return self

    def fit_panel(self, histories: Sequence[History]) -> list[Self]:
        """An estimator for each group. They are fitted together, and learn from each other."""
        fitted = [copy(self) for _ in histories]
        self._fit_all(fitted, histories)
        return fitted

    def _fit_all(self, fitted: list[Self], histories: Sequence[History]) -> None:
        targets = np.full((len(histories), max(len(y) for _, y in histories)), np.nan)
        for row, each, (X, y) in zip(targets, fitted, histories, strict=True):
            row[: len(y)] = y
            each.series_ = Series(np.asarray(X, float), np.asarray(y, float), self.context)
            each.choice_ = None
        bounds = shapes.bounds_of(targets, self.context.bounds, self.context.target)
        long = [each for each in fitted if each.series_.levels.shape[1] >= SHORTEST]
        widest = UNKNOWN_WIDTH
        if long:
            evidence = with_probe(evidence_of([each.series_ for each in long], panel=True))
            choice = blend.choose(self.learnt or blend.coefficients(), evidence)
            choice |= {name: evidence[name] for name in ("parts", "memories", "centre")}
            for at, each in enumerate(long):
                each.choice_ = {name: values[at : at + 1] for name, values in choice.items()}
            widest = max(widest, 2 * SHORT_PENALTY * np.quantile(choice["scale"], 0.9))
        for each in fitted:
            each.bounds_, each.widest_ = bounds, widest

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.clip(self._forecast(np.asarray(X, float), spread=False)[0], *self.bounds_)

    def spread(self, X: np.ndarray) -> np.ndarray:
        """The 10% and 90% points if the drivers go as given, and then if they are forecasts."""
        return np.clip(self._forecast(np.asarray(X, float), spread=True)[1:].T, *self.bounds_)

    def _forecast(self, X: np.ndarray, spread: bool) -> np.ndarray:
        """A row for the forecast and, with `spread`, for each of its four points."""
        series = self.series_
        if shapes.is_intermittent(series.values[-WINDOW:]):
            return _intermittent(series, len(X))
        steps = series.steps(len(X))
        level, below, above = self._blended(X, steps) if self.choice_ else self._short(steps)
        forecast = _saturated(series.restore(level), series, self.bounds_[1])
        if not spread:
            return forecast[None]
        if self.choice_:
            below, above = self._after_jump(level, below, above)
        guessed = self._drivers_error(steps)
        offsets = [-below, above, -np.hypot(below, guessed), np.hypot(above, guessed)]
        points = series.restore(level + np.array(offsets))
        return np.vstack([forecast, points + forecast - series.restore(level)])

    def _blended(self, X: np.ndarray, steps: np.ndarray) -> list[np.ndarray]:
        assert self.choice_ is not None
        paths = members.paths(self.choice_["parts"], self.choice_["memories"], steps)
        surprises = self.series_.ahead(X) - blend.usual_paths(self.choice_, paths)[0, 1:]
        surprises = _carried_forward(surprises) * self.series_.moving[:, None]
        return [
            each[0] for each in blend.project(self.choice_, paths[:, 0], surprises[None], steps)
        ]

    def _short(self, steps: np.ndarray) -> list[np.ndarray]:
        """Too few values to judge members by: a damped share of the mean change, if any."""
        changes = np.diff(self.series_.levels[0])
        pace = np.clip(changes.sum() / (len(changes) + 1), -0.3, 0.3)
        first = max(self.widest_, 1.5 * np.abs(changes).max(initial=0))
        width = np.minimum(first * steps**0.8, blend.WIDEST)
        return [pace * (1 - 0.9**steps) / 0.1, width, width]

    def _after_jump(
        self, level: np.ndarray, below: np.ndarray, above: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One value cannot tell whether a jump will last, so the interval holds both outcomes."""
        left = self._unexplained()
        if not shapes.ends_in_jump(left):
            return below, above
        steps, earlier = self.series_.steps(len(level)), np.diff(left)[-shapes.JUMP_WINDOW : -1]
        pace, margin = np.median(earlier), NORMAL_90 * np.std(earlier) * np.sqrt(steps)
        assert self.choice_ is not None
        paths = members.paths(self.choice_["parts"], self.choice_["memories"], steps)
        usual = blend.usual_paths(self.choice_, paths)[0]
        moved = usual[0] - self.choice_["elasticities"][0] @ usual[1:]
        outcomes = np.array([0 * steps, pace * steps, left[-2] + pace * (steps + 1)]) - moved
        return (
            np.maximum(below, margin - outcomes.min(axis=0)),
            np.maximum(above, margin + outcomes.max(axis=0)),
        )

    def _unexplained(self) -> np.ndarray:
        levels = self.series_.levels
        return (
            levels[0] - self.choice_["elasticities"][0] @ levels[1:] if self.choice_ else levels[0]
        )

    def _drivers_error(self, steps: np.ndarray) -> np.ndarray:
        """How much the interval widens, in logs, if the drivers are themselves forecasts."""
        if not self.choice_ or not self.series_.moving.any():
            return np.zeros(len(steps))
        changes = np.diff(self.series_.levels[1:])
        weights = fading(changes.shape[1], 10)
        around = changes - 0.75 * (changes @ weights)[:, None]  # their pace is not sure either
        effects, doubt = self.choice_["elasticities"][0], self.choice_["covariance"][0]
        moves = around * weights @ around.T
        variance = effects @ moves @ effects + (doubt * moves).sum()
        # Changes that follow each other add up faster than changes that undo each other.
        pushed = effects @ around
        persistence = pushed[1:] @ pushed[:-1] / (pushed @ pushed + 1e-18)
        return NORMAL_90 * np.sqrt(variance) * steps ** np.clip(0.55 + persistence / 2, 0.1, 0.9)

    def elasticities(self) -> np.ndarray:
        """A row per driver: the % change in the target for 1% more of it, and its 95% interval.

        NaN where a ratio of percentages means nothing.
        """
        series, found = self.series_, np.zeros((3, len(self.series_.drivers)))
        if not self.choice_ or shapes.is_intermittent(series.values[-WINDOW:]):
            return found.T + np.nan
        best, centre = self.choice_["elasticities"][0], self.choice_["centre"][0]
        reach = ELASTICITY_REACH * self.choice_["deviation"][0]
        found[:] = best, np.minimum(centre - reach, best), np.maximum(centre + reach, best)
        found = np.where(series.signs != 0, np.maximum(found, 0), found)
        found = np.where(series.signs < 0, 0 - found[[0, 2, 1]], found)
        found[:, ~series.moving] = np.array([[0], [np.nan], [np.nan]])
        return np.where(series.relative | ~series.moving, found, np.nan).T

    def explain(self) -> dict[str, list[dict[str, Any]]]:
        rows = zip(self.context.features, self.elasticities().tolist(), strict=False)
        names = ("feature", "elasticity", "lower", "upper")
        return {"elasticities": [dict(zip(names, [at, *row], strict=True)) for at, row in rows]}


def _carried_forward(surprises: np.ndarray) -> np.ndarray:
    """Where a driver is unknown, it stays as far from its usual path as it last was."""
    padded = np.c_[np.zeros(len(surprises)), surprises]
    latest = np.maximum.accumulate(
        np.where(np.isnan(padded), 0, np.arange(padded.shape[1])), axis=1
    )
    return np.take_along_axis(padded, latest, axis=1)[:, 1:]


def _saturated(values: np.ndarray, series: Series, ceiling: float) -> np.ndarray:
    """A rise slows down over the second half of its way to the ceiling, and never passes it."""
    if np.isinf(ceiling):
        return values
    half = np.maximum(ceiling - series.restore(np.zeros(len(values))), 0) / 2 + 1e-12
    over = np.maximum(values - ceiling + half, 0)
    return values - over + half * np.tanh(over / half)


def _intermittent(series: Series, count: int) -> np.ndarray:
    """The mean demand, which favours recent periods, and the range of single periods' demands."""
    values = series.values[~np.isnan(series.values)][-WINDOW:]
    weights = fading(len(values), len(values))
    mean = values @ weights
    upper = np.quantile(values, min(0.9 + 0.5 / len(values), 1), method="higher")
    points = np.array([mean, *[0, max(upper, 2 * mean)] * 2])
    return np.outer(points, ~series.zero_at(series.periods + np.arange(count)))
