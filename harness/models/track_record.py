"""How the built-in models have done on many yearly tables. It decides between tied models."""

from math import nan

# A model's MAE ÷ the middle model's, from benchmarks/recommendation.py. Lower is better.
# They are rounded to 0.05, so that noise does not decide where simplicity should.
RECORDS = {
    "ensemble": 0.75,
    "naive": 0.85,
    "drift": 0.9,
    "catboost": 0.95,
    "rf": 0.95,
    "pso-svr": 1.0,
    "svr": 1.0,
    "bp": 1.0,
    "ssa-bp": 1.0,
    "gbdt": 1.0,
    "knn": 1.05,
    "ridge": 1.05,
    "xgboost": 1.05,
    "mean-growth": 1.1,
    "gm-mlp": 1.1,
    "lightgbm": 1.1,
    "linear": 1.15,
    "gm11": 1.75,
}


def record_of(name: str, base: str) -> float:
    """A hybrid without a record of its own has its base model's. NaN if there is none."""
    return RECORDS.get(name, RECORDS.get(base, nan))
