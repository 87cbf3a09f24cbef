"""What the speed benchmarks share: seeded tables, peers' environments, and a stopwatch."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "benchmarks" / "peers"
HARNESS = Path(sys.executable).with_name("harness")


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float  # the peak resident memory, summed over all of the command's processes


def timed(command: Sequence[object], repeats: int = 1, folder: Path | None = None) -> Timing:
    """The median of whole-process runs, each in a new folder with a new cache and MLflow store."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as fresh:
            runs.append(_once([str(part) for part in command], folder or Path(fresh)))
    return Timing(statistics.median(r.seconds for r in runs), max(r.gigabytes for r in runs))


def _once(command: list[str], folder: Path) -> Timing:
    environment = os.environ | {"HARNESS_CACHE_DIR": str(folder / "cache")}
    environment.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryFile() as log:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.25)
                break
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            raise SystemExit(f"{command} ended with {status}:\n{log.read().decode()[-3000:]}")
    return Timing(seconds, peak / 1e9)


def peer(name: str) -> Path:
    """The Python of a peer's own environment, which is made on first use."""
    home = ROOT / ".peers" / name
    python, ready = home / "bin" / "python", home / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        pip = [python, "-m", "pip", "install", "--quiet"]
        pinned = ["--constraint", ROOT / "constraints.txt"] if name == "plain" else []
        subprocess.run([*pip, *pinned, "--requirement", PEERS / f"{name}.txt"], check=True)
        if name == "plain":
            subprocess.run([*pip, "--no-deps", "mealpy==3.0.3"], check=True)
        ready.touch()
    return python


def yearly_table(rows: int, drivers: int = 5, seed: int = 0) -> pd.DataFrame:
    """Growing drivers, and a target that follows the first three."""
    rng = np.random.default_rng(seed)
    growth = rng.normal(0.05, 0.03, (rows, drivers))
    target = growth[:, :3] @ [0.5, 0.3, -0.2] + rng.normal(0.01, 0.02, rows)
    levels = 100 * np.exp(np.column_stack([target, growth]).cumsum(axis=0))
    table = pd.DataFrame(levels, columns=["target", *(f"x{at}" for at in range(drivers))])
    return table.assign(year=np.arange(2025 - rows, 2025))


def sample_table(rows: int, columns: int = 5, seed: int = 0) -> pd.DataFrame:
    """Unordered rows of Friedman's first test function; columns past the fifth are noise."""
    rng = np.random.default_rng(seed)
    x = rng.random((columns, rows))
    signal = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    table = pd.DataFrame(x.T.round(5), columns=[f"x{at}" for at in range(columns)])
    return table.assign(target=signal + 10 + rng.normal(size=rows))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
