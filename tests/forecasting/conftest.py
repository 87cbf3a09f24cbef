import numpy as np
import pandas as pd
import pytest
from support import without_report

import harness


@pytest.fixture
def quiet(tmp_path_factory):
    """Options for a run that writes to a folder of its own."""
    return lambda: {
        "jobs": 1,
        "tracking": False,
        "progress": False,
        "out": tmp_path_factory.mktemp("out"),
    }


@pytest.fixture
def no_report():
    with without_report():
        yield


@pytest.fixture
def forecast(quiet):
    return lambda table, **options: harness.forecast(table, target="waste", **quiet() | options)


@pytest.fixture
def town():
    """2000-2023. Waste has an elasticity of 0.8 to GDP and of -0.4 to the price."""
    random = np.random.default_rng(3)
    gdp, price = 100 * np.exp(np.cumsum(random.normal(0.04, 0.04, (2, 24)), axis=1))
    waste = 50 * gdp**0.8 * price**-0.4 * np.exp(random.normal(0, 0.004, 24))
    return pd.DataFrame({"year": range(2000, 2024), "waste": waste, "gdp": gdp, "price": price})


@pytest.fixture
def region(town):
    """Two towns, one ten times the size of the other."""
    city = town.assign(waste=10 * town.waste, gdp=10 * town.gdp)
    return pd.concat([town.assign(name="town"), city.assign(name="city")], ignore_index=True)
