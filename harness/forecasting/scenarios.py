"""What a user can assume about the drivers: rates, values, or one of the built-in scenarios."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data import columns
from harness.data.user_files import read_toml, user_path
from harness.errors import InputError, unknown
from harness.forecasting.findings import Source
from harness.forecasting.scope import BASE, Scope, check_reach
from harness.models.shapes import is_switch
from harness.settings import Settings

BUILT_IN = ("low", "middle", "high")
PRESETS = {"quartiles": Source.QUARTILES, "extremes": Source.EXTREMES}
KINDS = ("rates", "values")
SEPARATOR = re.compile("[:：.@]")  # between the parts of one key, as in Anhui:gdp


@dataclass(frozen=True)
class Rule:
    """One driver's future, by period. A rate holds until the next; values are joined by lines."""

    rates: dict[int, float] = field(default_factory=dict)
    values: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    """A driver that nothing here covers is forecast."""

    name: str
    # By driver, then by group code. The rule under None is for every group.
    rules: Mapping[str, Mapping[int | None, Rule]] = field(default_factory=dict)
    preset: Source | None = None  # if set, the name is one of BUILT_IN
    given: pd.DataFrame | None = None  # future rows, as in `Scope.given`


def scenarios_for(scope: Scope, settings: Settings) -> list[Scenario]:
    """The scenarios that the settings ask for."""
    asked = {
        "--future": settings.future is not None,
        "--scenarios": settings.scenarios is not None,
        "--growth": bool(settings.growth),
    }
    if sum(asked.values()) > 1:
        given = " and ".join(option for option, used in asked.items() if used)
        raise InputError(f"{given} each set the drivers' future. Give only one of them.")
    if settings.growth:
        scenarios = _Reader(scope).growth(settings.growth)
        return [replace(each, given=scope.given[BASE]) for each in scenarios]
    if settings.future is not None:
        return [Scenario(name, given=rows) for name, rows in scope.given.items()]
    scenarios = _chosen(settings.scenarios, scope)
    return [replace(each, given=scope.given.get(each.name)) for each in scenarios]


def _chosen(choice: Any, scope: Scope) -> list[Scenario]:
    if isinstance(choice, Mapping):
        return _Reader(scope).scenarios(choice)
    if choice is not None and not isinstance(choice, str | Path):
        raise InputError(f"--scenarios cannot be a {type(choice).__name__}. Name a TOML file.")
    if choice == "forecast":
        return [Scenario(BASE)]
    if choice is not None and choice not in PRESETS:
        remedy = "Give --scenarios a TOML file, or one of quartiles, extremes and forecast."
        return read_toml(user_path(choice), _Reader(scope).scenarios, remedy)
    past = scope.history(scope.table.X[:, scope.table.numeric])
    moves = (np.fmax.reduce(past, axis=1) > np.fmin.reduce(past, axis=1)).any()
    if choice and not moves:
        raise InputError(
            f"--scenarios {choice} needs numeric drivers that change over time, and the table has "
            "none. Leave the option out."
        )
    built_in = [Scenario(name, preset=PRESETS[choice or "quartiles"]) for name in BUILT_IN]
    return built_in if choice else [Scenario(BASE), *(built_in if moves else ())]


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


@dataclass(frozen=True)
class _Address:
    """What the keys that lead to a figure have said so far. They may come in any order."""

    driver: str | None = None
    group: int | None = None
    kind: str | None = None  # rates or values
    period: int | None = None


class _Reader:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.table, self.first = scope, scope.table, scope.origin + 1
        self.drivers = np.array(self.table.features, object)[self.table.numeric].tolist()

    @cached_property
    def codes(self) -> dict[str, int]:
        """Each group's code, by its name and by what other spellings of it have in common."""
        groups = list(enumerate(self.table.groups))
        loose = {columns.region_key(name): code for code, name in reversed(groups)}
        return loose | {name: code for code, name in groups}

    def scenarios(self, tables: Mapping[str, Any]) -> list[Scenario]:
        if not tables or not all(isinstance(table, Mapping) for table in tables.values()):
            raise InputError('Put each scenario under a [name], with lines such as gdp = "6.5%".')
        return [self.scenario(str(name), table) for name, table in tables.items()]

    def growth(self, items: Mapping[str, Any]) -> list[Scenario]:
        """`high/gdp` belongs to the scenario `high`. A key without such a name belongs to all."""
        shared: dict[str, Any] = {}
        named: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, written in items.items():
            name, slash, rest = key.partition("/")
            if not slash or self._read(key, _Address()):
                shared[key] = written
            elif self._group(name) is not None:
                shared[f"{name}:{rest}"] = written
            else:
                named[name.strip()][rest] = written
        return [self.scenario(name, shared, own) for name, own in (named or {BASE: {}}).items()]

    def scenario(self, name: str, *tables: Mapping[str, Any]) -> Scenario:
        """A later table replaces what an earlier one says of the same driver and group."""
        if any(tables) and not self.drivers:
            raise InputError(f"Scenario {name!r} sets drivers, but the table has no numeric one.")
        rules: dict[str, dict[int | None, Rule]] = defaultdict(dict)
        for table in tables:
            own: dict[tuple[str, int | None], Rule] = defaultdict(Rule)
            for address, written in self._figures(table, _Address()):
                if address.driver is None:
                    raise InputError(
                        f"Scenario {name!r} gives {written!r} without a driver. Name one, as in "
                        f"{self.drivers[0]}."
                    )
                self._add(own[address.driver, address.group], address, str(address.driver), written)
            for (driver, group), rule in own.items():
                rules[driver][group] = rule
        return Scenario(name, dict(rules))

    def _figures(self, written: Any, address: _Address) -> Iterator[tuple[_Address, Any]]:
        """Each figure in nested tables. A list runs from the first period on."""
        if isinstance(written, Mapping | pd.Series):
            for key, inner in written.items():
                if not (found := self._read(str(key), address)):
                    raise self._unknown(str(key), address)
                yield from self._figures(inner, found)
        elif isinstance(written, list | tuple | np.ndarray):
            first = self.first if address.period is None else address.period
            yield from ((replace(address, period=at), x) for at, x in enumerate(written, first))
        else:
            yield address, written

    def _read(self, key: str, address: _Address) -> _Address | None:
        """A name may itself hold a separator, so the whole key is tried before its parts."""
        if found := self._read_part(key.strip(), address):
            return found
        for mark in SEPARATOR.finditer(key):
            begun = self._read_part(key[: mark.start()].strip(), address)
            if begun and (found := self._read(key[mark.end() :], begun)):
                return found
        return None

    def _read_part(self, part: str, address: _Address) -> _Address | None:
        if address.driver is None and columns.matches(part, self.drivers):
            return replace(address, driver=columns.find(part, self.drivers, "driver"))
        if address.kind is None and part in KINDS:
            return replace(address, kind=part)
        group = self._group(part) if address.group is None else None
        if address.period is None and (address.driver or group is None):
            with suppress(InputError):
                period = int(self.scope.calendar.index([part])[0])
                # Steps are read loosely ("t5"), so a misspelt name must not pass for one.
                plain = part == str(self.scope.calendar.label(period))
                if plain or (address.driver and group is None):
                    return replace(address, period=period)
        return None if group is None else replace(address, group=group)

    def _group(self, name: str) -> int | None:
        return self.codes.get(name, self.codes.get(columns.region_key(name)))

    def _unknown(self, key: str, address: _Address) -> InputError:
        """The error for the first part of a key that means nothing."""
        for part in (part.strip() for part in SEPARATOR.split(key)):
            if not (found := self._read_part(part, address)):
                break
            address = found
        groups = self.table.groups if address.group is None else ()
        if address.driver is None:
            kind = "driver or group" if groups else "driver"
            columns.find(part, [*self.drivers, *groups], kind)
        elif part[:1].isdigit() and address.period is None and not groups:
            self.scope.calendar.index([part])
        kind = "group, period or key" if groups else "key"
        return unknown(f"{kind} of {address.driver}", part, [*KINDS, *groups])

    def _add(self, rule: Rule, address: _Address, driver: str, written: Any) -> None:
        period = self.first if address.period is None else address.period
        past = self.scope.history(self.table.X[:, self.table.features.index(driver)])
        if address.kind == "values":
            self._check_value(driver, past, address.group, period)
            figures, figure = rule.values, _value_of(written, driver)
        elif is_switch(past) and np.nanmax(past) == 1:  # any other amount may have just begun
            raise InputError(
                f"{driver} is either on or off, so it has no growth rate. Give its values in a "
                f"--scenarios file, as in {driver}.values = [1, 0, 0]."
            )
        else:
            figures, figure = rule.rates, rate_of(written, driver)
        if figures.setdefault(period, figure) != figure:
            where = "" if address.group is None else f" in {self.table.groups[address.group]}"
            label = self.scope.calendar.label(period)
            raise InputError(f"{driver}{where} has two figures for {label}. Keep one.")
        if rule.rates and rule.values:
            raise InputError(f"{driver} has both rates and values. Give one or the other.")

    def _check_value(self, driver: str, past: np.ndarray, group: int | None, period: int) -> None:
        label = self.scope.calendar.label
        if period < self.first:
            raise InputError(
                f"{driver} has a value for {label(period)}, which is history. "
                f"Begin at {label(self.first)}."
            )
        check_reach(self.scope.calendar, self.scope.origin, period)
        if group is not None or is_switch(past):
            return
        if (np.fmax.reduce(past) > np.fmin.reduce(past)).any():  # unlike a world price
            raise InputError(
                f"{driver} differs between the groups, so one value cannot serve all "
                f"{len(past)} of them. Give values for each group, as in "
                f'"{self.scope.name(0)}".{driver}.values = {{ {label(period)} = … }}, '
                "or give a growth rate."
            )


def _value_of(written: Any, driver: str) -> float:
    with suppress(TypeError, ValueError):
        if not isinstance(written, bool) and np.isfinite(value := float(written)):
            return value
    raise InputError(f"A value of {driver} cannot be {written!r}. Write a number.")
