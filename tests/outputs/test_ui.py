"""One real `mlflow server`, started by `harness ui`, serves all of these tests."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from mlflow import MlflowClient

from harness.commands.ui import ui
from harness.errors import InputError
from harness.outputs.tracking import store
from harness.outputs.tracking.tracker import Tracker

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its address. It starts on an empty folder, and must stop cleanly on Ctrl-C."""
    port = free_port()
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"from harness.commands.ui import ui; ui({port})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=tmp_path_factory.mktemp("ui"),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            assert any("Ctrl-C" in line for line in process.stdout)
            family = psutil.Process(process.pid).children(recursive=True)
            listening = {c.laddr for p in family for c in p.net_connections() if not c.raddr}
            assert listening == {("127.0.0.1", port)}
            yield store.local_address(port)
        finally:
            os.killpg(process.pid, signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("", 0)
    assert not psutil.wait_procs(family, timeout=10)[1]


@pytest.fixture(scope="module")
def logged(server, tmp_path_factory, bench, written):
    results = bench()
    results.tables["leaderboard"] = results.leaderboard.iloc[[2, 0, 3, 1, 4, 5]]
    written(results, tmp_path_factory.mktemp("out"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", server)
        with Tracker() as tracker:
            tracker.log(results)
    return results


def test_runs_and_files_reach_a_real_server(server, logged, tmp_path, monkeypatch):
    assert logged.link.startswith(f"{server}/#/experiments/")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    client = MlflowClient(server)
    experiment = client.get_experiment_by_name("waste").experiment_id
    best = client.search_runs([experiment], order_by=["metrics.mae"])[0]
    assert best.info.run_name == "svr"
    client.download_artifacts(best.data.tags["mlflow.parentRunId"], "trials.csv", str(tmp_path))
    assert (tmp_path / "trials.csv").read_bytes() == (logged.path / "trials.csv").read_bytes()


def test_the_link_opens_the_models_sorted_and_charted_in_a_fresh_browser(server, logged):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1600, "height": 1200})
        page.set_default_timeout(120_000)
        page.route(
            lambda url: not url.startswith(server) or "/assistant/" in url,
            lambda route: route.abort(),
        )
        page.goto(logged.link)

        def wait_for_row(index, model, mae):
            row = page.locator(f".ag-row[row-index='{index}']")
            row.get_by_role("link", name=model, exact=True).wait_for()
            row.get_by_text(mae).first.wait_for()

        wait_for_row(0, "svr", "812.345")
        wait_for_row(3, "gm-mlp", "15020.75")
        page.get_by_role("columnheader").get_by_text("mae", exact=True).click()
        wait_for_row(0, "gm-mlp", "15020.75")

        page.locator("label:has(input[value='CHART'])").click()
        page.locator(".js-plotly-plot").get_by_text("812.35").first.wait_for()


def test_a_taken_port_is_explained(server):
    with pytest.raises(InputError, match=r"already in use.*--port"):
        ui(urlsplit(server).port)


@pytest.mark.parametrize("port", [0, -1, 70_000])
def test_an_impossible_port_is_refused(port):
    with pytest.raises(InputError, match="1 to 65535"):
        ui(port)


def test_a_tracking_server_is_pointed_to(server, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    ui(free_port())
    assert server in capsys.readouterr().out
