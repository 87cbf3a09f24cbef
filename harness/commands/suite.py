"""`harness suite`: the same models on many data sets, ranked across them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from harness.analysis.suite import judge_suite
from harness.commands.command import Command
from harness.data import sources as tables
from harness.engine.evaluation import Evaluation
from harness.errors import InputError
from harness.messages import Message
from harness.protocol.study import Study
from harness.results import Results

# Options that describe a table. Built-in data sets and experiment files describe their own.
ROLES = {"target", "time", "group", "sample", "features", "drop", "threshold", "task", "signs"}


def suite(sources: Any = (), *more: Any, **options: Any) -> Results:
    """Compare models on several sources, given one by one, as a list, or as a dict by name.

    The options are those of `bench`. Among files, the columns' roles apply to the files alone.
    """
    named = _named(sources) + [(None, source) for source in more]
    if not named:
        raise InputError("A suite needs data. Name two or more data sets or table files.")
    with Command("suite", pd.DataFrame(), options) as command:
        studies = _studies(named, options)
        plugins = dict.fromkeys(path for each in studies.values() for path in each.settings.plugins)
        command.settings = command.settings.model_copy(update={"plugins": tuple(plugins)})
        evaluations = {
            name: [Evaluation(study, entry) for entry in command.entries(study)]
            for name, study in studies.items()
        }
        every = [each for own in evaluations.values() for each in own]
        command.claim("suite", every)
        command.evaluate(every)
        benches = {name: command.results(studies[name], own) for name, own in evaluations.items()}
        results = _combined(command, benches)
        judge_suite(results, benches)
        return command.publish(results)


def _named(sources: Any) -> list[tuple[str | None, Any]]:
    if isinstance(sources, Mapping):
        return [(str(name), source) for name, source in sources.items()]
    many = isinstance(sources, Iterable) and not isinstance(sources, str | Path | pd.DataFrame)
    return [(None, source) for source in (sources if many else [sources])]


def _studies(named: list[tuple[str | None, Any]], options: Mapping[str, Any]) -> dict[str, Study]:
    """Read and check every source before any model runs."""
    found = [tables.resolve(source, options)[0] for _, source in named]
    described = [bool(each.card.name or each.experiment) for each in found]
    without_roles = {key: value for key, value in options.items() if key not in ROLES}
    studies: dict[str, Study] = {}
    for (label, source), each, own_roles in zip(named, found, described, strict=True):
        name = label or (each.experiment.stem if each.experiment else each.name)
        while name in studies:
            name = f"{name}-{len(studies) + 1}"
        given = without_roles if own_roles and not all(described) else options
        resolved, settings = tables.resolve(source, given)
        try:
            study = Study.of(tables.load(resolved, settings), settings)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        for other, seen in studies.items():
            if (seen.dataset.fingerprint, seen.settings) == (study.dataset.fingerprint, settings):
                raise InputError(f"{name} repeats {other}, and would count twice. Name it once.")
        studies[name] = study
    return studies


def _combined(command: Command, benches: Mapping[str, Results]) -> Results:
    """The benches' records side by side, under a `dataset` column or key."""
    task = max(bench.run["task"] for bench in benches.values())  # regression, if there is any
    run = command.record("suite", task)
    run["datasets"] = {name: bench.studies[0] for name, bench in benches.items()}
    stacked = {
        table: pd.concat(
            {name: bench.table(table) for name, bench in benches.items()}, names=["dataset", None]
        )
        .reset_index(level="dataset")
        .reset_index(drop=True)
        for table in ("predictions", "trials")
    }
    notes = _attributed({name: bench.notes for name, bench in benches.items()})
    cautions = _attributed({name: bench.cautions for name, bench in benches.items()})
    return Results(run, stacked, notes=notes, cautions=cautions)


def _attributed(remarks: Mapping[str, list[str]]) -> list[str]:
    """Each remark once, after the data sets that it is about."""
    texts = dict.fromkeys(text for own in remarks.values() for text in own)
    return [
        Message(
            "{datasets}: {remark}",
            datasets=[name for name, own in remarks.items() if text in own],
            remark=text,
        )
        for text in texts
    ]
