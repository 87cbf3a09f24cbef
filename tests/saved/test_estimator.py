import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import panel, samples

import harness

TABLE = samples(80)
X, Y = TABLE.drop(columns="y"), TABLE.y


@pytest.fixture(scope="module")
def results(bench):
    return bench(TABLE, models="linear,quadratic,tree", repeats=1, folds=2)


def test_frames_arrays_and_pipelines_predict_as_the_command_does(results):
    model = harness.load_model(results.path, "tree")
    expected = harness.predict(results, X, model="tree").predicted.tolist()
    renamed = X.rename(columns=str.upper)
    for rows in (X, TABLE.iloc[:, ::-1], X.to_numpy(), X.to_numpy().tolist(), renamed):
        assert model.predict(rows).tolist() == expected
    assert make_pipeline(FunctionTransformer(), model).predict(X).tolist() == expected
    with pytest.raises(ValueError, match="3 columns: x0, x1, x2"):
        model.predict(np.zeros((2, 4)))


def test_inspection_and_cloning_agree_with_the_plain_estimator(results):
    model, plain = harness.load_model(results, "linear"), LinearRegression().fit(X, Y)
    for inspect in (
        lambda each: partial_dependence(each, X, ["x0"], grid_resolution=5)["average"],
        lambda each: permutation_importance(each, X, Y, random_state=0).importances_mean,
        lambda each: cross_val_predict(each, X, 2 * Y, cv=3),
    ):
        np.testing.assert_allclose(inspect(model), inspect(plain))
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


@pytest.mark.parametrize("name", ["linear", "quadratic"])
def test_a_pickle_predicts_alike_and_holds_no_training_row(results, name):
    model = harness.load_model(results, name)
    pickled, gappy = pickle.dumps(model), X.assign(x1=np.nan)
    assert pickle.loads(pickled).predict(gappy).tolist() == model.predict(gappy).tolist()
    for table in (TABLE, (TABLE - TABLE.mean()) / TABLE.std(ddof=0)):
        assert not any(cell.tobytes()[1:] in pickled for cell in table.to_numpy().ravel())


def test_a_classifier_with_a_text_feature(bench):
    table = X.assign(site=np.resize(["north", "007"], 80), y=np.where(Y > 10, "good", "poor"))
    results, rows = bench(table, models="linear", repeats=1), table.drop(columns="y")
    model, made = (
        pickle.loads(pickle.dumps(harness.load_model(results))),
        harness.predict(results, rows),
    )
    assert is_classifier(model) and model.classes_.tolist() == ["good", "poor"]
    for given in (rows, rows.to_numpy(), rows.replace("north", "North")):
        assert model.predict_proba(given)[:, 0].tolist() == made.p_good.tolist()
    assert clone(model).fit(rows, table.y).predict(rows).tolist() == made.predicted.tolist()


@pytest.mark.parametrize("name", ["ridge", "gm11"])
def test_a_model_over_time_continues_its_series(bench, name):
    table = panel("AB", 16)
    past, new = table[table.year < 2013], table[table.year >= 2013]
    results = bench(past, group="region", models=name)
    model, expected = harness.load_model(results), harness.predict(results, new).predicted.tolist()
    assert pickle.loads(pickle.dumps(model)).predict(new).tolist() == expected
    assert model.predict(new[model.feature_names_in_].to_numpy()).tolist() == expected
    again = clone(model).fit(past.drop(columns="y"), past.y)
    assert again.predict(pd.DataFrame(new)).tolist() == pytest.approx(expected)
