"""A forecast in words: what it says, and where it should not be trusted."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from harness.analysis.wording import DRIVER_MODELS, counted, figure, listed
from harness.data.columns import is_percent
from harness.forecasting.outlook import FORECAST
from harness.forecasting.projection import Projection
from harness.forecasting.scenarios import BASE
from harness.models.trend import Seasons


def verdict(chosen: Sequence[Projection], rivals: int) -> list[str]:
    """The forecast, its accuracy, and then the warnings."""
    first = chosen[0]
    warnings = [
        *_beyond_the_backtest(first),
        *_lost_season(first),
        *_past_the_whole(chosen),
        *_ignored(chosen),
        *crossings(chosen),
        *_outside_the_data(chosen),
        *_seeds(first),
    ]
    paragraphs = [_headline(chosen), _accuracy(first, rivals), warnings]
    return [" ".join(sentences) for sentences in map(list, paragraphs) if sentences]


def notes(chosen: Sequence[Projection]) -> Iterator[str]:
    study = chosen[0].past
    for each in chosen:
        open_ended = {r["feature"]: None for r in each.outlook.rates if FORECAST in r["source"]}
        if open_ended:
            yield (
                f"In {each.outlook.scenario.name}, {DRIVER_MODELS[study.recipe.driver_model]} "
                f"forecasts what was not given of {listed(list(open_ended))}, and the intervals "
                "include the error of doing so."
            )
    for record in chosen[0].outlook.rates:
        if np.isfinite(record.get("yearly_rate", np.nan)):
            yield (
                f"Growth rates, given or printed, are per {record['per']}: {record['feature']} at "
                f"{record['rate']:.1%} every {record['per']} is {record['yearly_rate']:.1%} a year."
            )
            break
    if any((each.values == 0).any() for each in chosen) and np.nanmin(study.table.y) >= 0:
        yield f"{study.dataset.target} has never been negative, so its forecast stops at zero."
    if fixed := [each.outlook.scenario.name for each in chosen if _conditional(each)]:
        yield f"The intervals of {listed(fixed)} hold only if the drivers go as assumed."
    if chosen[0].outlook.scenario.name == BASE and chosen[-1].outlook.scenario.preset:
        yield (
            "Low, middle and high keep past growth rates for good. Base is no rung of that ladder, "
            "and may lie outside it."
        )
    lowering = [name for name in study.table.features if study.dataset.signs.get(name) == -1]
    if lowering and any(each.outlook.scenario.preset for each in chosen):
        yield f"Declared to lower the target, so slowest in high: {listed(lowering)}."


def _conditional(projection: Projection) -> bool:
    return bool(projection.outlook.rates) and projection.past.recipe.drivers == "known"


def _headline(chosen: Sequence[Projection]) -> Iterator[str]:
    first = chosen[0]
    frame, target = first.frame(), first.past.dataset.target
    end, coverage = frame.iloc[-1], 100 * first.past.settings.coverage
    if (groups := frame["group"].nunique()) > 1:
        yield f"{first.label} forecasts {target} in {groups} groups, up to {frame['time'].max()}."
        return
    where = f" for {end['group']}" if groups else ""
    scenario = f" in scenario {end['scenario']}" if end["scenario"] != BASE or chosen[1:] else ""
    yield (
        f"{first.label} puts {target}{where} at {figure(end['forecast'])} in {end['time']}"
        f"{scenario} ({coverage:g}% interval: {figure(end['lower'])} to {figure(end['upper'])})."
    )
    if others := [f"{figure(e.values[-1])} in {e.outlook.scenario.name}" for e in chosen[1:]]:
        yield f"It reaches {listed(others)}. Scenarios are assumptions, not intervals."


def _accuracy(first: Projection, rivals: int) -> Iterator[str]:
    if first.expected_mape is None:
        yield "The expected MAPE is undefined, because the target or its forecast touches zero."
    else:
        condition = ", if the drivers go as assumed" if _conditional(first) else ""
        yield f"Expect a MAPE of about {first.expected_mape:.1%} over these periods{condition}."
    if len(errors := first.realised) and np.isfinite(errors).all():
        yield (
            f"Against the {counted(len(errors), 'values')} that --train-until held back, the "
            f"realised MAPE of {first.outlook.scenario.name} is {errors.mean():.1%}."
        )
    if rivals and not first.tested.failure:
        yield (
            f"{first.label} was chosen over {counted(rivals, 'other models')} for its backtest, "
            "which therefore flatters it; alternatives.csv has the other forecasts."
        )


def _beyond_the_backtest(first: Projection) -> Iterator[str]:
    fold, tested = first.ahead.plan.final, first.past.plan.horizon
    steps = first.ahead.table.periods[fold.test].max() - fold.origin
    if failure := first.tested.failure:
        yield (
            f"{first.label} could not be backtested ({failure.reason}), so its intervals and "
            "expected error rest on the series' volatility alone."
        )
    elif steps > tested:
        yield (
            f"The forecast runs {steps} periods ahead, beyond the {tested} that could be "
            "backtested; later intervals are extrapolated."
        )


def _lost_season(first: Projection) -> Iterator[str]:
    table, model = first.past.table, first.forecast.entry.model
    longest = np.bincount(table.group[~np.isnan(table.y)]).max()
    if (
        model.lineage.family == "statistical"
        and table.season > 1
        and longest < Seasons.least(table.season)
    ):
        yield (
            f"This forecast has no seasonal pattern: {first.label} needs "
            f"{Seasons.least(table.season)} periods to estimate one, and has {longest}. If the "
            "series is seasonal, use --models seasonal-drift."
        )


def _past_the_whole(chosen: Sequence[Projection]) -> Iterator[str]:
    """Percentages that have stayed within 0 to 100, and are taken beyond."""
    dataset = chosen[0].past.dataset
    for name in (dataset.target, *dataset.features):
        past = dataset.frame[name].dropna()
        is_share = is_percent(dataset.units.get(name, "")) and past.dtype == float
        if not (is_share and past.between(0, 100).all()):
            continue
        beyond = []
        for each in chosen:
            rows = each.ahead.dataset.frame.iloc[each.ahead.plan.final.test]
            over = (each.values if name == dataset.target else rows[name].to_numpy()) > 100 + 1e-9
            if over.any():
                beyond.append(f"{each.outlook.scenario.name} ({rows[dataset.time][over].min()})")
        if beyond:
            yield (
                f"{name} passes 100% in {listed(beyond)}. If it is a share, that is impossible: "
                "disregard the forecast from there on."
            )


def _where(row: pd.Series) -> str:
    return f" in {row['group']}" if pd.notna(row["group"]) else ""


def _ignored(chosen: Sequence[Projection]) -> Iterator[str]:
    first = chosen[0]
    if len(chosen) == 1 and all(record["source"] == FORECAST for record in first.outlook.rates):
        return
    use = first.forecast.entry.model.drivers
    explained = first.forecast.results[0][0].tables.get("elasticities")
    differing = len({each.outlook.dataset.fingerprint for each in chosen}) > 1
    if use != "given":
        why = "forecasts the drivers itself" if use == "forecast" else "does not use the drivers"
        yield f"{first.label} ignores the scenario: it {why}."
    elif (differing and all(np.array_equal(each.values, first.values) for each in chosen)) or (
        explained and all(record["elasticity"] == 0 for record in explained)
    ):
        yield f"{first.label} ignores the scenario: these drivers do not move its forecast."


def crossings(projections: Sequence[Projection]) -> Iterator[str]:
    """Flag each scenario that lies below another although its drivers are all more favourable."""
    ladder = [each for each in projections if each.outlook.scenario.preset]  # base is no rung
    crossed = []
    for pair in combinations(ladder or projections, 2):
        for low, high in (pair, pair[::-1]):
            below = high.values < low.values - 1e-9 * np.abs(low.values)
            if (at := np.flatnonzero(below & _favoured(high, low))).size:
                row = high.frame().iloc[at[0]]
                when = f"{row['time']}{_where(row)}"
                names = high.outlook.scenario.name, low.outlook.scenario.name
                crossed.append(f"{names[0]} is below {names[1]} (first in {when})")
    if crossed:
        yield (
            f"Scenarios cross under {projections[0].label}: {listed(crossed)}. It has learnt that "
            "more of some driver means less of the target. If that is implausible, declare the "
            "driver's sign (--signs COLUMN=+), which ensemble and bayes-growth obey."
        )


def _favoured(high: Projection, low: Projection) -> np.ndarray:
    """For each forecast, whether no driver in its group is ever less favourable in `high`."""
    table, rows = high.ahead.table, high.ahead.plan.final.test
    signs = np.array([sign or 1 for sign in table.signs])
    behind = ((table.X[rows] - low.ahead.table.X[rows]) * signs < 0)[:, table.numeric].any(axis=1)
    return ~np.isin(table.group[rows], table.group[rows][behind])


def _outside_the_data(chosen: Sequence[Projection]) -> Iterator[str]:
    """Drivers that go beyond their past levels, and those that move faster or slower than ever."""
    past = chosen[0].past.table
    levels: dict[str, None] = {}
    paces: dict[str, None] = {}
    for each in chosen:
        table, fold = each.ahead.table, each.ahead.plan.final
        before = table.earlier(table.X, np.arange(len(table.y)), 1)
        growth = np.divide(table.X, before, out=np.full_like(before, np.nan), where=before > 0)
        for code in np.unique(table.group[fold.test]):
            known, ahead = (rows[table.group[rows] == code] for rows in (fold.train, fold.test))
            for at in np.flatnonzero(past.numeric & _leaves(table.X[known], table.X[ahead])):
                levels[past.features[at]] = None
            for at in np.flatnonzero(past.numeric & _leaves(growth[known], growth[ahead])):
                if (
                    past.features[at] in each.outlook.scenario.rules
                    or each.past.settings.future is not None
                ):
                    paces[f"{past.features[at]} in {each.outlook.scenario.name}"] = None
    if chosen[0].forecast.entry.model.drivers != "given":
        return
    if levels:
        yield (
            f"The drivers leave the range of the data ({listed(list(levels))}), so the forecast "
            "assumes that past relations carry on."
        )
    if paces:
        yield f"Growth is outside the range of all past rates for {listed(list(paces))}."


def _leaves(known: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    low, high = np.fmin.reduce(known), np.fmax.reduce(known)
    slack = 1e-9 * np.abs(high)
    return ((ahead < low - slack) | (ahead > high + slack)).any(axis=0)


def _seeds(first: Projection) -> Iterator[str]:
    if len(first.by_seed) > 1:
        frame = first.frame()
        row = frame.loc[(frame["seed_high"] - frame["seed_low"]).idxmax()]
        yield (
            f"Over {len(first.by_seed)} seeds, {row['scenario']} varies most in {row['time']}"
            f"{_where(row)}: from {figure(row['seed_low'])} to {figure(row['seed_high'])}."
        )
