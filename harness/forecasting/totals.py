"""The sum of the groups' forecasts, with an interval that allows for errors that move together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.data.columns import is_percent
from harness.data.ordering import JOINT
from harness.data.spellings.names import AGGREGATE, is_called, mentions
from harness.errors import InputError
from harness.forecasting.findings import TotalFindings
from harness.forecasting.intervals import Band, Distribution
from harness.forecasting.projection import Projection
from harness.forecasting.scope import Scope
from harness.models.drivers import SeasonsByRow
from harness.results.tables import TotalRow, frame_of
from harness.settings import Settings

DRAWS = 2000
USUAL_CORRELATION, USUAL_WEIGHT = 0.05, 10  # it counts as much as this many periods of evidence
RECENT = 20  # changes from which the correlation is estimated
SAME_SUM = 0.02  # a group that is always this close to the sum of the others is that sum
SHARE = "percent(age)?|pct|占比|比重|比例"
NOT_ADDITIVE = (
    "rates?|ratio|share|per|capita|mean|avg|average|median|index|price|intensity|density|"
    "concentration|temp(erature)?|score|age|expectancy|ppm|[uµμ]g|人均|平均|均值|指数|价格|单价|浓度|"
    "密度|强度|温度|气温|.*率"
)


@dataclass(frozen=True)
class Total:
    """Which groups are added up. Making one refuses a sum that means nothing."""

    scope: Scope
    members: np.ndarray  # for each grid row

    @classmethod
    def of(cls, scope: Scope, settings: Settings) -> "Total":
        target = scope.dataset.target
        if not scope.table.groups:
            raise InputError(
                "--total adds up groups, and the table has none. Name them with --group."
            )
        if settings.focus is not None:
            raise InputError("--total needs a forecast for every group. Leave out --focus.")
        if is_percent(scope.dataset.units.get(target, "")) or mentions(target, SHARE):
            raise InputError(
                f"{target} is a percentage, and a sum of percentages means nothing. Leave out "
                "--total, or forecast the amount itself."
            )
        total = cls(scope, ~_aggregates(scope))
        if not len(total.periods):
            raise InputError(
                "--total needs periods in which every group is forecast, and --future has none. "
                "Give each group the same periods, or name the last one with --until."
            )
        return total

    @property
    def periods(self) -> np.ndarray:
        """Those in which each member is forecast, or is known to be closed."""
        asked, closed = self.scope.asked[self.members], self.scope.closed[self.members]
        return np.flatnonzero((asked | closed).all(axis=0) & asked.any(axis=0))

    def add_up(
        self, projections: Sequence[Projection], settings: Settings
    ) -> tuple[pd.DataFrame, TotalFindings]:
        scope, dataset = self.scope, self.scope.dataset
        correlation = self._correlation(projections[0].distribution)
        places = _places(len(scope.groups), correlation)
        found = (row for each in projections for row in self._rows(each, places, settings))
        unit = dataset.units.get(dataset.target, "")
        is_share = projections[0].distribution.bounds in ((0, 1), (0, 100))
        return frame_of(TotalRow, found), TotalFindings(
            groups=int(self.members.sum()),
            aggregates=scope.names(np.flatnonzero(~self.members)).tolist(),
            missing=[*scope.findings.no_target, *scope.findings.no_future],
            doubtful=is_share or mentions(dataset.target, NOT_ADDITIVE) or _is_ratio(unit),
            correlation=correlation,
        )

    def _rows(
        self, projection: Projection, places: np.ndarray, settings: Settings
    ) -> Iterator[TotalRow]:
        """Draw every group's value from its own distribution, and add up each draw."""
        scope, (row, period) = self.scope, self.scope.cells
        tails = [(1 - settings.coverage) / 2, (1 + settings.coverage) / 2]
        for at, time in zip(self.periods, scope.labels(self.periods), strict=True):
            own = (period == at) & self.members[row]
            parts = _part(projection.distribution, own)
            values = parts.quantile((np.arange(DRAWS)[:, None] + 0.5) / DRAWS)
            sums = np.take_along_axis(values, places[:, row[own]], axis=0).sum(axis=1)
            forecast = parts.predicted.sum()
            # As for one group, the forecast is the middle of what may happen.
            sums = np.clip(sums + forecast - np.median(sums), *np.multiply(parts.bounds, own.sum()))
            lower, upper = np.quantile(sums, tails)
            found = TotalRow(
                scenario=projection.name, time=time, forecast=forecast, lower=lower, upper=upper
            )
            if settings.cap is not None:
                found["p_above"] = np.mean(sums > settings.cap)
            if scope.actual is not None:
                found["actual"] = scope.actual[row[own], at].sum()
            yield found

    def _correlation(self, distribution: Distribution) -> float:
        """One figure for all pairs of groups, in which the large groups count most."""
        scope = self.scope
        levels = scope.history(scope.table.y)[self.members]
        levels = SeasonsByRow(levels, scope.table.season).remove(levels)
        with np.errstate(divide="ignore", invalid="ignore"):
            levels = np.where((levels <= 0).any(axis=1, keepdims=True), levels, np.log(levels))
        changes = np.ma.masked_invalid(np.diff(levels)[:, -RECENT:])
        surprises = changes - changes.mean(axis=1, keepdims=True)
        signs = (surprises / np.ma.sqrt((surprises**2).mean(axis=1, keepdims=True))).filled(0)
        widths = distribution.points.upper - distribution.points.lower
        weights = np.bincount(scope.cells[0], widths, len(self.members))[self.members, None]
        parts = weights * signs
        together = (parts.sum(axis=0) ** 2 - (parts**2).sum(axis=0)).sum()
        present = weights * (signs != 0)
        possible = (present.sum(axis=0) ** 2 - (present**2).sum(axis=0)).sum()
        count = int(((signs != 0).sum(axis=0) > 1).sum())
        found = together / possible if possible > 0 else 0.0
        return float(
            np.clip(np.average([found, USUAL_CORRELATION], None, [count, USUAL_WEIGHT]), 0, 1)
        )


def _places(groups: int, correlation: float) -> np.ndarray:
    """For each draw, each group's rank among its own draws: a Gaussian copula with one factor."""
    noise = np.random.default_rng(0).standard_normal((DRAWS // 2, groups + 1))
    scores = np.sqrt(correlation) * noise[:, :1] + np.sqrt(1 - correlation) * noise[:, 1:]
    return np.r_[scores, -scores].argsort(axis=0).argsort(axis=0)


def _part(whole: Distribution, rows: np.ndarray) -> Distribution:
    return replace(
        whole,
        group=whole.group[rows],
        predicted=whole.predicted[rows],
        points=Band(whole.points.lower[rows], whole.points.upper[rows]),
        in_logs=whole.in_logs[rows],
    )


def _is_ratio(unit: str) -> bool:
    """Tonnes per person is one, but tonnes per year can be added up."""
    after = re.split(r"/|\bper\b|每", unit)[1:]
    return any(
        not re.match(r"\s*(a|d|h|y|yr|year|month|week|day|hour|年|月|日|天)\b", x) for x in after
    )


def _aggregates(scope: Scope) -> np.ndarray:
    """The groups that are sums of others, by their names or by their figures."""
    names = scope.names(np.arange(len(scope.groups)))
    found = np.array([any(is_called(x, AGGREGATE) for x in name.split(JOINT)) for name in names])
    if found.all():  # such as "Anhui / Total" and "Beijing / Total"
        found[:] = False
    past = scope.history(scope.table.y)[~found]
    past = past[:, ~np.isnan(past).any(axis=0)]
    if len(past) > 2 and past.shape[1] > 2:
        others = past.sum(axis=0) - past
        is_sum = (np.abs(past - others) <= SAME_SUM * np.abs(others)).all(axis=1) & past.any(axis=1)
        found[~found] = is_sum & (is_sum.sum() == 1)
    return found
