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
SHORT_WIDTH = 0.15  # of the first step's interval in logs, where no errors are known
UNKNOWN_MARGIN = 1.02  # unknown drivers widen an interval by at least this factor
SHORT_PENALTY = 1.25  # a short group is this much less certain than the least certain other one


def with_probe(evidence: Arrays) -> Arrays:
    """Add where each member puts the target a few steps on, to show how far they agree."""
    parts, memories, step = evidence["parts"], evidence["memories"], np.r_[blend.AGREEMENT_STEP]
    return evidence | {"probe": members.paths(parts[:, 0], memories[:, 0], step)[..., 0]}


class Ensemble:
    context = Context()
    series_: Series
    bounds_: tuple[float, float]
    choice_: Arrays  # empty for a series that is too short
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
            each.choice_ = {}
        bounds = shapes.bounds_of(targets, self.context.bounds, self.context.target)
        long = [each for each in fitted if each.series_.levels.shape[1] >= SHORTEST]
        widest = SHORT_WIDTH
        if long:
            evidence = with_probe(evidence_of([each.series_ for each in long], panel=True))
            choice = blend.choose(blend.coefficients(), evidence)
            choice |= {name: evidence[name] for name in ("parts", "memories", "centre")}
            for at, each in enumerate(long):
                each.choice_ = {name: values[at : at + 1] for name, values in choice.items()}
            widest = max(widest, 2 * SHORT_PENALTY * np.quantile(choice["scale"], 0.9))
        for each in fitted:
            each.bounds_, each.widest_ = bounds, widest
            if not each.choice_ and not each.series_.unit:  # a few zeros have no size of their own
                each.series_.unit = np.median([other.series_.unit for other in long or fitted])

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
        level, below, above = self._path(series.ahead(X), steps, spread)
        forecast = _saturated(series.restore(level), series, self.bounds_[1])
        if not spread:
            return forecast[None]
        unknown = self._without_drivers(np.array([below, above]), steps)
        points = series.restore(level + np.array([-below, above, -unknown[0], unknown[1]]))
        return np.vstack([forecast, points + forecast - series.restore(level)])

    def _path(self, drivers: np.ndarray, steps: np.ndarray, spread: bool) -> list[np.ndarray]:
        """The level, and how far below and above it the interval reaches."""
        choice, series = self.choice_, self.series_
        if not choice:
            return self._short(steps)
        paths = members.paths(choice["parts"], choice["memories"], steps)
        usual = blend.usual_paths(choice, paths)[0]
        surprises = _carried_forward(drivers - usual[1:]) * series.moving[:, None]
        level, below, above = (e[0] for e in blend.project(choice, paths, surprises[None], steps))
        if not spread:
            return [level, below, above]
        elasticities = choice["elasticities"][0]
        unexplained = series.levels[0] - elasticities @ series.levels[1:]
        if shapes.ends_in_jump(unexplained):
            driven = elasticities @ (usual[1:] + surprises)
            lowest, highest = _after_jump(unexplained, steps) + driven
            below, above = np.maximum(below, level - lowest), np.maximum(above, highest - level)
        return [level, below, above]

    def _short(self, steps: np.ndarray) -> list[np.ndarray]:
        """Too few values to judge members by: a damped share of the mean change, if any."""
        changes = np.diff(self.series_.levels[0])
        pace = np.clip(changes.sum() / (len(changes) + 1), -0.3, 0.3)
        first = max(self.widest_, 1.5 * np.abs(changes).max(initial=0))
        width = np.minimum(first * steps**0.8, blend.WIDEST)
        return [pace * (1 - 0.9**steps) / 0.1, width, width]

    def _without_drivers(self, widths: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The interval's two widths if the drivers are themselves forecasts.

        Unknown drivers may well keep any usual pace, so it is at least as wide as for those.
        """
        if not self.choice_ or not self.series_.moving.any():
            return widths
        widths = np.hypot(widths, self._drivers_error(steps))
        for pace in np.quantile(np.diff(self.series_.levels[1:]), [0.25, 0.5, 0.75], axis=1):
            known = self._path(np.outer(pace, steps), steps, spread=True)[1:]
            widths = np.maximum(widths, UNKNOWN_MARGIN * np.array(known))
        return widths

    def _drivers_error(self, steps: np.ndarray) -> np.ndarray:
        """How far, in logs, errors in the drivers' own forecasts may move the target."""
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


def _after_jump(levels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """One value cannot tell whether a jump will last. These two paths enclose both outcomes."""
    earlier = np.diff(levels)[-shapes.JUMP_WINDOW : -1]
    pace, margin = np.median(earlier), NORMAL_90 * np.std(earlier) * np.sqrt(steps + 1)
    outcomes = np.array([0 * steps, pace * steps, levels[-2] + pace * (steps + 1)])
    return np.array([outcomes.min(axis=0) - margin, outcomes.max(axis=0) + margin])


def _saturated(values: np.ndarray, series: Series, ceiling: float) -> np.ndarray:
    """A rise slows down over the second half of its way to the ceiling, and never passes it."""
    if np.isinf(ceiling):
        return values
    half = np.maximum(ceiling - series.restore(np.zeros(len(values))), 0) / 2 + 1e-12
    over = np.maximum(values - ceiling + half, 0)
    return values - over + half * np.tanh(over / half)


def _intermittent(series: Series, count: int) -> np.ndarray:
    """The mean demand, and the range of single periods' demands."""
    values = series.values[~np.isnan(series.values)][-WINDOW:]
    while len(values) >= 24:  # forget the earlier half for as long as it clearly differs
        earlier, later = np.array_split(values, 2)
        if abs(later.mean() - earlier.mean()) <= 5 * values.std() / np.sqrt(len(values)):
            break
        values = later
    mean = values.mean()
    upper = np.quantile(values, min(0.9 + 0.5 / len(values), 1), method="higher")
    points = np.array([mean, *[0, max(upper, 2 * mean)] * 2])
    return np.outer(points, ~series.zero_at(series.periods + np.arange(count)))
