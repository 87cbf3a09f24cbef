"""`harness audit`: how far the evaluations that papers use flatter each model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.analysis.audit import IN_SAMPLE, SHUFFLED, TUNED_ON_TEST, judge_audit
from harness.commands.run import Run
from harness.engine.gather import Gatherer
from harness.engine.record import results_of
from harness.engine.runner import Request
from harness.engine.study import Study
from harness.errors import InputError
from harness.protocol.folds import Fold
from harness.results import Results


def audit(source: Any, **options: Any) -> Results:
    """Score the models honestly, then in-sample, on shuffled rows and tuned on the test rows.

    The options are those of `bench`. The flattering scores are in `results.tables["audit"]` alone.
    """
    with Run("audit", source, options) as run:
        notes: list[str] = []
        honest = _honest(run, notes)
        entries = run.entries(honest)
        run.claim(honest.dataset.name, [honest], entries)
        studies = {
            IN_SAMPLE: _in_sample(honest),
            SHUFFLED: _shuffled(honest, notes),
            TUNED_ON_TEST: _tuned_on_test(honest),
        }
        evaluations = run.evaluate([Request(honest, entry) for entry in entries])
        results = results_of("audit", honest, evaluations)
        results.notes += notes
        ran = [each.entry for each in evaluations if each.trouble is None]
        requests = [
            (name, Request(study, entry))
            for name, study in studies.items()
            for entry in ran
            if study and (entry.tuned or name != TUNED_ON_TEST)
        ]
        done = list(zip(requests, run.evaluate([request for _, request in requests]), strict=True))
        flattering = {}
        for name, study in studies.items():
            if study and (own := [each for (kind, _), each in done if kind == name]):
                gatherer = Gatherer(study, own)
                flattering[name] = gatherer.leaderboard(), gatherer.predictions()
        judge_audit(results, flattering)
        return run.publish(results)


def _honest(run: Run, notes: list[str]) -> Study:
    study = Study.of(run.dataset, run.settings)
    if not study.plan.leaking:
        return study
    notes.append("--cv kfold leaks over time, so the honest scores use rolling origins instead.")
    run.settings = run.settings.model_copy(update={"cv": "rolling", "folds": None, "repeats": None})
    return Study.of(run.dataset, run.settings)


def _in_sample(study: Study) -> Study:
    """One fit on every row, tuned as a saved model is, and scored on those rows."""
    table, final = study.table, study.plan.final
    scored = study.recipe.usable(table)
    if study.settings.focus is not None:
        scored &= table.group == table.group[study.plan.folds[0].test[0]]
    return _with_folds(study, [Fold(final.train, np.flatnonzero(scored), inner=final.inner)])


def _shuffled(study: Study, notes: list[str]) -> Study | None:
    """Folds that ignore time and groups; None where rows have neither."""
    if study.recipe.cv == "kfold":
        return None
    changes = dict.fromkeys(["folds", "inner_folds", "horizon"]) | {
        "cv": "kfold",
        "repeats": 1,
        "drivers": "known",
        "form": study.recipe.form,
        "gra_scaling": study.recipe.gra_scaling,
    }
    try:
        return Study.of(study.dataset, study.settings.model_copy(update=changes))
    except InputError as error:
        notes.append(f"The shuffled evaluation was left out. {error}")
        return None


def _tuned_on_test(study: Study) -> Study:
    """The honest folds, with the one candidate that does best on all their test rows."""
    tests = tuple(replace(fold, inner=()) for fold in study.plan.folds)
    return _with_folds(study, [replace(fold, inner=tests) for fold in tests])


def _with_folds(study: Study, folds: Sequence[Fold]) -> Study:
    return replace(study, plan=replace(study.plan, folds=tuple(folds), leaking=True))
