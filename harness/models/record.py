"""How the built-in models have done on many yearly tables. It decides between tied models."""

from math import nan

# A model's MAE ÷ the middle model's, from benchmarks/recommendation.py. Lower is better.
RECORDS = {
    "ensemble": 0.76,
    "naive": 0.86,
    "drift": 0.92,
    "rf": 0.93,
    "gbdt": 0.95,
    "catboost": 0.96,
    "bp": 0.96,
    "ssa-bp": 0.96,
    "xgboost": 1.0,
    "ridge": 1.05,
    "knn": 1.05,
    "svr": 1.05,
    "pso-svr": 1.08,
    "lightgbm": 1.08,
    "gm-mlp": 1.13,
    "mean-growth": 1.16,
    "linear": 1.16,
    "gm11": 1.79,
}


def record_of(name: str, base: str) -> float:
    """A hybrid without a record of its own has its base model's. NaN if there is none."""
    return RECORDS.get(name, RECORDS.get(base, nan))
