"""Side by side with other tools, and with version 0.1.0. Usage: speed.py [SECTION...]

The sections are plain, pycaret, released, ssa and engine; by default all. Use a quiet machine.
"""

import json
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from statistics import median

import numpy as np
from measure import HARNESS, PEERS, SCRATCH, Timing, peer, print_table, run_sections, saved, timed
from speed_tables import SLOW_FOR_LIBSVM, panels, thirty_years, thousand_rows

from harness.models.adapter import Shape
from harness.models.registry import Registry

SIX = "rf,gbdt,knn,xgboost,catboost,pso-svr"
SEVEN = "linear,knn,rf,gbdt,xgboost,lightgbm,catboost"
SIDE_BY_SIDE = ["job", "table", "harness", "peer", "times as fast", "harness's peak memory"]
Pair = tuple[str, list[object], list[object]]  # a table's name, our command and the peer's


def command(job: str, table: Path, *options: object) -> list[object]:
    return [HARNESS, job, table, "--target", "target", "--jobs", 2, *options]


def compared(job: str, pairs: Iterable[Pair], turns: int = 3) -> Iterator[list[str]]:
    """A row for each table, and one for the median.

    A machine's pace drifts, so the two sides take turns. Ours runs first.
    """
    ratios = []
    for name, ours, theirs in pairs:
        runs = [timed((ours, theirs)[turn % 2]) for turn in range(turns)]
        mine, other = (median(run.seconds for run in runs[start::2]) for start in (0, 1))
        ratios.append(other / mine)
        times = [f"{mine:.1f} s", f"{other:.1f} s", f"{ratios[-1]:.1f}"]
        yield [job, name, *times, f"{max(run.gigabytes for run in runs[::2]):.2f} GB"]
    if len(ratios) > 1:
        yield [job, "median", "", "", f"**{median(ratios):.1f}**", ""]


def plain() -> None:
    """Tuned and tracked, against the same job written plainly."""
    models = Registry.load().models

    def pairs(tables: dict, names: str, budget: int) -> Iterator[Pair]:
        for name, table in tables.items():
            if "year" in table:
                shape, folds = Shape(18, table.shape[1] - 2), ["--form", "growth"]
            else:
                shape, folds = Shape(444, 6), ["--folds", 3, "--repeats", 1]
            spaces = {
                model: {key: _written(each) for key, each in models[model].space_for(shape).items()}
                for model in names.split(",")
            }
            file, written = saved(table), SCRATCH / "spaces.json"
            written.write_text(json.dumps(spaces))
            ours = command("bench", file, "--models", names, "--budget", budget, *folds)
            yield name, ours, [peer("plain"), PEERS / "plain.py", file, written, names, budget]

    def rows() -> Iterator[list[str]]:
        yield from compared("six models, 1,000 rows", pairs(thousand_rows(), SIX, 30))
        yield from compared("six models, 30 years", pairs(thirty_years(), SIX, 30))
        slow = thirty_years(SLOW_FOR_LIBSVM)
        yield from compared("`pso-svr` at 1000", pairs(slow, "pso-svr", 1000))

    print_table(SIDE_BY_SIDE, rows())


def _written(dimension: object) -> dict:
    grid = getattr(dimension, "grid", None)
    steps = [dimension.at((at + 0.5) / grid) for at in range(grid or 0)]
    return {"steps": steps} if grid else asdict(dimension)


def pycaret() -> None:
    """Untuned and untracked, against `compare_models`; and a forecast against its whole list."""
    script = [peer("pycaret"), PEERS / "compare_models.py"]
    theirs = ["lr", "knn", "rf", "gbr", "xgboost", "lightgbm", "catboost"]
    untuned, forecasts = list[Pair](), list[Pair]()
    for name, table in thirty_years().items():
        file, until = saved(table), table["year"].max() + 5
        ours = command("bench", file, "--models", SEVEN, "--budget", 0, "--no-tracking")
        untuned.append((name, ours, [*script, file, *theirs]))
        forecasts.append((name, command("forecast", file, "--until", until), [*script, file]))
    timed(untuned[0][2])  # its first run fills caches
    rows = [*compared("seven models, untuned", untuned, 6), *compared("a forecast", forecasts, 2)]
    print_table(SIDE_BY_SIDE, rows)


def released() -> None:
    """Default commands on large tables, against version 0.1.0."""

    def pair(name: str, ours: list[object]) -> Pair:
        return name, ours, [peer("released").with_name("harness"), *ours[1:]]

    def rows() -> Iterator[list[str]]:
        by_place = ["--group", "place", "--until", 2029]
        forecasts = (
            pair(name, command("forecast", saved(table), *by_place))
            for name, table in panels(310).items()
        )
        yield from compared("a forecast of 310 groups", forecasts, 2)
        for name in ("china_pm25", "coal_gcv"):
            bench = pair(f"`{name}`", [HARNESS, "bench", name, "--jobs", 2])
            yield from compared("the default bench", [bench], 2)

    print_table(SIDE_BY_SIDE, rows())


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
    print_table(["network", "harness", "mealpy", "times as fast"], rows)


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


if __name__ == "__main__":
    run_sections(plain, pycaret, released, ssa, engine)
