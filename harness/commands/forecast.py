"""`harness forecast`: the future, under scenarios and with intervals."""

from typing import Any

from harness.analysis.verdict import judge
from harness.commands.run import Run
from harness.engine.entries import Entry
from harness.engine.record import results_of
from harness.engine.runner import Evaluation, Request
from harness.engine.study import Study
from harness.errors import InputError
from harness.forecasting import notices, studies
from harness.forecasting.outlook import Outlook, outlook_for
from harness.forecasting.projection import Projection, tables_of
from harness.forecasting.scenarios import scenarios_for
from harness.forecasting.scope import scope_for
from harness.protocol.table import Table
from harness.results import Results

DEFAULT_MODEL = "ensemble"
SPREAD_SEEDS = 3  # a stochastic model's forecast is repeated this often, unless --seeds says


def forecast(source: Any, **options: Any) -> Results:
    """Forecast one series or a panel; `results.forecast` has a row per scenario and period.

    The options are those of the command line, with underscores. `future` may be a DataFrame, and
    `scenarios` a dictionary: `forecast(df, target="waste", until=2030, growth={"gdp": "5%"})`.
    """
    with Run("forecast", source, options) as run:
        dataset, settings = run.dataset, run.settings
        studies.check_forecastable(dataset, settings)
        table = Table.of(dataset)
        scope = scope_for(dataset, table, settings)
        outlooks = [
            outlook_for(scenario, dataset, table, scope, settings.driver_model)
            for scenario in scenarios_for(dataset, settings, scope.origin + 1)
        ]
        kinds = ["forecast" if each.forecasts_drivers else settings.drivers for each in outlooks]
        by_kind = {k: studies.backtest(dataset, settings, scope.steps, k) for k in set(kinds)}
        pasts = [by_kind[kind] for kind in kinds]
        aheads = [studies.future(pasts[0], each.dataset, scope) for each in outlooks]
        entries = run.entries(pasts[0], settings.models or [DEFAULT_MODEL])
        scope.require_drivers(any(entry.model.drivers == "given" for entry in entries))
        run.claim(dataset.name, [pasts[0], *aheads], entries)

        projections = _project(run, entries, outlooks, pasts, aheads)
        results = results_of("forecast", pasts[0], [_standing(own) for own in projections])
        judge(results)
        results.notes += scope.notes
        _report(results, projections)
        return run.publish(results)


def _project(
    run: Run, entries: list[Entry], outlooks: list[Outlook], pasts: list[Study], aheads: list[Study]
) -> list[list[Projection]]:
    """By model and scenario. Scenarios that share a backtest share its evaluation."""
    requests = {
        (id(study), entry.label): Request(study, entry, seeds=seeds)
        for group, seeds in ((pasts, None), (aheads, run.settings.seeds or SPREAD_SEEDS))
        for study in group
        for entry in entries
    }
    done = dict(zip(requests, run.evaluate(list(requests.values())), strict=True))
    return [
        [
            Projection(outlook, past, done[id(past), label], ahead, done[id(ahead), label])
            for outlook, past, ahead in zip(outlooks, pasts, aheads, strict=True)
        ]
        for label in (entry.label for entry in entries)
    ]


def _standing(projections: list[Projection]) -> Evaluation:
    """What the leaderboard shows: the first backtest, or whatever stopped a forecast."""
    stopped = (each.forecast for each in projections if each.forecast.trouble)
    return next(stopped, projections[0].tested)


def _report(results: Results, projections: list[list[Projection]]) -> None:
    """Forecast with the model that has the best backtest; keep the others as alternatives."""
    by_label = {own[0].label: own for own in projections}
    ranked = [by_label[label] for label in results.leaderboard["model"]]
    ranked = [own for own in ranked if not any(each.forecast.trouble for each in own)]
    if not ranked and not results.failed:
        board = results.leaderboard
        reasons = "; ".join(board["model"] + " " + board["reason"])
        raise InputError(f"No model can forecast this table: {reasons}. Try --models ensemble.")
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
