"""Where the harness keeps what it can make again, and how it writes a file safely."""

import os
import uuid
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """Finished folds and downloads live here. Deleting it loses nothing but time."""
    chosen = os.environ.get("HARNESS_CACHE_DIR")
    return Path(chosen).absolute() if chosen else user_cache_path("model-harness")


def write_atomically(path: Path, content: bytes) -> None:
    """Leave either the old file or the whole new one, whatever interrupts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
