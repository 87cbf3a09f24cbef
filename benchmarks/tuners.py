"""Do the metaheuristics beat Optuna? Prints the figures that docs/studies.md reports.

    HARNESS_SHARED=… python benchmarks/tuners.py STORE [SEEDS]

Each seed has its own series from each `world` topic, and its own sample of each unordered table.
The scores are kept in the folder STORE, so a second call only sums them up.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from recommendation import world_series
from scipy import stats

from harness.commands.command import Command
from harness.engine.evaluation import Evaluation
from harness.engine.tables import Tables
from harness.protocol.study import Study

MODELS, BUDGETS = ("svr", "ridge"), (20, 120)
FAMILIES = {
    "metaheuristics": ["pso", "ssa", "ga", "gwo", "woa", "de"],
    "Optuna": ["tpe", "cmaes"],
    "random search": ["random"],
    "no tuning": ["none"],
}
UNORDERED = {  # the target, and the columns that are not features
    "concrete": ("compressive_strength", []),
    "biomass_hhv": ("HHV", ["sample", "dataset"]),
    "auto_mpg": ("mpg", ["name", "year"]),
}
ORIGINS, SAMPLE_ROWS, FOLDS = 4, 90, 3


def tables(shared: str, seeds: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    for topic, seed, table in world_series(shared, seeds):
        yield topic, table, {"target": "target", "time": "year", "folds": ORIGINS, "seed": seed}
    for name, (target, unused) in UNORDERED.items():
        table = pd.read_csv(Path(shared, f"data/external/tabular/{name}.csv")).drop(columns=unused)
        for seed in range(seeds):
            options = {"target": target, "folds": FOLDS, "repeats": 1, "seed": seed}
            yield name, table.sample(SAMPLE_ROWS, random_state=seed, ignore_index=True), options


def cpu_seconds() -> float:
    """Of the worker, which does all the tuning."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def scores(table: pd.DataFrame, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    rows = [f"{m}+{tuner}" for m in MODELS for tuners in FAMILIES.values() for tuner in tuners]
    quiet = {"jobs": 1, "tracking": False, "progress": False, "cache": False}
    for budget in BUDGETS:
        with Command("bench", table, {"models": rows, "budget": budget, **options, **quiet}) as run:
            study = Study.of(run.dataset, run.settings)
            for entry in run.entries(study):
                evaluation, started = Evaluation(study, entry), cpu_seconds()
                run.evaluate([evaluation])
                seconds = (cpu_seconds() - started) / len(study.plan.folds)
                yield {
                    "model": entry.base,
                    "tuner": entry.tuner.name,
                    "budget": budget,
                    "mae": Tables(study, [evaluation]).leaderboard()["mae"].item(),
                    "seconds": seconds,
                    "ordered": "time" in options,
                }


def effect(logs: pd.DataFrame, side: list[str], rival: list[str]) -> str:
    """The change in MAE and its 90% interval, with a topic as the unit."""
    by_topic = (logs[side].mean(axis=1) - logs[rival].mean(axis=1)).groupby("topic").mean()
    low, high = np.expm1(stats.ttest_1samp(by_topic, 0).confidence_interval(0.9))
    return f"{np.expm1(by_topic.mean()):+.1%} ({low:+.1%} to {high:+.1%})"


def main(store: str, seeds: str = "3") -> None:
    if not (shared := os.environ.get("HARNESS_SHARED")):
        print("Skipped: set HARNESS_SHARED to the folder that holds the world tables.")
        return
    Path(store).mkdir(parents=True, exist_ok=True)
    parts, warm = [], False
    for topic, table, options in tables(shared, int(seeds)):
        if not (path := Path(store, f"{topic}-{options['seed']}.csv")).exists():
            warm = warm or bool(list(scores(table, options | {"folds": 2})))  # loads the libraries
            pd.DataFrame(scores(table, options)).to_csv(path, index=False)
        parts.append(pd.read_csv(path).assign(topic=topic, seed=options["seed"]))
    found = pd.concat(parts)
    keys = ["budget", "model", "topic", "seed"]
    logs = np.log(found.pivot(index=keys, columns="tuner", values="mae")).dropna()
    print(f"{len(logs)} comparisons on {found['topic'].nunique()} topics; budgets {BUDGETS}")
    names = list(FAMILIES)
    for side, rival in ((a, b) for at, a in enumerate(names) for b in names[at + 1 :]):
        cells = (effect(logs.loc[budget], FAMILIES[side], FAMILIES[rival]) for budget in BUDGETS)
        print(f"| {side} | {rival} |", *(f"{cell} |" for cell in cells))
    sides = FAMILIES["metaheuristics"], FAMILIES["Optuna"]
    print("Metaheuristics against Optuna, both budgets:", effect(logs, *sides))
    for model in MODELS:
        print(f"  {model}:", effect(logs.xs(model, level="model"), *sides))
    print("  unordered:", effect(logs.query("topic in @UNORDERED"), *sides))
    print(f"Against random search, and CPU seconds per search of {MODELS[0]} on a yearly table:")
    timed = found[found["ordered"] & (found["model"] == MODELS[0])]
    seconds = timed.groupby(["tuner", "budget"])["seconds"].mean()
    for tuner in (*sides[1], *sides[0], "random"):
        cells = [effect(logs.loc[budget], [tuner], ["random"]) for budget in BUDGETS]
        cells += [f"{seconds[tuner, budget]:.3f}" for budget in BUDGETS]
        print(f"| `{tuner}` |", *(f"{cell} |" for cell in cells))


if __name__ == "__main__":
    main(*sys.argv[1:])
