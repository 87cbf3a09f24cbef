"""`harness bench`: compare models under one protocol."""

from typing import Any

from harness.analysis.standing import scored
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
        named = bool(run.settings.models)
        evaluations = run.evaluate(
            [Request(study, entry, final=named or entry.model.explains) for entry in entries]
        )
        results = results_of("bench", study, evaluations)
        judge(results)
        by_label = {each.entry.label: each for each in evaluations}
        ranked = [by_label[label] for label in scored(results.leaderboard)["model"]]
        _save(run, study, ranked if named else ranked[:1], results)
        results.tables |= explanations([each for each in ranked if each.entry.model.explains])
        return run.publish(results)


def _save(run: Run, study: Study, evaluations: list[Evaluation], results: Results) -> None:
    """Keep these models as they are when tuned and fitted on all rows."""
    for each in evaluations:
        label = each.entry.label
        final = each.final or run.evaluate([Request(study, each.entry, [], 1, final=True)])[0].final
        assert final is not None
        if final.status != "ok":
            results.notes.append(f"{label} could not be fitted on all rows: {final.reason}.")
            continue
        try:
            results.saved[label] = describe(study, each, final)
        except TypeError as reason:
            results.notes.append(f"{label} was not saved: {reason}.")
