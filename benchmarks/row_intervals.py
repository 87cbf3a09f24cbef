"""How often `harness predict`'s 90% intervals hold the true value, in each band of a table.

HARNESS_SHARED=FOLDER python benchmarks/row_intervals.py [DRAWS]

Each draw trains on a random sample of rows, and predicts all the others. The bands are of moisture
for coal, and thirds of the predictions elsewhere. Widths are against one width for all rows.
"""

import logging
import math
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import harness

MODELS, COVERAGE = ("linear", "quadratic", "lightgbm+none"), 0.9


def tables() -> dict[str, tuple[pd.DataFrame, str, int]]:
    """Each with its target, and the number of rows to train on."""
    folder = Path(os.environ["HARNESS_SHARED"], "data/external/tabular")
    coal = harness.inspect("coal_gcv").frame[
        ["moisture", "volatile_matter", "ash", "sulfur", "gcv"]
    ]
    return {
        "coal": (coal, "gcv", 600),
        "concrete": (pd.read_csv(folder / "concrete.csv"), "compressive_strength", 500),
        "biomass": (pd.read_csv(folder / "biomass_hhv.csv").iloc[:, 2:], "HHV", 270),
        "auto_mpg": (pd.read_csv(folder / "auto_mpg.csv").iloc[:, :7], "mpg", 200),
    }


def one_draw(table: pd.DataFrame, target: str, rows: int, seed: int) -> list[dict]:
    train = table.sample(rows, random_state=seed)
    test, found = table.drop(train.index), []
    options = {"budget": 5, "jobs": 1, "tracking": False, "progress": False, "time": "none"}
    with tempfile.TemporaryDirectory() as folder:
        results = harness.bench(train, target=target, models=MODELS, out=folder, **options)
    for model in MODELS:
        made = harness.predict(results, test, model, coverage=COVERAGE)
        own = results.predictions.query("model == @model")
        rank = math.ceil((rows + 1) * COVERAGE) / rows
        half = np.quantile((own["actual"] - own["predicted"]).abs(), rank, method="inverted_cdf")
        bands = (
            np.digitize(test["moisture"], [5, 10, 20])
            if "moisture" in test
            else pd.qcut(made["predicted"], 3, labels=False)
        )
        covered = test[target].between(made["lower"], made["upper"]).groupby(bands).mean()
        before = ((test[target] - made["predicted"]).abs() <= half).groupby(bands).mean()
        width = (made["upper"] - made["lower"]).mean() / (2 * half)
        row = {"model": model, "width": width, "flagged": 1 - made["in_range"].mean()}
        row |= {"bands hold": covered.between(0.85, 0.95).all(), "no wider": width <= 1 + 1e-9}
        found.append(
            row | dict(covered.add_prefix("band ")) | dict(before.add_prefix("one width "))
        )
    return found


def main() -> None:
    logging.disable(logging.WARNING)
    draws = int(sys.argv[1]) if sys.argv[1:] else 5
    for name, (table, target, rows) in tables().items():
        found = [row for seed in range(draws) for row in one_draw(table, target, rows, seed)]
        print(name, pd.DataFrame(found).groupby("model").mean().round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
