"""Tracking in a process of its own: `Tracker` is the command's end of the pipe, `serve` the other.

MLflow takes over a second to import, and changes logging when it does. In a process of its own
that second overlaps with fitting, and the caller's logging and active run stay as they were.
"""

import atexit
import gc
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self

from harness.messages import Message, paragraph
from harness.outputs.tracking import store

if TYPE_CHECKING:
    from harness.results import Results

_DEADLINE = 300  # seconds; the process's own, much shorter timeouts normally come first
_GRACE = 3  # seconds for an interrupted process to finish the runs that it has begun
_LONGEST_ERROR = 300
_WRITTEN, _NOT_WRITTEN = b"y", b"n"  # what follows the results, once the folder is done

_ahead: list[subprocess.Popen[bytes] | None] = []


def start_ahead() -> None:
    """Start the next tracker's process now, before the caller's own imports."""
    _ahead.append(_start())


@atexit.register
def _stop_unused() -> None:
    for process in filter(None, _ahead):
        with process:
            process.kill()


def _start() -> subprocess.Popen[bytes] | None:
    try:
        return subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=store.environment(),
        )
    except OSError:  # `logging` reports it
        return None


class Tracker:
    """Enter at the start of a command, and write its results within `logging`."""

    def __init__(self, enabled: bool = True) -> None:
        self._enabled = enabled
        self._process: subprocess.Popen[bytes] | None = None
        self._handed_over = False

    def __enter__(self) -> Self:
        if self._enabled:
            self._process = _ahead.pop() if _ahead else _start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._process is None:
            return
        with suppress(OSError), self._process as process:
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE if self._handed_over else 0)
            finally:
                process.kill()

    @contextmanager
    def logging(self, results: "Results", stored: Mapping[str, bytes]) -> Iterator[None]:
        """Copy the results into MLflow and set `results.link`; a failure only adds a note.

        The scores go from `stored` at once, while the caller draws the report and writes the
        folder. The files follow. If the caller fails, the runs are taken back.
        """
        if not self._enabled:
            yield
            return
        self._handed_over = True
        message = pickle.dumps((results.path, stored))
        sender = threading.Thread(target=self._send, args=(message,), daemon=True)
        sender.start()  # a thread, as the process may not be reading yet
        try:
            yield
        except BaseException:
            sender.join(_GRACE)
            if not sender.is_alive():
                self._send(_NOT_WRITTEN)
            raise
        reply = self._reply(sender)
        results.link = reply["link"]
        results.notes += [Message.of(note) for note in reply["notes"]]

    def _send(self, message: bytes) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError, ValueError):  # it has ended, and its reply says why
                self._process.stdin.write(message)
                self._process.stdin.flush()

    def _reply(self, sender: threading.Thread) -> dict[str, Any]:
        if self._process is None:
            return _failure(Message("The process that talks to MLflow could not be started."))
        try:
            sender.join(_DEADLINE)
            if sender.is_alive():
                raise subprocess.TimeoutExpired("", _DEADLINE)
            output, _ = self._process.communicate(_WRITTEN, _DEADLINE)
            return dict(json.loads(output))
        except subprocess.TimeoutExpired:
            reason = Message("The store did not answer within {count} seconds.", count=_DEADLINE)
        except ValueError:
            reason = Message(
                "The process that talks to MLflow ended with status {status}.",
                status=self._process.returncode,
            )
        return _failure(reason)


def _failure(reason: Message) -> dict[str, Any]:
    what = Message("These results were not logged to MLflow, but the files are complete.")
    remedy = Message(
        "Set MLFLOW_TRACKING_URI to another store, such as sqlite:///harness-runs/mlflow.db, or "
        "pass --no-tracking."
    )
    return {"link": None, "notes": [paragraph([what, reason, remedy]).record()]}


def serve() -> None:
    """Get ready, read results from stdin, log them, and answer on stdout."""
    started = time.time()
    gc.disable()  # a short life, most of it spent importing
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C ends
    replies, sys.stdout = sys.stdout, sys.stderr  # MLflow prints links of its own
    try:
        from harness.outputs import files
        from harness.outputs.tracking import database, writer

        connect = database.prepare()
        folder, stored = pickle.load(sys.stdin.buffer)

        def written() -> list[str]:
            if sys.stdin.buffer.read(1) != _WRITTEN:
                raise OSError("the command ended before it had written its results")
            return list(json.loads((folder / files.RUN).read_bytes())["files"])

        results = files.from_stored_form(folder, stored.__getitem__)
        link, notes = writer.log(connect(), results, started, written)
        reply = {"link": link, "notes": [note.record() for note in notes]}
    except Exception as error:  # a store may fail in any way, and none may cost the results
        reply = _failure(explain(error))
    try:
        print(json.dumps(reply), file=replies, flush=True)
    finally:
        os._exit(0)  # tearing down two thousand modules would keep the caller waiting


def explain(error: Exception) -> Message:
    """Why the store failed, as a sentence."""
    from requests import ConnectionError, Timeout

    if error.args and isinstance(error.args[0], Message):
        return error.args[0]
    if isinstance(error.__cause__ or error.__context__, ConnectionError | Timeout):
        return Message("There was no answer from {store}.", store=store.name())
    if getattr(error, "error_code", None) in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
        return Message(
            "{store} refused access. Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, "
            "or MLFLOW_TRACKING_TOKEN, and that user's permissions.",
            store=store.name(),
        )
    words = re.sub(r"://\S*@", "://", str(error))  # addresses may hold passwords
    words = textwrap.shorten(words, _LONGEST_ERROR).rstrip(".") or type(error).__name__
    return Message("{store} gave this error: {error}.", store=store.name(), error=words)


if __name__ == "__main__":
    serve()
