import numpy as np
import pytest

from harness.forecasting.intervals import Errors, over_time
from harness.protocol.table import Table


def table_of(y):
    """A panel with a row of `y` per group."""
    group, period = (each.ravel() for each in np.indices(y.shape))
    names = tuple(map(str, range(len(y))))
    return Table(
        y.ravel(),
        np.empty((y.size, 0)),
        group,
        period,
        "y",
        (),
        (),
        names,
        (),
        (),
        1,
        1,
        np.arange(y.size),
    )


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.95])
@pytest.mark.parametrize("scale", [np.exp, np.asarray])
def test_intervals_cover_random_walks(coverage, scale):
    walks = scale(np.cumsum(np.random.default_rng(0).normal(0, 0.05, (400, 25)), axis=1))
    pairs = np.array([(at, step) for at in range(11, 19) for step in range(1, 6) if at + step < 20])
    origin = (20 * np.arange(400)[:, None] + pairs[:, 0]).ravel()
    table, step = table_of(walks[:, :20]), np.tile(pairs[:, 1], 400)
    group, ahead = (each.ravel() for each in np.indices((400, 5)))
    errors = Errors(origin + step, step, table.y[origin])
    band = over_time(table, errors, (group, 20 + ahead), walks[group, 19], coverage)
    actual = walks[:, 20:].ravel()
    assert np.mean((band.lower < actual) & (actual < band.upper)) == pytest.approx(
        coverage, abs=0.07
    )
