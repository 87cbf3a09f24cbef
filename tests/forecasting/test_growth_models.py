import numpy as np
import pytest

from harness.models.adapter import Context
from harness.models.bayes_growth import (
    DRIFT,
    ELASTICITY_MEMORY,
    NOISE_MEMORY,
    OWN,
    SHARED,
    BayesGrowth,
)
from harness.models.ensemble.estimator import Ensemble

pytestmark = pytest.mark.filterwarnings("error")
both = pytest.mark.parametrize("model", [BayesGrowth, Ensemble])


def economy(elasticities, rows=30, noise=0.003, seed=0):
    random = np.random.default_rng(seed)
    logs = np.cumsum(random.normal(0.03, 0.05, (rows, len(elasticities))), axis=0)
    return 50 * np.exp(logs), 900 * np.exp(logs @ elasticities + random.normal(0, noise, rows))


def fitted(model, X, y, **context):
    estimator = model()
    estimator.context = Context(tuple(f"x{at}" for at in range(X.shape[1])), **context)
    return estimator.fit(X, y)


def test_one_candidate_matches_the_textbook_gaussian_process(monkeypatch):
    noise, trend, persistence, wander, shock = 1, 0.5, 0.9, 0.5, 0.4
    for name, value in {
        "CANDIDATES": np.array([(noise, trend, persistence, wander, 1)]),
        "SHOCKS": np.array([shock]),
        "LEADERS": ((0, 0, 0),),
        "TAIL_DEGREES": 1e12,
    }.items():
        monkeypatch.setattr(f"harness.models.bayes_growth.{name}", value)
    X, y = economy([0.7], rows=16, noise=0.03)
    moves, growth = np.diff(np.log(X[:, 0])), np.diff(np.log(y[:12]))
    size, lag = np.sqrt(np.mean(growth**2)), abs(np.subtract.outer(range(16), range(16)))
    difference = np.diff(np.eye(16), axis=0)
    level_noise = difference @ NOISE_MEMORY**lag @ difference.T / (1 - NOISE_MEMORY)
    lag = lag[1:, 1:]
    disturbance = np.eye(15) + noise * level_noise + trend * persistence**lag
    prior = (OWN**2 + SHARED**2) / (1 + np.mean(moves[:11] ** 2) / (2 * size) ** 2)
    covariance = (
        (DRIFT * size) ** 2
        + prior * np.outer(moves, moves) * (1 - wander + wander * ELASTICITY_MEMORY**lag)
        + (shock * size) ** 2 * disturbance / (1 + 2 * noise + trend)
    )
    ahead = covariance[11:, :11] @ np.linalg.solve(covariance[:11, :11], growth)
    predicted = fitted(BayesGrowth, X[:12], y[:12]).predict(X[12:])
    assert predicted == pytest.approx(y[11] * np.exp(np.cumsum(ahead)), rel=1e-9)


@both
def test_known_elasticities_are_recovered(model):
    X, y = economy([0.8, -0.5, 0])
    estimator = fitted(model, X[:25], y[:25])
    found = [record["elasticity"] for record in estimator.explain()["elasticities"]]
    assert found == pytest.approx([0.8, -0.5, 0], abs=0.1)
    assert estimator.predict(X[25:]) == pytest.approx(y[25:], rel=0.02)


def test_one_true_driver_is_found_among_two_hundred():
    X, y = economy([1] + [0] * 199)
    assert fitted(BayesGrowth, X[:25], y[:25]).predict(X[25:]) == pytest.approx(y[25:], rel=0.02)


def test_a_break_in_the_series_is_not_taken_for_growth():
    X, y = economy([0.5])
    y[21:] *= 1.4
    assert fitted(BayesGrowth, X[:25], y[:25]).predict(X[25:]) == pytest.approx(y[25:], rel=0.03)


@both
@pytest.mark.parametrize("sign", [1, -1])
def test_a_declared_sign_is_obeyed_against_the_data(model, sign):
    X, y = economy([-0.6 * sign, 0.5])
    faster = X[20:] * [1.1, 1]
    free, bound = fitted(model, X[:20], y[:20]), fitted(model, X[:20], y[:20], signs=(sign, 0))
    assert (sign * (free.predict(faster) - free.predict(X[20:])) < 0).all()
    assert (sign * (bound.predict(faster) - bound.predict(X[20:])) >= 0).all()


@both
def test_gaps_follow_the_calendar(model):
    X, y = economy([0.8, 0.3])
    actual = y[25:].copy()
    y[[5, 6, 7, 22]] = X[[0, 10], 0] = X[[24, 26], 1] = np.nan
    assert fitted(model, X[:25], y[:25]).predict(X[25:]) == pytest.approx(actual, rel=0.04)


@both
def test_a_step_does_not_depend_on_later_drivers(model):
    X, y = economy([0.8])
    X[26] = np.nan
    estimator = fitted(model, X[:25], y[:25])
    assert estimator.predict(X[25:27]) == pytest.approx(estimator.predict(X[25:])[:2])


@both
def test_units_and_column_order_change_nothing(model):
    X, y = economy([0.8, 0.2], noise=0.03)
    other = X[:, ::-1] * [1e9, 1e-6]
    expected = fitted(model, X[:25], y[:25]).predict(X[25:])
    assert fitted(model, other[:25], y[:25] * 1e7).predict(other[25:]) == pytest.approx(
        expected * 1e7
    )


@both
def test_zeros_and_negatives_are_modelled_as_plain_changes(model):
    x = np.cumsum(np.random.default_rng(1).normal(0, 1, (30, 1)), axis=0)
    y = 3 * (x[:, 0] - x[4, 0])
    assert fitted(model, x[:25], y[:25]).predict(x[25:]) == pytest.approx(y[25:], abs=0.3)


@both
@pytest.mark.parametrize("y", [[4], [0, 0, 0], [-2] * 9, [1, 2], [5, 0, 9], [1e-9, 1e9, 1]])
@pytest.mark.parametrize("driver", [np.nan, 0, 7])
def test_degenerate_histories_give_finite_forecasts(model, y, driver):
    X = np.column_stack([np.full(len(y), driver), np.arange(len(y)) + 1])
    predicted = fitted(model, X, np.array(y, float)).predict(np.array([[1, 0], [-1, np.nan]]))
    assert np.isfinite(predicted).all()
    assert np.ptp(y) or predicted == pytest.approx([y[0]] * 2)


@both
def test_a_long_seasonal_series_keeps_its_seasons(model):
    months = np.arange(511)
    y = (100 + months) * (1 + 0.2 * np.sin(months * np.pi / 6))
    estimator = fitted(model, np.empty((499, 0)), y[:499], season=12)
    assert estimator.predict(np.empty((12, 0))) == pytest.approx(y[499:], rel=0.01)
