"""Puts a study's tables together with the facts and notes that say how they came about."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from harness.engine.gather import Gatherer
from harness.engine.runner import Evaluation
from harness.engine.study import Study
from harness.results import Results


def results_of(command: str, study: Study, evaluations: Sequence[Evaluation]) -> Results:
    dataset = study.dataset
    return Results(
        command,
        dataset.name,
        Gatherer(study, evaluations).tables(),
        facts(study),
        notes=[*dataset.notes, *study.plan.notes, *_notes(study, evaluations)],
        cautions=list(dataset.cautions),
    )


def facts(study: Study) -> dict[str, Any]:
    """The part of run.json that describes the data and the protocol."""
    dataset, recipe, plan = study.dataset, study.recipe, study.plan
    return {
        "fingerprint": dataset.fingerprint,
        "task": dataset.task,
        "dataset": {
            "name": dataset.name,
            "title": dataset.title,
            "rows": len(dataset.frame),
            "target": dataset.target,
            "unit": dataset.units.get(dataset.target),
            "time": dataset.time,
            "group": dataset.group,
            "features": list(dataset.features),
            "classes": list(dataset.classes) if dataset.classes else None,
            "threshold": dataset.threshold,
            "breaks": list(dataset.breaks),
        },
        "protocol": {
            "cv": recipe.cv,
            "folds": len(plan.folds),
            "repeats": plan.repeats,
            "inner_folds": max(len(fold.inner) for fold in plan.folds),
            "horizon": plan.horizon,
            "form": recipe.form,
            "lags": recipe.lags,
            "drivers": recipe.drivers,
            "select": recipe.select,
            "gra_scaling": recipe.gra_scaling,
            "focus": study.settings.focus,
            "leaking": plan.leaking,
        },
    }


def _notes(study: Study, evaluations: Sequence[Evaluation]) -> list[str]:
    models = defaultdict(list)
    for each in evaluations:
        outcomes = (outcome for seed in each.seeds for outcome in seed.values())
        for note in sorted({note for outcome in outcomes for note in outcome.notes}):
            if each.trouble is None:
                models[note].append(each.entry.label)
    notes = [
        f"{'Each of ' * (len(names) > 1)}{', '.join(names)} {note}."
        for note, names in models.items()
    ]
    table, recipe = study.table, study.recipe
    if not table.classes and any((table.y[fold.test] == 0).any() for fold in study.plan.folds):
        notes.append("MAPE is undefined, because a scored target is zero.")
    if recipe.select and recipe.select.startswith("gra"):
        scaling = "its range"
        if recipe.gra_scaling != "range":
            scaling = f"its {recipe.gra_scaling} value (or, if that is zero, its range)"
        notes.append(
            f"Relational grades (ρ = 0.5) scale each column by {scaling}; --gra-scaling changes "
            "this, and may change the ranking."
        )
    if study.plan.leaking and not table.classes:
        notes.append("On shuffled periods, skill is measured against the training mean.")
    running = {name for each in evaluations for name in (each.entry.label, each.entry.model.name)}
    if idle := sorted(study.settings.params.keys() - running):
        notes.append(f"Parameters were given for {', '.join(idle)}, which did not run.")
    return notes
