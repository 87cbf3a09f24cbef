"""`harness bench`: compare models under one protocol."""

from typing import Any

from harness.analysis.verdict import judge
from harness.commands.run import Run
from harness.engine.gather import explanations
from harness.engine.record import results_of
from harness.engine.runner import Evaluation, Request
from harness.engine.study import Study
from harness.forecasting.document import describe
from harness.results import Results


def bench(source: Any, **options: Any) -> Results:
    """Compare models on a built-in data set, a table file, an experiment file or a DataFrame.

    The options are those of the command line, with underscores: `bench(df, target="y", lags=2)`.
    """
    with Run("bench", source, options) as run:
        study = Study.of(run.dataset, run.settings)
        entries = run.entries(study)
        run.claim(study.dataset.name, [study], entries)
        evaluations = run.evaluate([Request(study, entry) for entry in entries])
        results = results_of("bench", study, evaluations)
        judge(results)
        _fit_on_all_rows(run, study, evaluations, results)
        return run.publish(results)


def _fit_on_all_rows(
    run: Run, study: Study, evaluations: list[Evaluation], results: Results
) -> None:
    """Save the winner, or the models that were asked for, and have models explain themselves."""
    scored = {each.entry.label: each for each in evaluations if each.trouble is None}
    ranked = [label for label in results.leaderboard["model"] if label in scored]
    to_save = ranked if run.settings.models else ranked[:1]
    wanted = [
        scored[name] for name in ranked if name in to_save or scored[name].entry.model.explains
    ]
    finals = run.evaluate([Request(study, each.entry, [study.plan.final], 1) for each in wanted])
    explained = []
    for each, final in zip(wanted, finals, strict=True):
        label, outcome = each.entry.label, final.seeds[0][0]
        if outcome.status != "ok":
            results.notes.append(f"{label} could not be fitted on all rows: {outcome.reason}.")
            continue
        if each.entry.model.explains:
            explained.append((each, outcome))
        if label in to_save:
            try:
                results.saved[label] = describe(study, each, outcome)
            except TypeError as reason:
                results.notes.append(f"{label} was not saved: {reason}.")
    results.tables |= explanations(explained)
