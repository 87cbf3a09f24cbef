import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

from harness.outputs import console, tables

LINK = "http://127.0.0.1:5000/#/experiments/1/runs?workflowType=machine_learning&" + "x" * 60


@pytest.fixture(autouse=True)
def _plain_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)


def test_results_fit_80_columns_with_the_link_unbroken(bench, capsys):
    results = bench()
    results.link = LINK
    results.notes.append("很长的说明" * 30)
    console.show(results)
    *lines, last = capsys.readouterr().out.splitlines()
    assert last.endswith(LINK)
    assert max(map(cell_len, lines)) <= 80
    (row,) = [line for line in lines if line.startswith("gm-mlp")]
    assert " ".join(row.split()) == "gm-mlp 15,021 150.2% -14.021 -11.47 forecast drivers no"
    for words in ("gm11 (skipped): needs positive values", "Too few years", "2020 is a break"):
        assert any(words in line for line in lines)


def test_the_answer_comes_first_and_the_columns_are_explained(bench, capsys, tmp_path):
    results = bench()
    results.verdict, results.path = ["Use svr.", "The rest."], tmp_path
    results.run["protocol"]["focus"] = "Anhui"
    console.show(results)
    shown = " ".join(capsys.readouterr().out.split())
    landmarks = [
        *("Only Anhui is scored", "Use svr.", "Leaderboard", "MAE =", "Skill =", "Knew ="),
        *("(the drivers)", "Tied =", "The rest.", "Cautions", "Notes", "report.html"),
    ]
    places = [shown.index(words) for words in landmarks]
    assert places == sorted(places)


def test_a_panels_forecast_has_a_line_for_each_group(bench, capsys):
    results = bench()
    keys = {"scenario": ["low", "mid", "high"], "group": range(31), "time": [2029, 2030]}
    rows = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    rows = rows.assign(forecast=rows.index + 1000.0, lower=5.0, upper=2000.0, model="svr")
    results.tables["forecast"] = rows.assign(group="g" + rows["group"].astype(str))
    console.show(results)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "Leaderboard" not in lines
    assert [line for line in lines if line.startswith("g30")] == [
        "g30 2030 1,061 (5 to 2,000) 1,123 1,185"
    ]


def test_chinese_lines_break_neither_numbers_nor_names(bench, capsys):
    results = bench()
    results.verdict = ["".join("预" * count + "30,000（gdp_yuan），" for count in range(30))]
    console.show(results)
    lines = capsys.readouterr().out.splitlines()
    assert sum(line.count("30,000") for line in lines) == 30
    assert sum(line.count("（gdp_yuan），") for line in lines) == 30
    assert max(map(cell_len, lines)) <= 80


def test_the_console_speaks_the_runs_language_and_leaves_names_alone(bench, capsys):
    results = bench()
    results.run["settings"]["lang"] = "zh"
    results.leaderboard.loc[0, "model"] = "history"  # also a code of ours
    console.show(results)
    shown = capsys.readouterr().out
    assert not any(words in shown for words in ("Leaderboard", "Cautions", "Knew", "true drivers"))
    assert shown.count("history") == 1


@pytest.mark.parametrize("width", [20, 80, 200])
def test_no_name_or_number_is_cut_short(width, bench, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    results = bench()
    results.leaderboard.loc[0, "model"] = "a-very-long-name-" * 5
    console.show(results)
    shown = capsys.readouterr().out
    board = tables.display(results, "leaderboard")
    essential = board.text[["Model", "Knew", "MAE", "MAPE", "R²", "Skill", "Tied"]]
    for cell in essential.to_numpy().ravel():
        assert cell in shown


def test_users_text_is_neither_markup_nor_control_codes(bench, capsys):
    results = bench("[red]:smile:")
    results.leaderboard.loc[0, "model"] = "GDP[/亿元]"
    console.show(results)
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("[red]:smile:", "GDP[/亿元]", "[bold]boom[/oops]"))
    assert "\x1b" not in shown


def test_an_ascii_terminal_is_enough(bench, monkeypatch):
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", stdout)
    console.show(bench())
    assert b" R2" in stdout.buffer.getvalue()
    assert rb"\u4ea7" in stdout.buffer.getvalue()


def test_leaking_scores_are_titled_so(bench):
    assert "LEAKING" in tables.display(bench(leaking=True), "leaderboard").title
    assert "LEAKING" not in tables.display(bench(), "leaderboard").title


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("mae", [1234.56, 2000.4, 0.0123], ["1,235", "2,000", "0.01230"]),
        ("mae", [0.5, 0.25, np.nan], ["0.5000", "0.2500", "–"]),
        ("mae", [2.5e-9, 1e-9], ["2.50e-09", "1.00e-09"]),
        ("mae", [1.5, 1.5, 3e40, np.inf], ["1.500", "1.500", "3.00e+40", "inf"]),
        ("mape", [0.0712, np.nan], ["7.1%", "–"]),
        ("r2", [-0.0001, 0.987], ["0.000", "0.987"]),
        ("p_adjusted", [0.0004, 1.0, np.nan], ["<0.001", "1.000", "–"]),
        ("train_smape", [0.0712], ["7.1%"]),
        ("rate", [0.06125, 0.05, 1 / 3], ["6.125%", "5%", "33.33%"]),
        ("inner_win_rate", [0.8], ["80.0%"]),
        ("time", [2021.0, np.nan], ["2021", ""]),
        ("evaluations", [1600.0, 0.0], ["1,600", "0"]),
        ("tied_with_best", [True, False], ["yes", "no"]),
    ],
)
def test_numbers_are_written_for_reading(name, values, expected):
    assert tables.format_column(pd.Series(values, name=name)) == expected


def test_listings_and_the_tracker_load_no_heavy_library():
    script = """
import sys
from harness.outputs import console
from harness.outputs.tracking import tracker
console.show_rows([{"name": "svr+pso", "tasks": ["a", "b"], "about": "word " * 40}])
assert not {"pandas", "numpy", "mlflow"} & set(sys.modules)
"""
    shown = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "svr+pso  a, b" in shown
    assert shown.count("word") == 40
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize(("enabled", "lines"), [(True, 10), (False, 0)])
def test_progress_in_a_log_is_a_few_lines_with_the_time_left(enabled, lines, capsys, monkeypatch):
    now = 0
    monkeypatch.setattr(console.time, "monotonic", lambda: now)
    with console.progress(enabled) as update:
        for now in range(1000):
            update(now, 1000, "[rf]")
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", lines)
    assert (" 50% about 0:08:20 left  [rf]" in err) == enabled


def test_progress_on_a_terminal_is_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with console.progress(True) as update:
        update(1, 4, "[/rf]")
    err = capsys.readouterr().err
    assert all(part in err for part in ("━", "25%", "left  [/rf]"))


def test_rounding_error_is_no_progress(capsys, monkeypatch):
    times = iter([0, 60])
    monkeypatch.setattr(console.time, "monotonic", lambda: next(times))
    with console.progress(True) as update:
        update(1e-15, 40, "rf")
    assert capsys.readouterr().err.split() == ["0%", "rf"]


def test_a_suite_says_where_a_model_did_not_run(bench):
    results = bench()
    results.tables["scores"] = pd.DataFrame(
        {"model": ["svr", "gm11"], "dataset": "coal", "status": "skipped", "reason": "too short"}
    )
    assert tables.not_run(results)[2:] == [("svr / coal", "skipped", "too short")]
