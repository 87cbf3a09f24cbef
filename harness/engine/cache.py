"""Finished folds on disk. It is both the cache and the checkpoint that a run resumes from."""

import pickle
from contextlib import suppress
from pathlib import Path

import cloudpickle

from harness.engine.job import Job, Outcome
from harness.folders import cache_dir, write_atomically
from harness.protocol.folds import Fold


class Cache:
    def __init__(self, enabled: bool) -> None:
        self.folder = cache_dir() / "folds" if enabled else None

    def get(self, job: Job, fold: Fold) -> Outcome | None:
        if self.folder:
            with suppress(OSError, pickle.UnpicklingError, EOFError, ImportError):
                return pickle.loads(self._file(self.folder, job, fold).read_bytes())
        return None

    def put(self, job: Job, fold: Fold, outcome: Outcome) -> None:
        """Failures are not kept, as the next try may go better; nor does a full disk stop a run."""
        if self.folder and outcome.status in ("ok", "skipped"):
            with suppress(OSError):
                write_atomically(self._file(self.folder, job, fold), cloudpickle.dumps(outcome))

    @staticmethod
    def _file(folder: Path, job: Job, fold: Fold) -> Path:
        return folder / job.key / fold.key[:32]
