"""Intervals for rows with no order."""

import math

import numpy as np

from harness.errors import InputError
from harness.forecasting.intervals import Band, Errors
from harness.protocol.table import Table


def conformal(table: Table, errors: Errors, predicted: np.ndarray, coverage: float) -> Band:
    """For unordered rows: plus or minus a quantile of the absolute errors."""
    rows = len(np.unique(errors.row))
    share = math.ceil((rows + 1) * coverage - 1e-9) / rows
    if share > 1:
        raise InputError(
            f"--coverage {coverage:g} needs {math.ceil(coverage / (1 - coverage) - 1e-9)} "
            f"out-of-fold errors, and there are {rows}. Ask for a lower coverage."
        )
    misses = np.abs(table.y[errors.row] - errors.predicted)
    half = np.quantile(misses, share, method="inverted_cdf")
    return Band(predicted - half, predicted + half, np.full(len(predicted), np.nan))
