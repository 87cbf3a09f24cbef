"""How often the intervals of `--total` hold the true sum, on panels whose targets add up.

    HARNESS_SHARED=... python benchmarks/totals.py

Each panel is forecast from several origins, five years ahead, once with the true drivers and once
with forecast ones. The figures do not depend on hardware.
"""

import argparse
import tempfile
from collections.abc import Iterator
from typing import Any

import pandas as pd
from forecast_tables import shared

import harness

WORLD = (
    "aid_given", "armed_forces", "external_debt", "hydro_power", "oil_output", "oil_use",
    "patents", "traffic_deaths",
)  # fmt: skip
STEPS, SHORTEST = 5, 7
BACK = (5, 8, 11)  # how many years before a table's end the origins lie


def panels() -> Iterator[tuple[str, pd.DataFrame]]:
    """With the columns group, year and target, and then the drivers."""
    for name in ("china_msw", "china_iswg"):
        table = pd.read_csv(shared(f"compiled/{name}.csv")).dropna(axis=1)
        yield name, table.set_axis(["group", "year", "target", *table.columns[3:]], axis=1)
    for name in WORLD:
        table = pd.read_csv(shared(f"external/world/{name}.csv"))
        yield name, table[table["set"] == "panel"].drop(columns="set")


def totals(table: pd.DataFrame, origin: int, known: bool, model: str) -> pd.DataFrame:
    options: dict[str, Any] = {"scenarios": "forecast"}
    if known:
        options = {"future": table[table["year"] > origin].drop(columns="target")}
    with tempfile.TemporaryDirectory() as folder:
        options |= {"tracking": False, "progress": False, "jobs": 1, "out": folder}
        options |= {"target": "target", "time": "year", "group": "group", "models": model}
        results = harness.forecast(table, train_until=origin, horizon=STEPS, total=True, **options)
    return results.tables["totals"].assign(step=lambda rows: rows["time"] - origin)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="ensemble")
    model = parser.parse_args().model
    found = pd.concat(
        totals(table, int(table["year"].max()) - back, known, model).assign(
            panel=name, back=back, drivers="known" if known else "forecast"
        )
        for name, table in panels()
        for back in BACK
        for known in (True, False)
        if table["year"].nunique() - back >= SHORTEST
    )
    found["covered"] = found["actual"].between(found["lower"], found["upper"])
    for column in ("panel", "back", "step", "drivers"):
        print(found.groupby(column)["covered"].mean().round(2).to_string(), end="\n\n")
    print(f"80% intervals cover {found['covered'].mean():.1%} of {len(found)} totals.")


if __name__ == "__main__":
    main()
