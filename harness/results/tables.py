"""The result tables. Each is declared here once: its columns, their types, and how it is shown.

Build one with `frame_of(RowType, rows)`, so that mypy checks the rows. docs/results.md says what
the columns mean.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NotRequired, TypedDict, TypeVar, get_type_hints

import pandas as pd

from harness.messages import Message

Row = TypeVar("Row", bound=Mapping[str, Any])
Period = str | int | None  # a year or a step is a number, and any other period is text
Target = str | float  # a number or a class
Columns = Mapping[str, Any]  # stands for several columns, such as one for each metric


@dataclass(frozen=True)
class TableSchema:
    name: str
    row: type
    title: Message | None  # without one, the table is written but not shown
    shown: str  # the columns for readers, in order; by default all. `metrics` is the main ones,
    # and `{metric}` the name of the one that ranks models.
    details: str  # more columns, which the terminal leaves out
    keys: int  # how many leading columns identify a row
    from_models: bool  # whether a model's `explain()` may add rows to it
    no_rows: bool = False  # it holds none of the user's rows, so a remote server may have it
    folded: bool = False  # in the report it is closed at first: a figure says the same
    appendix: bool = False  # in a manuscript it is always in the appendix

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.row)

    @property
    def columns(self) -> list[str]:
        """Those that the table always has."""
        always = getattr(self.row, "__required_keys__")  # noqa: B009
        return [name for name, kind in self.types.items() if name in always and kind != Columns]


SCHEMAS: dict[str, TableSchema] = {}


def table(
    name: str,
    title: Message | None = None,
    shown: str = "",
    details: str = "",
    keys: int = 1,
    no_rows: bool = False,
    from_models: bool = False,
    folded: bool = False,
    appendix: bool = False,
) -> Callable[[type[Row]], type[Row]]:
    def declare(row: type[Row]) -> type[Row]:
        SCHEMAS[name] = TableSchema(
            name, row, title, shown, details, keys, from_models, no_rows, folded, appendix
        )
        return row

    return declare


def frame_of(row: type[Row], rows: Iterable[Row]) -> pd.DataFrame:
    """The rows as a table, with the columns in their declared order."""
    schema = next(each for each in SCHEMAS.values() if each.row is row)
    records = []
    for each in rows:
        record: dict[str, Any] = {}
        for name, kind in schema.types.items():
            if name in each:
                record |= each[name] if kind == Columns else {name: each[name]}
        records.append(record)
    return pd.DataFrame(records) if records else pd.DataFrame(columns=schema.columns)


# Every comparison


@table(
    "leaderboard",
    Message("Leaderboard"),
    "model family knew mean_rank metrics {metric}_sd tied_with_best",
    "skill {metric}_interval {metric}_without_breaks rmse balanced_accuracy log_loss "
    "datasets evaluations seconds",
    no_rows=True,
)
class LeaderboardRow(TypedDict):
    model: str
    status: str
    mean_rank: NotRequired[float]  # in a suite
    metrics: Columns
    datasets: NotRequired[int]  # in a suite
    reason: str
    family: str
    base: str
    tuner: str
    knew: NotRequired[str]  # not in a suite
    budget: NotRequired[int]  # not in a suite
    evaluations: int
    seconds: float
    seeds: int
    leaking: bool
    start: str | None
    searched: str
    approximate: bool  # whether trials were scored by a faster equivalent
    complexity: int
    variant: bool
    own: bool
    summary: str
    record: NotRequired[float]  # the model's usual error on many tables; 1 is middling
    training: NotRequired[Columns]  # train_<metric>, with one split
    tied_with_best: NotRequired[bool]  # the analysis adds this, and the metrics' intervals


@table("predictions")
class PredictionRow(TypedDict):
    dataset: NotRequired[str]  # in a suite
    model: str
    fold: int
    row: int
    group: str | None
    time: Period
    step: int
    actual: Target
    predicted: Target
    seed: int
    probabilities: Columns
    observation: NotRequired[int]  # if some rows are copies or replicates
    scale: NotRequired[float]  # over time: the divisor of MASE


@table("fitted")
class FittedRow(TypedDict):
    model: str
    row: int
    group: str | None
    time: Period
    actual: Target
    fitted: Target


@table("trials", no_rows=True)
class TrialRow(TypedDict):
    dataset: NotRequired[str]  # in a suite
    model: str
    fold: int
    trial: int
    loss: float
    seed: int
    elapsed: float
    parameters: Columns


@table("folds", no_rows=True)
class FoldRow(TypedDict):
    model: str
    fold: int
    seed: int
    origin: Period
    train_rows: int
    test_rows: int
    loss: float
    inner_loss: float
    evaluations: int
    seconds: float
    params: str


@table("parameters", Message("Chosen hyper-parameters"), keys=2, no_rows=True)
class ParameterRow(TypedDict):
    model: str
    parameter: str
    value: str  # in the last fold
    saved: str  # in the fit on all rows, if there is one
    searched: str  # the range; empty if the value was not searched


@table("groups", Message("Scores by group"), "group model metrics skill", keys=2, no_rows=True)
class GroupRow(TypedDict):
    model: str
    group: str
    metrics: Columns
    rows: int


@table(
    "steps",
    Message("Errors by step ahead"),
    "model step metrics skill",
    keys=2,
    no_rows=True,
    folded=True,
    appendix=True,
)
class StepRow(TypedDict):
    model: str
    step: int
    metrics: Columns


@table("selection", Message("Feature selection"), no_rows=True, folded=True)
class SelectionRow(TypedDict):
    variant: NotRequired[str]
    feature: str
    grade: float
    kept: float


@table("importance", no_rows=True, folded=True, appendix=True)
class ImportanceRow(TypedDict):
    model: str
    feature: str
    importance: float


@table("confusion", folded=True)
class ConfusionRow(TypedDict):
    model: str
    actual: Target
    predicted: Target
    count: int


# The analysis


@table(
    "pairwise",
    Message("Pairwise tests"),
    "model_a model_b test statistic p p_adjusted finding",
    keys=2,
    no_rows=True,
    folded=True,
    appendix=True,
)
class PairRow(TypedDict):
    model_a: str
    model_b: str
    test: str
    statistic: float
    p: float
    p_adjusted: float
    finding: str  # in words
    outcome: str  # the same as a code: different, unclear, too few or same
    better: str  # empty unless the outcome is "different"


@table(
    "families",
    Message("Families compared"),
    "comparison model model_{metric} rival rival_{metric} finding",
    "p_adjusted",
    keys=2,
    no_rows=True,
)
class FamilyRow(TypedDict):
    comparison: str
    model: str
    rival: str
    scores: Columns
    p_adjusted: float
    finding: str
    outcome: str
    better: str


@table(
    "variants",
    Message("What each change was worth"),
    "model rival differs_in change finding",
    "p_adjusted",
    keys=2,
    no_rows=True,
)
class VariantRow(TypedDict):
    model: str
    rival: str
    differs_in: str
    scores: Columns
    change: float
    p_adjusted: float
    finding: str
    outcome: str
    better: str


@table(
    "contests",
    Message("Contests"),
    "side rival change finding",
    "p_adjusted question",
    keys=2,
    no_rows=True,
)
class ContestRow(TypedDict):
    question: str
    side: str
    rival: str
    change: float
    p_adjusted: float
    finding: str
    outcome: str
    better: str


@table("curves", no_rows=True)
class CurveRow(TypedDict):
    model: str
    base: str
    tuner: str
    trial: int
    seconds: float
    best_loss: float


@table("wins", Message("Win rates"), keys=3, no_rows=True, folded=True, appendix=True)
class WinRow(TypedDict):
    base: str
    tuner: str
    rival: str
    win_rate: float
    inner_win_rate: float


@table(
    "overtuning",
    Message("Inner loss against outer loss"),
    "model inner_loss outer_loss",
    no_rows=True,
    folded=True,
)
class OvertuningRow(TypedDict):
    model: str
    base: str
    tuner: str
    inner_loss: float
    outer_loss: float


@table(
    "audit",
    Message("How far each evaluation flatters"),
    "model evaluation leaking metrics flattery",
    "flattery_same_rows",
    keys=3,
    no_rows=True,
)
class AuditRow(TypedDict):
    model: str
    evaluation: str
    leaking: bool
    metrics: Columns
    status: str
    reason: str
    flattery: float
    flattery_same_rows: float


@table("ranks", Message("Ranks across data sets"), no_rows=True, folded=True)
class RankRow(TypedDict):
    model: str
    mean_rank: float
    skill: float


@table("scores", Message("Scores by data set"), keys=2, no_rows=True, folded=True)
class ScoreRow(TypedDict):
    dataset: str
    model: str
    status: str
    metrics: Columns
    rank: float
    reason: str


# Forecasts


@table(
    "forecast",
    Message("Forecast"),
    "model scenario group time forecast lower upper p_above actual",
    keys=3,
    no_rows=True,
)
class ForecastRow(TypedDict):
    scenario: str
    group: str | None
    time: Period
    forecast: float
    lower: float
    upper: float
    model: str
    seed_low: NotRequired[float]
    seed_high: NotRequired[float]
    p_above: NotRequired[float]  # with --cap: the chance that this row's own value passes it
    actual: NotRequired[float]  # with --train-until


@table("alternatives")
class AlternativeRow(ForecastRow):
    """The forecasts of the models that were not chosen."""


@table("totals", Message("Forecast of the total"), keys=2, no_rows=True)
class TotalRow(TypedDict):
    scenario: str
    time: Period
    forecast: float
    lower: float
    upper: float
    p_above: NotRequired[float]  # with --cap: the chance that the sum passes it
    actual: NotRequired[float]  # with --train-until


@table("realised", Message("The forecast against what happened"), keys=2)
class RealisedRow(TypedDict):
    scenario: str
    group: str | None
    periods: int  # those that have both a forecast and an actual value
    mae: float
    mape: float
    expected_mape: float  # for the same periods
    inside: float  # the share of actual values within their intervals


@table("history")
class HistoryRow(TypedDict):
    group: str | None
    time: Period
    actual: float
    in_total: NotRequired[bool]  # with --total


@table("rates", Message("Growth rates of the drivers"), keys=2)
class RateRow(TypedDict):
    scenario: str
    group: str | None
    feature: str
    rate: float
    per: NotRequired[str]
    yearly_rate: NotRequired[float]
    source: str


@table("assumptions", Message("Assumptions about the drivers"), keys=3)
class AssumptionRow(TypedDict):
    """A run of periods in which one driver follows one rule."""

    scenario: str
    group: str | None
    feature: str
    source: str  # a `forecasting.drivers.Source`
    start: Period
    end: Period
    rate: float  # per period: as given, or else the mean
    value: float  # at `end`


@table("drivers")
class DriverRow(TypedDict):
    scenario: str
    group: str | None
    feature: str
    time: Period
    value: float


# Explanations of saved models


@table("influence", Message("Influence of each feature"), keys=2)
class InfluenceRow(TypedDict):
    model: str
    feature: str
    share: float
    mean_shap: float
    correlation: float  # with the target
    grade: float
    vif: float
    vif_of_changes: NotRequired[float]  # in the growth form


@table("shap")
class ShapRow(TypedDict):
    model: str
    row: int
    feature: str
    value: Any  # a number or a label
    shap: float
    base: float
    predicted: float
    background: bool
    of_class: NotRequired[Target]
    label: str | None  # the value again, if it is text


@table("dependence")
class DependenceRow(TypedDict):
    model: str
    feature: str
    value: Any
    predicted: float
    of_class: NotRequired[Target]
    label: str | None


@table("correlations", folded=True)
class CorrelationRow(TypedDict):
    a: str
    b: str
    correlation: float
    correlation_of_changes: NotRequired[float]  # in the growth form


@table("coefficients", Message("Coefficients"), "model group of_class term coefficient", keys=2)
class CoefficientRow(TypedDict):
    model: str
    term: str
    coefficient: float
    form: str
    group: NotRequired[str | None]
    of_class: NotRequired[Target]


# What models explain about themselves


@table("elasticities", Message("Elasticities"), keys=2, from_models=True)
class ElasticityRow(TypedDict):
    model: str
    group: NotRequired[str | None]
    feature: str
    elasticity: float
    lower: NotRequired[float]  # the ends of a 95% interval
    upper: NotRequired[float]


@table("convergence", from_models=True)
class ConvergenceRow(TypedDict):
    """A search for starting weights: where its best loss fell, and its last evaluation."""

    model: str
    fold: int
    group: NotRequired[str | None]
    evaluation: int
    best_loss: float


@table("forms", Message("Forms chosen by ARIMA and ETS"), keys=2, from_models=True)
class FormRow(TypedDict):
    model: str
    group: NotRequired[str | None]
    form: str
    drivers: NotRequired[str]


@table("factors", Message("Direct and indirect factors"), keys=2, from_models=True, folded=True)
class FactorRow(TypedDict):
    model: str
    feature: str
    relation: str


@table("arcs", from_models=True, folded=True, appendix=True)
class ArcRow(TypedDict):
    model: str
    parent: str
    child: str
    stability: float
    final: bool


@table("probabilities", from_models=True, appendix=True)
class ProbabilityRow(TypedDict):
    model: str
    variable: str
    state: str
    given: str
    probability: float


@table(
    "grey_checks",
    Message("Checks of the grey models"),
    keys=2,
    from_models=True,
    folded=True,
    appendix=True,
)
class GreyCheckRow(TypedDict):
    model: str
    fold: int
    group: NotRequired[str | None]
    checks: Columns
