"""The models that papers put in hybrids, against independent answers, and the names of hybrids."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import dual_annealing
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from statsmodels.formula.api import ols
from support import bench, panel, samples, study_of, yearly

import harness
from harness import NotApplicable
from harness.engine.entries import Entries
from harness.models.adapter import Context
from harness.models.kernels import LSSVM, GaussianProcess
from harness.models.linear import PLS, Stirpat
from harness.models.networks.estimators import ELM
from harness.models.networks.recurrent import Recurrent
from harness.models.registry import Registry
from harness.tuning.optimisers import PSO

REGISTRY = Registry.load()
RNG = np.random.default_rng(0)
X, FRESH = RNG.normal(size=(30, 3)), RNG.normal(size=(5, 3))
Y = np.sin(X[:, 0]) + X[:, 1] / 2 + RNG.normal(0, 0.1, 30)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_recurrent_network_is_plain_pytorch_on_windows_of_growth_rates(cell):
    table = yearly(16)
    rates = np.log(table[["a", "b", "y"]]).diff()[1:]
    mean, sd = rates[:13].mean(), rates[:13].std(ddof=0)
    z = (rates - mean) / sd

    def windows(periods):
        steps = z.assign(y=z["y"].shift()).reindex(range(-1, 16)).fillna(0)
        return torch.tensor(np.array([steps.loc[t - 2 : t] for t in periods]), dtype=torch.float32)

    layer, output = getattr(torch.nn, cell.upper())(3, 4, batch_first=True), torch.nn.Linear(4, 1)
    parts = [*layer.parameters(), *output.parameters()]
    drawn = np.random.default_rng(5).uniform(-0.5, 0.5, sum(part.numel() for part in parts))
    torch.nn.utils.vector_to_parameters(torch.tensor(drawn, dtype=torch.float32), parts)
    adam = torch.optim.Adam(parts, lr=0.02, weight_decay=0.1 / 13)
    inputs, wanted = windows(range(1, 14)), torch.tensor(z["y"].to_numpy()[:13]).float()
    for _ in range(30):
        adam.zero_grad()
        ((output(layer(inputs)[0][:, -1])[:, 0] - wanted).square().mean() / 2).backward()
        adam.step()
    for t in (14, 15):
        z.loc[t, "y"] = output(layer(windows([t]))[0][:, -1]).item()
    expected = table["y"][13] * np.exp((z["y"] * sd["y"] + mean["y"]).loc[14:].cumsum())

    context = Context(ordered=True, form="growth")
    ours = Recurrent(cell, 3, 4, decay=0.1, epochs=30, random_state=5, context=context)
    drivers = table[["a", "b"]].to_numpy()
    ours.fit(drivers[:14], table["y"].to_numpy()[:14])
    assert ours.predict(drivers[14:]) == pytest.approx(expected.to_numpy(), rel=1e-5)


def test_a_recurrent_network_learns_from_the_past_of_a_whole_panel():
    """The target follows the driver of two periods before, which no single row shows."""
    rng, parts = np.random.default_rng(0), []
    for group in range(12):
        x = rng.normal(size=22)
        parts.append(pd.DataFrame({"year": range(2000, 2020), "x": x[2:], "y": 9 + x[:-2]}))
        parts[-1]["region"] = f"r{group}"
    results = bench(pd.concat(parts), "lstm,gru,linear", form="level", folds=2)
    mae = results.leaderboard.set_index("model")["mae"]
    assert max(mae["lstm"], mae["gru"]) < 0.5 * mae["linear"]


def test_saved_series_models_predict_the_next_year(tmp_path):
    table = yearly(17)
    bench(table[:16], "lstm,stirpat", budget=2, folds=2, out=tmp_path)
    for name in ("lstm", "stirpat"):
        found = harness.predict(tmp_path, table[16:].drop(columns="y"), model=name)
        assert found["predicted"].item() == pytest.approx(table["y"][16], rel=0.1)


def test_on_rows_with_no_order_a_recurrent_network_sees_each_row_alone():
    fitted = Recurrent(window=5).fit(X, Y)
    assert fitted.predict(FRESH[::-1]) == pytest.approx(fitted.predict(FRESH)[::-1], abs=1e-6)
    r2 = bench(samples(), "lstm,stirpat", folds=2).leaderboard.set_index("model")["r2"]
    assert r2.min() > 0.8


def sigmoid_layer(elm, rows):
    layer = elm.weights_.reshape(elm.hidden, -1)
    return 1 / (1 + np.exp(-(rows @ layer[:, :-1].T + layer[:, -1])))


def test_an_elm_is_a_ridge_regression_and_its_search_lowers_the_leave_one_out_error():
    plain = ELM(hidden=8).fit(X, Y)
    searched = ELM(hidden=8, start="pso", context=Context(tuners={"pso": PSO})).fit(X, Y)
    errors = []
    for elm in (plain, searched):
        ridge = Ridge(0.1).fit(sigmoid_layer(elm, X), Y)
        assert elm.predict(FRESH) == pytest.approx(ridge.predict(sigmoid_layer(elm, FRESH)))
        errors.append(-RidgeCV([0.1]).fit(sigmoid_layer(elm, X), Y).best_score_)
    last = searched.explain()["convergence"][-1]
    assert last == {"evaluation": 1830, "best_loss": pytest.approx(errors[1])}
    assert errors[1] < errors[0] / 2


def test_any_optimiser_searches_starting_weights_and_shows_its_convergence():
    params = {name: {"start_budget": 90} for name in ("bp", "elm")}
    params["mlp"] = {"start": dual_annealing, "start_budget": 90}
    results = bench(yearly(), "bp,WOA-BP,de-elm,mlp", params=params, folds=2)
    curves = results.tables["convergence"].groupby(["model", "fold"])
    assert set(curves.groups) == {(m, f) for m in ("woa-bp", "de-elm", "mlp") for f in (0, 1)}
    for _, curve in curves:
        assert curve["evaluation"].iloc[[0, -1]].tolist() == [1, 90]
        assert curve["best_loss"].is_monotonic_decreasing and curve["best_loss"].nunique() > 1


def test_lssvm_solves_suykens_system():
    system = np.block(
        [[0, np.ones(30)], [np.ones((30, 1)), rbf_kernel(X, X, 0.4) + np.eye(30) / 7]]
    )
    bias, *weights = np.linalg.solve(system, np.r_[0, Y])
    expected = rbf_kernel(FRESH, X, 0.4) @ weights + bias
    assert LSSVM(7, 0.4).fit(X, Y).predict(FRESH) == pytest.approx(expected)


def test_a_gaussian_process_gives_the_posterior_mean_and_finds_the_noise():
    covariance = 2 * rbf_kernel(X, X, 1 / 18) + 0.05 * np.eye(30)
    expected = 2 * rbf_kernel(FRESH, X, 1 / 18) @ np.linalg.solve(covariance, Y)
    assert GaussianProcess("rbf", 3, 2, 0.05).fit(X, Y).predict(FRESH) == pytest.approx(expected)
    x = np.linspace(-2, 2, 450)[:, None]
    y = np.sin(2 * x[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 450)
    process = GaussianProcess().fit(x, y).process_
    assert len(process.X_train_) == 450
    assert process.kernel_.k2.noise_level == pytest.approx(0.2**2, rel=0.2)


@pytest.mark.parametrize(("name", "share"), [("lasso", 1), ("elastic-net", 0.5)])
def test_the_sparse_models_shrink_orthogonal_features_by_the_known_rule(name, share):
    columns = np.linalg.qr(X - X.mean(axis=0))[0] * 30**0.5
    plain = columns.T @ Y / 30
    expected = np.sign(plain) * np.maximum(abs(plain) - 0.2 * share, 0) / (1 + 0.2 * (1 - share))
    assert REGISTRY.model(name).regressor(alpha=0.2).fit(columns, Y).coef_ == pytest.approx(
        expected
    )


def test_pls_with_more_components_than_dimensions_is_least_squares():
    wide, fresh = (np.column_stack([each, each.sum(axis=1), 0 * each[:, 0]]) for each in (X, FRESH))
    expected = LinearRegression().fit(X, Y).predict(FRESH)
    assert PLS(n_components=5).fit(wide, Y).predict(fresh) == pytest.approx(expected)


def test_stirpat_is_ridge_regression_between_logarithms():
    levels = yearly()[["a", "b", "y"]].to_numpy()
    logs = StandardScaler().fit_transform(np.log(levels[:, :2]))
    expected = np.exp(Ridge(2).fit(logs, np.log(levels[:, 2])).predict(logs))
    fitted = Stirpat(2, Context(features=("a", "b"))).fit(levels[:, :2], levels[:, 2])
    assert fitted.predict(levels[:, :2]) == pytest.approx(expected)
    with pytest.raises(NotApplicable, match="positive values of b"):
        fitted.predict(np.array([[1.0, 0]]))


def test_stirpats_elasticities_on_a_panel_are_those_of_fixed_effects():
    table = panel("ABCD").assign(rain=np.random.default_rng(0).normal(size=48))
    table.loc[38, "y"] = 0  # D has no logarithm, and is left out
    formula = "np.log(y) ~ np.log(a) + np.log(b) + rain + C(region)"
    expected = ols(formula, table.query("region != 'D'")).fit().params
    results = bench(table, "stirpat", params={"stirpat": {"alpha": 0}}, folds=2)
    found = results.tables["elasticities"].query("group == 'B'").set_index("feature")["elasticity"]
    assert found.to_dict() == pytest.approx({x: expected[f"np.log({x})"] for x in "ab"})
    assert any("last value was used for D" in note for note in results.notes)


@pytest.mark.parametrize(
    ("written", "model", "tuner", "start"),
    [
        ("WOA-LSTM", "lstm", "woa", None),
        ("GWO-XGB", "xgboost", "gwo", None),
        ("SSA-ELM", "elm", "none", "ssa"),
        ("PSO-BPNN", "bp", "none", "pso"),
        ("GA-ANN", "bp", "none", "ga"),
        ("SVM", "svr", "tpe", None),
        ("PSO-SVM", "svr", "pso", None),
        ("DE-LS-SVR", "lssvm", "de", None),
        ("GM(1,1)", "gm11", "tpe", None),
        ("GM(1,N)", "gm1n", "tpe", None),
        ("RandomForest", "rf", "tpe", None),
        ("MLR", "linear", "tpe", None),
        ("ElasticNet", "elastic-net", "tpe", None),
    ],
)
def test_the_papers_names_mean_what_a_reader_expects(written, model, tuner, start):
    entry = Entries(study_of(yearly()), REGISTRY).entry(written)
    assert (entry.model.name, entry.tuner.name, entry.start) == (model, tuner, start)


def test_no_name_means_two_models():
    for model in REGISTRY.models.values():
        assert all(REGISTRY.find(name) is model for name in model.lineage.aliases), model.name
