"""A real scheduler and two workers, on loopback."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client
from support import bench, yearly

LEARNERS = Path(__file__).with_name("learners.py")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("dask")
    file = home / "scheduler.json"

    def start(role, *options):
        line = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--no-dashboard"]
        line += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", file, *options]
        return subprocess.Popen(line, cwd=home, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1") for _ in range(2)]
    try:
        with Client(scheduler_file=str(file), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            kill(process)


def kill(process):
    if process.poll() is None:
        for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
            member.kill()
        process.wait()


@pytest.mark.slow
def test_a_cluster_predicts_as_one_machine_does(cluster):
    models = "plain,rf,pso-svr,gm11,segfaults"
    options = {"plugins": LEARNERS, "budget": 5, "folds": 3, "seeds": 2}
    far, near = (
        bench(yearly(), models, scheduler=where, **options) for where in (cluster[0], None)
    )
    pd.testing.assert_frame_equal(far.predictions, near.predictions, check_exact=True)
    assert far.leaderboard["status"].tolist() == ["ok"] * 4 + ["failed"]


@pytest.mark.slow
def test_a_run_survives_the_loss_of_a_worker(cluster, tmp_path):
    (address, workers), log = cluster, tmp_path / "fits"
    slow = {"params": {"plain": {"log": str(log), "pause": 0.4}}, "scheduler": address}
    with ThreadPoolExecutor() as thread:
        running = thread.submit(bench, yearly(), "plain+none", plugins=LEARNERS, **slow)
        while not running.done() and (not log.exists() or len(set(log.read_text().split())) < 2):
            time.sleep(0.02)
        assert not running.done()
        kill(workers[0])
        survived = running.result(timeout=120)
    unbroken = bench(yearly(), "plain+none", plugins=LEARNERS)
    pd.testing.assert_frame_equal(survived.predictions, unbroken.predictions, check_exact=True)
