"""Adds the model `huber`. Run with: --plugin examples/plugin_model.py --models huber"""

from sklearn.linear_model import HuberRegressor

from harness import Float, Model

huber = Model(
    "huber",
    regressor=HuberRegressor,
    space={"epsilon": Float(1.05, 3), "alpha": Float(1e-4, 100, log=True)},
    defaults={"max_iter": 500},
    summary="linear regression that discounts outliers",
    stochastic=False,
)
