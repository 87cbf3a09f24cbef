"""What the speed benchmarks share: peers' environments, and a stopwatch."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd
import psutil

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "benchmarks" / "peers"
RELEASE = "2e8138f"  # version 0.1.0
HARNESS = Path(sys.executable).with_name("harness")
_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)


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
    environment["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlruns/mlflow.db"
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
        wanted = ["--requirement", PEERS / f"{name}.txt"]
        if name == "released":
            archive, source = home / "source.tar", home / "source"
            subprocess.run(["git", "archive", "--output", archive, RELEASE], cwd=ROOT, check=True)
            shutil.unpack_archive(archive, source)
            pinned, wanted = ["--constraint", source / "constraints.txt"], [source]
        subprocess.run([*pip, *pinned, *wanted], check=True)
        if name == "plain":
            subprocess.run([*pip, "--no-deps", "mealpy==3.0.3"], check=True)
        ready.touch()
    return python


def saved(table: pd.DataFrame) -> Path:
    path = Path(tempfile.mkdtemp(dir=SCRATCH), "table.csv")
    table.to_csv(path, index=False)
    return path


def run_sections(*sections: Callable[[], None]) -> None:
    """Those that the command line names, or all."""
    by_name = {section.__name__: section for section in sections}
    for name in sys.argv[1:] or by_name:
        print(f"## {by_name[name].__doc__}\n", flush=True)
        by_name[name]()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
