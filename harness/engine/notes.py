"""What goes beside the score tables: the study's facts, the notes, and the models' own tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from harness.engine.evaluation import Evaluation
from harness.messages import Message
from harness.protocol.study import Study
from harness.results.run import DatasetRecord, ProtocolRecord, StudyRecord
from harness.results.tables import SCHEMAS


def study_record(study: Study) -> StudyRecord:
    """The part of run.json that describes the data and the protocol."""
    dataset, settings, recipe, plan = study.dataset, study.settings, study.recipe, study.plan
    classes = study.table.classes
    return StudyRecord(
        fingerprint=dataset.fingerprint,
        task=dataset.task,
        dataset=DatasetRecord(
            name=dataset.name,
            title=dataset.title,
            rows=len(dataset.frame),
            target=dataset.target,
            unit=dataset.units.get(dataset.target),
            units=dict(dataset.units),
            time=dataset.time,
            group=dataset.group,
            features=list(dataset.features),
            classes=list(classes) or None,
            positive=classes[study.table.positive] if len(classes) == 2 else None,
            threshold=dataset.threshold,
            breaks=list(dataset.breaks),
        ),
        protocol=ProtocolRecord(
            cv=recipe.cv,
            given_by=settings.own_folds,
            folds=len(plan.folds),
            repeats=plan.repeats,
            inner_folds=max(len(fold.inner) for fold in plan.folds),
            horizon=plan.horizon,
            form=recipe.form,
            lags=recipe.lags,
            drivers=recipe.drivers,
            select=recipe.select,
            gra_scaling=recipe.gra_scaling,
            focus=settings.focus,
            metric=recipe.metric,
            alpha=settings.alpha,
            leaking=plan.leaking,
        ),
    )


def notes_on(study: Study, evaluations: Sequence[Evaluation]) -> list[str]:
    return [
        *study.dataset.notes,
        *study.plan.notes,
        *_on_the_metrics(study),
        *_on_the_models(evaluations),
        *_on_the_settings(study, evaluations),
    ]


def _on_the_metrics(study: Study) -> Iterator[Message]:
    table = study.table
    if not table.classes and (study.truth.actual == 0).any():
        yield Message("MAPE is undefined, because a scored target is zero.")
    if not table.classes and study.plan.leaking and table.period is not None:
        yield Message("On shuffled periods, skill is measured against the training mean.")
    if table.classes and study.settings.metric is None and study.metric.name != "accuracy":
        yield Message(
            "Some classes are much rarer than others, so accuracy would favour always giving the "
            "commonest class. Models are ranked by {metric} instead; --metric changes this.",
            metric=study.metric.label,
        )
    if len(table.classes) == 2:
        name, threshold = str(table.classes[table.positive]), study.dataset.threshold
        if threshold is not None:
            name = f"{'≤' if table.positive else '>'} {threshold:g}"
        yield Message("F1 is the score for finding the class '{name}'.", name=name)


def _on_the_models(evaluations: Sequence[Evaluation]) -> Iterator[Message]:
    models = defaultdict(list)
    for each in (each for each in evaluations if each.failure is None):
        notes = {note for _, _, result in each.successes() for note in result.notes}
        for note in sorted({*notes, *_on_the_search(each)}):
            models[note].append(each.entry.label)
    for note, names in models.items():
        yield Message("{models:99}: {note}", models=names, note=note)


def _on_the_search(each: Evaluation) -> Iterator[Message]:
    """A name such as woa-lstm does not say what is searched."""
    entry, searched = each.entry, each.results[0][len(each.study.plan.folds) - 1].searched
    if entry.label == entry.model.name or entry.variant or "+" in entry.label:
        return
    if entry.start not in (None, "none"):
        yield Message(
            "{tuner} searched the starting weights of {model}.",
            tuner=entry.start,
            model=entry.base,
        )
    elif searched and entry.names_tuner:
        yield Message(
            "{tuner} searched these parameters of {model}: {names:99}.",
            tuner=entry.tuner.name,
            model=entry.base,
            names=list(searched),
        )


def _on_the_settings(study: Study, evaluations: Sequence[Evaluation]) -> Iterator[Message]:
    if any(each.recipe.selection.relational for each in evaluations):
        yield Message(
            "Grey relational grades (ρ = 0.5) depend on how the columns are scaled. This run "
            "used --gra-scaling {scaling}; another scaling may rank the features differently.",
            scaling=study.recipe.gra_scaling,
        )
    entries = [each.entry for each in evaluations]
    used = {key for entry in entries for key in entry.given_as}
    if idle := sorted(study.settings.params.keys() - used):
        yield Message("Parameters were given for {models:99}, which did not run.", models=idle)
    for entry in entries:
        if entry.base in study.settings.params and not entry.given_as:
            yield Message(
                "The parameters for {base} do not apply to {model}. To set them there too, give "
                "them for {model} as well.",
                base=entry.base,
                model=entry.label,
            )
        if entry.ranges and not entry.tuned:
            yield Message(
                "{model} was not tuned, so its range for {names} was not searched.",
                model=entry.label,
                names=list(entry.ranges),
            )


def explained_tables(evaluations: Sequence[Evaluation]) -> dict[str, pd.DataFrame]:
    """What the models' `explain()` returned, at the first seed: by fold, or on all rows."""
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for each in (each for each in evaluations if each.failure is None):
        for name, record in _explained(each):
            tables[_own_name(name)].append({"model": None} | record | {"model": each.entry.label})
    return {name: pd.DataFrame(records) for name, records in tables.items()}


def _explained(each: Evaluation) -> Iterator[tuple[str, dict[str, Any]]]:
    tags = each.entry.model.tags
    if not tags.explain_all_rows:
        for _, at, result in (found for found in each.successes() if found[0] == 0):
            for name, records in result.tables.items():
                yield from ((name, {"fold": at} | record | {"fold": at}) for record in records)
    elif each.final:
        for name, records in each.final.tables.items():
            stable = name in tags.stable_tables
            yield from ((name, record) for record in (_stable(each, name) if stable else records))


def _stable(each: Evaluation, name: str) -> Iterator[dict[str, Any]]:
    """Each record with the share of folds that gave it, and whether the fit on all rows did."""
    assert each.final is not None
    folds = [result for _, _, result in each.successes()]
    counts = Counter(tuple(record.items()) for r in folds for record in r.tables.get(name, []))
    final = {tuple(record.items()) for record in each.final.tables[name]}
    for items in sorted({*counts, *final}, key=lambda items: (-counts[items], items)):
        yield dict(items) | {"stability": counts[items] / len(folds), "final": items in final}


def _own_name(name: str) -> str:
    """A name that is safe for a file, and that is not one of the harness's own tables."""
    plain = re.sub(r"[^\w\- ]", "_", name)[:100] or "table"
    ours = SCHEMAS.get(plain.lower())
    return f"model_{plain}" if ours and not (ours.from_models and plain == ours.name) else plain
