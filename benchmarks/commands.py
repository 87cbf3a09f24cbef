"""What each command takes. Usage: commands.py [SECTION...]

The sections are datasets, commands, interfaces and memory; by default all. Use a quiet machine.
"""

import sys
from collections.abc import Iterator
from tempfile import mkdtemp

import pandas as pd
from measure import HARNESS, ROOT, SCRATCH, print_table, run_sections, saved, timed
from speed_tables import external, panel_table, sample_table, thirty_years

import harness

FIVE = ["--models", "ridge,knn,lightgbm,svr,bp", "--budget", 4, "--folds", 3]


def datasets() -> None:
    """The default bench of each built-in data set."""
    names = [each["name"] for each in harness.list_datasets()]
    timings = ((name, timed([HARNESS, "bench", name])) for name in names)
    rows = ([f"`{name}`", f"{t.seconds:.0f} s", f"{t.gigabytes:.1f} GB"] for name, t in timings)
    print_table(["data set", "time", "peak memory"], rows)


def _tables() -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
    """Small and large ones of several origins, each with its options."""

    def built_in(name: str, target: str) -> pd.DataFrame:
        return harness.inspect(name).frame.rename(columns={target: "target"})

    yield "waste in Anhui", built_in("anhui_iswg", "industrial_solid_waste_10kt"), []
    yield "a national economy", [*thirty_years().values()][1], []
    yield "provinces", built_in("china_msw", "msw_collected_10kt"), ["--group", "province"]
    yield "a simulated panel", panel_table(350), ["--group", "place"]
    if (concrete := external("tabular/concrete.csv")) is not None:
        yield "concrete", concrete.rename(columns={"compressive_strength": "target"}), []
    yield "coal", built_in("coal_gcv", "gcv"), []
    yield "simulated", sample_table(500, 200), []


def _jobs(table: pd.DataFrame, roles: list[str]) -> dict[str, list[object] | None]:
    """Each command's arguments. Those after `bench` use its results."""
    file, out = saved(table), f"{mkdtemp(dir=SCRATCH)}/results"
    source, yearly = [file, "--target", "target", *roles], "year" in table
    models = FIVE if yearly else [*FIVE, "--repeats", 1]
    new, future = file, None
    if yearly:
        last = table[table["year"] == table["year"].max()]
        new = saved(last.assign(year=last["year"] + 1).drop(columns="target"))
        future = [*source, "--until", table["year"].max() + 5]
    return {
        "inspect": source,
        "bench": [*source, *models, "--out", out],
        "predict": [out, new],
        "explain": [out],
        "export": [out, "--out", f"{out}-paper"],
        "forecast": future,
        "audit": [*source, *models],
        "duel": [*source, *models, "--tuners", "pso", "--seeds", 1],
    }


def commands() -> None:
    """Seconds for each command. The models are one of each family, at budget 4 on 3 folds."""

    def rows() -> Iterator[list[str]]:
        for name, table, roles in _tables():
            jobs = _jobs(table, roles).items()
            timings = [timed([HARNESS, job, *words]) if words else None for job, words in jobs]
            seconds = [f"{each.seconds:.1f}" if each else "" for each in timings]
            peak = max(each.gigabytes for each in timings if each)
            yield [f"{name}, {len(table):,} × {table.shape[1]}", *seconds, f"{peak:.1f} GB"]

    print_table(["table", *(f"`{job}`" for job in _jobs(sample_table(9), [])), "memory"], rows())


def interfaces() -> None:
    """Seconds through the command line, make and Python. Each starts a new process."""

    def rows() -> Iterator[list[str]]:
        for name, table, roles in _tables():
            if name not in ("waste in Anhui", "a simulated panel", "concrete"):
                continue
            jobs = _jobs(table, roles)
            for job in ("bench", "forecast"):
                if words := jobs[job]:
                    file, words = words[0], words[1 : -2 if job == "bench" else None]
                    pairs = zip(words[::2], words[1::2], strict=True)
                    keywords = ", ".join(f"{flag[2:]}={str(value)!r}" for flag, value in pairs)
                    script = f"import harness; harness.{job}({str(file)!r}, {keywords})"
                    arguments = " ".join(map(str, [*words, "--out", mkdtemp(dir=SCRATCH)]))
                    ways = (
                        [HARNESS, job, file, *words],
                        ["make", "-C", ROOT, job, f"DATASET={file}", f"ARGS={arguments}"],
                        [sys.executable, "-c", script],
                    )
                    yield [name, f"`{job}`", *(f"{timed(way).seconds:.1f}" for way in ways)]

    print_table(["table", "command", "command line", "make", "Python"], rows())


def memory() -> None:
    """The default line-up on simulated rows, with one split."""

    def rows() -> Iterator[list[object]]:
        for count, columns, budget in ((7000, 50, 12), (7000, 6, 2), (70_000, 6, 2)):
            options = ["--target", "target", "--holdout", 0.2, "--budget", budget]
            found = timed([HARNESS, "bench", saved(sample_table(count, columns)), *options])
            size = f"{count:,} × {columns}"
            yield [size, budget, f"{found.seconds:.0f} s", f"{found.gigabytes:.1f} GB"]

    print_table(["rows × columns", "budget", "time", "peak memory"], rows())


if __name__ == "__main__":
    run_sections(datasets, commands, interfaces, memory)
