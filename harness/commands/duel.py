"""`harness duel`: tuners against each other, on the same models, folds and exact budgets."""

from dataclasses import replace
from typing import Any

from harness.analysis.duel import WEIGHTS_BASE, judge_duel
from harness.commands.run import Run
from harness.engine.entries import Entry
from harness.engine.record import results_of
from harness.engine.runner import Request
from harness.engine.study import Study
from harness.errors import InputError
from harness.results import Results
from harness.tuning.tuner import Tuner

MODELS = {"regression": ("svr", "xgboost", "ssa-bp"), "classification": ("svm", "xgboost")}
TUNERS, YARDSTICKS, SEEDS = ("tpe", "cmaes", "pso", "ssa", "ga"), ("random", "none"), 3
WEIGHT_TUNERS = ("ssa", "random", "none")  # and pso, when it is in the duel

Row = tuple[Entry, str, Tuner]  # with the base model and the tuner that it stands for


def duel(source: Any, **options: Any) -> Results:
    """Run every tuner on every model, beside random search and the untuned model.

    For example `duel("anhui_msw", models="svr,rf", tuners="tpe,pso", seeds=5, budget=40)`. The
    model `ssa-bp` adds a duel over a network's starting weights.
    """
    with Run("duel", source, options) as run:
        if run.settings.budget == 0:
            raise InputError("--budget 0 leaves the tuners nothing to duel over. Use 1 or more.")
        run.settings = run.settings.model_copy(update={"seeds": run.settings.seeds or SEEDS})
        study = Study.of(run.dataset, run.settings)
        rows = _rows(run, study)
        entries = [entry for entry, _, _ in rows.values()]
        run.claim(study.dataset.name, [study], entries)
        evaluations = run.evaluate([Request(study, entry) for entry in entries])
        results = results_of("duel", study, evaluations)
        board = results.leaderboard
        board[["base", "tuner", "family"]] = [
            (base, tuner.name, tuner.family if entry.model.space or base == WEIGHTS_BASE else own)
            for (entry, base, tuner), own in zip(
                map(rows.__getitem__, board["model"]), board["family"], strict=True
            )
        ]
        judge_duel(results)
        return run.publish(results)


def _rows(run: Run, study: Study) -> dict[str, Row]:
    asked = run.settings.models
    named = run.entries(study, MODELS[study.dataset.task] if asked is None else asked)
    names = [str(name).strip().lower() for name in run.settings.tuners or TUNERS]
    tuners = [run.registry.tuner(name) for name in dict.fromkeys([*names, *YARDSTICKS])]
    rows: list[Row] = []
    for entry in named:
        if "+" in entry.label:
            raise InputError(
                f"A duel pairs every model with every tuner, so {entry.label!r} cannot name its "
                "own. Give the model to --models and the tuner to --tuners."
            )
        if entry.model.name != "ssa-bp":
            rows += [_parameter_row(run, study, entry, tuner) for tuner in tuners]
        if entry.base == "bp":
            starts = WEIGHT_TUNERS + ("pso",) * ("pso" in names)
            rows += [_weight_row(run, study, run.registry.tuner(start)) for start in starts]
    if not any(entry.tuned or base == WEIGHTS_BASE for entry, base, _ in rows):
        raise InputError(
            f"There is nothing to tune in {', '.join(entry.label for entry in named)}. "
            "Add a model with hyper-parameters, such as svr or xgboost."
        )
    return {row[0].label: row for row in rows}


def _parameter_row(run: Run, study: Study, entry: Entry, tuner: Tuner) -> Row:
    """A hybrid like pso-svr enters as its base model, and one with nothing to tune as itself."""
    if not entry.model.space:
        return entry, entry.label, run.registry.tuner("none")
    if run.registry.models.get(entry.model.name) is entry.model:
        (paired,) = run.entries(study, [f"{entry.base}+{tuner.name}"])
        return replace(paired, fixed={**entry.fixed, **paired.fixed}), entry.base, tuner
    code = entry.code + (run.registry.digest(tuner) or "")
    label = f"{entry.label}+{tuner.name}"
    return replace(entry, label=label, tuner=tuner, code=code), entry.label, tuner


def _weight_row(run: Run, study: Study, start: Tuner) -> Row:
    """The networks differ in nothing but the search for their starting weights."""
    plain, hybrid = run.entries(study, ["bp+none", "ssa-bp+none"])
    fixed = {**plain.fixed, **hybrid.fixed, "start": start.name}
    return replace(hybrid, label=f"bp+{start.name}-start", fixed=fixed), WEIGHTS_BASE, start
