import numpy as np
import pytest

from harness.errors import InputError
from harness.forecasting.intervals import Errors, conformal, over_time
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


def test_conformal_takes_the_textbook_rank_and_knows_its_limit():
    table, errors = (
        table_of(np.arange(1.0, 10)[None]),
        Errors(np.arange(9), np.ones(9), np.zeros(9)),
    )
    assert conformal(table, errors, np.zeros(1), 0.8).upper == 8  # the ⌈0.8 × 10⌉th of nine
    with pytest.raises(InputError, match=r"needs 19 .* there are 9"):
        conformal(table, errors, np.zeros(1), 0.95)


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
