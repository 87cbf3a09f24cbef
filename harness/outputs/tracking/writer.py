"""The one process that talks to MLflow.

It gets ready, waits for the path of a results folder on stdin, mirrors that folder, and answers
on stdout with {"link": ...} or {"error": ...}.
"""

import gc
import json
import os
import re
import signal
import sys
import textwrap
from pathlib import Path

_LONGEST_ERROR = 300


def main() -> None:
    gc.disable()  # a short life, most of it spent importing
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C ends
    replies, sys.stdout = sys.stdout, sys.stderr  # MLflow prints links of its own
    try:
        reply = {"link": _serve()}
    except Exception as error:  # a store may fail in any way, and none may cost the results
        reply = {"error": _describe(error)}
    try:
        print(json.dumps(reply), file=replies, flush=True)
    finally:
        os._exit(0)  # tearing down two thousand modules would keep the caller waiting


def _serve() -> str:
    from harness.outputs import files
    from harness.outputs.tracking import connection, mirror

    connect = connection.prepare()
    folder = Path(json.loads(sys.stdin.readline()))
    return mirror.mirror(connect(), files.read(folder))


def _describe(error: Exception) -> str:
    from requests import ConnectionError, Timeout

    from harness.outputs.tracking import store

    if isinstance(error.__cause__ or error.__context__, ConnectionError | Timeout):
        return f"no answer from {store.server() or 'the server'}"
    words = re.sub(r"://\S*@", "://", str(error))  # addresses may hold passwords
    words = textwrap.shorten(words, _LONGEST_ERROR) or type(error).__name__
    return f"{words} (the store is {store.database()})" if store.database() else words


if __name__ == "__main__":
    main()
