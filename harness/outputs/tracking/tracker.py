"""The caller's side of tracking: start the writer early, and hand it the finished folder.

MLflow takes over a second to import, and changes logging when it does. In a process of its own
that second overlaps with fitting, and the caller's logging and active run stay as they were.
"""

import json
import subprocess
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from harness.outputs.tracking import store

if TYPE_CHECKING:
    from harness.results import Results

_DEADLINE = 300  # seconds; the writer's own, much shorter timeouts normally come first
_GRACE = 3  # seconds for an interrupted writer to finish the runs that it has begun


_ahead: list[subprocess.Popen[bytes] | None] = []


def start_ahead() -> None:
    """Start the next tracker's writer now, before the caller's own imports."""
    _ahead.append(_start_writer())


def _start_writer() -> subprocess.Popen[bytes] | None:
    try:
        return subprocess.Popen(
            store.python("harness.outputs.tracking.writer"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=store.environment(),
        )
    except OSError:  # `log` reports it
        return None


class Tracker:
    """Enter at the start of a command, and call `log` once its results are written."""

    def __init__(self, enabled: bool = True) -> None:
        self._enabled = enabled
        self._writer: subprocess.Popen[bytes] | None = None
        self._handed_over = False

    def __enter__(self) -> Self:
        if self._enabled:
            self._writer = _ahead.pop() if _ahead else _start_writer()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._writer is None:
            return
        with self._writer as writer:
            try:
                with suppress(subprocess.TimeoutExpired):
                    writer.wait(_GRACE if self._handed_over else 0)
            finally:
                writer.kill()

    def log(self, results: "Results") -> None:
        """Mirror `results.path` and set `results.link`; a failure only adds a note."""
        if not self._enabled:
            return
        reply = self._ask(str(results.path))
        results.link = reply.get("link")
        if "error" in reply:
            results.notes.append(
                f"These results were not logged to MLflow: {reply['error'].rstrip('.')}. The "
                "files are complete. Set MLFLOW_TRACKING_URI to another store, or pass "
                "--no-tracking."
            )

    def _ask(self, folder: str) -> dict[str, str]:
        if self._writer is None:
            return {"error": "its process could not be started"}
        self._handed_over = True
        try:
            output, _ = self._writer.communicate(f"{json.dumps(folder)}\n".encode(), _DEADLINE)
            reply: dict[str, str] = json.loads(output)
        except subprocess.TimeoutExpired:
            return {"error": f"the store did not answer within {_DEADLINE} seconds"}
        except ValueError:
            return {"error": f"its process ended with status {self._writer.returncode}"}
        return reply
