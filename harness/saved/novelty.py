"""New rows that are unlike any that a saved model learnt from."""

import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd

from harness.data.columns import listed
from harness.protocol.table import Table


def warn_of_novel_rows(
    table: Table, rows: pd.DataFrame, X: np.ndarray, features: Iterable[int]
) -> None:
    """Log one warning that names them. `X` is `rows` as numbers; `features` are those in use."""
    used = {table.features[at]: at for at in features}
    if not used:
        return
    numbers = [name for name, at in used.items() if table.numeric[at]]
    empty = rows[numbers or list(used)].isna().all(axis=1).to_numpy()
    doubts = {f"every {'number' if numbers else 'feature'} is missing": empty}
    for name, at in used.items():
        new = X[:, at]
        if table.numeric[at]:
            low, high = np.fmin.reduce(table.X[:, at]), np.fmax.reduce(table.X[:, at])
            far = np.maximum(low - new, new - high) > high - low
            doubts[f"{name} is far outside the {low:g} to {high:g} of training"] = far
        else:
            doubts[f"{name} has an unseen category"] = np.isnan(new) & rows[name].notna().to_numpy()
    found = [
        f"{doubt} in row{'s' * int(where.sum() > 1)} {listed(np.flatnonzero(where) + 1, 10)}"
        for doubt, where in doubts.items()
        if where.any()
    ]
    if found:
        logging.getLogger("harness").warning(
            "Some rows are unlike those learnt from, so their predictions may be much less certain "
            "than they look (the first data row is 1): %s.",
            "; ".join(found),
        )
