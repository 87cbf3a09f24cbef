"""`harness bench`: compare models under one protocol."""

from typing import Any

from harness.analysis.comparison import compare
from harness.commands.command import Command
from harness.engine.evaluation import Evaluation
from harness.engine.tables import Tables
from harness.messages import Message
from harness.outputs.explanations import formula_note
from harness.outputs.verdicts.bench import word_bench
from harness.protocol.study import Study
from harness.results import Results, scored
from harness.saved.document import describe


def bench(source: Any, **options: Any) -> Results:
    """Compare models on a built-in data set, a table file, an experiment file or a DataFrame.

    The options are those of the command line, with underscores: `bench(df, target="y", lags=2)`.
    """
    with Command("bench", source, options) as command:
        study = Study.of(command.dataset, command.settings)
        named = bool(study.settings.models or study.variants)
        evaluations = {
            entry.label: Evaluation(
                study, entry, with_final=named or entry.model.tags.explain_all_rows
            )
            for entry in command.entries(study)
        }
        every = list(evaluations.values())
        command.claim(study.dataset.name, every)
        command.evaluate(every)
        results = command.results(study, every)
        word_bench(results, compare(results))
        ranked = scored(results.leaderboard)["model"].tolist()
        first = [results.run.get("recommended") or label for label in ranked[:1]]
        formulas = [label for label in ranked if evaluations[label].entry.model.tags.formula]
        # Beside a model without a formula, the best one with a formula is kept too.
        rival = [] if set(first) & set(formulas) else formulas[:1]
        kept = [evaluations[label] for label in dict.fromkeys(first + ranked * named + rival)]
        _save(command, kept, results)
        if rival and rival[0] in results.saved:
            results.notes.append(formula_note(results, first[0], rival[0]))
        if "parameters" in results.tables:
            results.tables["parameters"] = Tables(study, every).parameters()
        return command.publish(results)


def _save(command: Command, evaluations: list[Evaluation], results: Results) -> None:
    """Keep these models as they are when tuned and fitted on all rows."""
    for each in evaluations:
        each.with_final = True
    command.evaluate([each for each in evaluations if each.final is None])
    for each in evaluations:
        label, final = each.entry.label, each.final
        assert final is not None
        try:
            if final.status == "ok":
                results.saved[label] = describe(each)
                continue
            reason = final.reason
        except TypeError as error:
            reason = error.args[0]
        results.notes.append(
            Message("{model} was not saved: {reason}.", model=label, reason=reason)
        )
