"""Finished folds on disk. It is both the cache and the checkpoint that a run resumes from."""

import hashlib
import pickle
from contextlib import suppress

import cloudpickle

from harness.engine.job import FoldResult, Job
from harness.folders import cache_dir, write_atomically
from harness.protocol.folds import Fold

_CHECKSUM_BYTES = 32


class Cache:
    """A file starts with a checksum of its name and content, so a damaged one is never used."""

    def __init__(self, enabled: bool) -> None:
        self.folder = cache_dir() / "folds" if enabled else None

    def get(self, job: Job, fold: Fold) -> FoldResult | None:
        if self.folder:
            with suppress(OSError, ImportError, AttributeError):  # a plugin's class may be gone
                stored = (self.folder / _name(job, fold)).read_bytes()
                checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == _checksum(job, fold, content):
                    return pickle.loads(content)
        return None

    def put(self, job: Job, fold: Fold, result: FoldResult) -> None:
        """Failures are not kept, as the next try may go better; nor does a full disk stop a run."""
        if self.folder and result.status in ("ok", "skipped"):
            content = cloudpickle.dumps(result)
            with suppress(OSError):
                path = self.folder / _name(job, fold)
                write_atomically(path, _checksum(job, fold, content) + content)


def _name(job: Job, fold: Fold) -> str:
    return f"{job.key}/{fold.key[:32]}"


def _checksum(job: Job, fold: Fold, content: bytes) -> bytes:
    return hashlib.sha256(_name(job, fold).encode() + content).digest()
