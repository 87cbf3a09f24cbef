import numpy as np
import pytest

from harness.forecasting.intervals import Errors, from_backtests, from_spread, over_time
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


def test_a_distribution_passes_through_its_points_and_its_chances_match_its_quantiles():
    table = table_of(np.array([[50.0, 60, 70], [-5, 0, 5]]))
    spread = np.array([[60, 100, 40, 160], [0, 30, -10, 50.0]])
    known, unknown = (
        from_spread(table, np.arange(2), np.array([80.0, 10]), spread, each)
        for each in (False, True)
    )
    assert np.c_[known.band(0.8).lower, known.band(0.8).upper] == pytest.approx(spread[:, :2])
    assert unknown.quantile(0.9) == pytest.approx([160, 50])
    for share in (0.01, 0.3, 0.5, 0.95):
        assert known.chance_above(known.quantile(share)) == pytest.approx(1 - share)
    assert known.quantile(1e-6)[0] > 0  # the first group is measured in ratios
    assert known.expected_mape() is None
    assert 0 < known.expected_mape(np.array([0])) < unknown.expected_mape(np.array([0]))


def test_a_distribution_ends_at_the_bounds():
    found = from_spread(
        table_of(np.array([[5.0, 6, 7]])),
        np.zeros(1, int),
        np.r_[8.0],
        np.c_[6.0, 12],
        declared=(5, 10),
    )
    assert found.quantile(np.c_[[0.001, 0.999]]).ravel().tolist() == [5, 10]
    assert (found.chance_above(4), found.chance_above(10)) == (1, 0)


def naive_errors(table, groups, size=1):
    """Of the last value, one to three steps after each of five origins; times `size`."""
    group, origin, step = (each.ravel() for each in np.meshgrid(groups, range(10, 15), [1, 2, 3]))
    row = table.span * group + origin + step
    return Errors(row, step, table.y[row] + size * (table.y[row - step] - table.y[row]))


def test_a_backtest_s_interval_ignores_other_groups_and_never_narrows_for_unknown_drivers():
    table = table_of(500 + np.cumsum(np.random.default_rng(1).normal(0, 5, (6, 20)), axis=1))
    rows, predicted = (np.zeros(5, int), 20 + np.arange(5)), np.full(5, table.y[19])
    alone, among_all, with_lucky_guesses = (
        from_backtests(table, backtests, rows, predicted).points.upper
        for backtests in (
            [naive_errors(table, [0])],
            [naive_errors(table, range(6))],
            [naive_errors(table, [0]), naive_errors(table, [0], size=0.1)],
        )
    )
    assert alone == pytest.approx(among_all)
    assert alone == pytest.approx(with_lucky_guesses)


def test_a_group_with_one_value_borrows_its_uncertainty():
    y = 100 * np.exp(np.cumsum(np.random.default_rng(2).normal(0, 0.05, (3, 20)), axis=1))
    y[2, :-1] = np.nan
    table = table_of(y)
    band = over_time(
        table, naive_errors(table, [0, 1]), (np.arange(3), np.full(3, 20)), y[:, -1], 0.8
    )
    assert (band.upper / band.lower).argmax() == 2
