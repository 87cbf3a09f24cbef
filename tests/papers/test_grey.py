import numpy as np
import pandas as pd
import pytest

from harness.errors import InputError, NotApplicable
from harness.models.grey import DGM11, FGM11, GM0N, GM1N, GM11, NGM11, Verhulst
from harness.models.grey.base import class_ratio_check, class_ratios, posterior_check

UNIVARIATE = [GM11, DGM11, NGM11, FGM11, Verhulst]
RISING = np.array([10.0, 11.2, 12.1, 13.5, 14.4, 15.1, 16.6, 17.2])


def periods(count):
    return np.empty((count, 0))


def fit(model, series):
    return model.fit(periods(len(series)), series)


def path(model, steps):
    return np.append(model.fitted_, model.predict(periods(steps)))


def assert_matches(case, **found):
    for name, expected in case["expected"].items():
        tolerance = case["abs_tolerance"][name]
        np.testing.assert_allclose(found[name], expected, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("gm11_gas", GM11()),
        ("dgm11_gas", DGM11()),
        ("fgm11_lianziya", FGM11(order=0.706)),
        ("ngm11kc_oil", NGM11()),
        ("verhulst_oil", Verhulst(accumulate=True)),
    ],
)
def test_published_fits_and_forecasts(reference, name, model):
    inputs = reference[name]["inputs"]
    assert_matches(reference[name], fitted_and_forecast=path(fit(model, inputs["x"]), inputs["h"]))


@pytest.mark.parametrize(
    "name", ["gm11_traffic_noise", "gm11_drought", "gm11_lianziya", "gm11_bulk_fleet_C_P"]
)
def test_published_gm11_examples(reference, name):
    series, steps = np.array(reference[name]["inputs"]["x"]), reference[name]["inputs"].get("h", 0)
    model = fit(GM11(), series)
    check = posterior_check(series[1:], model.fitted_[1:])  # that source drops the first point
    assert_matches(
        reference[name],
        a=model.a_,
        b=model.b_,
        fitted=model.fitted_,
        residuals=series - model.fitted_,
        forecast=model.predict(periods(steps)),
        fitted_and_forecast=path(model, steps),
        class_ratio=class_ratios(series),
        C=check["c"],
        P=check["p"],
    )


@pytest.mark.parametrize(
    ("name", "model"),
    [("gm11_road_deaths_C", FGM11(order=0)), ("verhulst_road_deaths", Verhulst())],
)
def test_published_examples_on_data_taken_as_accumulated(reference, name, model):
    inputs = reference["gm11_road_deaths_C"]["inputs"]
    values = path(fit(model, reference[name]["inputs"]["x1"]), 1)
    actual = np.array(inputs["x1"] + inputs["actual_2004"])  # two figures for the last year
    scored = np.append(values, values[-1])
    assert_matches(
        reference[name],
        a=model.a_,
        b=model.b_,
        fitted_x1=values,
        fitted_x1_first14=model.fitted_,
        forecast_2004=values[-1],
        C=posterior_check(actual, scored)["c"],
        mape=np.abs(scored / actual - 1).mean(),
    )


def test_gm11_forecasts_guangzhou_drivers(reference, shared):
    case = reference["gm11_guangzhou_drivers"]
    table = pd.read_csv(shared / "data/external" / case["inputs"]["file"])
    models = [fit(GM11(), table[name]) for name in case["inputs"]["columns"]]
    assert_matches(case, forecast_2014=[model.predict(periods(1))[0] for model in models])


def test_published_examples_with_a_driver(reference):
    X, y = np.transpose(reference["gm1n"]["inputs"]["x"]), reference["gm1n"]["inputs"]["y"]
    dynamic, static = GM1N().fit(X, y), GM0N().fit(X, y)
    assert_matches(reference["gm1n"], a=dynamic.a_, b=dynamic.b_, fitted=dynamic.fitted_)
    assert_matches(reference["gm0n"], intercept=static.c_, b=static.b_, fitted=static.fitted_)


def test_explain_reports_both_checks(reference):
    model = fit(GM11(), reference["gm11_traffic_noise"]["inputs"]["x"])
    (record,) = model.explain()["grey_checks"]
    assert (record["c"], record["p"]) == pytest.approx((0.4807, 0.8571), abs=1e-4)
    assert (record["grade"], record["ratio_passed"]) == (2, True)


def test_a_jump_fails_the_class_ratio_check():
    assert not class_ratio_check(np.array([1, 1.1, 3, 3.1]))["ratio_passed"]


@pytest.mark.parametrize("kind", [GM11, DGM11, NGM11, Verhulst])
@pytest.mark.parametrize("level", [0.1, 7.0, 3.3e12])
def test_a_constant_stays_constant(kind, level):
    assert path(fit(kind(), np.full(7, level)), 3) == pytest.approx(level)


def test_gm11_is_accurate_as_growth_vanishes():
    series = 5 + 1e-11 * np.arange(8)
    assert path(fit(GM11(), series), 2) == pytest.approx(5, abs=1e-9)


def test_ngm11_is_accurate_on_a_line_where_a_is_zero():
    # The continuous response lags the discrete equation by half a period
    assert fit(NGM11(), 3 + 2.0 * np.arange(1, 9)).predict(periods(2)) == pytest.approx([20, 22])


def test_dgm11_continues_a_geometric_series():
    series = 3 * 1.2 ** np.arange(9)
    assert path(fit(DGM11(), series[:6]), 3) == pytest.approx(series)


def test_order_one_is_gm11():
    assert path(fit(FGM11(order=1), RISING), 4) == pytest.approx(path(fit(GM11(), RISING), 4))


@pytest.mark.parametrize("kind", UNIVARIATE)
@pytest.mark.parametrize("unit", [1e-9, 1e14])
def test_units_do_not_matter(kind, unit):
    assert path(fit(kind(), RISING * unit), 3) / unit == pytest.approx(path(fit(kind(), RISING), 3))


@pytest.mark.parametrize("kind", [*UNIVARIATE, GM1N, GM0N])
@pytest.mark.parametrize("value", [0, -2])
def test_values_must_be_positive(kind, value):
    with pytest.raises(NotApplicable, match=f"positive values, and one is {value}"):
        kind().fit(np.ones((5, 1)), [3, 4, value, 5, 6])


def test_a_pole_is_refused_with_its_period():
    model = fit(Verhulst(), 1 / np.linspace(1, 0.3, 8))  # reaches infinity at period 11
    with pytest.raises(NotApplicable, match=r"without limit at period 1[12]"):
        model.predict(periods(10))


def test_a_bad_order_is_the_users_mistake():
    with pytest.raises(InputError, match="from 0 to 2"):
        FGM11(order="half")


def test_gm0n_predicts_each_row_alone():
    X = np.random.default_rng(0).uniform(1, 5, (40, 3))
    y = X @ [2, 0.5, 1]
    assert GM0N().fit(X[:30], y[:30]).predict(X[:29:-1]) == pytest.approx(y[:29:-1])
    assert GM0N(intercept=True).fit(X[:30], y[:30] + 9).predict(X) == pytest.approx(y + 9)


@pytest.mark.parametrize("kind", [GM1N, GM0N])
def test_too_many_drivers_are_cut_to_the_closest(kind):
    X = np.random.default_rng(0).uniform(1, 2, (8, 50))
    X[:, 17] = 3 * RISING
    model = kind().fit(X, RISING)
    assert 17 in model.kept_
    assert len(model.kept_) < 7
