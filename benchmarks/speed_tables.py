"""The tables that speed is measured on: simulated ones, and real ones of other origins.

The real tables are in `$HARNESS_SHARED/data/external`. Without it, simulated ones stand in.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from harness.data import sources

SHARED = os.environ.get("HARNESS_SHARED")
EXTERNAL = Path(SHARED, "data/external") if SHARED else None
USUAL = ("simulated", "us_macro_annual", "co2_egypt")
SLOW_FOR_LIBSVM = ("co2_poland", "co2_sweden", "co2_indonesia")  # the slowest practice tables
Tables = dict[str, pd.DataFrame]  # by name; each has a column `target`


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


def panel_table(groups: int, years: int = 20, seed: int = 0) -> pd.DataFrame:
    """A yearly table with three drivers for each group."""
    each = (yearly_table(years, 3, seed * groups + at) for at in range(groups))
    return pd.concat(table.assign(place=f"place {at}") for at, table in enumerate(each))


def external(name: str) -> pd.DataFrame | None:
    return pd.read_csv(EXTERNAL / name) if EXTERNAL else None


def thirty_years(names: Sequence[str] = USUAL) -> Tables:
    """The last 30 years of each, with at most five drivers."""
    if not EXTERNAL:
        return {f"simulated {seed}": yearly_table(30, seed=seed) for seed in range(len(names))}
    return {
        name: yearly_table(30)
        if name == "simulated"
        else pd.read_csv(EXTERNAL / f"practice/{name}.csv").iloc[-30:, :7]
        for name in names
    }


def thousand_rows() -> Tables:
    """1,000 unordered rows of six features."""
    tables = {"Friedman 1": sample_table(1000, 6)}
    if (concrete := external("tabular/concrete.csv")) is None:
        return tables | {f"Friedman 1, seed {at}": sample_table(1000, 6, at) for at in (1, 2)}
    concrete = concrete.drop(columns=["coarse_aggregate", "fine_aggregate"])
    tables["concrete"] = concrete.rename(columns={"compressive_strength": "target"})
    assays = ["moisture", "volatile_matter", "ash", "sulfur", "hydrogen", "nitrogen"]
    coal = sources.load(*sources.resolve("coal_gcv", {"features": assays})).frame
    tables["coal"] = coal[[*assays, "gcv"]].dropna().rename(columns={"gcv": "target"})
    return {name: table.sample(1000, random_state=0) for name, table in tables.items()}


def panels(groups: int) -> Tables:
    """Panels with the columns `place` and `year`. The real one has 15 years of world series."""
    tables = {"simulated": panel_table(groups)}
    topics = ("energy_per_head", "imports_share", "farm_share", "unemployment", "co2_intensity")
    topics += ("output_per_worker", "fixed_lines")
    real = {topic: external(f"world/{topic}.csv") for topic in topics}
    if all(table is not None for table in real.values()):
        rows = pd.concat(
            table.assign(place=topic + " " + table["set"] + " " + table["group"])
            for topic, table in real.items()
        )
        rows = rows[rows["place"].isin(rows["place"].unique()[:groups])].groupby("place").tail(15)
        rows["year"] = 2024 - rows.groupby("place").cumcount(ascending=False)
        tables["world"] = rows[["place", "year", "target"]]
    return tables
