"""The figures in docs/speed.md. Usage: speed.py [SECTION...]; run it on a quiet machine.

By default: plain ssa pycaret engine. On request, as they take longer: datasets sizes large.
"""

import json
import subprocess
import sys
import tempfile
import timeit
from dataclasses import asdict
from pathlib import Path

import numpy as np
from measure import (
    HARNESS,
    PEERS,
    ROOT,
    Timing,
    peer,
    print_table,
    sample_table,
    timed,
    yearly_table,
)

import harness
from harness.models.adapter import Shape
from harness.models.registry import Registry

SIX = "rf,gbdt,knn,xgboost,catboost,pso-svr"
SEVEN = "linear,knn,rf,gbdt,xgboost,lightgbm,catboost"
SIDE_BY_SIDE = ["job", "harness", "peer", "times as fast", "harness's peak memory"]
scratch = tempfile.TemporaryDirectory()


def saved(table: object, name: str) -> Path:
    path = Path(scratch.name, f"{name}.csv")
    table.to_csv(path, index=False)
    return path


def command(job: str, table: Path, *options: object) -> list[object]:
    return [HARNESS, job, table, "--target", "target", "--jobs", 2, *options]


def compared(job: str, ours: list[object], theirs: list[object], repeats: int = 1) -> list[str]:
    mine, other = timed(ours, 3), timed(theirs, repeats)
    times = [f"{mine.seconds:.1f} s", f"{other.seconds:.1f} s"]
    return [job, *times, f"{other.seconds / mine.seconds:.1f}", f"{mine.gigabytes:.2f} GB"]


def plain() -> None:
    """Tuned and tracked, against the same job written plainly."""
    table, spaces = saved(yearly_table(30), "thirty"), Path(scratch.name, "spaces.json")
    models = Registry.load().models
    written = {
        name: {key: _written(each) for key, each in models[name].space_for(Shape(18, 5)).items()}
        for name in SIX.split(",")
    }
    spaces.write_text(json.dumps(written))
    rows = [
        compared(
            f"`{names}`, budget {budget}",
            command("bench", table, "--models", names, "--budget", budget, "--no-cache"),
            [peer("plain"), PEERS / "plain.py", table, spaces, names, budget],
        )
        for names, budget in ((SIX, 30), ("pso-svr", 1000))
    ]
    print_table(SIDE_BY_SIDE, rows)


def _written(dimension: object) -> dict:
    grid = getattr(dimension, "grid", None)
    steps = [dimension.at((at + 0.5) / grid) for at in range(grid or 0)]
    return {"steps": steps} if grid else asdict(dimension)


def ssa() -> None:
    """The search for a network's starting weights, per evaluation, against mealpy."""
    import torch

    from harness.models.adapter import Context
    from harness.models.networks.estimators import NetworkRegressor
    from harness.tuning.optimisers import SSA

    torch.set_num_threads(1)
    rows = []
    for size, features, hidden in ((18, 5, 3), (18, 5, 19)):
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(size, features)), rng.normal(size=size)
        network = NetworkRegressor(hidden, start="ssa", trainer="gd", epochs=1)
        network.context = Context(tuners={"ssa": SSA})
        ours = min(timeit.repeat(lambda: network.fit(X, y), number=1))  # noqa: B023
        ours /= network.start_budget
        script = [peer("plain"), PEERS / "plain_ssa.py", *map(str, (size, features, hidden))]
        theirs = float(subprocess.check_output(script))
        times = [f"{ours * 1e6:.1f} µs", f"{theirs * 1e6:.0f} µs"]
        rows.append([f"{size} rows, {features}-{hidden}-1", *times, f"{theirs / ours:.1f}"])
    print_table(SIDE_BY_SIDE[:4], rows)


def pycaret() -> None:
    """Untuned and untracked, against `compare_models`; and a forecast against its whole list."""
    table, script = (
        saved(yearly_table(30), "thirty"),
        [peer("pycaret"), PEERS / "compare_models.py"],
    )
    untuned = command("bench", table, "--models", SEVEN, "--budget", 0, "--no-tracking")
    theirs = [*script, table, "lr", "knn", "rf", "gbr", "xgboost", "lightgbm", "catboost"]
    forecast = command("forecast", table, "--until", 2029)
    rows = [
        compared(f"`{SEVEN}`, untuned", untuned, theirs, 3),
        compared("the default forecast, tracked", forecast, [*script, table]),
    ]
    print_table(SIDE_BY_SIDE, rows)


def engine() -> None:
    """The cache, a second worker, and start-up."""

    def rerun(*options: str) -> tuple[Timing, Timing]:
        with tempfile.TemporaryDirectory() as folder:
            bench = [HARNESS, "bench", "anhui_iswg", *options]
            first = timed(bench, 1, Path(folder))
            return timed(bench, 3, Path(folder)), first

    panel = [HARNESS, "bench", "china_iswg", "--no-tracking", "--jobs"]
    pandas = timed([sys.executable, "-c", "import pandas"], 5)
    pairs = {
        "`anhui_iswg` again, against the first run": rerun(),
        "the same with `--no-tracking`": rerun("--no-tracking"),
        "`china_iswg` on two workers, against one": (timed([*panel, 2]), timed([*panel, 1])),
        "`harness --help`, against importing pandas": (timed([HARNESS, "--help"], 5), pandas),
        "`harness datasets`, against the same": (timed([HARNESS, "datasets"], 5), pandas),
    }
    rows = [
        [job, f"{a.seconds:.2f} s", f"{b.seconds:.2f} s", f"{b.seconds / a.seconds:.1f}"]
        for job, (a, b) in pairs.items()
    ]
    print_table(["job", "time", "against", "times as fast"], rows)


def datasets() -> None:
    """The default bench on each built-in data set, and on one through make and Python too."""
    jobs = {
        f"`{each['name']}`": [HARNESS, "bench", each["name"]] for each in harness.list_datasets()
    }
    script = "import harness; harness.bench('anhui_iswg')"
    jobs["`anhui_iswg`, from Python"] = [sys.executable, "-c", script]
    jobs["`anhui_iswg`, through make"] = [
        "make",
        "-C",
        ROOT,
        "bench",
        f"ARGS=--out {scratch.name}/m",
    ]
    timings = ((name, timed(job)) for name, job in jobs.items())
    rows = ([name, f"{t.seconds:.0f} s", f"{t.gigabytes:.1f} GB"] for name, t in timings)
    print_table(["default bench", "time", "peak memory"], rows)


def sizes() -> None:
    """Each command on tables of each size: a model of each family, at budget 4 on 3 folds."""
    models, rows = ["--models", "ridge,knn,lightgbm,svr,bp"], []
    options = [*models, "--budget", 4, "--folds", 3, "--repeats", 1, "--no-tracking"]
    for shape in ((12, 5), (500, 5), (6000, 5), (60000, 5), (12, 200), (500, 200), (6000, 200)):
        table, out = saved(sample_table(*shape), "sized"), Path(scratch.name, str(shape))
        jobs = [
            [HARNESS, "inspect", table],
            command("bench", table, *options, "--out", out),
            [HARNESS, "predict", out, table],
            command("audit", table, *options),
            command("duel", table, *options, "--tuners", "pso", "--seeds", 1),
        ]
        rows.append([f"{shape[0]:,} × {shape[1]}", *(f"{timed(job).seconds:.1f}" for job in jobs)])
    print_table(["seconds", "inspect", "bench", "predict", "audit", "duel"], rows)


def large() -> None:
    """The default line-up on 60,000 rows, at budget 2."""
    found = timed(command("bench", saved(sample_table(60000), "large"), "--budget", 2))
    print(f"60,000 rows × 5: {found.seconds:.0f} s, {found.gigabytes:.1f} GB\n")


if __name__ == "__main__":
    sections = {f.__name__: f for f in (plain, ssa, pycaret, engine, datasets, sizes, large)}
    for name in sys.argv[1:] or list(sections)[:4]:
        print(f"## {sections[name].__doc__}\n", flush=True)
        sections[name]()
