"""Each model's forecast in each scenario, the backtests behind its intervals, and its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset
from harness.engine.entries import Entry
from harness.engine.evaluation import Evaluation
from harness.forecasting import intervals
from harness.forecasting.drivers import SOURCES, DriverPath, Future
from harness.forecasting.findings import Source
from harness.forecasting.intervals import Distribution, Errors, errors_of
from harness.forecasting.scope import Scope
from harness.protocol.study import Study
from harness.results import tables as rows
from harness.results.tables import SCHEMAS, frame_of
from harness.settings import Settings

SPREAD_SEEDS = 3  # a stochastic model's forecast is repeated this often, unless --seeds says
NO_ERRORS = Errors(np.empty(0, int), np.empty(0, int), np.empty(0))


class Studies:
    """The studies of one forecast: backtests, and one that looks ahead for each scenario.

    A backtest is `guessed` if it forecasts the drivers too. Work that is the same is shared.
    """

    def __init__(self, dataset: Dataset, settings: Settings, futures: Sequence[Future]) -> None:
        self.dataset, self.settings, self.futures = dataset, settings, futures
        self.scope = futures[0].scope
        self._studies: dict[tuple[bool, bool], Study] = {}
        self._evaluations: dict[object, Evaluation] = {}
        self._aheads: dict[str, Study] = {}
        self.scored = self._backtest(bool(self.guessed(futures[0]).any()), focused=True)

    def guessed(self, future: Future) -> np.ndarray:
        """For each forecast, whether its interval must allow for wrong drivers."""
        return future.guessed | (self.settings.drivers == "forecast")

    def projections(self, entry: Entry) -> list["Projection"]:
        """One for each scenario. A model that is not given the drivers forecasts only once."""
        seeds, uses_drivers = self.settings.seeds or SPREAD_SEEDS, entry.model.drivers == "given"
        found: list[Projection] = []
        for future in self.futures:
            if uses_drivers or not found:
                forecast = ModelForecast(
                    self, Evaluation(self._ahead(future), entry, seeds), future
                )
            found.append(Projection(future, forecast))
        return found

    def on_leaderboard(self, entry: Entry) -> Evaluation:
        return self._evaluation(self.scored, entry)

    def for_intervals(self, entry: Entry, guessed: bool) -> Evaluation:
        """On the origins that all groups would get, so that --focus changes no interval."""
        return self._evaluation(self._backtest(guessed, self.settings.focus is None), entry)

    def _evaluation(self, study: Study, entry: Entry) -> Evaluation:
        drivers = entry.model.drivers == "given" and study.table.features and study.recipe.drivers
        key = (entry.label, drivers, *(fold.key for fold in study.plan.folds))
        return self._evaluations.setdefault(key, Evaluation(study, entry))

    def _backtest(self, guessed: bool, focused: bool) -> Study:
        if (key := (guessed, focused)) not in self._studies:
            own = {"drivers": "forecast" if guessed else "known"}
            settings = self.settings.model_copy(update=own if focused else own | {"focus": None})
            study = Study.of(self.dataset, settings, self.scope.steps)
            if not focused:
                wanted = np.isin(study.table.group, self.scope.groups)
                folds = (replace(f, test=f.test[wanted[f.test]]) for f in study.plan.folds)
                plan = replace(study.plan, folds=tuple(f for f in folds if len(f.test)))
                study = replace(study, plan=plan)
            self._studies[key] = study
        return self._studies[key]

    def _ahead(self, future: Future) -> Study:
        if (name := future.scenario.name) not in self._aheads:
            scope = self.scope
            asked = dict(zip(scope.groups.tolist(), map(np.flatnonzero, scope.asked), strict=True))
            self._aheads[name] = self.scored.ahead(future.dataset, scope.origin, asked)
        return self._aheads[name]


@dataclass(frozen=True, eq=False)
class ModelForecast:
    """A model's fit on the whole history, and what it predicts. Rows follow `Scope.cells`."""

    studies: Studies
    evaluation: Evaluation
    future: Future

    @cached_property
    def guessed(self) -> np.ndarray:
        uses_drivers = self.evaluation.entry.model.drivers == "given"
        return self.studies.guessed(self.future) & (uses_drivers and bool(self.future.paths))

    @cached_property
    def backtests(self) -> dict[bool, Evaluation]:
        """Those that the intervals need, by whether they forecast the drivers.

        A model's own `spread` has two columns for known drivers, and may have two for guessed ones.
        """
        if self.evaluation.failure:
            return {}
        spread, entry = self.evaluation.results[0][0].spread, self.evaluation.entry
        columns = 0 if spread is None else spread.shape[1]
        needed = {False: columns < 2, True: columns < 4 and self.guessed.any()}
        return {kind: self.studies.for_intervals(entry, kind) for kind in needed if needed[kind]}

    @cached_property
    def by_seed(self) -> np.ndarray:
        return np.array([results[0].predicted for results in self.evaluation.results])

    @cached_property
    def distribution(self) -> Distribution:
        """Around the mean over `--seeds`. Any further seeds serve only to show the spread."""
        scope, settings = self.studies.scope, self.studies.settings
        table, (row, period) = self.studies.scored.table, scope.cells
        group, values = scope.groups[row], self.by_seed[: settings.seeds or 1].mean(axis=0)
        spread = self.evaluation.results[0][0].spread
        for evaluation in self.backtests.values():
            errors, study = [NO_ERRORS], evaluation.study
            if study.plan.folds:
                errors = [errors_of(study, evaluation)]
            band = intervals.from_backtests(table, errors, (group, period), values, settings.bounds)
            lower, upper = band.points.lower, band.points.upper
            if spread is None:
                spread = np.c_[lower, upper]
            else:  # not knowing the drivers never narrows an interval
                spread = np.c_[
                    spread, np.minimum(spread[:, 0], lower), np.maximum(spread[:, 1], upper)
                ]
        assert spread is not None
        return intervals.from_spread(table, group, values, spread, self.guessed, settings.bounds)


@dataclass(frozen=True, eq=False)
class Projection:
    """A scenario, and one model's forecast in it."""

    future: Future
    forecast: ModelForecast

    @property
    def name(self) -> str:
        return self.future.scenario.name

    @property
    def entry(self) -> Entry:
        return self.forecast.evaluation.entry

    @property
    def distribution(self) -> Distribution:
        return self.forecast.distribution

    @property
    def values(self) -> np.ndarray:
        return self.distribution.predicted

    @property
    def explained(self) -> dict[str, list[dict]]:
        """What the model says about its fit, in the groups that are forecast."""
        scope, tables = self.future.scope, self.forecast.evaluation.results[0][0].tables
        shown = {None, *scope.names(np.arange(len(scope.groups)))}
        return {name: [r for r in own if r.get("group") in shown] for name, own in tables.items()}


def tables_of(
    chosen: Sequence[Projection], others: Sequence[Projection], summed: np.ndarray | None
) -> dict[str, pd.DataFrame]:
    """`chosen` are the forecasting model's. `summed` marks the groups in the total."""
    first, scope = chosen[0], chosen[0].future.scope
    paths = [(p.name, name, path) for p in chosen for name, path in p.future.paths.items()]
    tables = {
        "forecast": frame_of(rows.ForecastRow, (r for each in chosen for r in _forecast(each))),
        "alternatives": frame_of(rows.AlternativeRow, (r for p in others for r in _forecast(p))),
        "realised": frame_of(rows.RealisedRow, (r for each in chosen for r in _realised(each))),
        "history": frame_of(rows.HistoryRow, _history(scope, summed)),
        "rates": frame_of(rows.RateRow, (r for each in paths for r in _rates(scope, *each))),
        "assumptions": frame_of(
            rows.AssumptionRow, (r for each in paths for r in _assumptions(scope, *each))
        ),
        "drivers": frame_of(rows.DriverRow, (r for each in paths for r in _drivers(scope, *each))),
    }
    order = {each.name: at for at, each in enumerate(chosen)}
    order_of = {"scenario": order, "group": {g: at for at, g in enumerate(scope.table.groups)}}
    for name in ("rates", "assumptions", "drivers"):
        tables[name] = tables[name].sort_values(
            list(order_of), key=lambda column: column.map(order_of[column.name]), ignore_index=True
        )
    for name, records in first.explained.items():
        if (
            first.entry.model.tags.explain_all_rows
            and name in SCHEMAS
            and SCHEMAS[name].from_models
        ):
            tables[name] = pd.DataFrame([{"model": first.entry.label} | each for each in records])
    return {name: frame for name, frame in tables.items() if len(frame)}


def _forecast(projection: Projection) -> Iterator[rows.AlternativeRow]:
    scope, settings = projection.future.scope, projection.forecast.studies.settings
    distribution, (row, period) = projection.distribution, scope.cells
    band, seeds = distribution.band(settings.coverage), projection.forecast.by_seed
    seeds = np.clip(seeds, *distribution.bounds)
    above = None if settings.cap is None else distribution.chance_above(settings.cap)
    for at, (group, time) in enumerate(zip(scope.names(row), scope.labels(period), strict=True)):
        found = rows.AlternativeRow(
            scenario=projection.name,
            group=group,
            time=time,
            forecast=projection.values[at],
            lower=band.lower[at],
            upper=band.upper[at],
            model=projection.entry.label,
        )
        if len(seeds) > 1:
            found["seed_low"], found["seed_high"] = seeds[:, at].min(), seeds[:, at].max()
        if above is not None:
            found["p_above"] = above[at]
        if scope.actual is not None:
            found["actual"] = scope.actual[row[at], period[at]]
        yield found


def _realised(projection: Projection) -> Iterator[rows.RealisedRow]:
    scope, distribution = projection.future.scope, projection.distribution
    if scope.actual is None:
        return
    actual, band = (
        scope.actual[scope.asked],
        distribution.band(projection.forecast.studies.settings.coverage),
    )
    miss, inside = (
        np.abs(projection.values - actual),
        (band.lower <= actual) & (actual <= band.upper),
    )
    known = np.flatnonzero(~np.isnan(actual))
    for row, places in pd.Series(known).groupby(scope.cells[0][known]).indices.items():
        own = known[places]
        expected = distribution.expected_mape(own)
        yield rows.RealisedRow(
            scenario=projection.name,
            group=scope.name(row),
            periods=len(own),
            mae=miss[own].mean(),
            mape=np.mean(miss[own] / np.abs(actual[own])) if actual[own].all() else np.nan,
            expected_mape=np.nan if expected is None else expected,
            inside=inside[own].mean(),
        )


def _history(scope: Scope, summed: np.ndarray | None) -> Iterator[rows.HistoryRow]:
    values = scope.history(scope.table.y)
    row, period = np.nonzero(~np.isnan(values))
    for at, (group, time) in enumerate(zip(scope.names(row), scope.labels(period), strict=True)):
        found = rows.HistoryRow(group=group, time=time, actual=values[row[at], period[at]])
        if summed is not None:
            found["in_total"] = summed[row[at]]
        yield found


def _drivers(scope: Scope, scenario: str, name: str, path: DriverPath) -> Iterator[rows.DriverRow]:
    row, period = scope.cells
    cells = zip(scope.names(row), scope.labels(period), path.values[scope.asked], strict=True)
    for group, time, value in cells:
        yield rows.DriverRow(scenario=scenario, group=group, feature=name, time=time, value=value)


def _rates(scope: Scope, scenario: str, name: str, path: DriverPath) -> Iterator[rows.RateRow]:
    """Readers take a rate as yearly, so any other has its period beside it."""
    each, calendar = np.arange(len(scope.groups)), scope.calendar
    means = path.mean_rates(each, np.full(len(each), scope.origin + 1), scope.ends)
    for row, (group, rate) in enumerate(zip(scope.names(each), means, strict=True)):
        codes = dict.fromkeys(path.source[row, scope.origin + 1 : scope.ends[row] + 1].tolist())
        source = Source.joined(SOURCES[code] for code in codes)
        found = rows.RateRow(scenario=scenario, group=group, feature=name, rate=rate, source=source)
        if calendar.per_year not in (1, None):
            with np.errstate(over="ignore"):
                found["yearly_rate"] = (1 + rate) ** calendar.per_year - 1
            found["per"] = calendar.spacing.removeprefix("every ")
        yield found


def _assumptions(
    scope: Scope, scenario: str, name: str, path: DriverPath
) -> Iterator[rows.AssumptionRow]:
    """A new row begins where the source or the assumed rate changes, and after a given value."""
    periods, rates = np.arange(scope.asked.shape[1]), np.nan_to_num(path.rates, nan=-2)
    inside = (periods > scope.origin) & (periods <= scope.ends[:, None])
    changed = (np.diff(path.source) != 0) | (np.diff(rates) != 0) | path.given[:, :-1]
    row, start = np.nonzero(inside & np.c_[inside[:, 0], changed])
    end = np.where(np.diff(row, append=-1) == 0, np.roll(start, -1) - 1, scope.ends[row])
    assumed = path.rates[row, start]
    assumed = np.where(np.isnan(assumed), path.mean_rates(row, start, end), assumed)
    where = zip(scope.names(row), scope.labels(start), scope.labels(end), strict=True)
    for at, (group, first, last) in enumerate(where):
        yield rows.AssumptionRow(
            scenario=scenario,
            group=group,
            feature=name,
            source=SOURCES[path.source[row[at], start[at]]].value,
            start=first,
            end=last,
            rate=assumed[at],
            value=path.values[row[at], end[at]],
        )
