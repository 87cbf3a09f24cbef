"""The workers' processes, both forked and started one by one."""

import os
import sys
import time
from functools import partial
from importlib import import_module

import psutil
import pytest

from harness.engine import processes


@pytest.fixture(params=[True, False], ids=["forked", "separate"])
def pair(request, monkeypatch):
    if request.param and not processes.FORKS:
        pytest.skip("only Linux forks")
    monkeypatch.setattr(processes, "FORKS", request.param)
    started = processes.start(2, partial(import_module, "colorsys"))
    yield started
    for each in started:
        each.kill()


def child_of(process):
    sleeper = [sys.executable, "-c", "import time; time.sleep(60)"]
    return psutil.Process(process.call(9, os.posix_spawn, sys.executable, sleeper, {}))


def has_ended(process):
    for _ in range(500):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


def test_each_is_a_prepared_process_that_passes_on_errors(pair):
    assert len({os.getpid(), *(each.call(9, os.getpid) for each in pair)}) == 3
    for each in pair:
        assert each.call(9, eval, "'colorsys' in __import__('sys').modules", {})
        with pytest.raises(ValueError, match="invalid literal"):
            each.call(9, int, "x")


@pytest.mark.parametrize("victim", [0, 1])
def test_a_kill_takes_what_its_work_started_and_spares_the_other(pair, victim):
    child = child_of(pair[victim])
    with pytest.raises(TimeoutError):
        pair[victim].call(0.05, time.sleep, 60)
    pair[victim].kill()
    assert has_ended(child)
    assert pair[1 - victim].call(9, abs, -2) == 2


@pytest.mark.parametrize("victim", [0, 1])
def test_a_crash_is_noticed_at_once_and_spares_the_other(pair, victim):
    with pytest.raises(processes.Died):
        pair[victim].call(60, os._exit, 1)
    assert pair[1 - victim].call(9, abs, -2) == 2


def test_they_end_when_we_hang_up_and_so_does_what_they_started(pair):
    running = [psutil.Process(each.call(9, os.getpid)) for each in pair]
    running += map(child_of, pair)
    for each in pair:
        each.hang_up()
    assert all(map(has_ended, running))
