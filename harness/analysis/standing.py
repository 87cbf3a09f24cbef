"""What counts as evidence: the rows that have a score, their losses, and whether they leak."""

import pandas as pd

from harness.results import Results


def scored(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a score, in their order. Without a status column, all of them."""
    return table[table["status"] == "ok"] if "status" in table else table


def losses(results: Results, predictions: pd.DataFrame) -> pd.Series:
    """Each prediction's absolute error, or 1 for a wrong class."""
    actual, predicted = predictions["actual"], predictions["predicted"]
    if results.run["task"] == "classification":
        return (actual != predicted).astype(float)
    return (actual.astype(float) - predicted.astype(float)).abs()


def leaks(results: Results) -> bool:
    """Whether models learnt from periods after those that they were scored on."""
    return bool((results.run.get("protocol") or {}).get("leaking"))
