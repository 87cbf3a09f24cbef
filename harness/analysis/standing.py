"""What counts as evidence: the rows that have a score, their losses, and whether they leak."""

import pandas as pd

from harness.results import Results


def losses(results: Results, predictions: pd.DataFrame) -> pd.Series:
    """Each prediction's absolute error, or 1 for a wrong class."""
    actual, predicted = predictions["actual"], predictions["predicted"]
    if results.run["task"] == "classification":
        return (actual != predicted).astype(float)
    return (actual.astype(float) - predicted.astype(float)).abs()
