"""A formula in the table's own units, as plain data. It can be computed without its model."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Values = Mapping[str, Any]  # by symbol
PREVIOUS = re.compile(r"previous\((\w+)\)")
FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "min": min,
    "max": lambda *values: max(values),
    "mod": np.mod,
    "choose": lambda place, *values: values[int(place) - 1],
}


@dataclass(frozen=True)
class Input:
    name: str
    unit: str | None
    labels: tuple[str, ...] | None  # None for a number
    example: float | str


@dataclass(frozen=True)
class Coefficient:
    symbol: str
    term: str
    label: str | int | None = None  # the class whose log-odds it belongs to


@dataclass(frozen=True)
class Start:
    """Where a group's series stands in its last period, and the periods that follow."""

    group: str | None
    periods: list[str | int]  # the last one, then some later ones
    values: Values


@dataclass
class Formula:
    """`lines` are Python arithmetic on symbols, in order. `previous(x)` is x one period before."""

    inputs: dict[str, Input] = field(default_factory=dict)
    constants: dict[str, float | str] = field(default_factory=dict)
    lines: dict[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # for symbols that readers know otherwise
    coefficients: list[Coefficient] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)  # the symbol of each column of `predict`
    starts: list[Start] = field(default_factory=list)  # none if rows have no order
    form: str = "level"  # what the coefficients give: level, log, growth, difference or log-odds
    symbolic: bool = False  # whether it is written with letters, and their values below
    unwritten: tuple[str, ...] = ()  # lines that only a spreadsheet needs

    def compute(self, rows: Iterable[Values], start: Start | None = None) -> Iterator[Values]:
        """Every symbol's value, for each row of inputs. After `start`, rows follow each other."""
        lines = {
            symbol: compile(PREVIOUS.sub(r'_before["\1"]', line), symbol, "eval")
            for symbol, line in self.lines.items()
        }
        before = start.values if start else {}
        for row in rows:
            values = {**self.constants, **row}
            known = {"__builtins__": {}, "_before": before, **FUNCTIONS}
            with np.errstate(all="ignore"):
                for symbol, line in lines.items():
                    values[symbol] = eval(
                        line, known, values
                    )  # a model's code, never a user's text
            yield (before := values)
