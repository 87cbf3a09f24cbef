"""What counts as evidence: the rows that have a score, and whether their folds leak."""

import pandas as pd

from harness.results import Results


def scored(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a score, in their order. Without a status column, all of them."""
    return table[table["status"] == "ok"] if "status" in table else table


def leaks(results: Results) -> bool:
    """Whether models learnt from periods after those that they were scored on."""
    return bool((results.run.get("protocol") or {}).get("leaking"))
