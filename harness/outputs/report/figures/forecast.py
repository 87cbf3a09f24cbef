"""Fan charts: the history, and each scenario's forecast with its interval."""

import re
from itertools import cycle

import numpy as np
import pandas as pd

from harness.outputs.report import facts
from harness.outputs.report.drawing.axes import linear, positions, timeline
from harness.outputs.report.drawing.canvas import BLUE, FULL, INK, PALETTE, Canvas
from harness.outputs.report.drawing.figure import Figure, key, panel_width
from harness.outputs.report.drawing.plot import Plot
from harness.results import Results

GROUPS, PERIODS = 6, 120  # the most groups, and past periods, that are drawn

NOT_INTERVALS = (
    "Scenarios are not intervals. A scenario is an assumption about the drivers and has no "
    "probability; the gap between two scenarios does not measure uncertainty. The band around "
    "each forecast does."
)


class _Fans:
    """Draws any scenario for any group, with the same axes for every scenario of a group."""

    def __init__(self, results: Results) -> None:
        self.forecast = results.forecast.fillna({"group": ""}).sort_values("time", kind="stable")
        history = results.table("history").fillna({"group": ""}).dropna(subset="actual")
        self.history = history.sort_values("time").groupby("group").tail(PERIODS)
        self.models = list(results.forecast["model"].unique())
        self.colours = dict(zip(self.models, PALETTE, strict=False))
        self.y_title = facts.target_title(results)

    def _plot(self, group: object, title: str, width: int) -> tuple[Plot, pd.DataFrame]:
        past = self.history[self.history["group"] == group]
        future = self.forecast[self.forecast["group"] == group]
        future = future[future["model"].isin(self.colours)]
        band = future.loc[future["model"] == self.models[0], ["lower", "upper"]]
        x = timeline(pd.concat([past["time"], future["time"]]), count=5)
        y = linear(past["actual"], future["forecast"], band, title=self.y_title)
        plot = Plot(x, y, title, width)
        plot.series(positions(past["time"]), past["actual"], INK)
        origin = past[past["time"] < future["time"].min()].tail(1)
        return plot, pd.DataFrame(
            {
                "time": origin["time"],
                **dict.fromkeys(["forecast", "lower", "upper"], origin["actual"]),
            }
        )

    def _path(self, origin: pd.DataFrame, *chosen: object) -> pd.DataFrame:
        """One scenario, group and model's forecast, starting from the last actual value."""
        rows = self.forecast[(self.forecast[["scenario", "group", "model"]] == chosen).all(axis=1)]
        return pd.concat([origin, rows[origin.columns]])

    def fan(self, scenario: object, group: object, title: str, width: int) -> Canvas:
        plot, origin = self._plot(group, title, width)
        for model, colour in self.colours.items():
            path = self._path(origin, scenario, group, model)
            if model == self.models[0] and np.isfinite(path[["lower", "upper"]]).all(axis=None):
                plot.band(positions(path["time"]), path["lower"], path["upper"], colour)
            plot.series(positions(path["time"]), path["forecast"], colour, marked=False)
        return plot

    def together(self, colours: dict[object, str], group: object, width: int) -> Canvas:
        plot, origin = self._plot(group, str(group), width)
        for scenario, colour in colours.items():
            path = self._path(origin, scenario, group, self.models[0])
            plot.series(positions(path["time"]), path["forecast"], colour, marked=False)
        return plot


def fans(results: Results) -> list[Figure]:
    if results.forecast.empty:
        return []
    draw = _Fans(results)
    scenarios = list(results.forecast["scenario"].unique())
    groups = facts.largest_groups(draw.forecast, "forecast", GROUPS)
    width = FULL if len(groups) == len(scenarios) == 1 else panel_width(len(groups))
    omitted = facts.portion(len(groups), draw.forecast["group"].nunique(), "largest", "groups")
    coverage = results.run["settings"]["coverage"]
    band = f"{100 * coverage:g}% interval"
    caption = f"The band is the {band} of {draw.models[0]}.{omitted}"
    caption += facts.portion(len(draw.colours), len(draw.models), "first", "models")
    legend = [key("actual", INK), *map(key, draw.colours, PALETTE), key(band, BLUE, "band")]
    figures = []
    for place, scenario in enumerate(scenarios, 1):
        panels = [draw.fan(scenario, group, str(group), width) for group in groups]
        name = "-".join(["forecast", str(place), *re.findall(r"\w+", str(scenario)[:30])])
        figures.append(Figure(name, f"Scenario: {scenario}", caption, panels, legend))
    if len(scenarios) > 1:
        colours = dict(zip(scenarios, cycle(PALETTE), strict=False))
        panels = [draw.together(colours, group, width) for group in groups]
        legend = [key("actual", INK), *(key(str(name), hue) for name, hue in colours.items())]
        caption = f"The forecasts of {draw.models[0]}. Their spread is not an interval.{omitted}"
        figures.append(Figure("scenarios", "All scenarios", caption, panels, legend))
    return figures
