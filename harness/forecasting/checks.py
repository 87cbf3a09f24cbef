"""Chooses the forecasting model, and finds where its forecast should not be trusted."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from harness.forecasting.drivers import DriverPath
from harness.forecasting.findings import (
    Choice,
    Crossing,
    Findings,
    Ignored,
    Jump,
    ScenarioFindings,
    Source,
    TotalFindings,
)
from harness.forecasting.projection import Projection
from harness.forecasting.scope import Scope
from harness.models.drivers import SeasonsByRow, latest, recurs
from harness.models.shapes import ends_in_jump, is_switch


def choose(board: pd.DataFrame, default: str) -> tuple[str, Choice]:
    """`board` has the leaderboard's rows for the models that gave a forecast, best first.

    The winner of a short backtest is often only lucky, so the default stays unless it is beaten.
    """
    best, own = board["model"].iloc[0], board[board["model"] == default]
    if len(board) == 1:
        return best, Choice.ONLY
    if best == default:
        return best, Choice.DEFAULT_FIRST
    if own["tied_with_best"].any():
        return default, Choice.DEFAULT_TIED
    return best, Choice.DEFAULT_BEATEN if (own["status"] == "ok").any() else Choice.BEST


def findings_of(
    models: Sequence[Sequence[Projection]],
    choice: Choice,
    default: str,
    scores: pd.Series,
    total: TotalFindings | None,
) -> Findings:
    """From each model's projections, the forecasting model's first, and its backtest's scores."""
    chosen, first = models[0], models[0][0]
    scope, studies, table = first.future.scope, first.forecast.studies, first.future.scope.table
    failure = studies.on_leaderboard(first.entry).failure
    longest = int((scope.origin + 1 - np.isnan(scope.history(table.y)).argmin(axis=1)).max())
    declared_low, declared_high = studies.settings.bounds or (None, None)
    low, high = first.distribution.bounds
    values = np.concatenate([each.values for each in chosen])
    uses_drivers = first.entry.model.drivers == "given"
    past = {
        name: scope.history(table.X[:, table.features.index(name)]) for name in first.future.paths
    }
    return Findings(
        model=first.entry.label,
        default_model=default,
        choice=choice,
        scope=scope.findings,
        scenarios=[_scenario(each) for each in chosen],
        total=total,
        expected_where_actual=None
        if scope.actual is None
        else first.distribution.expected_mape(~np.isnan(scope.actual[scope.asked])),
        steps=scope.steps,
        tested_steps=studies.scored.plan.horizon,
        untested=failure.reason if failure else None,
        # Skill is undefined where the last value was exactly right.
        skill=-np.inf if np.isnan(scores["skill"]) and scores["mae"] > 1e-9 else scores["skill"],
        jumps=list(_jumps(scope)),
        short_season=(longest, table.season)
        if table.season > 1 and longest <= 2 * table.season
        else None,
        ignored=_ignored(chosen),
        crossings=[crossing for own in models for crossing in _crossings(own)],
        new_levels=[
            name
            for name in past
            if uses_drivers
            and any(_leaves(p.future.paths[name].values, scope).any() for p in chosen)
        ],
        lowering=[name for name in past if scope.dataset.signs.get(name) == -1],
        switches=[name for name, own in past.items() if is_switch(own) and recurs(own).any()],
        floor=low if declared_low is None and (values <= low).any() else None,
        ceiling=high
        if declared_high is None
        and any((p.distribution.points.upper >= high).any() for p in chosen)
        else None,
    )


def _scenario(projection: Projection) -> ScenarioFindings:
    scope, paths = projection.future.scope, projection.future.paths
    uses_drivers = projection.entry.model.drivers == "given" and bool(paths)
    highest = {name: np.fmax.reduce(path.values[scope.asked]) for name, path in paths.items()}
    return ScenarioFindings(
        name=projection.name,
        built_in=projection.future.scenario.preset is not None,
        expected_mape=projection.distribution.expected_mape(),
        assumed=uses_drivers and not projection.forecast.guessed.any(),
        forecast_drivers=[
            name
            for name, path in paths.items()
            if uses_drivers and path.comes_from(Source.FORECAST)[scope.asked].any()
        ],
        unusual_growth=[name for name in paths if uses_drivers and _is_unusual(paths[name], scope)],
        capped={
            name: path.ceiling for name, path in paths.items() if highest[name] == path.ceiling
        },
        over_ceiling={name: p.ceiling for name, p in paths.items() if highest[name] > p.ceiling},
    )


def _is_unusual(path: DriverPath, scope: Scope) -> bool:
    """Whether growth that the user gave is faster or slower than in every past period."""
    before, now = path.underlying[:, :-1], path.underlying[:, 1:]
    growth = np.divide(now, before, out=np.full(now.shape, np.nan), where=before > 0)
    unusual = _leaves(np.c_[np.full(len(now), np.nan), growth], scope)
    return bool((unusual & path.comes_from(Source.VALUES, Source.RATES)).any())


def _leaves(values: np.ndarray, scope: Scope) -> np.ndarray:
    """A grid: whether a forecast period's value is outside the range of its group's past."""
    past = values[:, : scope.origin + 1]
    low, high = (end.reduce(past, axis=1, keepdims=True) for end in (np.fmin, np.fmax))
    slack = 1e-9 * np.abs(high)
    return scope.asked & ((values < low - slack) | (values > high + slack))


def _jumps(scope: Scope) -> Iterator[Jump]:
    values = scope.history(scope.table.y)
    plain = SeasonsByRow(values, scope.table.season).remove(values)
    seen = latest(~np.isnan(values))
    for row, levels in enumerate(plain):
        scaled = (
            levels / (np.nanmax(np.abs(levels)) or 1) if (levels <= 0).any() else np.log(levels)
        )
        if ends_in_jump(scaled):
            last = seen[row, -1]
            before, after = values[row, [seen[row, last - 1], last]]
            yield Jump(scope.name(row), scope.calendar.label(last), before, after)


def _ignored(chosen: Sequence[Projection]) -> Ignored | None:
    first, paths = chosen[0], chosen[0].future.paths
    assumed = (path.comes_from(Source.VALUES, Source.RATES).any() for path in paths.values())
    if len(chosen) == 1 and not any(assumed):
        return None
    if (use := first.entry.model.drivers) != "given":
        return Ignored.SELF_FORECAST if use == "forecast" else Ignored.NOT_USED
    differing = len({each.future.dataset.fingerprint for each in chosen}) > 1
    same = differing and all(np.array_equal(each.values, first.values) for each in chosen)
    elasticities = [each["elasticity"] for each in first.explained.get("elasticities", [])]
    return Ignored.NO_EFFECT if same or (elasticities and not any(elasticities)) else None


def _crossings(projections: Sequence[Projection]) -> Iterator[Crossing]:
    """`base` is not compared with the built-in scenarios: its growth fades, and theirs does not."""
    built_in = [each for each in projections if each.future.scenario.preset]
    scope = projections[0].future.scope
    row, period = scope.cells
    for pair in combinations(built_in or projections, 2):
        for low, high in (pair, pair[::-1]):
            crossed = high.values < low.values - 1e-9 * np.abs(low.values)
            for name, path in high.future.paths.items():
                lead = (path.values - low.future.paths[name].values) * (
                    scope.dataset.signs.get(name) or 1
                )
                crossed &= ~(scope.asked & (lead < 0)).any(axis=1)[row]
            for at in np.flatnonzero(crossed)[:1]:
                time, group = scope.calendar.label(period[at]), scope.name(row[at])
                yield Crossing(high.entry.label, high.name, low.name, time, group)
