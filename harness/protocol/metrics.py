"""Scores, pooled over out-of-fold predictions. An undefined one is NaN."""

import numpy as np

REGRESSION = ("mae", "mape", "r2", "rmse", "skill")
CLASSIFICATION = ("accuracy", "f1", "auc", "balanced_accuracy", "log_loss")
SMALLEST_PROBABILITY = 1e-15


def losses(actual: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Per row, what tuning and ranking minimise: absolute error, or 1 for a wrong class."""
    return np.abs(actual - output) if output.ndim == 1 else 1.0 * (output.argmax(axis=1) != actual)


def regression_scores(
    actual: np.ndarray, predicted: np.ndarray, reference: np.ndarray | None = None
) -> dict[str, float]:
    """`reference` is the naive forecast of the same rows, for the skill."""
    error = np.abs(actual - predicted)
    mae, mse = float(error.mean()), float(np.square(error).mean())
    naive = 0.0 if reference is None else float(np.abs(actual - reference).mean())
    return {
        "mae": mae,
        "mape": float((error / np.abs(actual)).mean()) if actual.all() else np.nan,
        "r2": 1 - mse / float(actual.var()) if np.ptp(actual) > 0 else np.nan,
        "rmse": mse**0.5,
        "skill": 1 - mae / naive if naive > 0 else np.nan,
    }


def classification_scores(actual: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """`actual` holds class codes. F1 and AUC are the last class's of two, else macro means."""
    actual, count = actual.astype(int), probabilities.shape[1]
    matrix = confusion(actual, probabilities.argmax(axis=1), count)
    right, present, called = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    judged = [1] if count == 2 else range(count)
    f1 = [2 * right[c] / (present[c] + called[c]) for c in judged if present[c] + called[c]]
    auc = [_auc(actual == c, probabilities[:, c]) for c in judged if 0 < present[c] < len(actual)]
    given = probabilities[np.arange(len(actual)), actual]
    return {
        "accuracy": float(right.sum() / len(actual)),
        "f1": float(np.mean(f1)) if f1 else np.nan,
        "auc": float(np.mean(auc)) if auc else np.nan,
        "balanced_accuracy": float((right[present > 0] / present[present > 0]).mean()),
        "log_loss": float(-np.log(np.maximum(given, SMALLEST_PROBABILITY)).mean()),
    }


def confusion(actual: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """Counts by actual class (rows) and predicted class (columns)."""
    cells = actual.astype(int) * count + predicted
    return np.bincount(cells, minlength=count * count).reshape(count, count)


def _auc(positive: np.ndarray, score: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one, ties counting half."""
    negatives = np.sort(score[~positive])
    below = np.searchsorted(negatives, score[positive], side="left")
    not_above = np.searchsorted(negatives, score[positive], side="right")
    return float((below + not_above).mean() / (2 * len(negatives)))
