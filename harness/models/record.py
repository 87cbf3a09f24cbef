"""How the built-in models have done on many yearly tables. It decides between tied models."""

from math import nan

# A model's MAE ÷ the middle model's, from benchmarks/recommendation.py. Lower is better.
RECORDS: dict[str, float] = {}


def record_of(name: str, base: str) -> float:
    """A hybrid without a record of its own has its base model's. NaN if there is none."""
    return RECORDS.get(name, RECORDS.get(base, nan))
