"""`harness audit`: how far the evaluations that papers use flatter each model."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.analysis.audit import Practice, compare_practices
from harness.commands.command import Command
from harness.engine.evaluation import Evaluation
from harness.engine.tables import Tables
from harness.errors import InputError
from harness.messages import Message
from harness.outputs.verdicts.audit import word_audit
from harness.protocol.folds import Fold
from harness.protocol.study import Study
from harness.results import Results

_NO_FOLDS = dict.fromkeys(["folds", "repeats", "holdout", "fold_column"])


def audit(source: Any, **options: Any) -> Results:
    """Score the models honestly, then in-sample, on shuffled rows and tuned on the test rows.

    The options are those of `bench`. The leaking scores are in `results.tables["audit"]` alone.
    """
    with Command("audit", source, options) as command:
        notes: list[str] = []
        honest = _honest(command, notes)
        evaluations = [Evaluation(honest, entry) for entry in command.entries(honest)]
        command.claim(honest.dataset.name, evaluations)
        command.evaluate(evaluations)
        ran = [each.entry for each in evaluations if each.failure is None]
        studies = {
            Practice.IN_SAMPLE: _in_sample(honest),
            Practice.SHUFFLED: _shuffled(honest, notes),
            Practice.TUNED_ON_TEST: _tuned_on_test(honest),
        }
        leaking = {
            name: [Evaluation(study, e) for e in ran if e.tuned or name != Practice.TUNED_ON_TEST]
            for name, study in studies.items()
            if study
        }
        command.evaluate([each for own in leaking.values() for each in own])
        tables = {name: Tables(own[0].study, own) for name, own in leaking.items() if own}
        results = command.results(honest, evaluations)
        results.notes += notes
        reasons = (each.failure.reason for own in leaking.values() for each in own if each.failure)
        results.cell_messages |= {text: text for text in reasons if isinstance(text, Message)}
        scores = {name: (own.leaderboard(), own.predictions()) for name, own in tables.items()}
        word_audit(results, compare_practices(results, scores))
        return command.publish(results)


def _honest(command: Command, notes: list[str]) -> Study:
    study = Study.of(command.dataset, command.settings)
    if not study.plan.leaking:
        return study
    notes.append(
        Message("The folds that you asked for leak, so the honest scores use the usual ones.")
    )
    command.settings = command.settings.model_copy(update=_NO_FOLDS | {"cv": "auto"})
    return Study.of(command.dataset, command.settings)


def _in_sample(study: Study) -> Study:
    """One fit on every row, tuned as a saved model is, and scored on those rows."""
    table, final = study.table, study.plan.final
    scored = study.recipe.usable(table)
    if study.settings.focus is not None:
        scored &= table.group == table.group[study.plan.folds[0].test[0]]
    return study.with_folds([Fold(final.train, np.flatnonzero(scored), inner=final.inner)])


def _shuffled(study: Study, notes: list[str]) -> Study | None:
    """Folds that ignore time and groups; None where rows have neither."""
    if study.recipe.cv == "kfold":
        return None
    changes = _NO_FOLDS | {
        "inner_folds": None,
        "horizon": None,
        "metric": study.settings.metric if study.metric.on_fits else None,
        "cv": "kfold",
        "repeats": 1,
        "drivers": "known",
        "form": study.recipe.form,
        "gra_scaling": study.recipe.gra_scaling,
    }
    try:
        return Study.of(study.dataset, study.settings.model_copy(update=changes))
    except InputError as error:
        notes.append(Message("The shuffled evaluation was left out. {why}", why=str(error)))
        return None


def _tuned_on_test(study: Study) -> Study:
    """The honest folds, with the one candidate that does best on all their test rows."""
    tests = tuple(replace(fold, inner=(), shows_fit=False) for fold in study.plan.folds)
    return study.with_folds([replace(fold, inner=tests) for fold in tests])
