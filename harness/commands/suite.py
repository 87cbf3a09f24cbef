"""`harness suite`: the same models on many data sets, ranked across them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from harness.analysis.suite import judge_suite
from harness.analysis.wording import listed
from harness.commands.run import Run
from harness.data import sources as tables
from harness.engine.record import results_of
from harness.engine.runner import Request
from harness.engine.study import Study
from harness.errors import InputError
from harness.results import Results

# Options that describe a table. Built-in data sets and experiment files describe their own.
ROLES = {"target", "time", "group", "features", "drop", "threshold", "task", "signs"}


def suite(sources: Any = (), *more: Any, **options: Any) -> Results:
    """Compare models on several sources, given one by one, as a list, or as a dict by name.

    The options are those of `bench`. Among files, the columns' roles apply to the files alone.
    """
    named = _named(sources) + [(None, source) for source in more]
    if not named:
        raise InputError("A suite needs data. Name two or more data sets or table files.")
    with Run("suite", pd.DataFrame(), options) as run:
        studies = _studies(named, options)
        plugins = tuple(path for study in studies.values() for path in study.settings.plugins)
        run.settings = run.settings.model_copy(update={"plugins": tuple(dict.fromkeys(plugins))})
        requests = [
            Request(study, entry) for study in studies.values() for entry in run.entries(study)
        ]
        run.claim("suite", studies.values(), [request.entry for request in requests])
        done = list(zip(requests, run.evaluate(requests), strict=True))
        benches = {
            name: results_of("bench", study, [each for asked, each in done if asked.study is study])
            for name, study in studies.items()
        }
        results = _combined(benches)
        judge_suite(results, benches)
        return run.publish(results)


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


def _combined(benches: Mapping[str, Results]) -> Results:
    """The benches' records side by side, under a `dataset` column or key."""
    runs = {name: bench.run for name, bench in benches.items()}
    run = {
        "task": max(each["task"] for each in runs.values()),  # regression, if there is any
        "dataset": {"name": "suite", "title": f"{len(runs)} data sets"},
        "protocol": {"leaking": any(each["protocol"]["leaking"] for each in runs.values())},
        "datasets": runs,
    }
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
    return Results("suite", "suite", stacked, run, notes=notes, cautions=cautions)


def _attributed(remarks: Mapping[str, list[str]]) -> list[str]:
    """Each remark once, after the data sets that it is about."""
    texts = dict.fromkeys(text for own in remarks.values() for text in own)
    return [
        f"{listed([name for name, own in remarks.items() if text in own])}: {text}"
        for text in texts
    ]
