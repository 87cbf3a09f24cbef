"""The format of `run.json`, and the migration of earlier formats to it."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic can check only this one on Python 3.11

FORMAT_VERSION = 2


class DatasetRecord(TypedDict):
    name: str
    title: str
    rows: int
    target: str
    unit: str | None  # the target's
    units: dict[str, str]  # of every column that has one
    time: str | None
    group: str | None
    features: list[str]
    classes: list[str | int] | None
    positive: str | int | None  # of two classes, the one that F1 is about
    threshold: float | None
    breaks: list[str | int]


class ProtocolRecord(TypedDict):
    cv: str  # rolling, group or kfold
    given_by: Literal["holdout", "fold_column", "splitter"] | None  # if the user set the folds
    folds: int  # of all repeats together
    repeats: int
    inner_folds: int
    horizon: int
    form: str
    lags: int
    drivers: str
    select: str | None
    gra_scaling: str
    focus: str | None
    metric: str
    alpha: float
    leaking: bool


class StudyRecord(TypedDict):
    """One data set, and how models were compared on it."""

    fingerprint: str
    task: str
    dataset: DatasetRecord
    protocol: ProtocolRecord


class TiesRecord(TypedDict):
    level: float
    units: int  # how many independent pieces of evidence there are
    unit: str  # and what they are
    method: str


class FriedmanRecord(TypedDict):
    chi2: float
    p: float
    critical_difference: float
    datasets: int
    alpha: float


class ForecastRecord(TypedDict):
    model: str
    expected_mape: dict[str, float | None]  # by scenario
    interval: NotRequired[Literal["model", "backtest"]]  # what the intervals were made from


class FormulaRecord(TypedDict):
    model: str  # the explained model; or, if it has no formula, the best saved one that has
    form: str  # what the coefficients give: level, growth, difference or log-odds
    equation: list[str]  # empty if each group has its own
    text: str  # the files, within the results folder
    workbook: str


class ExplanationRecord(TypedDict):
    explains: str  # the target's level, growth or difference; or a class's probability
    forms: dict[str, str]  # of each feature in use: level, growth or difference
    next_period: bool  # whether a row stands for a series model's next forecast
    positive: str | int | None  # of two classes, the one whose probability is explained
    exact: bool  # whether the Shapley values are, or are estimates
    rows: int
    explained: int  # how many of those rows have Shapley values
    background: int  # how many stand in for a feature that is left out; 0 if the mean row does
    limited: int  # how many explained predictions were moved to a bound of the target
    related: list[str]  # the features whose shares are unreliable
    formula: FormulaRecord | None


class RunRecord(TypedDict):
    format_version: int
    command: str  # bench, duel, audit, suite or forecast
    name: str  # the data set's
    created: str
    key: str  # a digest of the data, the settings that affect results, and the code
    settings: dict[str, Any]  # as `Settings.record` gives them
    versions: dict[str, str]
    task: str

    # The rest of a `StudyRecord`; or, in a suite, one for each data set
    fingerprint: NotRequired[str]
    dataset: NotRequired[DatasetRecord]
    protocol: NotRequired[ProtocolRecord]
    datasets: NotRequired[dict[str, StudyRecord]]

    # What the analysis found
    recommended: NotRequired[str | None]
    winner_without_luck: NotRequired[float | None]
    ties: NotRequired[TiesRecord]
    friedman: NotRequired[FriedmanRecord | None]
    expected_mape: NotRequired[float | None]
    forecast: NotRequired[ForecastRecord]
    explanations: NotRequired[dict[str, ExplanationRecord]]  # by model, from `harness explain`

    # Added when the folder is written
    verdict: NotRequired[list[str]]
    notes: NotRequired[list[str]]
    cautions: NotRequired[list[str]]
    messages: NotRequired[dict[str, dict[str, Any]]]  # by its text, each sentence's template
    tables: NotRequired[list[str]]
    saved: NotRequired[list[str]]
    files: NotRequired[list[str]]


def migrated(stored: dict[str, Any]) -> RunRecord:
    """A stored record in today's format. Raises `ValueError` if it is damaged."""
    from pydantic import TypeAdapter

    if stored["format_version"] == 1:
        _from_format_1(stored)
    TypeAdapter(RunRecord).validate_python(stored)
    run: Any = stored
    return run


def _from_format_1(run: dict[str, Any]) -> None:
    """Spell out what format 1 had no choice about."""
    from harness.settings import Settings

    run["settings"] = Settings().record() | run["settings"]
    if "datasets" in run:
        del run["dataset"], run["protocol"]  # they summed up `datasets`
    for study in run["datasets"].values() if "datasets" in run else [run]:
        data = study["dataset"]
        data["units"] = {data["target"]: data["unit"]} if data["unit"] else {}
        data["positive"] = data["classes"][1] if len(data["classes"] or ()) == 2 else None
        metric = "accuracy" if data["classes"] else "mae"
        study["protocol"] |= {"given_by": None, "metric": metric, "alpha": 0.1}
