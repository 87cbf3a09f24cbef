"""Fan charts: the history, and each scenario's forecast with its interval."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from harness.messages import Message, paragraph
from harness.outputs import facts
from harness.outputs.figures.chart import Chart, Panel
from harness.outputs.figures.plot import ACTUAL, BLUE, RED, Plot, Style, positions, styles
from harness.outputs.figures.predictions import largest_groups, of_group
from harness.outputs.tables import label
from harness.results import Results

PERIODS = 120  # the most past periods that are drawn
GROUPS, GROUPS_IN_A_FIGURE = 36, 12  # with more groups, only one figure is drawn
_VALUES = ["forecast", "lower", "upper"]
_FORECAST, _BAND = Style(BLUE), Style(BLUE, band=True)
_CAP = Style(RED, dashes=(0, (6, 1.5, 1, 1.5)), weight=1)


class _Series:
    """The history and forecasts of one group, or of their total. Its fans share their axes."""

    def __init__(
        self, results: Results, past: pd.DataFrame, future: pd.DataFrame, cap: float | None
    ) -> None:
        self.results, self.cap, self.future = results, cap, future.sort_values("time")
        known = past.dropna(subset="actual")[["time", "actual"]]
        if "actual" in future:
            known = pd.concat([known, future.dropna(subset="actual")[["time", "actual"]]])
        known = known.drop_duplicates("time").sort_values("time")
        self.past = known.tail(PERIODS + future["time"].nunique())

    def draw(self, lines: Mapping[str, Style], banded: str | None, plot: Plot) -> None:
        """A line for each of these scenarios, and the interval of the `banded` one."""
        places, actual = positions(self.past["time"]), self.past["actual"].to_numpy(float)
        for scenario, style in lines.items():
            rows = self.future[self.future["scenario"] == scenario]
            path = np.c_[positions(rows["time"]), rows[_VALUES].to_numpy(float)]
            before = np.c_[places, actual, actual, actual][places < path[:, 0].min(initial=np.inf)]
            x, middle, lower, upper = np.r_[before[-1:], path].T
            if scenario == banded:
                plot.band(x, lower, upper, style.colour)
            plot.series(x, middle, style, markevery=[-1])
        plot.series(places, actual, ACTUAL if len(actual) <= 40 else ACTUAL.unmarked)
        plot.cover(y=self.future[_VALUES] if banded and len(lines) == 1 else ())
        low, high = plot.ax.dataLim.intervaly
        if self.cap is not None and low - 2 * (high - low) <= self.cap <= high + 2 * (high - low):
            plot.ax.axhline(self.cap, **_CAP.line())  # a distant one would flatten the lines
        periods = pd.concat([self.past["time"], self.future["time"]])
        plot.timeline(periods, facts.time_title(self.results))
        plot.titles(y=facts.target_title(self.results))

    def legend(self, keys: Mapping[str, Style]) -> dict[str, Style]:
        cap: dict[str, Style] = (
            {} if self.cap is None else {Message("Cap of {cap}", cap=self.cap): _CAP}
        )
        return {Message("Actual"): ACTUAL, **keys, **cap}


def _total_history(results: Results) -> pd.DataFrame:
    """The sum of the groups, in the periods in which all of them have a value."""
    past = results.table("history")
    past = past[past["in_total"]]
    sums = past.groupby("time")["actual"].sum(min_count=past["group"].nunique())
    return sums.reset_index()


def _interval(results: Results, scenario: str) -> Message:
    interval = facts.interval_name(results)
    return Message("{interval} of {scenario}", interval=interval, scenario=scenario)


def fans(results: Results, models: list[str]) -> list[Chart]:
    """Of a single series, or of the groups' total."""
    future, totals = results.forecast, results.table("totals")
    if future.empty or (totals.empty and future["group"].nunique() > 1):
        return []
    cap, model = results.run["settings"].get("cap"), future["model"].iloc[0]
    if totals.empty:
        series, heading = _Series(results, results.table("history"), future, cap), ""
    else:
        series, heading = _Series(results, _total_history(results), totals, cap), Message("Total")
    looks = styles(future["scenario"].unique())
    caption = Message("The history, then the forecast of {model}.", model=model)
    legend = series.legend({Message("Forecast"): _FORECAST, facts.interval_name(results): _BAND})
    charts = [
        Chart(
            "-".join(["forecast", str(place), *re.findall(r"\w+", scenario[:30])]),
            Message("Scenario: {name}", name=scenario),
            caption,
            [Panel(partial(series.draw, {scenario: _FORECAST}, scenario), heading)],
            legend,
            wide=len(looks) == 1,
            shrinks=True,
        )
        for place, scenario in enumerate(looks, 1)
    ]
    if len(looks) > 1:
        caption = Message("The forecasts of {model}. Their spread is not an interval.", model=model)
        panels, legend = [Panel(partial(series.draw, looks, None), heading)], series.legend(looks)
        title = Message("All scenarios")
        charts.append(
            Chart("scenarios", title, caption, panels, legend, len(looks) % 2 == 0, shrinks=True)
        )
    return charts


def by_group(results: Results, models: list[str]) -> list[Chart]:
    """A panel for each group, the largest first, in figures that fit a page."""
    future, past = results.forecast, results.table("history")
    if future.empty or future["group"].nunique() < 2:
        return []
    most = GROUPS if future["group"].nunique() <= GROUPS else GROUPS_IN_A_FIGURE
    groups, others = largest_groups(future, "forecast", most)
    looks = styles(future["scenario"].unique())
    banded = next(iter(looks))  # the one that the verdict is about
    charts: list[Chart] = []
    cap = results.run["settings"].get("cap") if results.table("totals").empty else None
    caption = Message("The history, then the forecast of {model}.", model=future["model"].iloc[0])
    for start in range(0, len(groups), GROUPS_IN_A_FIGURE):
        shown, panels = groups[start : start + GROUPS_IN_A_FIGURE], []
        for group in shown:
            series = _Series(results, of_group(past, group), of_group(future, group), cap)
            panels.append(Panel(partial(series.draw, looks, banded), label(group)))
        title = Message("Forecasts by group")
        if len(groups) > GROUPS_IN_A_FIGURE:
            first, last = start + 1, start + len(shown)
            title = Message("Forecasts by group, {first} to {last} by size", first=first, last=last)
        legend = series.legend(
            {**looks, _interval(results, banded): replace(looks[banded], band=True)}
        )
        name = f"forecast-groups-{len(charts) + 1}"
        charts.append(Chart(name, title, paragraph([caption, *others]), panels, legend))
    return charts
