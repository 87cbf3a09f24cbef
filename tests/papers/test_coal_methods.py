import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from harness.errors import InputError
from harness.models import coal_methods
from harness.models.adapter import Context, Shape
from harness.models.coal_methods.lookup_table import LookupTable
from harness.models.coal_methods.polynomial import FuzzyRegression, Quadratic
from harness.models.coal_methods.radial import ClusteredRBF, RBFNetwork
from harness.tuning.space import point_at

MODELS = [getattr(coal_methods, n) for n in ("quadratic", "fuzzy", "lookup", "rbf", "fcm_rbf")]


def curved(rows, columns=3, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, 2 * X[:, 0] + X[:, 0] * X[:, -1] + noise * rng.normal(size=rows)


def test_quadratic_is_ridge_on_polynomial_features():
    X, y = curved(60)
    plain = make_pipeline(PolynomialFeatures(2), Ridge(alpha=3)).fit(X[:40], y[:40])
    assert Quadratic(3).fit(X[:40], y[:40]).predict(X) == pytest.approx(plain.predict(X))


def test_quadratic_finds_a_square_among_many_columns():
    X, _ = curved(1200, columns=100)
    y = X[:, 77] ** 2
    assert Quadratic().fit(X[:1000], y[:1000]).predict(X) == pytest.approx(y, abs=1e-6)


def test_fuzzy_without_outsiders_solves_tanakas_programme():
    X, y = curved(40)
    design = np.column_stack([np.ones(40), X])
    primal = linprog(
        np.append(np.zeros(4), np.abs(design).sum(axis=0)),
        A_ub=np.block([[-design, -np.abs(design)], [design, -np.abs(design)]]),
        b_ub=np.append(-y, y),
        bounds=[(None, None)] * 4 + [(0, None)] * 4,
    )
    model = FuzzyRegression(outside=0).fit(X, y)
    assert np.append(model.centres_, model.spreads_) == pytest.approx(primal.x, abs=1e-6)
    assert (np.abs(y - model.predict(X)) <= model.spread(X) + 1e-7).all()


def test_fuzzy_leaves_outliers_outside_its_band():
    X, y = curved(200)
    spoilt = np.append(y[:3] + 500, y[3:])
    model = FuzzyRegression(degree=2, outside=0.2).fit(X, spoilt)
    assert np.abs(model.predict(X) - y).mean() < 0.12
    assert 0.1 < (np.abs(spoilt - model.predict(X)) > model.spread(X) + 1e-7).mean() <= 0.2


def test_lookup_holds_cell_means_of_the_telling_columns():
    X = np.random.default_rng(0).integers(0, 3, (300, 6)).astype(float)
    y = X[:, 1] * X[:, 4] + X[:, 0] / 10
    model = LookupTable(bins=3, smoothing=0).fit(X, y)
    assert sorted(model.columns_) == [1, 4]
    cell = (X[:, 1] == 2) & (X[:, 4] == 1)
    assert model.predict(X[cell]) == pytest.approx(y[cell].mean())


def test_lookup_fills_an_empty_cell_from_its_row_and_column():
    X = np.array([[0.0, 0], [0, 1], [1, 0]])
    model = LookupTable().fit(X, np.array([0.0, 1, 10]))
    assert model.predict(np.array([[5.0, 5]])) == pytest.approx(11, abs=1e-3)


def test_lookup_takes_named_keys():
    context = Context(features=("ash", "sulfur", "moisture"))
    assert LookupTable(keys=["sulfur"], context=context).fit(*curved(30)).columns_ == [1]
    with pytest.raises(InputError, match="Did you mean 'moisture'"):
        LookupTable(keys=["moistur"], context=context).fit(*curved(30))


def test_rbf_with_a_unit_per_row_is_ridge_on_gaussians():
    X, y = curved(30)
    squared = ((X[:, None] - X[:20]) ** 2).sum(axis=2)
    hidden = np.exp(-squared / (2 * 0.7**2 * X[:20].var(axis=0).sum()))
    expected = Ridge(alpha=0.01).fit(hidden[:20], y[:20]).predict(hidden)
    model = RBFNetwork(centres=20, width=0.7, alpha=0.01).fit(X[:20], y[:20])
    assert model.predict(X) == pytest.approx(expected)


def test_fcm_rbf_learns_a_law_for_each_cluster():
    X, _ = curved(300, columns=2)
    side = np.where(np.arange(300) % 2, 1, -1)
    y = side * X[:, 1]
    X[:, 0] += 10 * side
    model = ClusteredRBF(centres=6, clusters=2, random_state=0).fit(X[:200], y[:200])
    assert sorted(model.prototypes_[:, 0].tolist()) == pytest.approx([-10, 10], abs=0.3)
    assert np.abs(model.predict(X[200:]) - y[200:]).mean() < 0.1


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@pytest.mark.parametrize(
    "table",
    [curved(4), curved(12, columns=200), (np.zeros((6, 2)), np.arange(6.0)), curved(9, columns=1)],
    ids=["four rows", "wide", "constant columns", "one column"],
)
def test_awkward_tables_get_predictions_at_the_edges_of_the_space(model, table):
    X, y = table
    shape = Shape(*X.shape)
    space, defaults = model.space_for(shape), model.defaults_for(shape)
    for params in ({}, point_at(space, [0] * len(space)), point_at(space, [1] * len(space))):
        estimator = model.regressor(**defaults | params)
        assert np.isfinite(estimator.fit(X, y).predict(X + 1)).all()
        assert estimator.fit(X, np.full(len(y), 3.0)).predict(X + 1) == pytest.approx(3)


def test_a_bad_parameter_names_its_limits():
    with pytest.raises(InputError, match=r"bins cannot be 2\.5: give a whole number from 2 to 100"):
        LookupTable(bins=2.5)
