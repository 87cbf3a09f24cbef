"""`harness duel`: tuners against each other, on the same models, folds and exact budgets."""

from dataclasses import replace
from typing import Any, NamedTuple

from harness.analysis.duel import compare_tuners
from harness.commands.command import Command
from harness.engine.entries import Entries, Entry
from harness.engine.evaluation import Evaluation
from harness.errors import InputError
from harness.models import DUELLISTS
from harness.outputs.verdicts.duel import word_duel
from harness.protocol.study import Study
from harness.results import Results
from harness.tuning.tuner import Tuner

TUNERS, YARDSTICKS, SEEDS = ("tpe", "cmaes", "pso", "ssa", "ga"), ("random", "none"), 3


class Row(NamedTuple):
    entry: Entry
    base: str  # rows with the same base differ only in their tuner
    tuner: Tuner
    contends: bool = True  # False for a model with nothing to search


def duel(source: Any, **options: Any) -> Results:
    """Run every tuner on every model, beside random search and the untuned model.

    For example `duel("anhui_msw", models="svr,rf", tuners="tpe,pso", seeds=5, budget=40)`. A
    model whose starting weights can be searched adds a duel over those.
    """
    with Command("duel", source, options) as command:
        if command.settings.budget == 0:
            raise InputError("--budget 0 leaves the tuners nothing to duel over. Use 1 or more.")
        seeds = {"seeds": command.settings.seeds or SEEDS}
        command.settings = command.settings.model_copy(update=seeds)
        study = Study.of(command.dataset, command.settings)
        rows = _rows(Entries(study, command.registry))
        evaluations = [Evaluation(study, row.entry) for row in rows.values()]
        command.claim(study.dataset.name, evaluations)
        command.evaluate(evaluations)
        results = command.results(study, evaluations)
        board = results.leaderboard
        board[["base", "tuner", "family"]] = [
            (row.base, row.tuner.name, row.tuner.family if row.contends else own)
            for row, own in zip(map(rows.__getitem__, board["model"]), board["family"], strict=True)
        ]
        word_duel(results, compare_tuners(results))
        return command.publish(results)


def _rows(entries: Entries) -> dict[str, Row]:
    study = entries.study
    usual = () if study.variants else DUELLISTS[study.dataset.task]
    named = entries.rows(study.settings.models or usual, each_tuner=False)
    asked = entries.tuners or list(map(entries.tuner, TUNERS))
    yardsticks = list(map(entries.tuner, YARDSTICKS))
    rows: list[Row] = []
    for entry in named:
        if "+" in entry.label and entry.variant is None:
            raise InputError(
                f"A duel pairs every model with every tuner, so {entry.label!r} cannot name its "
                "own. Give the model to --models and the tuner to --tuners."
            )
        if entry.start in (None, "none"):
            rows += [_parameter_row(entries, entry, tuner) for tuner in asked + yardsticks]
        if entry.start is not None:
            if entry.start != "none":
                rows.insert(0, _weight_row(entries, entry, entry.starts.get(entry.start)))
            swarms = [tuner for tuner in asked if tuner.family == "metaheuristic"]
            rows += [_weight_row(entries, entry, start) for start in swarms + yardsticks]
    if not any(row.contends for row in rows):
        raise InputError(
            f"There is nothing to tune in {', '.join(entry.label for entry in named)}. "
            "Add a model with hyper-parameters, such as svr or xgboost."
        )
    labelled: dict[str, Row] = {}
    for row in rows:
        labelled.setdefault(row.entry.label, row)
    return labelled


def _parameter_row(entries: Entries, entry: Entry, tuner: Tuner) -> Row:
    """A hybrid enters as its base model, and a model with nothing to tune as itself."""
    if not (entry.model.space or entry.ranges):
        return Row(entry, entry.label, entries.tuner("none"), contends=False)
    retuned = entries.retuned(entry, tuner)
    return Row(retuned, retuned.label.rpartition("+")[0], tuner)


def _weight_row(entries: Entries, entry: Entry, start: Tuner | None) -> Row:
    """The same model from other starting weights. Without `start`, a plugin's own search."""
    params = {**entries.settings.params.get(entry.base, {}), **entry.fixed}
    if start is None:
        start = Tuner(str(entry.start), None)
    else:
        params["start"] = start.name
    row = entries.entry(entry.model, params, entries.tuner("none"))
    stem = entry.variant or entry.base
    row = replace(row, label=f"{stem}+{start.name}-start", variant=entry.variant)
    return Row(row, f"{stem} weights", start)
