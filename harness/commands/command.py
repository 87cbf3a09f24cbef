"""What every command that fits models shares: its settings, data, workers and outputs."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from harness.commands import check_options, options_of
from harness.commands.experiment_file import rerun_files
from harness.data import sources
from harness.engine.entries import Entries, Entry
from harness.engine.evaluation import Evaluation
from harness.engine.notes import explained_tables, notes_on, study_record
from harness.engine.scheduler import Cache, Scheduler
from harness.engine.tables import Tables
from harness.engine.workers import Pool, start_ahead
from harness.messages import Message
from harness.models import default_lineup, likely_models
from harness.models.provenance import digest_of, harness_digest, versions
from harness.models.registry import Registry
from harness.outputs import console, files
from harness.outputs.language import say, speaking
from harness.outputs.tracking.tracker import Tracker
from harness.protocol.study import Study
from harness.results import Results
from harness.results.run import FORMAT_VERSION, RunRecord
from harness.settings import RUNNING

if TYPE_CHECKING:
    from harness.data.dataset import Dataset


class Command:
    """One command, from its options to its written results.

    with Command("bench", source, options) as command:
        study = Study.of(command.dataset, command.settings)
        evaluations = [Evaluation(study, entry) for entry in command.entries(study)]
        command.claim(study.dataset.name, evaluations)
        command.evaluate(evaluations)
        return command.publish(command.results(study, evaluations))
    """

    def __init__(self, name: str, source: object, options: Mapping[str, Any]) -> None:
        self.name = name
        self.source, self.settings = sources.resolve(source, options)
        self._stack = ExitStack()
        check_options(name, options)

    def __enter__(self) -> Self:
        settings = self.settings
        if not settings.scheduler:
            start_ahead(settings.jobs, likely_models(self.name, settings.models))
        self._tracker = self._stack.enter_context(Tracker(settings.tracking))
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    @cached_property
    def dataset(self) -> "Dataset":
        return sources.load(self.source, self.settings)

    @cached_property
    def registry(self) -> Registry:
        return Registry.load(self.settings.plugins)

    def entries(self, study: Study, usual: Sequence[str] | None = None) -> list[Entry]:
        """The rows that the settings ask for; or else `usual`, or the default line-up."""
        asked, table = study.settings.models, study.table
        if asked is None and not study.variants:
            over_time = study.recipe.cv == "rolling"
            asked = tuple(usual or default_lineup(table.task, over_time, table.season))
        return Entries(study, self.registry).rows(asked or ())

    def claim(self, name: str, evaluations: Sequence[Evaluation]) -> None:
        """Before any work, make sure that the results will have somewhere to go."""
        asked = {k: v for k, v in self.settings.record().items() if k not in RUNNING}
        studies = {id(each.study): each.study for each in evaluations}
        work = [(each.study.dataset.fingerprint, each.entry.code) for each in evaluations]
        folds = [fold.key for study in studies.values() for fold in study.plan.folds]
        self._key = digest_of(self.name, asked, work, folds, harness_digest())
        self._folder = files.claim(self.settings.out, name, self._key)

    def evaluate(self, evaluations: Sequence[Evaluation]) -> None:
        """Fill in their results. They share the workers."""
        with console.progress(self.settings.progress) as progress:
            self._scheduler.run(evaluations, progress)

    @cached_property
    def _scheduler(self) -> Scheduler:
        settings = self.settings
        if settings.scheduler:
            from harness.engine.cluster import DaskPool

            pool: Pool = DaskPool(settings.scheduler, settings.jobs)
        else:
            pool = Pool(settings.jobs)
        self._stack.push(lambda failure, *_: pool.close(abort=failure is not None))
        return Scheduler(pool, Cache(settings.cache), settings.timeout, _prepare_the_report)

    def record(self, name: str, task: str) -> RunRecord:
        """The part of run.json that every command has."""
        return RunRecord(
            format_version=FORMAT_VERSION,
            command=self.name,
            name=name,
            created=datetime.now().astimezone().isoformat(timespec="seconds"),
            key=self._key,
            settings=self.settings.record(),
            versions=versions(),
            task=task,
        )

    def results(self, study: Study, evaluations: Sequence[Evaluation]) -> Results:
        """The scores of finished evaluations, before any analysis."""
        run, facts = self.record(study.dataset.name, study.dataset.task), study_record(study)
        run["fingerprint"] = facts["fingerprint"]
        run["dataset"], run["protocol"] = facts["dataset"], facts["protocol"]
        cells = [each.failure.reason for each in evaluations if each.failure]
        cells += [each.entry.summary for each in evaluations]
        return Results(
            run,
            Tables(study, evaluations).all() | explained_tables(evaluations),
            notes=notes_on(study, evaluations),
            cautions=list(study.dataset.cautions),
            cell_messages={text: text for text in cells if isinstance(text, Message)},
        )

    def publish(self, results: Results, rerun: Mapping[str, bytes] | None = None) -> Results:
        """Write the files and the report, and mirror them in MLflow.

        `rerun` replaces the usual experiment file and its inputs.
        """
        from harness.outputs import report

        results.path, results.html = self._folder, report.summary_html
        results.notes += self.registry.problems
        if unused := sorted(self.settings.model_fields_set - options_of(self.name)):
            results.notes.append(
                Message(
                    "The experiment file sets {keys:99}, which `harness {command}` does not use.",
                    keys=unused,
                    command=self.name,
                )
            )
        rerun = rerun or rerun_files(self.name, self.source, self.settings)
        with speaking(self.settings.lang):
            for texts in (results.verdict, results.notes, results.cautions):
                texts[:] = map(say, texts)
            stored = files.stored_form(results)
            with self._tracker.logging(results, stored):
                files.write(results, report.render(results) | dict(rerun), stored)
        return results


def _prepare_the_report() -> None:
    from harness.outputs import report

    report.warm_up()
