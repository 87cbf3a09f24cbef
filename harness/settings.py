"""The one validated object that options, experiment files and Python arguments all fill."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from harness import limits
from harness.errors import InputError, unknown


def _as_tuple(value: Any) -> Any:
    """Lists may be typed with commas, and one item needs no list."""
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(",") if item.strip())
    if isinstance(value, Path) or hasattr(value, "fit") or hasattr(value, "name"):
        return tuple(value) if hasattr(value, "tolist") else (value,)
    return value


def _as_columns(value: Any) -> Any:
    """Column names may hold commas, so only the data layer, which knows them, can split."""
    return (value,) if isinstance(value, str) else value


def _as_paths(value: Any) -> Any:
    return (value,) if isinstance(value, str | Path) else value


def _as_mapping(value: Any) -> Any:
    """Accept 'name=value' items, as the command line gives them."""
    if isinstance(value, Mapping):
        return value
    items = [value] if isinstance(value, str) else value
    pairs = [pair for item in items for pair in re.findall(r"(.+?)=([^,=]+)(?:,|$)", str(item))]
    if len(pairs) < len(items):
        raise ValueError("write each item as COLUMN=VALUE")
    return {name.strip(): text.strip() for name, text in pairs}


def _as_texts(value: Any) -> Any:
    return (value,) if isinstance(value, int | float) else _as_tuple(value)


def _as_conditions(value: Any) -> Any:
    """COLUMN=VALUE items. In Python and TOML, also a table from columns to values or lists."""
    if not isinstance(value, Mapping):
        return _as_columns(value)
    lists = {
        name: kept if isinstance(kept, list | tuple) else [kept] for name, kept in value.items()
    }
    return [f"{name}={item}" for name, kept in lists.items() for item in kept]


def _as_joined(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
Conditions = Annotated[tuple[str, ...], BeforeValidator(_as_conditions)]
Joined = Annotated[str, BeforeValidator(_as_joined)]
Columns = Annotated[tuple[str, ...], BeforeValidator(_as_columns)]
Names = Annotated[tuple[Any, ...], BeforeValidator(_as_tuple)]
Paths = Annotated[tuple[Path, ...], BeforeValidator(_as_paths)]
Rates = Annotated[dict[str, float | str], BeforeValidator(_as_mapping)]
Signs = Annotated[dict[str, Literal["+", "-", "any"]], BeforeValidator(_as_mapping)]


def _option(default: Any, description: str, **constraints: Any) -> Any:
    return Field(default, description=description, **constraints)


class Settings(BaseModel):
    """Every option. None means "decide from the data"; the results record what was decided."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    # Reading, and the columns' roles
    sheet: str | None = _option(None, "the workbook's sheet, by name")
    encoding: str | None = _option(None, "the text encoding, if it is detected wrongly")
    decimal: Literal[".", ","] | None = _option(None, "the decimal mark, if it is ambiguous")
    dates: Literal["day-first", "month-first"] | None = _option(None, "how to read 01/02/2024")
    missing: Texts = _option((), "more spellings of a missing cell, such as -99.99")
    where: Conditions = _option((), "COLUMN=VALUE: keep only these rows; may repeat")
    target: str | None = _option(None, "the column to predict")
    time: str | None = _option(None, "the column of periods; 'none' for unordered rows")
    group: Joined | None = _option(None, "the columns that name a region or series; or 'none'")
    sample: str | None = _option(None, "the column that names a sample measured twice; or 'none'")
    features: Columns | None = _option(None, "the columns to learn from; 'all' or 'none'")
    drop: Columns = _option((), "columns not to learn from")
    threshold: float | None = _option(None, "turn the target into the class 'at most X'")
    task: Literal["regression", "classification"] | None = _option(
        None, "by default a text target is classified and a numeric one regressed"
    )
    focus: str | None = _option(None, "train on every group, score this one")
    train_until: str | None = _option(None, "the last period to learn from")

    # Features
    select: str | None = _option(None, "gra:0.8, gra-top:3, corr:5 or pca:3, inside each fold")
    gra_scaling: Literal["first", "mean", "range"] | None = _option(
        None, "how relational analysis scales a column (first over time, otherwise range)"
    )
    lags: int = _option(0, "past targets to use as features", ge=0, le=limits.LAGS)
    form: Literal["growth", "level"] | None = _option(
        None, "what table models learn over time (growth)"
    )
    drivers: Literal["known", "forecast"] = _option(
        "known", "give models the test period's true drivers, or forecasts of them"
    )
    driver_model: Literal["damped", "gm11"] = _option("damped", "what forecasts the drivers")
    signs: Signs = _option({}, "COLUMN=+ or COLUMN=-: the direction of a driver's effect")

    # Folds
    cv: Literal["auto", "rolling", "group", "kfold"] = _option("auto", "the kind of folds")
    folds: int | None = _option(None, "origins (up to 8) or folds (5)", ge=1, le=limits.FOLDS)
    inner_folds: int | None = _option(None, "folds for tuning (up to 3)", ge=1, le=limits.FOLDS)
    repeats: int | None = _option(None, "repeats of k-fold (1 to 3)", ge=1, le=limits.REPEATS)
    horizon: int | None = _option(None, "steps ahead (1)", ge=1, le=limits.HORIZON)

    # Scores
    metric: str | None = _option(None, "what models are tuned, ranked and tested by")
    alpha: float = _option(0.1, "the level of the tests and ties", gt=0, le=0.5)

    # Models
    models: Names | None = _option(None, "exactly these rows, such as naive,rf,xgboost+ssa")
    tuners: Names | None = _option(None, "the tuners that duel")
    budget: int | None = _option(
        None, "evaluations per search; 0 tunes nothing", ge=0, le=limits.BUDGET
    )
    params: dict[str, dict[str, Any]] = _option({}, "MODEL.NAME=VALUE: fix a model's parameter")
    seed: int = _option(0, "the seed that all others derive from", ge=0, lt=2**32)
    seeds: int | None = _option(None, "repeats of the stochastic models", ge=1, le=limits.SEEDS)

    # Forecasts
    until: str | None = _option(None, "the last period to forecast")
    future: Any = _option(None, "a table of the drivers' future values")
    scenarios: Any = _option(None, "a scenarios file, or quartiles, extremes or forecast")
    growth: Rates = _option({}, "COLUMN=RATE: a driver's growth per period, such as gdp=6.5%")
    coverage: float = _option(0.8, "the share of outcomes an interval should hold", gt=0, lt=1)

    # Running
    jobs: int | None = _option(None, "worker processes (one per core)", ge=1, le=limits.JOBS)
    timeout: float = _option(3600, "seconds of work allowed to each model and seed", gt=0, le=1e6)
    scheduler: str | None = _option(None, "a Dask scheduler's address")
    plugins: Paths = _option((), "a Python file that adds models or tuners; may repeat")
    out: Path | None = _option(None, "the results folder (results/DATASET/TIME)")
    cache: bool = _option(True, "neither reuse nor keep finished folds")
    tracking: bool = _option(True, "do not log to MLflow")
    upload_rows: bool = _option(False, "let a remote MLflow server have your training rows")
    progress: bool = _option(True, "show no progress bar")

    @field_validator("select")
    @classmethod
    def _known_selection(cls, value: str | None) -> str | None:
        if value is None or value == "none":
            return None
        if not re.fullmatch(r"gra:(0?\.\d+|0|1(\.0+)?)|(gra-top|corr|pca):[1-9]\d*", value):
            raise ValueError("use gra:GRADE (0 to 1), gra-top:COUNT, corr:COUNT or pca:COUNT")
        return value

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        """Validate options, turning the first fault into a message for the user."""
        given = {key.replace("-", "_"): value for key, value in options.items()}
        for key in given:
            if key not in cls.model_fields:
                raise unknown("setting", key, cls.model_fields)
        try:
            return cls(**{key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            option = str(fault["loc"][0]).replace("_", "-")
            reason = fault["msg"].removeprefix("Value error, ")
            reason = reason[0].lower() + reason[1:]
            raise InputError(f"--{option} cannot be {fault['input']!r}: {reason}.") from None

    def record(self) -> dict[str, Any]:
        """The settings as plain JSON values."""
        return self.model_dump(mode="json", fallback=_label)


def _label(value: object) -> str:
    name = getattr(value, "name", None)
    return name if isinstance(name, str) else type(value).__name__
