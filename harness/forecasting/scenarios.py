"""What a user can assume about the drivers: rates, values, or one of the built-in scenarios."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from harness.data import columns
from harness.data.calendar import Calendar
from harness.data.dataset import Dataset
from harness.data.user_files import read_toml, user_path
from harness.errors import InputError, unknown
from harness.settings import Settings

BASE = "base"
LADDER = ("low", "middle", "high")
PRESETS = ("quartiles", "extremes")


@dataclass(frozen=True)
class Rule:
    """One driver's future, by period. A rate holds until the next; values are joined by lines."""

    rates: Mapping[int, float] = field(default_factory=dict)
    values: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    """A driver that neither a rule nor the preset covers is forecast."""

    name: str
    rules: Mapping[str, Rule] = field(default_factory=dict)
    preset: str | None = None  # if set, the name is a rung of the ladder


def scenarios_for(dataset: Dataset, settings: Settings, first: int) -> list[Scenario]:
    """The scenarios that the settings ask for. `first` is the first period to forecast."""
    asked = {
        "--future": settings.future is not None,
        "--scenarios": settings.scenarios is not None,
        "--growth": bool(settings.growth),
    }
    if sum(asked.values()) > 1:
        given = " and ".join(option for option, used in asked.items() if used)
        raise InputError(f"{given} each set the drivers' future. Give only one of them.")
    reader, choice = _Reader(dataset, first), settings.scenarios
    if settings.growth:
        return [reader.scenario(BASE, settings.growth)]
    if choice is None:
        ladder = reader.drivers and settings.future is None
        return [Scenario(BASE), *(_ladder("quartiles") if ladder else ())]
    if isinstance(choice, Mapping):
        return reader.scenarios(choice)
    if not isinstance(choice, str | Path):
        raise InputError(f"--scenarios cannot be a {type(choice).__name__}. Name a TOML file.")
    if choice == "forecast":
        return [Scenario(BASE)]
    if choice not in PRESETS:
        remedy = "Give --scenarios a TOML file, or one of quartiles, extremes and forecast."
        return read_toml(user_path(choice), reader.scenarios, remedy)
    if not reader.drivers:
        raise InputError(f"--scenarios {choice} needs numeric drivers, and the table has none.")
    return _ladder(choice)


def _ladder(preset: str) -> list[Scenario]:
    return [Scenario(name, preset=preset) for name in LADDER]


def preset_change(changes: np.ndarray, scenario: Scenario, sign: int) -> float:
    """A built-in scenario's pick among a driver's past changes; `high` favours a high target."""
    picks = low, _, high = np.quantile(changes, [0.25, 0.5, 0.75])
    if scenario.preset == "extremes":
        fence = 1.5 * (high - low)
        usual = changes[(changes >= low - fence) & (changes <= high + fence)]
        picks = np.array([usual.min(), usual.mean(), usual.max()])
    return float(picks[:: sign or 1][LADDER.index(scenario.name)])


def rate_of(written: object, driver: str) -> float:
    """A growth rate, written as a percentage or as a fraction.

    >>> rate_of("6.5%", "gdp"), rate_of(-0.02, "coal")
    (0.065, -0.02)
    """
    text = str(written).strip().replace("％", "%").replace("−", "-")
    try:
        rate = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        rate = np.nan
    if not -1 < rate < (np.inf if text.endswith("%") else 1):
        raise InputError(
            f"The growth of {driver} cannot be {written!r}. Write a percentage above -100%, such "
            "as 6.5%, or a fraction between -1 and 1, such as 0.065."
        )
    return rate


class _Reader:
    def __init__(self, dataset: Dataset, first: int) -> None:
        assert dataset.calendar is not None
        self.calendar: Calendar = dataset.calendar
        self.first = first
        self.drivers = [name for name in dataset.features if dataset.frame[name].dtype == float]

    def scenarios(self, tables: Mapping[str, Any]) -> list[Scenario]:
        if not tables or not all(isinstance(table, Mapping) for table in tables.values()):
            raise InputError('Put each scenario under a [name], with lines such as gdp = "6.5%".')
        return [self.scenario(str(name), table) for name, table in tables.items()]

    def scenario(self, name: str, table: Mapping[str, Any]) -> Scenario:
        if table and not self.drivers:
            raise InputError(f"Scenario {name!r} sets drivers, but the table has no numeric one.")
        rules = {columns.find(key, self.drivers, "driver"): value for key, value in table.items()}
        return Scenario(name, {driver: self.rule(driver, each) for driver, each in rules.items()})

    def rule(self, driver: str, written: Any) -> Rule:
        keyed = isinstance(written, Mapping) and any(str(key).isalpha() for key in written)
        parts = written if keyed else {"rates": written}
        for key in parts.keys() - {"rates", "values"}:
            raise unknown(f"key of {driver}", key, ("rates", "values"))
        if len(parts) > 1:
            raise InputError(f"{driver} has both rates and values. Give one or the other.")
        if "rates" in parts:
            rates = self.by_period(parts["rates"])
            return Rule(rates={period: rate_of(rate, driver) for period, rate in rates.items()})
        values = self.by_period(parts["values"])
        for period, value in values.items():
            if isinstance(value, bool) or not isinstance(value, int | float) or np.isinf(value):
                raise InputError(f"A value of {driver} cannot be {value!r}. Write a number.")
            if period < self.first:
                raise InputError(
                    f"{driver} has a value for {self.calendar.label(period)}, which is history. "
                    f"Begin at {self.calendar.label(self.first)}."
                )
        return Rule(values=values)

    def by_period(self, written: Any) -> dict[int, Any]:
        """A table by period, a list from the first period on, or one item for the first."""
        if isinstance(written, Mapping):
            return dict(zip(self.calendar.index(written).tolist(), written.values(), strict=True))
        return dict(enumerate(written if isinstance(written, list) else [written], self.first))
