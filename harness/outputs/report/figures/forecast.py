"""Fan charts: the history, and each scenario's forecast with its interval."""

import re
from itertools import cycle

import numpy as np
import pandas as pd

from harness.outputs.report import facts
from harness.outputs.report.drawing.axes import linear, positions, timeline
from harness.outputs.report.drawing.canvas import BLUE, FULL, INK, PALETTE
from harness.outputs.report.drawing.figure import Figure, key, panel_width
from harness.outputs.report.drawing.plot import Plot
from harness.results import Results

GROUPS, PERIODS = 6, 120  # the most groups, and past periods, that are drawn

NOT_INTERVALS = (
    "Scenarios are not intervals. A scenario is an assumption about the drivers and has no "
    "probability; the gap between two scenarios does not measure uncertainty. The band around "
    "each forecast does."
)


def _with_group(table: pd.DataFrame) -> pd.DataFrame:
    """In order of time, with group "" for a single series."""
    named = table.assign(group=table["group"].astype("string").fillna(""))
    return named.sort_values("time", kind="stable")


class _Series:
    """One group's history and forecasts, on axes that all its scenarios share."""

    def __init__(
        self, results: Results, group: str, past: pd.DataFrame, future: pd.DataFrame
    ) -> None:
        past = past.dropna(subset="actual").tail(PERIODS)
        self.future = dict(iter(future.groupby(["scenario", "model"])))
        self.lead = results.forecast["model"].iloc[0]
        self.title, unit = facts.series_titles(results, group)
        bands = future.loc[future["model"] == self.lead, ["lower", "upper"]]
        self.x = timeline(pd.concat([past["time"], future["time"]]), count=5)
        self.y = linear(past["actual"], future["forecast"], bands, title=unit)
        self.places, self.actual = positions(past["time"]), past["actual"].to_numpy(float)

    def _path(self, scenario: str, model: str) -> np.ndarray:
        """Rows of place, forecast, lower and upper, from the last value before the forecast."""
        rows = self.future.get((scenario, model))
        if rows is None:
            return np.empty((0, 4))
        path = np.c_[positions(rows["time"]), rows[["forecast", "lower", "upper"]].to_numpy(float)]
        known = np.c_[self.places, self.actual, self.actual, self.actual]
        return np.r_[known[self.places < path[0, 0]][-1:], path]

    def draw(self, lines: dict[tuple[str, str], str], width: int, banded: bool) -> Plot:
        """`lines` gives each scenario and model's colour; only the leading model has a band."""
        plot = Plot(self.x, self.y, self.title, width)
        for (scenario, model), colour in lines.items():
            places, middle, lower, upper = self._path(scenario, model).T
            if banded and model == self.lead:
                plot.band(places, lower, upper, colour)
            plot.series(places, middle, colour, marked=False)
        plot.series(self.places, self.actual, INK)
        return plot


def fans(results: Results) -> list[Figure]:
    if results.forecast.empty:
        return []
    scenarios, models = (list(results.forecast[name].unique()) for name in ("scenario", "model"))
    shown, lead = models[: len(PALETTE)], models[0]
    past, future = _with_group(results.table("history")), _with_group(results.forecast)
    future = future[future["model"].isin(shown)]
    series = [
        _Series(results, group, past[past["group"] == group], future[future["group"] == group])
        for group in facts.largest_groups(future, "forecast", GROUPS)
    ]
    width = FULL if len(series) == len(scenarios) == 1 else panel_width(len(series))
    omitted = facts.portion(len(series), future["group"].nunique(), "largest", "groups")
    band = f"{100 * results.run['settings']['coverage']:g}% interval"
    caption = f"The band is the {band} of {lead}.{omitted}"
    caption += facts.portion(len(shown), len(models), "first", "models")
    legend = [key("actual", INK), *map(key, shown, PALETTE), key(band, BLUE, "band")]
    figures = []
    for place, scenario in enumerate(scenarios, 1):
        lines = {(scenario, model): hue for model, hue in zip(shown, PALETTE, strict=False)}
        panels = [each.draw(lines, width, banded=True) for each in series]
        name = "-".join(["forecast", str(place), *re.findall(r"\w+", str(scenario)[:30])])
        figures.append(Figure(name, f"Scenario: {scenario}", caption, panels, legend))
    if len(scenarios) > 1:
        lines = {
            (scenario, lead): hue for scenario, hue in zip(scenarios, cycle(PALETTE), strict=False)
        }
        panels = [each.draw(lines, width, banded=False) for each in series]
        legend = [key("actual", INK), *(key(str(name), hue) for (name, _), hue in lines.items())]
        caption = f"The forecasts of {lead}. Their spread is not an interval.{omitted}"
        figures.append(Figure("scenarios", "All scenarios", caption, panels, legend))
    return figures
