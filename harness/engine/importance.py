"""Permutation importance on held-out rows, for any model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from harness.protocol.metrics import losses
from harness.protocol.window import Paths, Window

DRAWS = 10  # per held-out row and feature, at most
FEWEST_DRAWS = 5  # per feature, however many features there are


def permutation_importance(
    window: Window,
    paths: Paths,
    actual: np.ndarray,
    predict: Callable[[Paths], np.ndarray],
    most_predictions: int,
) -> np.ndarray:
    """Per feature, the rise in mean loss when its values are swapped for other rows'.

    A fold may hold one row, so the swapped values come from the training rows. In the growth
    form, what is swapped is the change from one period to the next.
    """
    rng, donors, kept = np.random.default_rng(0), window.features(), window.kept
    importance = np.zeros(donors.shape[1])
    if not len(donors) or not len(kept):
        return importance
    size = min(DRAWS * len(actual), max(most_predictions // len(kept), FEWEST_DRAWS))
    asked = np.resize(rng.permutation(len(actual)), size)
    copies = paths.of_rows(np.tile(asked, len(kept) + 1))  # the last copy stays as it is
    drivers, level = copies.drivers.copy(), copies.before[:size]
    for step in range(drivers.shape[1]):
        level = window.x_changes.after(level, donors[rng.integers(len(donors), size=size)])
        for copy, column in enumerate(kept):
            drivers[copy * size : (copy + 1) * size, step, column] = level[:, column]
    loss = losses(np.tile(actual[asked], len(kept) + 1), predict(replace(copies, drivers=drivers)))
    mean = loss.reshape(-1, size).mean(axis=1)
    importance[kept] = mean[:-1] - mean[-1]
    return importance
