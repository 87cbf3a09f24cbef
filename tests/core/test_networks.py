from itertools import islice

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from harness.models.adapter import Context
from harness.models.grey import GM11
from harness.models.networks import batched
from harness.models.networks.batched import Networks, Objective
from harness.models.networks.estimators import GreyMLP, NetworkRegressor
from harness.tuning.optimisers import SSA

torch.set_num_threads(1)


def problem(sizes, loss="squared", activation="tanh", decay=0.3):
    rng, networks = np.random.default_rng(0), Networks(sizes, activation)
    inputs = torch.from_numpy(rng.normal(size=(sizes[0], 30)))
    targets = torch.sin(inputs[: sizes[-1]])
    if loss == "classes":
        targets = torch.eye(sizes[-1]).double()[:, targets.argmax(0)]
    weights = torch.from_numpy(networks.random_weights(3, rng))
    return Objective(networks, inputs, targets, decay, loss), weights


def test_each_row_of_the_batch_is_a_plain_torch_network():
    objective, weights = problem([4, 5, 3, 1])
    layers = [torch.nn.Linear(4, 5), torch.nn.Tanh(), torch.nn.Linear(5, 3), torch.nn.Tanh()]
    plain = torch.nn.Sequential(*layers, torch.nn.Linear(3, 1)).double()
    outputs = objective.networks.forward(weights, objective.inputs)[-1]
    for row, output in zip(weights, outputs, strict=True):
        torch.nn.utils.vector_to_parameters(row, plain.parameters())
        assert torch.allclose(plain(objective.inputs.T).T, output)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
@pytest.mark.parametrize(("outputs", "loss"), [(1, "squared"), (1, "robust"), (3, "classes")])
def test_gradients_match_finite_differences(outputs, loss, activation):
    objective, weights = problem([4, 5, 3, outputs], loss, activation)
    nudges = 1e-6 * torch.eye(weights.shape[1]).double()
    expected = (objective.value(weights[0] + nudges) - objective.value(weights[0] - nudges)) / 2e-6
    assert torch.allclose(objective.gradient(weights)[1][0], expected, atol=1e-5)
    if outputs == 1:
        assert torch.allclose(objective.gauss_newton(weights)[0][0], expected, atol=1e-5)


@pytest.mark.parametrize(
    "train",
    [
        batched.levenberg_marquardt,
        batched.scaled_conjugate_gradient,
        lambda *start: batched.gradient_descent(*start, rate=0.1),
    ],
)
def test_every_trainer_reaches_the_minimum_that_bfgs_finds(train):
    objective, weights = problem([2, 1, 1])
    *_, trained = islice(train(objective, weights), 1500)
    best = minimize(lambda w: float(objective.value(torch.from_numpy(w)[None])), weights[0].numpy())
    assert objective.value(trained).tolist() == pytest.approx([best.fun] * 3, rel=1e-4)


def test_the_sparrows_start_is_better_than_a_random_one():
    objective, weights = problem([4, 3, 1])
    start = NetworkRegressor(start="ssa", context=Context(tuners={"ssa": SSA}), epochs=1)
    start.fit(objective.inputs.T.numpy(), objective.targets[0].numpy())
    best = start.explain()["convergence"][-1]["best_loss"]
    assert best < objective.errors(weights).min() * 2 / 30


def test_gm_mlp_is_a_network_on_the_drivers_grey_curves():
    rng = np.random.default_rng(0)
    driver = 10 * np.exp(rng.normal(0.1, 0.05, 15).cumsum())
    y = 3 * driver + rng.normal(size=15)
    grey = GM11().fit(np.empty((15, 0)), driver)
    curve = np.r_[grey.fitted_, grey.predict(np.empty((2, 0)))][:, None]
    curve = (curve - curve[:15].mean()) / curve[:15].std()
    plain = NetworkRegressor(**vars(GreyMLP())).fit(curve[:15], (y - y.mean()) / y.std())
    forecast = GreyMLP().fit(driver[:, None], y).predict(np.full((2, 1), np.nan))
    assert forecast == pytest.approx(plain.predict(curve[15:]) * y.std() + y.mean(), rel=1e-3)
