import numpy as np
import pandas as pd
import pytest

from harness.models.adapter import Context
from harness.models.trend import DampedTrend, Theta


def extend(model, y, steps):
    return model.fit(np.empty((len(y), 0)), np.array(y, float)).predict(np.empty((steps, 0)))


def walk(seed):
    random = np.random.default_rng(seed)
    return 100 + np.cumsum(random.normal(2, 2, 40)) + random.normal(0, 1, 40)


@pytest.mark.parametrize("seed", range(3))
def test_theta_matches_statsmodels(seed):
    from statsmodels.tsa.forecasting.theta import ThetaModel

    expected = ThetaModel(walk(seed), deseasonalize=False).fit().forecast(6)
    assert extend(Theta(), walk(seed), 6) == pytest.approx(expected.to_numpy(), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_damped_trend_fits_as_well_as_statsmodels(seed):
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    y, ours = walk(seed), DampedTrend()
    theirs = ETSModel(y, trend="add", damped_trend=True).fit(disp=False)
    assert extend(ours, y, 6) == pytest.approx(theirs.forecast(6), rel=0.01)
    assert np.mean((y - ours.fitted_) ** 2) <= 1.02 * theirs.mse


def test_theta_has_its_published_m3_scores(shared, reference):
    case = reference["m3_yearly_ses_theta"]
    smape, mase = [], []
    for _, rows in pd.read_csv(shared / "data/external" / case["inputs"]["file"]).groupby(
        "series_id"
    ):
        past, actual = np.split(rows["value"].to_numpy(), [-6])
        predicted = extend(Theta(), past, 6)
        smape.append(200 * abs(actual - predicted) / (abs(actual) + abs(predicted)))
        mase.append(abs(actual - predicted) / abs(np.diff(past)).mean())
    # The published figures come from another optimiser.
    assert np.mean(smape) == pytest.approx(case["expected"]["smape_ses_theta"][1], abs=0.05)
    assert np.mean(mase) == pytest.approx(case["expected"]["mase_ses_theta"][1], abs=0.01)


@pytest.mark.parametrize("model", [Theta, DampedTrend])
@pytest.mark.parametrize("y", [[5], [0, 0], [-3] * 3, [7e12] * 9])
def test_a_constant_stays_constant(model, y):
    assert extend(model(), y, 3) == pytest.approx([y[0]] * 3)


def test_a_falling_positive_driver_stays_positive():
    assert extend(DampedTrend(), np.linspace(100, 5, 12), 30).min() > 0


@pytest.mark.parametrize("model", [Theta, DampedTrend])
@pytest.mark.parametrize("level", [100, 0])
def test_seasons_continue_in_phase(model, level):
    y = level + np.resize([10, -5, 0, -5], 26)
    estimator = model()
    estimator.context = Context(season=4)
    assert extend(estimator, y[:21], 5) == pytest.approx(y[21:], abs=0.01)
