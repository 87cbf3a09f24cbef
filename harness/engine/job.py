"""What is sent to a worker, and what comes back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.engine.entries import Entry
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table
from harness.tuning.space import Params


@dataclass(frozen=True, eq=False)
class Job:
    """One entry at one seed. It is evaluated a fold at a time."""

    table: Table
    recipe: Recipe
    entry: Entry
    seed: int
    key: str  # a digest of everything above


@dataclass
class Outcome:
    """One fold of one job."""

    status: str = "ok"  # or skipped, failed, timeout
    reason: str = ""
    predicted: np.ndarray = field(default_factory=lambda: np.empty(0))  # or class probabilities
    params: Params = field(default_factory=dict)
    trials: list[tuple[Params, float, float]] = field(default_factory=list)  # point, loss, elapsed
    seconds: float = 0.0
    notes: set[str] = field(default_factory=set)  # each continues "<the model> ..."
    details: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # from explain()
    importance: np.ndarray | None = None
