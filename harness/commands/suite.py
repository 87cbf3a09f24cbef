"""`harness suite`: the same models on many data sets, ranked across them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from harness.analysis.suite import compare_across
from harness.commands.command import Command
from harness.commands.experiment_file import suite_files
from harness.data import sources as tables
from harness.data.user_files import read_toml, user_path
from harness.engine.evaluation import Evaluation
from harness.errors import InputError
from harness.messages import Message
from harness.outputs.verdicts.suite import word_suite
from harness.protocol.study import Study
from harness.results import Results

# Options that describe a table. Built-in data sets and experiment files describe their own.
ROLES = {"target", "time", "group", "sample", "features", "drop", "threshold", "task", "signs"}


def suite(sources: Any = (), *more: Any, **options: Any) -> Results:
    """Compare models on several sources, given one by one, as a list, or as a dict by name.

    The options are those of `bench`. Among files, the columns' roles apply to the files alone.
    """
    named = _named(sources) + [(None, source) for source in more]
    named = _listed_in(named[0][1]) or named if len(named) == 1 else named
    if not named:
        raise InputError("A suite needs data. Name two or more data sets or table files.")
    with Command("suite", pd.DataFrame(), options) as command:
        members = _members(named, options)
        studies = {name: study for name, (_, study) in members.items()}
        plugins = dict.fromkeys(path for each in studies.values() for path in each.settings.plugins)
        # Experiment files bring their own level and language; the first one's are used.
        first = next(iter(studies.values())).settings
        shared = {"plugins": tuple(plugins), "alpha": first.alpha, "lang": first.lang}
        command.settings = command.settings.model_copy(update=shared)
        evaluations = {
            name: [Evaluation(study, entry) for entry in command.entries(study)]
            for name, study in studies.items()
        }
        every = [each for own in evaluations.values() for each in own]
        command.claim("suite", every)
        command.evaluate(every)
        benches = {name: command.results(studies[name], own) for name, own in evaluations.items()}
        results = _combined(command, benches)
        word_suite(results, compare_across(results, benches))
        rerun = {name: (source, study.settings) for name, (source, study) in members.items()}
        return command.publish(results, suite_files(rerun))


def _named(sources: Any) -> list[tuple[str | None, Any]]:
    if isinstance(sources, Mapping):
        return [(str(name), source) for name, source in sources.items()]
    many = isinstance(sources, Iterable) and not isinstance(sources, str | Path | pd.DataFrame)
    return [(None, source) for source in (sources if many else [sources])]


def _listed_in(source: Any) -> list[tuple[str | None, Any]]:
    """The data sets of a suite's own experiment file; none for any other source."""
    path = user_path(source) if isinstance(source, str | Path) else None
    if path is None or path.suffix.lower() != ".toml" or not path.is_file():
        return []
    content = read_toml(path, dict, "Check its permissions.")
    if content.keys() != {"datasets"} or not isinstance(content["datasets"], dict):
        return []
    return [(name, path.parent / str(file)) for name, file in content["datasets"].items()]


def _members(
    named: list[tuple[str | None, Any]], options: Mapping[str, Any]
) -> dict[str, tuple[tables.Source, Study]]:
    """Read and check every source before any model runs."""
    found = [tables.resolve(source, options)[0] for _, source in named]
    described = [bool(each.card.name or each.experiment) for each in found]
    without_roles = {key: value for key, value in options.items() if key not in ROLES}
    studies: dict[str, tuple[tables.Source, Study]] = {}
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
        for other, (_, seen) in studies.items():
            if (seen.dataset.fingerprint, seen.settings) == (study.dataset.fingerprint, settings):
                raise InputError(f"{name} repeats {other}, and would count twice. Name it once.")
        studies[name] = resolved, study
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
    cells = {text: said for bench in benches.values() for text, said in bench.cell_messages.items()}
    return Results(run, stacked, notes=notes, cautions=cautions, cell_messages=cells)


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
