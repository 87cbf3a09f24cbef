"""A few small real runs, shared by the tests of this folder."""

import numpy as np
import pandas as pd
import pytest
from support import bench, panel, yearly

import harness

QUICK = {"tracking": False, "jobs": 1, "progress": False}


@pytest.fixture(scope="session")
def names():
    return ["CO₂ (µg/m³)", "Δμ_a & 5% #1", r"[x] \input{y} ~^$|", "=1+1", "<script>a</script>"]


@pytest.fixture(scope="session")
def awkward(names):
    """Columns that look like markup and formulas, one long name, and a hybrid."""
    rng = np.random.default_rng(0)
    columns = [*names[1:], "gross_regional_product_at_constant_prices_of_2015_100m_yuan"]
    table = pd.DataFrame(rng.uniform(1, 2, (30, len(columns))), columns=columns)
    table[names[0]] = table.sum(axis=1) + rng.normal(0, 0.1, 30)
    options = {"target": names[0], "select": "gra-top:5", "budget": 2, "folds": 3, "repeats": 1}
    models = ["mean", "linear", "ridge+none", "knn+none", "tree+none", "gwo-svr"]
    return harness.bench(table, models=models, alpha=0.05, **options, **QUICK)


@pytest.fixture(scope="session")
def over_time():
    return bench(yearly(), "naive,drift,ridge", budget=2, holdout=4, metric="rmse", lags=1)


@pytest.fixture(scope="session")
def outlook():
    options = {"target": "y", "horizon": 5, "models": "ridge", "budget": 0, "coverage": 0.9}
    return harness.forecast(panel("ABCD"), **options, **QUICK)
