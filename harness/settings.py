"""The one validated object that options, experiment files and Python arguments all fill."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from harness import limits
from harness.errors import InputError, unknown

FOLD_KINDS = ("auto", "rolling", "group", "kfold")
# Settings that change how a run is carried out, but not what it finds.
RUNNING = {
    "jobs",
    "timeout",
    "scheduler",
    "cache",
    "out",
    "tracking",
    "upload_rows",
    "progress",
    "plugins",
}


class Selection(NamedTuple):
    """What `--select` says.

    >>> Selection.of("gra:0.8"), Selection.of(None).method
    (Selection(method='gra', amount=0.8), 'none')
    """

    method: str  # gra, gra-top, corr, pca or none
    amount: float  # the least grade for gra; otherwise how many are kept

    @classmethod
    def of(cls, text: str | None) -> "Selection":
        if text is None or text == "none":
            return cls("none", 0)
        if not re.fullmatch(r"gra:(0?\.\d+|0|1(\.0+)?)|(gra-top|corr|pca):[1-9]\d*", text):
            raise ValueError("use gra:GRADE (0 to 1), gra-top:COUNT, corr:COUNT or pca:COUNT")
        method, amount = text.split(":")
        return cls(method, float(amount))

    @property
    def relational(self) -> bool:
        return self.method in ("gra", "gra-top")

    @property
    def grades(self) -> bool:
        """Whether it grades the features, and keeps some of them."""
        return self.relational or self.method == "corr"


def _as_list(value: Any) -> Any:
    """Lists may be typed with commas, as in `naive,GM(1,1)`, and one item needs no list."""
    if isinstance(value, str):
        items = re.split(r",(?![^(（]*[)）])", value)
        return tuple(item.strip() for item in items if item.strip())
    is_one = hasattr(value, "fit") or not hasattr(value, "__iter__")
    return (value,) if is_one else tuple(value)


def _as_items(value: Any) -> Any:
    """Paths and column names may hold commas. Only the data layer knows where to split names."""
    return (value,) if isinstance(value, str | Path) else value


def _as_mapping(value: Any) -> Any:
    """Accept 'name=value' items, as the command line gives them."""
    if isinstance(value, Mapping):
        return value
    items = _as_items(value)
    pairs = [pair for item in items for pair in re.findall(r"(.+?)=([^,=]+)(?:,|$)", str(item))]
    if len(pairs) < len(items):
        raise ValueError("write each item as COLUMN=VALUE")
    return {name.strip(): text.strip() for name, text in pairs}


def _as_conditions(value: Any) -> Any:
    """COLUMN=VALUE items. In Python and TOML, also a table from columns to values or lists."""
    if not isinstance(value, Mapping):
        return _as_items(value)
    lists = {name: v if isinstance(v, list | tuple) else [v] for name, v in value.items()}
    return [f"{name}={item}" for name, kept in lists.items() for item in kept]


def _as_joined(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def _as_bounds(value: Any) -> Any:
    ends = value.split(",") if isinstance(value, str) else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError("write LOW,HIGH, such as 0,100. Either may be empty")
    low, high = (None if end is None or not str(end).strip() else float(end) for end in ends)
    if low is not None and high is not None and low >= high:
        raise ValueError("the lower limit must be below the upper one")
    return (None if low == float("-inf") else low, None if high == float("inf") else high)


def _as_selection(value: Any) -> Any:
    Selection.of(str(value))
    return value


def _with_none(value: Any) -> Any:
    """TOML has no None, so among parameters the text "null" stands for it."""
    if isinstance(value, dict):
        return {key: _with_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_none(item) for item in value]
    return None if isinstance(value, str) and value == "null" else value


def _as_variants(value: Any) -> Any:
    """A list of tables that each have a `name` becomes a table by name."""
    if not isinstance(value, list | tuple):
        return value
    if not all(isinstance(each, Mapping) and "name" in each for each in value):
        raise ValueError("give each variant a name")
    named = {each["name"]: {k: v for k, v in each.items() if k != "name"} for each in value}
    if len(named) < len(value):
        raise ValueError("two variants have the same name")
    return named


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Objects = Annotated[tuple[Any, ...], BeforeValidator(_as_list)]
Columns = Annotated[tuple[str, ...], BeforeValidator(_as_items)]
Paths = Annotated[tuple[Path, ...], BeforeValidator(_as_items)]
Conditions = Annotated[tuple[str, ...], BeforeValidator(_as_conditions)]
Joined = Annotated[str, BeforeValidator(_as_joined)]
Bounds = Annotated[tuple[float | None, float | None], BeforeValidator(_as_bounds)]
Select = Annotated[str, BeforeValidator(_as_selection)]
Rates = Annotated[dict[str, Any], BeforeValidator(_as_mapping)]
Signs = Annotated[dict[str, Literal["+", "-", "any"]], BeforeValidator(_as_mapping)]
Parameters = Annotated[dict[str, Any], BeforeValidator(_with_none)]
_STRICT = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Variant(BaseModel):
    """One row of an ablation. What it leaves out is as in the settings."""

    model_config = _STRICT

    model: Any
    features: Columns | None = None
    drop: Columns = ()
    select: Select | None = None
    form: Literal["growth", "level"] | None = None
    lags: int | None = Field(None, ge=0, le=limits.LAGS)
    params: Parameters = {}  # fixed values, and ranges or choices to search


Variants = Annotated[dict[str, Variant], BeforeValidator(_as_variants)]


def _option(default: Any, value: str, description: str, **constraints: Any) -> Any:
    """`value` stands for the option's value in --help. Choices are shown by themselves."""
    return Field(default, title=value, description=description, **constraints)


class Settings(BaseModel):
    """Every option. None means "decide from the data"; the results record what was decided."""

    model_config = _STRICT

    sheet: str | None = _option(None, "NAME", "the sheet of a workbook")
    encoding: str | None = _option(None, "NAME", "the text encoding, if it is detected wrongly")
    decimal: Literal[".", ","] | None = _option(None, "MARK", "the decimal mark: '.' or ','")
    dates: Literal["day-first", "month-first"] | None = _option(None, "", "how to read 01/02/2024")
    missing: Texts = _option((), "A,B", "more spellings of a missing cell, such as -99.99")
    where: Conditions = _option((), "COLUMN=VALUE", "keep only these rows; may be repeated")

    target: str | None = _option(None, "COLUMN", "the column to predict")
    time: str | None = _option(None, "COLUMN", "the column of periods; 'none' for unordered rows")
    group: Joined | None = _option(None, "A,B", "the columns that name a region; or 'none'")
    sample: str | None = _option(
        None, "COLUMN", "the column that names a sample measured several times; or 'none'"
    )
    features: Columns | None = _option(None, "A,B", "the columns to learn from; 'all' or 'none'")
    drop: Columns = _option((), "A,B", "columns not to learn from")
    threshold: float | None = _option(None, "X", "predict whether the target is at most X")
    task: Literal["regression", "classification"] | None = _option(
        None, "", "predict numbers or classes (default: classes if the target is text)"
    )
    bounds: Bounds | None = _option(None, "LOW,HIGH", "the target's limits; either may be empty")
    focus: str | None = _option(None, "GROUP", "learn from every group, and score this one")
    train_until: str | None = _option(None, "PERIOD", "the last period to learn from")
    signs: Signs = _option({}, "COLUMN=+", "whether a driver raises (+) or lowers (-) the target")

    select: Select | None = _option(
        None, "RULE", "select features in each fold: gra:0.8, gra-top:3, corr:5 or pca:3"
    )
    gra_scaling: Literal["first", "mean", "range"] | None = _option(
        None, "", "how grey relational analysis scales a column (default: first, over time)"
    )
    lags: int = _option(0, "N", "use the last N targets as features", ge=0, le=limits.LAGS)
    form: Literal["growth", "level"] | None = _option(
        None, "", "learn from changes or from levels (default: growth, over time)"
    )
    drivers: Literal["known", "forecast"] = _option(
        "known", "", "give models the test period's true features, or forecasts of them"
    )
    driver_model: Literal["damped", "gm11"] = _option("damped", "", "what forecasts the features")

    cv: Any = _option("auto", "{auto,rolling,group,kfold}", "the kind of folds")
    folds: int | None = _option(
        None, "N", "how many folds (default: up to 8 over time, else 5)", ge=1, le=limits.FOLDS
    )
    inner_folds: int | None = _option(
        None, "N", "folds for tuning (default: up to 3)", ge=1, le=limits.FOLDS
    )
    repeats: int | None = _option(
        None, "N", "repeats of shuffled folds (default: 1 to 3)", ge=1, le=limits.REPEATS
    )
    horizon: int | None = _option(None, "N", "periods ahead (default: 1)", ge=1, le=limits.HORIZON)
    holdout: float | None = _option(
        None, "SIZE", "one split: test on the last share (0.2) or count (5) of the data", gt=0
    )
    fold_column: str | None = _option(
        None, "COLUMN", "your own folds: a number for each row, or 'train' and 'test'"
    )
    metric: str | None = _option(
        None,
        "NAME",
        "what models are tuned, ranked and tested by, such as mae, rmse, mape, smape, mase, r2 "
        "or, for classes, accuracy, balanced_accuracy, f1, auc and log_loss",
    )
    alpha: float = _option(0.1, "LEVEL", "the level of the tests (default: 0.1)", gt=0, le=0.5)

    models: Objects | None = _option(None, "A,B", "the models, such as naive,rf,GWO-XGBoost")
    variants: Variants = _option({}, "", "named variants of models, for an ablation")
    tuners: Objects | None = _option(None, "A,B", "tune each model with each of these tuners")
    budget: int | None = _option(
        None, "N", "trials in each search (default: 30); 0 tunes nothing", ge=0, le=limits.BUDGET
    )
    params: dict[str, Parameters] = _option(
        {}, "MODEL.NAME=VALUE", "fix a parameter, or search a range such as svr.C=1..100"
    )
    seed: int = _option(0, "N", "the seed of all random choices (default: 0)", ge=0, lt=2**32)
    seeds: int | None = _option(
        None, "N", "run models that use random numbers N times", ge=1, le=limits.SEEDS
    )
    plugins: Paths = _option(
        (), "FILE", "a Python file that adds models or tuners; may be repeated"
    )

    until: str | None = _option(None, "PERIOD", "the last period to forecast")
    future: Any = _option(None, "FILE", "a table of the drivers' future values")
    scenarios: Any = _option(None, "FILE", "a scenarios file; or quartiles, extremes or forecast")
    growth: Rates = _option(
        {},
        "COLUMN=RATE",
        "a driver's growth per period: gdp=6.5%; Anhui:gdp=7% for one group; "
        "high/gdp=8% for a scenario",
    )
    total: bool = _option(False, "", "also forecast the sum of the groups")
    cap: float | None = _option(None, "VALUE", "give the chance that the target passes this value")
    coverage: float = _option(
        0.8, "SHARE", "the share of outcomes that an interval holds (default: 0.8)", gt=0, lt=1
    )

    out: Path | None = _option(None, "DIR", "the results folder (default: results/DATASET/TIME)")
    lang: Literal["en", "zh"] = _option("en", "", "the language of the verdict and the report")
    tracking: bool = _option(True, "", "do not log to MLflow")
    upload_rows: bool = _option(False, "", "let a remote MLflow server have your training rows")
    progress: bool = _option(True, "", "show no progress bar")

    jobs: int | None = _option(
        None, "N", "worker processes (default: one per core)", ge=1, le=limits.JOBS
    )
    timeout: float = _option(
        3600, "SECONDS", "the work allowed to each model and seed (default: 3600)", gt=0, le=1e6
    )
    scheduler: str | None = _option(None, "ADDRESS", "run on this Dask scheduler")
    cache: bool = _option(True, "", "do not reuse or keep finished folds")

    @field_validator("cv")
    @classmethod
    def _known_folds(cls, value: Any) -> Any:
        if value in FOLD_KINDS if isinstance(value, str) else hasattr(value, "split"):
            if isinstance(value, type):
                raise ValueError(f"give an instance, such as {value.__name__}(5)")
            return value
        raise ValueError(f"use {', '.join(FOLD_KINDS)} or, in Python, a scikit-learn splitter")

    @field_validator("holdout")
    @classmethod
    def _share_or_count(cls, value: float) -> float:
        if value > 1 and value % 1:
            raise ValueError("give a share below 1, such as 0.2, or a whole number")
        return value

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        """Validate options, turning the first fault into a message for the user."""
        given = {key.replace("-", "_"): value for key, value in options.items()}
        for key in given:
            if key not in cls.model_fields:
                raise unknown("setting", key, cls.model_fields)
        try:
            return cls(**{key: _plain(value) for key, value in given.items() if value is not None})
        except ValidationError as error:
            raise _explained(error.errors()[0]) from None

    @property
    def own_folds(self) -> Literal["holdout", "fold_column", "splitter"] | None:
        """How the user set the folds, if they did."""
        if not isinstance(self.cv, str):
            return "splitter"
        return "fold_column" if self.fold_column else "holdout" if self.holdout else None

    def record(self) -> dict[str, Any]:
        """The settings as plain JSON values. A Python object is recorded by its name."""
        objects = {"models": self.models, "tuners": self.tuners}
        named = {key: items and tuple(map(_label, items)) for key, items in objects.items()}
        named["variants"] = {  # type: ignore[assignment]
            name: variant.model_copy(update={"model": _label(variant.model)})
            for name, variant in self.variants.items()
        }
        return self.model_copy(update=named).model_dump(mode="json", fallback=_label)


def _plain(value: Any) -> Any:
    """A cell taken from a table, such as `table.year.max()`, as Python's own number or text."""
    if isinstance(value, date) or (hasattr(value, "to_timestamp") and not hasattr(value, "shape")):
        return str(value).removesuffix(" 00:00:00")
    return value.item() if getattr(value, "shape", None) == () else value


def _label(value: object) -> str:
    name = value if isinstance(value, str) else getattr(value, "name", None)
    return name if isinstance(name, str) else getattr(value, "__name__", type(value).__name__)


def _explained(fault: Mapping[str, Any]) -> InputError:
    option, *inside = map(str, fault["loc"])
    reason = fault["msg"].removeprefix("Value error, ")
    reason = reason[0].lower() + reason[1:]
    if option != "variants" or len(inside) < 2:
        return InputError(f"--{option.replace('_', '-')} cannot be {fault['input']!r}: {reason}.")
    variant, key = inside[:2]
    if fault["type"] == "extra_forbidden":
        return unknown(f"key of the variant {variant}", key, Variant.model_fields)
    if fault["type"] == "missing":
        return InputError(f'The variant {variant!r} needs a model, such as model = "svr".')
    return InputError(f"In the variant {variant!r}, {key} cannot be {fault['input']!r}: {reason}.")
