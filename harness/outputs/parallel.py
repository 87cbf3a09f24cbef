"""Draws figures on the cores that are idle at the end of a command.

A chart cannot be pickled, so the helpers are forks. Forking is safe only on Linux, and only in a
process whose threads we know. So the command line allows it, and a call from Python does not.
"""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

import psutil

T = TypeVar("T")
MOST_CORES = 4  # more would spend their time on starting
MOST_BYTES = 1.4e9  # a command that holds more has run long, and would gain little

_cores = 1


def allow(cores: int | None) -> None:
    """By default, all that this process may use."""
    global _cores
    if sys.platform == "linux":
        _cores = min(cores or MOST_CORES, len(os.sched_getaffinity(0)), MOST_CORES)


def results_of(tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Each task's result, in order. A task must change nothing but that."""
    count = min(_cores, len(tasks) // 2)
    if count < 2 or _memory() > MOST_BYTES:
        return [task() for task in tasks]
    with ExitStack() as helpers:
        answers = [helpers.enter_context(_forked(tasks[at::count])) for at in range(1, count)]
        shares = [[task() for task in tasks[::count]], *(answer() for answer in answers)]
    return [shares[at % count][at // count] for at in range(len(tasks))]


def _memory() -> int:
    with suppress(psutil.Error):
        command = psutil.Process()
        return sum(each.memory_info().rss for each in [command, *command.children(True)])
    return 0


@contextmanager
def _forked(tasks: Sequence[Callable[[], T]]) -> Iterator[Callable[[], list[T]]]:
    """Gives a function that waits for the results. If none come, it does the tasks itself."""
    ours, theirs = multiprocessing.Pipe(duplex=False)

    def work() -> None:
        ours.close()
        with suppress(BaseException):  # the caller will meet the same error, and report it
            theirs.send([task() for task in tasks])

    def answer() -> list[T]:
        with suppress(EOFError, OSError):
            return ours.recv()
        return [task() for task in tasks]

    helper = multiprocessing.get_context("fork").Process(target=work)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning), theirs:
        helper.start()
    try:
        yield answer
    finally:
        helper.kill()
        helper.join()
