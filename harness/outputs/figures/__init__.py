"""Every figure, drawn once with matplotlib for the report, notebooks and exports."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from harness.errors import InputError, unknown
from harness.outputs import facts
from harness.outputs.figures import (
    errors,
    explanation,
    features,
    forecast,
    network,
    predictions,
    scores,
    tuning,
)
from harness.outputs.figures.chart import MILLIMETRE, Chart
from harness.outputs.files import load_results
from harness.outputs.language import speaking
from harness.results import Results

# How many models are drawn in detail: as a rule, all if no more were named, and with the user's own
FEATURED, NAMED, MOST = 3, 6, 12
# From the results and the models to draw in detail, to the charts that apply.
Drawing = Callable[[Results, list[str]], list[Chart]]

# By topic, which is a section of the report.
DRAWINGS: dict[str, list[Drawing]] = {
    "forecast": [forecast.fans],
    "audit": [scores.honest_and_leaking],
    "ranks": [scores.critical_difference, scores.ranks_by_data_set],
    "leaderboard": [scores.leaderboard],
    "duel": [tuning.duel_curves, tuning.overtuning, tuning.wins],
    "predictions": [
        predictions.fitted_and_tested,
        predictions.over_time,
        predictions.against_actual,
        predictions.confusion,
        predictions.roc,
    ],
    "errors": [
        predictions.residuals,
        errors.taylor,
        errors.error_distributions,
        errors.by_step,
        errors.over_time,
    ],
    "groups": [forecast.by_group, errors.by_group],
    "tuning": [tuning.searches, tuning.convergence],
    "features": [features.grades, features.importances],
    "explanation": [explanation.of_models, explanation.correlations],
    "networks": [network.graphs],
}
_OF_A_SUITE = ("ranks",)  # other figures would mix its data sets' units


def figures(
    results: Results | Path | str,
    models: Iterable[str] | str | None = None,
    width: float | None = None,
    lang: str | None = None,
) -> dict[str, Figure]:
    """The report's figures by name, as matplotlib figures that you can restyle and save.

    `results` may be a results folder. `models` chooses who is shown. `width` is in millimetres;
    by default it is that of one or two columns of a journal. `lang` is by default the run's.
    """
    if not isinstance(results, Results):
        results = load_results(results)
    if width is not None and not 60 <= width <= 1000:
        raise InputError(f"width is {width}. Give it in millimetres, from 60 to 1000.")
    if lang not in (None, "en", "zh"):
        raise unknown("language", str(lang), ["en", "zh"])
    with speaking(lang or results.run["settings"]["lang"]):
        found = charts(results, models)
    return {chart.name: chart.figure(width and width * MILLIMETRE) for chart in found}


def charts(results: Results, models: Iterable[str] | str | None = None) -> list[Chart]:
    """Every chart that applies, in reading order and in the language that is being spoken."""
    return [chart for found in charts_by_topic(results, models).values() for chart in found]


def charts_by_topic(
    results: Results, models: Iterable[str] | str | None = None
) -> dict[str, list[Chart]]:
    if models is not None:
        results = only(results, models)
    shown = featured(results) if models is None else facts.ranked(results, results.leaderboard)
    warning = facts.leak_warning(results)
    return {
        topic: [
            replace(chart, warning=warning)
            for draw in DRAWINGS[topic]
            for chart in draw(results, shown)
        ]
        for topic in (_OF_A_SUITE if results.command == "suite" else DRAWINGS)
    }


def featured(results: Results) -> list[str]:
    """The best, the recommended model, the best baseline, and the user's own. Best first."""
    board = facts.scored(results)
    models = facts.ranked(results, board)
    asked = results.run["settings"]["models"]
    if len(models) <= (NAMED if asked else FEATURED + 1):
        return models
    baseline = list(board["model"][board["family"] == "baseline"])[:1]
    wanted = [models[0], results.run.get("recommended"), *baseline, *models]
    chosen = [model for model in dict.fromkeys(wanted) if model in models][:FEATURED]
    if results.command != "duel":  # where every row is a hybrid
        chosen += list(board["model"][board["own"].eq(True)]) if "own" in board else []
    return sorted([*dict.fromkeys(chosen)][:MOST], key=models.index)


def only(results: Results, models: Iterable[str] | str) -> Results:
    """The results without the other models' rows. A forecast stays, whichever model made it."""
    known = facts.ranked(results, results.leaderboard)
    if isinstance(models, str):
        models = [models] if models in known else re.split(r",(?![^([]*[)\]])", models)
    by_spelling = {name.casefold(): name for name in known}
    names = []
    for name in filter(None, map(str.strip, models)):
        if name.casefold() not in by_spelling:
            raise unknown("scored model", name, known)
        names.append(name if name in known else by_spelling[name.casefold()])
    if not names:
        raise InputError(f"Name at least one model to show, from {', '.join(known)}.")
    tables = {}
    for name, table in results.tables.items():
        columns = table.columns.intersection(["model", "model_a", "model_b"])
        keeps = name == "forecast" or columns.empty
        tables[name] = table if keeps else table[table[columns].isin(names).all(axis=1)]
    return replace(results, tables=tables)
