"""What every command that fits models shares: its settings, data, workers and outputs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from harness.data import sources
from harness.engine.cache import Cache
from harness.engine.entries import Entry, default_lineup, resolve_entries
from harness.engine.executors import executor_for
from harness.engine.runner import Evaluation, Request, Runner
from harness.engine.study import Study
from harness.models.provenance import digest_of, harness_digest, versions
from harness.models.registry import Registry
from harness.outputs import console, files
from harness.outputs.tracking.tracker import Tracker
from harness.results import Results

if TYPE_CHECKING:
    from harness.data.dataset import Dataset

# Settings that change how a run is carried out, but not what it finds.
RUNNING = {"jobs", "timeout", "scheduler", "out", "cache", "tracking", "progress", "plugins"}


class Run:
    """One command, from its options to its written results.

    with Run("bench", source, options) as run:
        study = Study.of(run.dataset, run.settings)
        entries = run.entries(study)
        run.claim(study.dataset.name, [study], entries)
        evaluations = run.evaluate([Request(study, entry) for entry in entries])
        return run.publish(results_of("bench", study, evaluations))
    """

    def __init__(self, command: str, source: object, options: Mapping[str, Any]) -> None:
        self.command = command
        self.source, self.settings = sources.resolve(source, options)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._tracker = self._stack.enter_context(Tracker(self.settings.tracking))
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    @cached_property
    def dataset(self) -> "Dataset":
        return sources.load(self.source, self.settings)

    @cached_property
    def registry(self) -> Registry:
        return Registry.load(self.settings.plugins)

    def entries(self, study: Study, asked: Iterable[Any] | None = None) -> list[Entry]:
        """The rows asked for here, or else in the settings, or else the default line-up."""
        if asked is None:
            asked = study.settings.models
        if asked is None:
            asked = default_lineup(study.table, study.recipe)
        return resolve_entries(asked, self.registry, study.settings, study.table)

    def claim(self, name: str, studies: Iterable[Study], entries: Iterable[Entry]) -> None:
        """Before any work, make sure that the results will have somewhere to go."""
        asked = {k: v for k, v in self.settings.record().items() if k not in RUNNING}
        data = [study.dataset.fingerprint for study in studies]
        code = [entry.code for entry in entries]
        self._key = digest_of(self.command, asked, data, code, harness_digest())
        self._folder = files.claim(self.settings.out, name, self._key)

    def evaluate(self, requests: Sequence[Request]) -> list[Evaluation]:
        with console.progress(self.settings.progress) as progress:
            return self._runner.evaluate(requests, progress)

    @cached_property
    def _runner(self) -> Runner:
        settings = self.settings
        executor = executor_for(settings.scheduler, settings.jobs)
        self._stack.push(lambda failure, *_: executor.close(abort=failure is not None))
        return Runner(executor, Cache(settings.cache), settings.timeout)

    def publish(self, results: Results) -> Results:
        """Write the files and the report, then mirror them in MLflow."""
        from harness.outputs import report

        results.path, results.html = self._folder, report.summary_html
        results.notes += self.registry.problems
        results.run |= {
            "created": datetime.now().astimezone().isoformat(timespec="seconds"),
            "settings": self.settings.record(),
            "key": self._key,
            "versions": versions(),
        }
        files.write(results, report.render(results))
        self._tracker.log(results)
        return results
