"""The adapter contract: what a model tells the harness about itself."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from harness.errors import InputError, unknown
from harness.tuning.space import Params, Space
from harness.tuning.tuner import Tuner, check_name

Predictor = Callable[[np.ndarray], np.ndarray]
Fitter = Callable[[Params], Predictor]
FastPath = Callable[[np.ndarray, np.ndarray, int], Fitter]


@dataclass(frozen=True)
class Approximate:
    """A fast path's fitter that only comes near its model. Any other must predict just the same."""

    fit: Fitter

    def __call__(self, params: Params) -> Predictor:
        return self.fit(params)


@dataclass(frozen=True)
class Shape:
    """The size of the training rows, for spaces and defaults that scale with the table."""

    rows: int
    features: int
    rarest: int | None = None  # the rows of the smallest class, if there are classes


@dataclass(frozen=True)
class Context:
    """What the arrays mean. An estimator that has a `context` attribute is given one."""

    features: tuple[str, ...] = ()  # one name per column of X
    target: str = "target"
    classes: tuple[str | int, ...] = ()  # the label of each class code
    categorical: tuple[bool, ...] = ()  # columns that hold category codes (raw models only)
    categories: tuple[tuple[str, ...], ...] = ()  # each column's labels by code; () for a number
    unselected: tuple[str, ...] = ()  # the table's features that selection left out
    signs: tuple[int, ...] = ()  # each column's declared effect: 1, -1, or 0 for unknown
    ordered: bool = False  # whether the rows are one group's periods, oldest first
    form: str = "level"  # or "growth": a series model gets levels, and may learn their changes
    season: int = 1  # periods in a seasonal cycle
    per_year: float | None = None  # periods in a year, if they have a length
    bounds: tuple[float, float] = (-np.inf, np.inf)  # the target's limits, as the user gave them
    tuners: Mapping[str, Tuner] = field(default_factory=dict)  # those that `start` may name


@dataclass(frozen=True)
class Lineage:
    """How a model relates to others. Verdicts use it to compare like with like."""

    # By default, a model's family is that of its tuner.
    family: Literal["baseline", "grey", "metaheuristic", "statistical"] | None = None
    base: str | None = None  # the model that this one is a version of, and shares seeds with
    # Set this if a tuner can search the model's starting weights: the tuner's name, or "none".
    # The estimator's parameter `start` overrides it, and TUNER-MODEL sets that parameter.
    start: str | None = None
    aliases: tuple[str, ...] = ()  # other names that papers use, in lower case
    counterpart: str | None = None  # the model that its name means for a task that it cannot do
    complexity: int = 3  # 0 for a baseline, 1 for a formula, up to 5; the simpler wins a tie


@dataclass(frozen=True)
class Tags:
    """What the engine should know in order to run a model well."""

    needs_features: bool = True  # a series model with drivers="ignored" never does
    unordered: bool = False  # a series model that can also serve rows with no order
    whole_horizon: bool = False  # each step ahead may draw on the drivers of later steps
    cost: float = 1.0  # a rough relative running time: costly models start first
    large_budget: bool = False  # trials on a small table are so quick that it gets more
    formula: bool = False  # it is linear, or states its formula: a bench saves the best such model
    explain_all_rows: bool = False  # `explain()` is reported for a fit on all rows, not by fold
    stable_tables: tuple[str, ...] = ()  # of those tables, the ones also counted over the folds
    list_parameters: tuple[str, ...] = ()  # for these, a list is one value, not several choices
    synonyms: Mapping[str, str] = field(default_factory=dict)  # a parameter's other name: its own


@dataclass(frozen=True)
class Model:
    """A named way to build an estimator with `fit(X, y)` and `predict(X)`.

    `regressor` and `classifier` are called with parameters as keywords. The harness sets the
    estimator's `random_state` and `context` where it has them. `fit` may raise `NotApplicable`.
    A classifier gets class codes 0..k-1, all present, and should have `predict_proba`. An
    optional `explain()` returns named tables, as lists of records, for the results.

    A table model gets imputed, encoded and standardised arrays. A series model gets one group's
    levels, a row per period, oldest first; `predict` gets the drivers of the periods that follow.
    It may keep its in-sample values as `fitted_`. docs/plugins.md has the whole contract.
    """

    name: str
    regressor: Callable[..., Any] | None = None
    classifier: Callable[..., Any] | None = None
    space: Space | Callable[[Shape], Space] = field(default_factory=dict)  # what is searched
    defaults: Params | Callable[[Shape], Params] = field(default_factory=dict)
    summary: str = ""
    tuner: Any = "tpe"  # the default one: a name, or anything that `tuners` takes
    stochastic: bool = True  # whether the seed changes a fit

    # What it is given
    series: bool = False
    drivers: Literal["given", "ignored", "forecast"] = "given"  # "forecast": by the model itself
    raw: bool = False  # wants gaps as NaN and, if a table model, unscaled columns
    min_rows: int = 4
    tune_rows: int | None = None  # costly models tune on a sample of at most this many rows
    max_rows: int | None = None  # and are fitted on a sample of at most this many

    # `fast(X, y, seed)` returns a function from parameters to a predictor, for scoring trials. It
    # may share work between calls, must predict just as `regressor` does unless it is
    # `Approximate`, and may raise NotImplementedError to leave some parameters to it.
    fast: FastPath | None = None
    fast_classifier: FastPath | None = None  # the same for `classifier`'s probabilities

    lineage: Lineage = field(default_factory=Lineage)
    tags: Tags = field(default_factory=Tags)

    def __post_init__(self) -> None:
        check_name("model", self.name)
        if self.regressor is None and self.classifier is None:
            raise ValueError(f"model {self.name!r} needs a regressor or a classifier")

    @property
    def tasks(self) -> Sequence[str]:
        factories = {"regression": self.regressor, "classification": self.classifier}
        return [task for task, factory in factories.items() if factory is not None]

    def fast_path(self, classifying: bool) -> FastPath | None:
        return self.fast_classifier if classifying else self.fast

    def space_for(self, shape: Shape) -> Space:
        return self.space if isinstance(self.space, Mapping) else self.space(shape)

    def defaults_for(self, shape: Shape) -> Params:
        return self.defaults if isinstance(self.defaults, Mapping) else self.defaults(shape)


def class_count(y: np.ndarray) -> int:
    """For a fast path that serves both tasks: classes come as whole numbers. 0 for regression."""
    return int(y.max()) + 1 if y.dtype.kind == "i" else 0


def only_positive(params: Params, *names: str) -> Params:
    """For a fast path: decline other parameters, and values that need the library's own checks."""
    for name, value in params.items():
        if name not in names or not (
            value is None or (isinstance(value, int | float) and value > 0)
        ):
            raise NotImplementedError(name)
    return params


def require_between(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Refuse anything but a number from `low` to `high`."""
    kind = Integral if whole else Real
    if isinstance(value, kind) and math.isfinite(value) and low <= float(value) <= high:
        return
    span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
    raise InputError(
        f"The parameter {name} cannot be {value!r}: give a {'whole ' * whole}number {span}."
    )


def columns_named(wanted: object, names: Sequence[str], unselected: Sequence[str]) -> list[int]:
    """The positions of one name or a list of names, less those that selection has left out."""
    listed = [str(name) for name in (wanted if isinstance(wanted, list | tuple) else [wanted])]
    for name in listed:
        if name not in names and name not in unselected:
            raise unknown("column", name, [*names, *unselected])
    return [names.index(name) for name in listed if name in names]


@dataclass(frozen=True)
class Lazy:
    """A factory that imports its class only when called, so that listing models stays instant.

    >>> Lazy("fractions.Fraction")(numerator=1, denominator=2)
    Fraction(1, 2)
    """

    path: str

    def __call__(self, *args: Any, **params: Any) -> Any:
        from pkgutil import resolve_name

        return resolve_name(":".join(self.path.rsplit(".", 1)))(*args, **params)
