"""Real servers on loopback: `harness ui` in a browser, one with sign-in, and MLflow 2."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import mlflow
import pandas as pd
import psutil
import pytest
from mlflow import MlflowClient
from mlflow.server import get_app_client
from support import ROOT, yearly

import harness
from harness.commands.ui import ui
from harness.errors import InputError
from harness.outputs.tracking import store

MODELS = ["naive", "drift", "ridge"]
MLFLOW_2 = ROOT / ".venv-mlflow2/bin/python"  # `make test-slow` installs it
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


@contextmanager
def harness_ui(folder):
    """Its address and what it printed. It must listen on loopback alone, and stop on Ctrl-C."""
    port = free_port()
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"from harness.commands.ui import ui; ui({port})"
    )
    with subprocess.Popen(
        [sys.executable, "-P", "-c", script],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            printed = ""
            while "Ctrl-C" not in printed:
                line = process.stdout.readline()
                assert line, printed
                printed += line
            family = psutil.Process(process.pid).children(recursive=True)
            listening = {c.laddr for p in family for c in p.net_connections() if not c.raddr}
            assert listening == {("127.0.0.1", port)}
            yield f"http://127.0.0.1:{port}", printed
        finally:
            os.killpg(process.pid, signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("", 0)
    assert not psutil.wait_procs(family, timeout=10)[1]


@contextmanager
def mlflow_server(python, folder, *options, **variables):
    port = free_port()
    line = [python, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    line += [f"--backend-store-uri=sqlite:///{folder}/mlflow.db", *options]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    environment = store.environment() | quiet | variables
    folder.mkdir()
    with subprocess.Popen(line, cwd=folder, env=environment, start_new_session=True) as process:
        try:
            while True:
                assert process.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def bench(folder, **options):
    table = yearly().round(3)
    table.to_csv(folder / "waste.csv", index=False)
    asked = {"target": "y", "models": MODELS, "budget": 2, "jobs": 1, "progress": False}
    return harness.bench(folder / "waste.csv", **asked | options)


@pytest.fixture(scope="module")
def browsed(tmp_path_factory):
    """A forecast and two benches, and then `harness ui`."""
    folder = tmp_path_factory.mktemp("ui")
    for name in ("mlflow", "uvicorn", "harness"):
        (folder / f"{name}.py").write_text("raise SystemExit('shadowed')")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlruns/mlflow.db")
        first = bench(folder, models=["naive", "mean"])
        forecast = harness.forecast(folder / "waste.csv", target="y", until=2023, jobs=1)
        newest = bench(folder, seed=1)
    with harness_ui(folder) as (address, printed):
        for results in (first, forecast, newest):
            results.link = results.link.replace(store.address(), address)
        yield {
            "folder": folder,
            "address": address,
            "printed": printed,
            "first": first,
            "forecast": forecast,
            "newest": newest,
        }


@pytest.fixture
def page(browsed):
    """A browser that has never seen MLflow, and can reach nothing else."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        context = browser.new_context(viewport={"width": 1440, "height": 900})
        context.set_default_timeout(120_000)
        context.route(
            lambda url: not url.startswith(browsed["address"]) or "/assistant/" in url,
            lambda route: route.abort(),
        )
        yield context.new_page()


def expect_leaderboard(page, board):
    for index, row in enumerate(board.itertuples()):
        shown = page.locator(f".ag-row[row-index='{index}']")
        shown.get_by_role("link", name=row.model, exact=True).wait_for()
        shown.get_by_text(str(row.mae)[:6]).first.wait_for()


def open_run(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    page.get_by_text("About this run").wait_for()


@pytest.mark.slow
@pytest.mark.parametrize("printed_by", ["bench", "ui"])
def test_the_scores_outlive_a_click_back_a_reload_and_the_breadcrumb(browsed, page, printed_by):
    results = browsed["first" if printed_by == "bench" else "newest"]
    ui_link = re.search(r"MLflow UI: (\S+)", browsed["printed"])[1]
    page.goto(results.link if printed_by == "bench" else ui_link)
    expect_leaderboard(page, results.leaderboard)
    open_run(page, "naive")
    page.go_back()
    expect_leaderboard(page, results.leaderboard)
    page.reload()
    expect_leaderboard(page, results.leaderboard)
    for crumb in ("Runs", "waste"):
        open_run(page, "naive")
        page.locator(".du-bois-light-breadcrumb").get_by_role("link", name=crumb).click()
        expect_leaderboard(page, results.leaderboard)


@pytest.mark.slow
def test_the_scores_can_be_sorted_and_charted(browsed, page):
    board = browsed["newest"].leaderboard
    page.goto(browsed["newest"].link)
    expect_leaderboard(page, board)
    page.get_by_role("columnheader").get_by_text("mae", exact=True).click()
    expect_leaderboard(page, board[::-1])
    open_run(page, "ridge")
    page.get_by_role("link", name="fold_mae").click()
    page.get_by_placeholder("Search metric charts").fill("fold_mae")  # brings it into view
    page.locator(".js-plotly-plot .xtick").get_by_text("2016").first.wait_for()


@pytest.mark.slow
def test_a_forecasts_link_shows_the_forecast_and_leads_on(browsed, page):
    results = browsed["forecast"]
    last = results.forecast.iloc[-1]
    page.goto(results.link)
    page.get_by_text(results.verdict[0]).wait_for()
    page.get_by_role("link", name=f"forecast.{last.scenario}", exact=True).click()
    page.locator(".js-plotly-plot .xtick").get_by_text("2023").first.wait_for()
    page.go_back()
    page.get_by_text("Show more").click()
    page.get_by_role("cell", name=f"{last.forecast:.4g} ({last.lower:.4g}").first.wait_for()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the report").click()
    opened.value.frame_locator("iframe").get_by_text(results.verdict[0]).first.wait_for()


@pytest.mark.slow
def test_the_ui_names_its_store_and_the_newest_results(browsed):
    assert f"Store: {browsed['folder'] / 'mlruns/mlflow.db'}\n" in browsed["printed"]
    assert re.search(r"Newest results: waste, bench: \w+ \(.*seed=1", browsed["printed"])
    assert browsed["newest"].link in browsed["printed"]


@pytest.mark.slow
def test_the_ui_says_so_in_a_folder_without_results(tmp_path):
    with harness_ui(tmp_path) as (address, printed):
        assert f"{tmp_path / 'mlruns/mlflow.db'}\nThis store has no results yet." in printed
        with pytest.raises(InputError, match=r"already in use.*--port"):
            ui(urlsplit(address).port)


@pytest.mark.parametrize("port", [0, -1, 70_000])
def test_an_impossible_port_is_refused(port):
    with pytest.raises(InputError, match="1 to 65535"):
        ui(port)


def test_a_tracking_server_is_pointed_to(monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{(port := free_port())}")
    ui()
    assert capsys.readouterr().out.endswith(f" http://127.0.0.1:{port}\n")


def check_rows_leave_only_when_asked(address, server_folder, folder):
    """Nothing that the server stores, in any file, holds a cell of the table until then."""
    client, table = MlflowClient(address), yearly().round(3)
    cells = [str(cell).encode() for cell in table[["a", "y"]].to_numpy().flat if len(str(cell)) > 6]

    def cells_on_the_server():
        stored = b" ".join(p.read_bytes() for p in Path(server_folder).rglob("*") if p.is_file())
        return [c for c in cells if re.search(rb"(?<![\d.])" + re.escape(c) + rb"(?!\d)", stored)]

    def children(results):
        assert results.link.startswith(f"{address}/#/experiments/"), results.notes
        experiment = client.get_experiment_by_name("waste").experiment_id
        found = client.search_runs([experiment], max_results=1 + len(MODELS))
        assert {run.info.status for run in found} == {"FINISHED"}
        scores = {run.info.run_name: run.data.metrics["mae"] for run in found[:-1]}
        assert scores == pytest.approx(dict(results.leaderboard[["model", "mae"]].to_numpy()))
        return found

    results = bench(folder)
    *_, parent = children(results)
    assert "--upload-rows" in results.notes[-1]
    assert "leaderboard.csv" in [item.path for item in client.list_artifacts(parent.info.run_id)]
    assert harness.forecast(folder / "waste.csv", target="y", until=2023, jobs=1).link
    assert cells_on_the_server() == []

    results = bench(folder, upload_rows=True)
    best, *_, parent = children(results)
    assert not [note for note in results.notes if "MLflow" in note]
    assert cells_on_the_server() == cells
    rows = yearly(22)[20:]
    model = mlflow.pyfunc.load_model(f"runs:/{best.info.run_id}/model")
    expected = harness.predict(results, rows, model=best.info.run_name)
    pd.testing.assert_frame_equal(model.predict(rows), expected)


@pytest.mark.slow
def test_a_server_with_sign_in(tmp_path, monkeypatch):
    password = "a password for this test"
    variables = {"MLFLOW_AUTH_ADMIN_PASSWORD": password, "MLFLOW_FLASK_SERVER_SECRET_KEY": "k" * 32}
    folder = tmp_path / "server"
    with mlflow_server(sys.executable, folder, "--app-name=basic-auth", **variables) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        results = bench(tmp_path)
        assert results.link is None
        assert f"{address} refused access. Check MLFLOW_TRACKING_USERNAME" in results.notes[-1]
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)
        get_app_client("basic-auth", address).create_user("planner", password)
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "planner")
        check_rows_leave_only_when_asked(address, folder, tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(not MLFLOW_2.exists(), reason="run `make test-slow`, which installs MLflow 2")
def test_an_mlflow_2_server_gets_the_whole_bench_and_keeps_its_database(tmp_path, monkeypatch):
    folder = tmp_path / "server"
    with mlflow_server(MLFLOW_2, folder) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")  # it listens before it is ready
        check_rows_leave_only_when_asked(address, folder, tmp_path)
    before = (folder / "mlflow.db").read_bytes()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
    assert "was made by an MLflow older than" in bench(tmp_path).notes[-1]
    assert (folder / "mlflow.db").read_bytes() == before
