"""The default forecaster on series whose future is known, because a formula made them."""

import numpy as np
import pytest

from harness.models import shapes
from harness.models.adapter import Context
from harness.models.ensemble import members
from harness.models.ensemble.estimator import Ensemble

pytestmark = pytest.mark.filterwarnings("error")


def model(**context):
    estimator = Ensemble()
    estimator.context = Context(**context)
    return estimator


def forecast(y, steps, X=None, **context):
    """The forecast, and its 10% and 90% points. `X` holds the past and the future."""
    X = np.empty((len(y) + steps, 0)) if X is None else np.reshape(X, (len(y) + steps, -1))
    fitted = model(**context).fit(X[: len(y)], np.array(y, float))
    return fitted.predict(X[len(y) :]), *fitted.spread(X[len(y) :]).T[:2]


def noisy(values, size=0.02, seed=0):
    return values * np.exp(np.random.default_rng(seed).normal(0, size, np.shape(values)))


def test_every_filter_matches_the_textbook_gaussian_forecast():
    levels = np.cumsum(np.random.default_rng(0).normal(0.02, 0.05, 15))
    parts, memories = members.continuations((levels - levels[-1])[None, None])
    found = members.paths(parts, memories, np.arange(1.0, 5))[0, 0]
    lag, difference = abs(np.subtract.outer(range(19), range(19))), np.diff(np.eye(19), axis=0)
    for at, (noise, memory, trend, persistence, drift) in enumerate(members.FILTERS.values()):
        covariance = np.eye(18) + noise * difference @ memory**lag @ difference.T
        covariance += trend * persistence ** lag[1:, 1:] + drift
        ahead = covariance[14:, :14] @ np.linalg.solve(covariance[:14, :14], np.diff(levels))
        assert found[at] == pytest.approx(np.cumsum(ahead), abs=1e-7)


@pytest.mark.parametrize(
    "law",
    [
        lambda t: 1000 * 0.9**t,
        lambda t: 3e-4 * 0.96**t,
        lambda t: 7e8 * 1.08**t,
        lambda t: 110 + 20 * t,
        lambda t: 900 - 25 * t,
        lambda t: 11 - 2 * t,
    ],
)
@pytest.mark.parametrize("length", [8, 20])
def test_an_exact_law_is_continued(law, length):
    values = law(np.arange(length + 5.0))
    assert forecast(values[:length], 5)[0] == pytest.approx(
        values[length:], rel=0.015, abs=1e-2 * (values.min() < 0)
    )


@pytest.mark.parametrize("rate", [0.9, 1.0, 1.08])
@pytest.mark.parametrize("wanders", [False, True])
def test_intervals_hold_noisy_growth_and_decline(rate, wanders):
    noise = np.random.default_rng(1).normal(0, 0.02, (60, 25))
    inside = []
    for y in 500 * rate ** np.arange(25) * np.exp(noise.cumsum(axis=1) if wanders else noise):
        _, lower, upper = forecast(y[:20], 5)
        inside.append((lower <= y[20:]) & (y[20:] <= upper))
    assert 0.72 < np.mean(inside) < 0.98


@pytest.mark.parametrize(("speed", "middle"), [(0.55, 15), (0.8, 12), (0.35, 10)])
def test_an_s_curve_levels_off_though_a_still_driver_begins_to_move(speed, middle):
    t = np.arange(20)
    y = noisy(9000 / (1 + np.exp(speed * (middle - t))), 0.01)
    population = 820 + 0.08 * np.minimum(t, 14) + np.maximum(t - 14, 0) ** 2
    predicted = forecast(y[:15], 5, np.c_[noisy(500 * 1.02**t, 0.01), population])[0]
    assert predicted == pytest.approx(y[15:], rel=0.3)


@pytest.mark.parametrize("fuel", [[120, 2600, 5200, 6400, 7300], [9, 400, 380, 300, 310]])
def test_a_late_jump_that_a_driver_explains_does_not_run_away(fuel):
    coal = np.r_[noisy(80 * 0.82 ** np.arange(13), 0.1), fuel]
    y = noisy(coal / 500, 0.05, seed=1)
    predicted = forecast(y[:15], 3, np.c_[400 * 1.07 ** np.arange(18), coal])[0]
    assert predicted == pytest.approx(y[15:], rel=0.25)


def test_no_history_or_driver_makes_a_forecast_run_away():
    random = np.random.default_rng(2)
    for _ in range(60):
        y, *X = np.exp(np.cumsum(0.1 * random.standard_cauchy((3, 17)).clip(-40, 40), axis=1))
        future = np.abs(np.log(X)[:, 12:] - np.log(X)[:, 11:12]).sum(axis=0)
        predicted, lower, upper = forecast(y[:12], 5, np.transpose(X))
        assert (np.abs(np.log(predicted / y[11])) < 3.4 + future).all()
        assert ((lower > 0) & (lower <= predicted) & (predicted <= upper)).all()


@pytest.mark.parametrize("shock", [0.62, 0.85, 1.5])
@pytest.mark.parametrize("rate", [1.03, 0.98])
def test_after_a_last_jump_the_interval_holds_a_rebound_and_a_lasting_shift(shock, rate):
    trend = 100 * rate ** np.arange(23)
    y = noisy(trend[:20], 0.005) * np.r_[np.ones(19), shock]
    assert shapes.ends_in_jump(np.log(y))
    assert not shapes.ends_in_jump(np.log(y[:-1]))
    _, lower, upper = forecast(y, 3)
    for outcome in (trend[20:], shock * trend[20:]):
        assert ((lower < outcome) & (outcome < upper)).all()


@pytest.mark.parametrize(
    ("end", "context", "ceiling"),
    [
        ([99.7, 99.9, 100, 100], {}, 100),
        ([96, 98.5, 99.3, 99.6], {}, 100),
        ([87, 90, 93, 96], {"target": "覆盖率"}, 100),
        ([87, 90, 93, 96], {"target": "Recycled (%)"}, 100),
        ([87, 90, 93, 96], {"bounds": (-np.inf, 98)}, 98),
    ],
)
def test_a_share_stays_under_its_ceiling(end, context, ceiling):
    predicted, _, upper = forecast(np.r_[np.arange(48, 85, 3), end], 10, **context)
    assert upper.max() <= ceiling
    assert predicted[-1] == pytest.approx(ceiling, rel=0.01)


@pytest.mark.parametrize("name", ["index", "debt (% of GDP)"])
def test_a_series_that_only_happens_to_be_near_100_passes_it(name):
    assert forecast(np.arange(70, 100.1, 2), 3, target=name)[0] == pytest.approx(
        [102, 104, 106], rel=0.01
    )


def test_a_fraction_that_has_settled_at_one_stays_there():
    assert forecast([0.5, 0.6, 0.7, 0.8, 0.9, 0.98, 0.995, 0.998], 5)[2].max() <= 1


def test_a_value_that_has_stopped_moving_is_kept():
    assert forecast([40, 46, 51, 58, 63, 70, 75, 75, 75], 4)[0] == pytest.approx([75] * 4)


SUMMER = np.array([70, 72, 85, 95, 110, 135, 160, 155, 114, 90, 75, 77.0])
WEEK = np.array([80, 85, 90, 100, 130, 200, np.nan])


@pytest.mark.parametrize(
    ("pattern", "length", "gaps"),
    [
        (SUMMER, 36, [17]),
        (SUMMER, 40, [0, 5, 6, 7, 38]),
        (SUMMER - 100, 36, [20]),
        (np.r_[[100.0] * 11, 300], 24, []),
        (np.r_[100, 40, [100.0] * 10], 24, [8]),
        (np.array([80, 100, 130, 90.0]), 8, []),
        (np.array([80, 100, 130, 90.0]), 13, [6]),
        (WEEK, 111, []),
        (np.r_[WEEK[:5], np.nan, np.nan], 40, [9]),
    ],
)
def test_a_season_survives_gaps_closed_periods_and_a_short_history(pattern, length, gaps):
    y = noisy(np.resize(pattern, length + len(pattern)), 0.01)
    y[gaps] = np.nan
    predicted, actual = forecast(y[:length], len(pattern), season=len(pattern))[0], y[length:]
    assert predicted[~np.isnan(actual)] == pytest.approx(
        actual[~np.isnan(actual)], rel=0.06, abs=1.5
    )


def test_noise_is_not_taken_for_a_season():
    swings = [
        np.ptp(forecast(noisy(np.full(24, 200), 0.1, seed), 12, season=12)[0]) for seed in range(20)
    ]
    assert np.median(swings) < 20  # the noise itself swings by about 65 in a year


@pytest.mark.parametrize(
    ("season", "per_year", "steps"), [(7, 365.25, 180), (1, 365.25, 90), (52, 52.18, 26)]
)
def test_days_and_weeks_keep_their_yearly_cycle(season, per_year, steps):
    t = np.arange(round(3 * per_year) + steps)
    truth = (100 + 50 * np.sin(2 * np.pi * t / per_year)) * (1 + 0.2 * (season == 7) * (t % 7 == 5))
    predicted = forecast(noisy(truth)[:-steps], steps, season=season, per_year=per_year)[0]
    assert predicted == pytest.approx(truth[-steps:], rel=0.08)


@pytest.mark.parametrize("pattern", [[0, 48, 90, 92, 85, 47, 0, 0, 0, 0, 0, 0], [300, 0, 0, 520]])
def test_a_season_of_zeros_stays_zero_and_the_rest_keeps_its_uncertainty(pattern):
    season, inside = len(pattern), []
    for seed in range(15):
        y = noisy(np.tile(pattern, 7), 0.08, seed)
        predicted, lower, upper = forecast(y[:-season], season, season=season)
        assert predicted == pytest.approx(pattern, rel=0.25)
        inside.append(((lower <= y[-season:]) & (y[-season:] <= upper))[y[-season:] > 0])
    assert 0.7 < np.mean(inside) < 0.97


@pytest.mark.parametrize(("chance", "size", "season"), [(1 / 3, 6, 12), (0.2, 400, 7), (0.6, 5, 1)])
def test_intermittent_demand_is_forecast_by_its_mean(chance, size, season):
    random = np.random.default_rng(3)
    y = (random.random(90) < chance) * random.poisson(size, 90)
    predicted, lower, upper = forecast(y, season, season=season)
    assert predicted == pytest.approx(y.mean(), rel=0.2)
    assert (lower == 0).all()
    assert (upper >= 0.95 * size).all()


def test_intermittent_demand_follows_a_clear_change():
    y = np.r_[np.tile([0, 0, 30], 16), np.tile([0, 3, 0], 16)]
    assert forecast(y, 1)[0] == pytest.approx(1)


@pytest.mark.parametrize("season", [1, 12])
@pytest.mark.parametrize(("on", "effect"), [(1, 1.5), (1, 0.7), (20, 1.3)])
def test_an_on_off_driver_acts_only_while_it_is_on(season, on, effect):
    switch = np.r_[np.random.default_rng(4).random(47) < 0.25, 1, 0, 1, 0, 0]
    truth = 200 * effect**switch
    predicted = forecast(noisy(truth[:48], 0.01), 4, on * switch, season=season)[0]
    assert predicted == pytest.approx(truth[48:], rel=0.03)


def walks(count, seed, pace=0.055, size=0.02):
    return 100 * np.exp(np.random.default_rng(seed).normal(pace, size, (count, 25)).cumsum(axis=1))


@pytest.mark.parametrize("truth", [0, 0.8])
def test_an_elasticity_s_interval_holds_the_truth(truth):
    found = [
        model().fit(x[:, None], y * x**truth).elasticities()[0]
        for x, y in zip(walks(40, 5), walks(40, 6), strict=True)
    ]
    _, lower, upper = np.transpose(found)
    assert np.mean((lower <= truth) & (truth <= upper)) >= 0.85
    assert np.median(upper - lower) < 1.5


def test_a_scenario_far_from_the_past_carries_the_doubt_about_the_elasticity():
    x, y = walks(2, 7)
    fitted = model().fit(x[:20, None], y[:20])
    usual, boom = (
        fitted.spread(x[19] * rate ** np.arange(1, 6)[:, None]) for rate in (1.055, 1.25)
    )
    assert np.log(boom[-1, 1] / boom[-1, 0]) > 1.5 * np.log(usual[-1, 1] / usual[-1, 0])


def test_not_knowing_the_drivers_widens_the_interval():
    x, noise = walks(2, 8, size=0.05)
    spread = model().fit(x[:20, None], (x * noise**0.2)[:20]).spread(x[20:, None])
    assert (spread[:, 2] < spread[:, 0]).all()
    assert (spread[:, 3] > spread[:, 1]).all()


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.parametrize("size", [0.01, 0.3])
def test_a_short_group_is_the_least_certain(rows, size):
    histories = [*walks(3, 9, size=size), np.full(rows, 31.0)]
    fitted = model().fit_panel([(np.empty((len(y), 0)), y) for y in histories])
    spreads = np.array([each.spread(np.empty((5, 0))) for each in fitted])
    assert (np.log(spreads[..., 1] / spreads[..., 0]).argmax(axis=0) == 3).all()


def test_groups_learn_an_elasticity_from_each_other_in_any_order():
    X, noise = walks(30, 10, 0, 0.03), walks(30, 11, 0, 0.04)
    histories = [
        (x[at % 4 : 12, None], (y / x)[at % 4 : 12])
        for at, (x, y) in enumerate(zip(X, noise, strict=True))
    ]
    alone = [model().fit(*each).elasticities()[0, 0] for each in histories]
    together, backwards = (
        [each.elasticities()[0, 0] for each in model().fit_panel(histories[::way])][::way]
        for way in (1, -1)
    )
    assert np.abs(np.add(together, 1)).mean() < 0.7 * np.abs(np.add(alone, 1)).mean()
    assert together == pytest.approx(backwards)


def test_groups_that_differ_keep_their_own_growth():
    panel = 50 * np.array([[0.9], [1.0], [1.1], [1.1], [1.1]]) ** np.arange(20)
    fitted = model().fit_panel([(np.empty((15, 0)), y[:15]) for y in panel])
    predicted = np.array([each.predict(np.empty((5, 0))) for each in fitted])
    assert predicted == pytest.approx(panel[:, 15:], rel=0.01)
