"""`harness forecast`: the future, under scenarios and with intervals."""

from typing import Any

from harness.analysis.verdict import judge
from harness.commands.command import Command
from harness.data.dataset import Dataset
from harness.engine.entries import Entry
from harness.engine.evaluation import Evaluation
from harness.errors import InputError
from harness.forecasting import notices
from harness.forecasting.outlook import Outlook, outlook_for
from harness.forecasting.projection import Projection, tables_of
from harness.forecasting.scenarios import scenarios_for
from harness.forecasting.scope import scope_for
from harness.models import FORECASTER
from harness.protocol.study import Study
from harness.protocol.table import Table
from harness.results import Results
from harness.settings import Settings

SPREAD_SEEDS = 3  # a stochastic model's forecast is repeated this often, unless --seeds says


def forecast(source: Any, **options: Any) -> Results:
    """Forecast one series or a panel; `results.forecast` has a row per scenario and period.

    The options are those of the command line, with underscores. `future` may be a DataFrame, and
    `scenarios` a dictionary: `forecast(df, target="waste", until=2030, growth={"gdp": "5%"})`.
    """
    with Command("forecast", source, options) as command:
        dataset, settings = command.dataset, command.settings
        _check_forecastable(dataset, settings)
        table = Table.of(dataset)
        scope = scope_for(dataset, table, settings)
        outlooks = [
            outlook_for(scenario, dataset, table, scope, settings.driver_model)
            for scenario in scenarios_for(dataset, settings, scope.origin + 1)
        ]
        kinds = ["forecast" if each.forecasts_drivers else settings.drivers for each in outlooks]
        by_kind = {
            kind: Study.of(dataset, settings.model_copy(update={"drivers": kind}), scope.steps)
            for kind in set(kinds)
        }
        pasts = [by_kind[kind] for kind in kinds]
        aheads = [pasts[0].ahead(each.dataset, scope.origin, scope.asked) for each in outlooks]
        entries = command.entries(pasts[0], [FORECASTER])
        scope.require_drivers(any(entry.model.drivers == "given" for entry in entries))
        projections = [_projections(entry, outlooks, pasts, aheads) for entry in entries]
        every = [e for own in projections for each in own for e in (each.tested, each.forecast)]
        command.claim(dataset.name, every)
        command.evaluate(list(dict.fromkeys(every)))

        results = command.results(pasts[0], [_shown(own) for own in projections])
        judge(results)
        results.notes += scope.notes
        _report(results, projections)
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


def _projections(
    entry: Entry, outlooks: list[Outlook], pasts: list[Study], aheads: list[Study]
) -> list[Projection]:
    """One for each scenario. Scenarios that share a backtest share its evaluation."""
    tested = {id(past): Evaluation(past, entry) for past in pasts}
    seeds = pasts[0].settings.seeds or SPREAD_SEEDS
    return [
        Projection(outlook, past, tested[id(past)], ahead, Evaluation(ahead, entry, seeds))
        for outlook, past, ahead in zip(outlooks, pasts, aheads, strict=True)
    ]


def _shown(projections: list[Projection]) -> Evaluation:
    """What the leaderboard shows: the first backtest, or whatever stopped a forecast."""
    stopped = (each.forecast for each in projections if each.forecast.failure)
    return next(stopped, projections[0].tested)


def _report(results: Results, projections: list[list[Projection]]) -> None:
    """Forecast with the model that has the best backtest; keep the others as alternatives."""
    by_label = {own[0].label: own for own in projections}
    ranked = [by_label[label] for label in results.leaderboard["model"]]
    ranked = [own for own in ranked if not any(each.forecast.failure for each in own)]
    if not ranked and not results.failed:
        board = results.leaderboard
        reasons = "; ".join(board["model"] + " " + board["reason"])
        raise InputError(f"No model can forecast this table: {reasons}. Try --models {FORECASTER}.")
    results.run["expected_mape"] = ranked[0][0].expected_mape if ranked else None
    if not ranked:
        results.verdict = ["No model gave a forecast. The leaderboard says why."]
        return
    chosen, comparison = ranked[0], results.verdict[:1] if len(ranked) > 1 else []
    results.tables |= tables_of(ranked)
    results.verdict = [*notices.verdict(chosen, len(ranked) - 1), *comparison]
    results.notes += [
        *notices.notes(chosen),
        *(n for own in ranked[1:] for n in notices.crossings(own)),
    ]
    results.run["forecast"] = {
        "model": chosen[0].label,
        "expected_mape": {each.outlook.scenario.name: each.expected_mape for each in chosen},
    }
