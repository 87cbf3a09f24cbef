"""The docs' commands work, from the checkout and from a built wheel."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pandas as pd
import pytest
from support import ROOT, command

from harness.results.tables import SCHEMAS

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run_commands(page, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    printed = ""
    for line in "".join(blocks(page, "sh")).splitlines():
        done = command(*shlex.split(line)[1:], cwd=folder, env=os.environ | {"COLUMNS": "100"})
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    return printed


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    printed = " ".join(run_commands("tutorial.md", tmp_path).split())
    for line in "".join(blocks("tutorial.md", "text")).splitlines():
        assert " ".join(line.split()) in printed
    forecast = pd.read_csv(tmp_path / "results" / "future" / "forecast.csv")
    assert set(forecast["scenario"]) == {"base", "low", "middle", "high"}
    assert forecast["time"].unique().tolist() == list(range(2023, 2031))
    assert (tmp_path / "paper" / "manuscript.docx").is_file()


@pytest.mark.slow
def test_the_plugin_page(tmp_path):
    assert "huber+jaya" in run_commands("plugins.md", tmp_path)


@pytest.mark.slow
def test_the_python_page(tmp_path):
    [script] = blocks("python.md", "python")
    assert "lasso" in subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, text=True
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            anchors = [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in anchors, f"{path}#{anchor}"


def test_every_result_table_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in SCHEMAS if f"{name}.csv" not in text] == []


def test_the_wheel_and_a_plugin_package_work_outside_the_checkout(tmp_path):
    for project in (ROOT, ROOT / "examples" / "plugin_package"):
        build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
        subprocess.run([*build, project], check=True, capture_output=True)
    for wheel in tmp_path.glob("*.whl"):
        zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    # With -S, the libraries are on the path but the checkout's editable link is not.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    line = [sys.executable, "-S", "-m", "harness", "bench", "experiments/paper001_pso_svr.toml"]
    line += ["--models", "theil-sen,drift", "--no-tracking", "--out", "out"]
    subprocess.run(line, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)
    assert set(pd.read_csv(tmp_path / "out" / "leaderboard.csv")["status"]) == {"ok"}
    assert (tmp_path / "out" / "report.html").exists()
