"""One file per command, each a short walk from data to outputs. This one lists their options."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from harness.errors import InputError, unknown


class CommandInfo(NamedTuple):
    job: str
    options: dict[str, str]  # by heading in --help, the names of settings
    examples: tuple[str, ...] = ()


_READING = {"reading the file": "sheet encoding decimal dates missing where"}
_TABLE = {
    "columns": "target time group sample features drop threshold task bounds focus "
    "train_until signs",
    **_READING,
    "features": "select gra_scaling lags form drivers driver_model",
}
_FOLDS = "cv folds inner_folds repeats horizon holdout fold_column"
_COMPARING = {
    "models": "models variants tuners budget params seed seeds plugins",
    **_TABLE,
    "folds and scores": f"{_FOLDS} metric alpha",
    "results": "out lang tracking upload_rows progress",
    "running": "jobs timeout scheduler cache",
}
_PLUGINS = {"models": "plugins"}

COMMANDS = {
    "bench": CommandInfo(
        "compare models on the same folds, and recommend one",
        _COMPARING | {"saved models": "coverage"},
        (
            "anhui_iswg",
            "waste.xlsx --target waste --models naive,ridge,pso-svr",
            "assays.csv --target heat --holdout 0.2 --metric rmse",
        ),
    ),
    "forecast": CommandInfo(
        "forecast the future, with intervals",
        {"the future": "until future scenarios growth total cap coverage"} | _COMPARING,
        ("anhui_iswg --until 2035", "waste.xlsx --target waste --until 2030 --growth gdp=5%"),
    ),
    "predict": CommandInfo(
        "score new rows with a saved model",
        {"intervals": "coverage"} | _READING | _PLUGINS,
        ("results/lab new_assays.csv > scored.csv",),
    ),
    "explain": CommandInfo(
        "show what drives a saved model, and its formula",
        {"results": "lang"} | _PLUGINS,
        ("results/lab", "results/lab --model xgboost"),
    ),
    "export": CommandInfo(
        "write a Word manuscript, with figures, LaTeX tables and the files to rerun it",
        {"results": "lang"},
        (
            "results/lab --out paper",
            "results/lab --out paper --models naive,rf,woa-lstm --lang zh",
        ),
    ),
    "inspect": CommandInfo(
        "show how a file is read",
        _TABLE | {"folds": f"{_FOLDS} seed"},
        ("waste.xlsx", "waste.xlsx --csv > clean.csv"),
    ),
    "duel": CommandInfo(
        "compare tuners, with the same number of trials for each",
        _COMPARING,
        ("anhui_msw --models svr --tuners tpe,pso,ssa --seeds 5",),
    ),
    "audit": CommandInfo(
        "show how much better each model looks when its evaluation leaks",
        _COMPARING,
        ("anhui_iswg --models rf,pso-svr",),
    ),
    "suite": CommandInfo(
        "rank models across many data sets",
        _COMPARING,
        ("anhui_iswg anhui_msw china_logistics --models drift,ridge,svr",),
    ),
    "models": CommandInfo("list the models", _PLUGINS),
    "tuners": CommandInfo("list the tuners", _PLUGINS),
    "datasets": CommandInfo("list the built-in data sets", {}),
    "check-model": CommandInfo(
        "check that a model, such as a plugin's, behaves well",
        _PLUGINS,
        ("huber --plugin examples/plugin_model.py",),
    ),
    "ui": CommandInfo("browse the runs in the MLflow UI", {}),
}


def options_of(command: str) -> set[str]:
    return {name for names in COMMANDS[command].options.values() for name in names.split()}


def check_options(command: str, options: Mapping[str, Any]) -> None:
    """Refuse a keyword that the command would ignore."""
    for key, value in options.items():
        name = key.replace("-", "_")
        if value is not None and name not in options_of(command):
            if users := [other for other in COMMANDS if name in options_of(other)]:
                raise InputError(f"{name} is an option of {users[0]}, not of {command}. Remove it.")
            raise unknown("setting", key, sorted(options_of(command)))
