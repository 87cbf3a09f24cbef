"""What is known about a forecast besides its tables. `outputs.verdicts.forecast` words it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from harness.results.tables import Period


class Source(StrEnum):
    """Where a driver's future value comes from."""

    VALUES = "values"
    RATES = "rates"
    FORECAST = "forecast"
    QUARTILES = "past quartiles"
    EXTREMES = "past extremes"
    NO_HISTORY = "no history"

    @staticmethod
    def joined(sources: Iterable["Source"]) -> str:
        """A cell of rates.csv, for a driver whose source changes on the way."""
        return ", then ".join(source.value for source in sources)


class Choice(Enum):
    """Why this model makes the forecast."""

    ONLY = auto()
    DEFAULT_FIRST = auto()  # the default has the best backtest
    DEFAULT_TIED = auto()  # another has, but the difference may be chance
    DEFAULT_BEATEN = auto()
    BEST = auto()  # the best backtest; the default was not among the models, or has no score


class Ignored(Enum):
    """Why the scenario does not change the forecast."""

    NOT_USED = auto()
    SELF_FORECAST = auto()  # the model forecasts the drivers itself
    NO_EFFECT = auto()


class Jump(NamedTuple):
    """A last value that is far from what the earlier ones led up to."""

    group: str | None
    time: Period
    before: float
    after: float


class Crossing(NamedTuple):
    """The scenario with the more favourable drivers has the lower forecast."""

    model: str
    favoured: str
    other: str
    time: Period  # the first period in which it does
    group: str | None


@dataclass(frozen=True)
class ScopeFindings:
    """Groups and periods that are treated unlike the others."""

    origin: Period
    no_target: Sequence[str]  # groups that never had one
    ended: Mapping[str, Period]  # groups whose target ends before the origin
    no_future: Sequence[str]  # groups without rows in --future
    early_rows: int  # rows of --future that are not after the origin
    uses_last_rows: bool  # the table's rows without a target serve as the future
    closed: Sequence[Period]  # periods left out, at a point of the season that never has a value


@dataclass(frozen=True)
class ScenarioFindings:
    name: str
    built_in: bool
    expected_mape: float | None
    assumed: bool  # whether the intervals take every driver as known
    forecast_drivers: Sequence[str]  # those that are forecast, in some group or period
    unusual_growth: Sequence[str]  # given drivers that grow faster or slower than they ever did
    capped: Mapping[str, float]  # shares that stop at this ceiling
    over_ceiling: Mapping[str, float]  # shares whose given values pass it


@dataclass(frozen=True)
class TotalFindings:
    groups: int  # how many are added up
    aggregates: Sequence[str]  # groups that are themselves sums, and are left out
    missing: Sequence[str]  # groups that have no forecast
    doubtful: bool  # the target's name suggests a ratio or a mean, whose sum means nothing
    correlation: float  # between the errors of two groups


@dataclass(frozen=True)
class Findings:
    model: str
    default_model: str
    choice: Choice
    scope: ScopeFindings
    scenarios: Sequence[ScenarioFindings]
    total: TotalFindings | None
    expected_where_actual: float | None  # the MAPE to expect where values were held back
    steps: int  # how far the forecast reaches
    tested_steps: int  # and the backtest
    untested: str | None  # why there is no backtest, if so
    skill: float  # in the backtest; below 0 if the last value did better
    jumps: Sequence[Jump]
    short_season: tuple[int, int] | None  # the history and the cycle, if it holds two or fewer
    ignored: Ignored | None
    crossings: Sequence[Crossing]  # of every model
    new_levels: Sequence[str]  # drivers that leave the range of the data
    lowering: Sequence[str]  # drivers that are declared to lower the target
    switches: Sequence[str]  # on/off drivers that keep changing
    floor: float | None  # bounds that nobody declared, and that the forecast reaches
    ceiling: float | None
