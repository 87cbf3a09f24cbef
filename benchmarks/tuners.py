"""Do the metaheuristics beat Optuna? Runs the suite that docs/studies.md reports.

HARNESS_SHARED names the folder that holds the practice tables.
"""

import os
import sys
from pathlib import Path

import harness

BUILT_IN = ("anhui_iswg", "anhui_msw", "china_logistics", "china_iswg", "china_msw")
MODELS = ("svr", "gbdt")
TUNERS = ("tpe", "cmaes", "pso", "ssa", "ga", "random", "none")
BUDGET = 30


def main() -> None:
    if not (shared := os.environ.get("HARNESS_SHARED")):
        print("Skipped: set HARNESS_SHARED to the folder that holds the practice tables.")
        return
    practice = sorted(Path(shared, "data/external/practice").glob("*.csv"))
    rows = [f"{model}+{tuner}" for model in MODELS for tuner in TUNERS]
    results = harness.suite(
        [*BUILT_IN, *practice],
        target="target",
        time="year",
        models=[*rows, "bp", "ssa-bp"],
        budget=BUDGET,
        tracking=False,
    )
    for name in ("contests", "ranks"):
        print(results.tables[name].round(4).to_string(index=False), end="\n\n")
    print(*results.verdict, results.path, sep="\n")
    sys.exit(results.failed)


if __name__ == "__main__":
    main()
