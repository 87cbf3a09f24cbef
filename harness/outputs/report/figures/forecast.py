"""Fan charts: the history, and each scenario's forecast with its interval."""

import re
from itertools import cycle

import numpy as np
import pandas as pd

from harness.outputs.report import facts
from harness.outputs.report.drawing.axes import linear, positions, timeline
from harness.outputs.report.drawing.canvas import BLUE, FULL, HALF, INK, PALETTE
from harness.outputs.report.drawing.figure import Figure, key, panel_width
from harness.outputs.report.drawing.plot import Plot
from harness.results import Results

GROUPS, PERIODS = 6, 120  # the most groups, and past periods, that are drawn
_VALUES = ["forecast", "lower", "upper"]

NOT_INTERVALS = (
    "Scenarios are not intervals. A scenario is an assumption about the drivers and has no "
    "probability; the gap between two scenarios does not measure uncertainty. Each band shows "
    "the uncertainty within its scenario."
)


def _with_group(table: pd.DataFrame) -> pd.DataFrame:
    """In order of time, with group "" for a single series."""
    named = table.assign(group=table["group"].astype("string").fillna(""))
    return named.sort_values("time", kind="stable")


class _Series:
    """One group's history and forecasts. All its fans share their axes."""

    def __init__(
        self, results: Results, group: str, past: pd.DataFrame, future: pd.DataFrame
    ) -> None:
        past = past.dropna(subset="actual").tail(PERIODS)
        self.future = future
        self.places, self.actual = positions(past["time"]), past["actual"].to_numpy(float)
        self.title, self.unit = facts.series_titles(results, group)
        self.x = timeline(pd.concat([past["time"], future["time"]]), count=5)

    def _path(self, scenario: str) -> np.ndarray:
        """The places, forecasts, lower and upper ends, from the last value before the forecast."""
        rows = self.future[self.future["scenario"] == scenario]
        path = np.c_[positions(rows["time"]), rows[_VALUES].to_numpy(float)]
        known = np.c_[self.places, self.actual, self.actual, self.actual]
        return np.r_[known[self.places < path[:, 0].min(initial=np.inf)][-1:], path].T

    def _plot(self, columns: list[str], width: int) -> Plot:
        y = linear(self.actual, self.future[columns], title=self.unit)
        plot = Plot(self.x, y, self.title, width, height=280 if width >= HALF else 220)
        plot.series(self.places, self.actual, INK)
        return plot

    def fan(self, scenario: str, width: int) -> Plot:
        plot = self._plot(_VALUES, width)
        places, middle, lower, upper = self._path(scenario)
        plot.band(places, lower, upper, BLUE)
        plot.series(places, middle, BLUE, marked=False)
        return plot

    def together(self, colours: dict[str, str], width: int) -> Plot:
        plot = self._plot(["forecast"], width)
        for scenario, colour in colours.items():
            places, middle, *_ = self._path(scenario)
            plot.series(places, middle, colour, marked=False)
        return plot


def interval_name(results: Results) -> str:
    return f"{100 * results.run['settings']['coverage']:g}% interval"


def fans(results: Results) -> list[Figure]:
    if results.forecast.empty:
        return []
    scenarios, model = (
        list(results.forecast["scenario"].unique()),
        results.forecast["model"].iloc[0],
    )
    past, future = _with_group(results.table("history")), _with_group(results.forecast)
    series = [
        _Series(results, group, past[past["group"] == group], future[future["group"] == group])
        for group in facts.largest_groups(future, "forecast", GROUPS)
    ]
    width = FULL if len(series) == len(scenarios) == 1 else panel_width(len(series))
    omitted = facts.portion(len(series), future["group"].nunique(), "largest", "groups")
    caption = f"The history, then the forecast of {model}.{omitted}"
    legend = [key("actual", INK), key("forecast", BLUE), key(interval_name(results), BLUE, "band")]
    figures = []
    for place, scenario in enumerate(scenarios, 1):
        panels = [each.fan(scenario, width) for each in series]
        name = "-".join(["forecast", str(place), *re.findall(r"\w+", scenario[:30])])
        figures.append(Figure(name, f"Scenario: {scenario}", caption, panels, legend))
    if len(scenarios) > 1:
        colours = dict(zip(scenarios, cycle(PALETTE), strict=False))
        width = FULL if len(series) == 1 and len(scenarios) % 2 == 0 else width  # fill the row
        panels = [each.together(colours, width) for each in series]
        legend = [key("actual", INK), *map(key, colours, colours.values())]
        caption = f"The forecasts of {model}. Their spread is not an interval.{omitted}"
        figures.append(Figure("scenarios", "All scenarios", caption, panels, legend))
    return figures
