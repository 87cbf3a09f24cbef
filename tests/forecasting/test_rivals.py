"""arima, ets and chronos, against known processes and the plain library calls."""

import numpy as np
import pandas as pd
import pytest

from harness.errors import InputError
from harness.models import chronos
from harness.models.adapter import Context
from harness.models.classical import Arima, Ets


def none(rows):
    return np.empty((rows, 0))


def test_arima_with_a_given_order_is_the_plain_library_call(town):
    from statsmodels.tsa.arima.model import ARIMA

    X, y = town[["gdp", "price"]].to_numpy(), town.waste.to_numpy()
    plain = ARIMA(y[:20], X[:20], order=(1, 1, 0)).fit().get_forecast(4, exog=X[20:])
    ours = Arima(order=[1, 1, 0]).fit(X[:20], y[:20])
    assert ours.predict(X[20:]) == pytest.approx(plain.predicted_mean, rel=2e-3)
    assert ours.spread(X[20:]) == pytest.approx(plain.conf_int(alpha=0.2), rel=2e-3)


def test_arima_finds_the_order_and_the_driver_that_matters():
    from scipy.signal import lfilter

    shocks, useful, idle = np.random.default_rng(1).normal(size=(3, 200))
    model = Arima()
    model.context = Context(features=("idle", "useful"))
    model.fit(np.c_[idle, useful], 50 + 2 * useful + lfilter([1], [1, -0.5, 0.6], shocks))
    assert model.explain()["forms"][0]["form"] == "ARIMA(2,0,0)"
    assert model.predict(np.array([[1.0, 0]])) == pytest.approx(
        model.predict(np.zeros((1, 2))), abs=0.2
    )
    moved = model.predict(np.array([[0, 1.0]])) - model.predict(np.zeros((1, 2)))
    assert moved == pytest.approx(2, abs=0.2)


def test_ets_is_the_plain_library_call_of_the_form_that_it_names():
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    y = np.cumsum(np.random.default_rng(0).normal(3, 1, 40)) - 30
    y /= y.std()  # the library's own search depends on the unit
    ours = Ets().fit(none(40), y)
    assert Ets().fit(none(40), 1e4 * y).predict(none(1)) == pytest.approx(
        1e4 * ours.predict(none(1)), rel=1e-3
    )
    assert ours.explain()["forms"] == [{"form": "ETS(A,A,N)"}]
    plain = ETSModel(pd.Series(y), trend="add").fit(disp=False).get_prediction(40, 44)
    assert ours.predict(none(5)) == pytest.approx(plain.predicted_mean, rel=2e-3)
    assert ours.spread(none(5)) == pytest.approx(np.array(plain.pred_int(0.2)), rel=2e-3)


@pytest.mark.parametrize("estimator", [Arima, Ets])
@pytest.mark.parametrize(("season", "cycles"), [(4, 8), (12, 4), (52, 3)])
def test_a_season_is_kept_across_a_gap(estimator, season, cycles):
    at = np.arange(season * (cycles + 1))
    truth = (200 + 10 * at / season) * (1 + 0.3 * np.sin(2 * np.pi * at / season))
    y = truth[:-season] * np.random.default_rng(0).normal(1, 0.01, season * cycles)
    y[season + 2] = np.nan
    model = estimator()
    model.context = Context(season=season)
    predicted = model.fit(none(len(y)), y).predict(none(season))
    assert predicted == pytest.approx(truth[-season:], rel=0.06)
    lower, upper = model.spread(none(season)).T
    assert ((lower < predicted) & (predicted < upper)).all()


@pytest.mark.parametrize("estimator", [Arima, Ets])
def test_a_straight_line_is_continued(estimator):
    predicted = estimator().fit(none(12), 5 + 3.0 * np.arange(12)).predict(none(2))
    assert predicted == pytest.approx([41, 44], rel=0.01)


def test_chronos_without_its_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(chronos, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[chronos\]"'):
        chronos.Chronos()


@pytest.mark.slow
def test_chronos_is_the_plain_library_call_on_a_panel(region, quiet, tmp_path):
    import harness

    library = pytest.importorskip("chronos")
    from huggingface_hub import snapshot_download

    folder = snapshot_download("amazon/chronos-2")
    rows = region.assign(year=pd.to_datetime(region.year.astype(str), format="%Y"))
    plain = library.Chronos2Pipeline.from_pretrained(folder).predict_df(
        rows[region.year <= 2020],
        rows[region.year > 2020].drop(columns="waste"),
        id_column="name",
        timestamp_column="year",
        target="waste",
        prediction_length=3,
        cross_learning=True,
    )
    options = {"target": "waste", "group": "name", "models": "chronos", "holdout": 3}
    ours = harness.bench(region, params={"chronos": {"source": folder}}, **options, **quiet())
    expected = plain.sort_values(["name", "year"])["0.5"].tolist()
    assert ours.predictions.predicted.tolist() == pytest.approx(expected, rel=1e-4)
    with pytest.raises(InputError, match=r"chronos\.source=FOLDER"):
        harness.bench(region, params={"chronos": {"source": str(tmp_path)}}, **options, **quiet())
