"""`harness forecast`: the future, under scenarios and with intervals."""

from typing import Any

from harness.analysis.comparison import compare
from harness.commands.command import Command
from harness.data.dataset import Dataset
from harness.engine.evaluation import Evaluation
from harness.errors import InputError
from harness.forecasting.checks import choose, findings_of
from harness.forecasting.drivers import futures_for
from harness.forecasting.findings import Findings
from harness.forecasting.projection import Projection, Studies, tables_of
from harness.forecasting.scenarios import scenarios_for
from harness.forecasting.scope import scope_for
from harness.forecasting.totals import Total
from harness.models import FORECASTER
from harness.outputs.verdicts.bench import word_bench
from harness.outputs.verdicts.forecast import word_forecast
from harness.results import Results
from harness.settings import Settings


def forecast(source: Any, **options: Any) -> Results:
    """Forecast one series or a panel; `results.forecast` has a row per scenario and period.

    The options are those of the command line, with underscores. `future` may be a DataFrame, and
    `scenarios` a dictionary: `forecast(df, target="waste", until=2030, growth={"gdp": "5%"})`.
    """
    with Command("forecast", source, options) as command:
        dataset, settings = command.dataset, command.settings
        _check_forecastable(dataset, settings)
        scope = scope_for(dataset, settings)
        total = Total.of(scope, settings) if settings.total else None
        futures = futures_for(scenarios_for(scope, settings), scope, settings.driver_model)
        studies = Studies(dataset, settings, futures)
        entries = command.entries(studies.scored, [FORECASTER])
        scope.require_drivers(any(entry.model.drivers == "given" for entry in entries))

        models = {entry.label: studies.projections(entry) for entry in entries}
        forecasts = dict.fromkeys(each.forecast for own in models.values() for each in own)
        work = [*map(studies.on_leaderboard, entries), *(each.evaluation for each in forecasts)]
        command.claim(dataset.name, work)
        command.evaluate(work)
        # Only now is it known which models gave no intervals of their own.
        more = (backtest for each in forecasts for backtest in each.backtests.values())
        command.evaluate([each for each in dict.fromkeys(more) if each not in work])

        shown = [_failure(models[each.label]) or studies.on_leaderboard(each) for each in entries]
        results = command.results(studies.scored, shown)
        word_bench(results, compare(results))
        word_forecast(results, _add_forecast(results, models, total, settings))
        return command.publish(results)


def _check_forecastable(dataset: Dataset, settings: Settings) -> None:
    if dataset.time is None:
        raise InputError(
            "A forecast needs a time column. Name one with --time; for unordered rows, use "
            "`harness bench` and then `harness predict`."
        )
    if dataset.classes:
        raise InputError(
            f"A forecast needs a numeric target, and {dataset.target} is treated as classes. "
            "Use `harness bench` and then `harness predict`."
        )
    if settings.cv not in ("auto", "rolling"):
        raise InputError(
            f"A forecast is backtested on rolling folds. Leave out --cv {settings.cv}."
        )


def _failure(projections: list[Projection]) -> Evaluation | None:
    """Whatever stopped a model's forecast. The leaderboard shows it in place of the backtest."""
    evaluations = (each.forecast.evaluation for each in projections)
    return next((each for each in evaluations if each.failure), None)


def _add_forecast(
    results: Results, models: dict[str, list[Projection]], total: Total | None, settings: Settings
) -> Findings | None:
    """Choose one model, and keep the other models' forecasts as alternatives."""
    board = results.leaderboard
    able = board[[_failure(models[label]) is None for label in board["model"]]]
    results.run["recommended"] = results.run["expected_mape"] = None
    if able.empty and not results.failed:
        reasons = "; ".join(board["model"] + " " + board["reason"])
        raise InputError(f"No model can forecast this table: {reasons}. Try --models {FORECASTER}.")
    if able.empty:
        return None
    label, choice = choose(able, FORECASTER)
    chosen, others = models[label], [models[name] for name in able["model"] if name != label]
    alternatives = [each for own in others for each in own]
    results.tables |= tables_of(chosen, alternatives, total.members if total else None)
    summed = None
    if total:
        results.tables["totals"], summed = total.add_up(chosen, settings)
    scores = able.set_index("model").loc[label]
    found = findings_of([chosen, *others], choice, FORECASTER, scores, summed)
    results.run["recommended"] = label
    results.run["expected_mape"] = found.scenarios[0].expected_mape
    results.run["forecast"] = {
        "model": label,
        "expected_mape": {each.name: each.expected_mape for each in found.scenarios},
        "interval": "backtest" if False in chosen[0].forecast.backtests else "model",
    }
    return found
