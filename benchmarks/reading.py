"""Time and memory of reading a table, beside a bare pandas read of the same file.

    python benchmarks/reading.py

`read` is the file as a clean, typed table; `load` adds the roles, the order and the checks. pandas
is told the encoding, separator and marks, which harness finds out. Times are the least CPU time of
several runs; memory is the rise in a fresh process's peak resident size.
"""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from harness.data import sources
from harness.data.reading import read_table
from harness.data.reading.table import Hints

SIZES = (10_000, 100_000)
YEARS = 50
FORMS: dict[str, dict[str, Any]] = {
    "plain.csv": {},
    "gbk.csv": {"encoding": "gbk"},
    "european.csv": {"sep": ";", "decimal": ","},
    "book.xlsx": {},
}


def panel(rows: int, chinese: bool) -> pd.DataFrame:
    """Regions by years, with eight columns of figures, 1% of them missing."""
    rng = np.random.default_rng(0)
    figures = rng.lognormal(6, 1, (rows, 8)).round(2)
    figures[rng.random(figures.shape) < 0.01] = np.nan
    frame = pd.DataFrame(figures, columns=[f"x{at}" for at in range(8)])
    frame.insert(0, "year", 1970 + np.arange(rows) % YEARS)
    name = "第{}号经济开发区" if chinese else "region {}"
    frame.insert(0, "region", [name.format(at // YEARS) for at in range(rows)])
    return frame


def readers(path: Path) -> dict[str, Callable[[], object]]:
    def bare() -> pd.DataFrame:
        if path.suffix == ".xlsx":
            return pd.read_excel(path, engine="calamine")
        return pd.read_csv(path, **FORMS[path.name])

    return {
        "pandas": bare,
        "read": lambda: read_table(path, Hints()),
        "load": lambda: sources.load(*sources.resolve(path, {"target": "x0"})),
    }


def milliseconds(read: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        read()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def megabytes(path: Path, warm_up: Path) -> float:
    readers(warm_up)["load"]()
    memory = psutil.Process().memory_info
    before = peak = memory().rss
    reading = threading.Thread(target=readers(path)["load"])
    reading.start()
    while reading.is_alive():
        peak = max(peak, memory().rss)
        time.sleep(0.001)
    return (peak - before) / 1e6


def write(folder: Path, name: str, rows: int) -> Path:
    path = folder / str(rows) / name
    path.parent.mkdir(exist_ok=True)
    frame = panel(rows, chinese=name == "gbk.csv")
    save = frame.to_excel if path.suffix == ".xlsx" else frame.to_csv
    save(path, index=False, **FORMS[name])
    return path


def main() -> None:
    print("| file | rows | pandas, ms | read, ms | load, ms | load ÷ pandas | load, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    fresh = {"mp_context": multiprocessing.get_context("spawn"), "max_tasks_per_child": 1}
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, **fresh) as pool:
        for name in FORMS:
            warm_up = write(Path(folder), name, 2 * YEARS)
            for rows in SIZES:
                path = write(Path(folder), name, rows)
                runs = 2 if path.suffix == ".xlsx" else 7
                bare, read, load = (milliseconds(x, runs) for x in readers(path).values())
                peak = pool.submit(megabytes, path, warm_up).result()
                print(
                    f"| {name} | {rows:,} | {bare:.0f} | {read:.0f} | {load:.0f} "
                    f"| {load / bare:.1f} | {peak:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
