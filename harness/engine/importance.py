"""Permutation importance on held-out rows, for any model."""

from dataclasses import replace

import numpy as np

from harness.engine.learners import Fitted, Learner
from harness.protocol.metrics import USUAL, Scored
from harness.protocol.window import Paths

DRAWS = 10  # per held-out row and feature, at most
FEWEST_DRAWS = 5  # per feature, however many features there are
TABLE_PREDICTIONS, SERIES_PREDICTIONS = 3000, 200  # spent on each fold


def permutation_importance(
    learner: Learner, fitted: Fitted, paths: Paths, truth: Scored
) -> np.ndarray:
    """Per feature, the rise in MAE or the error rate when its values are swapped for other rows'.

    A fold may hold one row, so the swapped values come from the training rows. In the growth
    form, what is swapped is the change from one period to the next.
    """
    window, rows = learner.window, len(truth.actual)
    rng, donors, kept = np.random.default_rng(0), window.features(), window.kept
    importance = np.zeros(donors.shape[1])
    if not len(donors) or not len(kept):
        return importance
    most = SERIES_PREDICTIONS if learner.model.series else TABLE_PREDICTIONS
    size = min(DRAWS * rows, max(most // len(kept), FEWEST_DRAWS))
    asked = np.tile(np.resize(rng.permutation(rows), size), len(kept) + 1)
    copies = paths.of_rows(asked)  # the last copy stays as it is
    drivers, level = copies.drivers.copy(), copies.before[:size]
    for step in range(drivers.shape[1]):
        level = window.x_changes.after(level, donors[rng.integers(len(donors), size=size)])
        for copy, column in enumerate(kept):
            drivers[copy * size : (copy + 1) * size, step, column] = level[:, column]
    output = learner.predict(fitted, replace(copies, drivers=drivers))
    mean = USUAL[truth.task].row_losses(truth[asked].with_output(output)).reshape(-1, size).mean(1)
    importance[kept] = mean[:-1] - mean[-1]
    return importance
