"""Shapley values: each prediction's distance from a base value, shared out among the features.

A feature that is "left out" takes its values from background rows. Every method here computes that
same quantity, and they differ only in speed.
"""

import logging
import warnings
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import shap

from harness.explaining.polynomial import Polynomial
from harness.explaining.response import Response, TableResponse, evenly
from harness.protocol.design import Encoder

MOST_ROWS, MOST_CELLS = 1000, 200_000  # a linear model has only the second limit
# A pair is an explained row with a background row. Each goes down every tree, step by step.
TREE_PAIRS, TREE_STEPS = 100_000, 70_000_000
FEWEST_PAIRS, FEWEST_SERIES_ROWS = 1000, 12  # for these, subsets of the features are sampled
ROWS_PER_BACKGROUND = 5


@dataclass(frozen=True)
class Shapley:
    exact: bool  # or else estimated
    explained: np.ndarray  # places among the response's rows
    background: np.ndarray  # the same; empty if it is each group's mean row
    values: np.ndarray  # (explained, columns, outputs)
    base: np.ndarray  # (explained, outputs)


def shapley_values(response: Response, polynomials: list[Polynomial] | None) -> Shapley:
    groups = response.table.group[response.rows]
    outputs = response(response.values, groups)
    if not response.columns:
        every = np.arange(len(outputs))
        return Shapley(True, every, every, np.empty((len(every), 0, outputs.shape[1])), outputs)
    if not isinstance(response, TableResponse):
        return _of_series(response, outputs, groups)
    if polynomials and not response.table.classes and max(map(len, polynomials[0])) <= 1:
        return _of_linear(response, outputs, polynomials[0])
    subsets = _subsets(
        len(response.columns), response.budget // min(len(outputs) ** 2, FEWEST_PAIRS)
    )
    # Trees share a prediction among the columns of a text feature, whose sum is not quite its own.
    texts = any(column.labels is not None for column in response.columns)
    if not (texts and _are_all(subsets, response)):
        with suppress(Exception):  # whatever goes wrong there, the general method remains
            if found := _of_trees(response, outputs, texts):
                return found
    explained, background = _sample(outputs, response.budget // subsets, len(response.columns))
    values, base = _kernel(response, response.values, explained, background, subsets, 0)
    return Shapley(_are_all(subsets, response), explained, background, values, base)


def _subsets(features: int, affordable: int) -> int:
    """How many subsets of the features are tried for each row: all of them, if that is possible."""
    return min(max(2**features - 2, 1), max(affordable, 6 * features))


def _are_all(subsets: int, response: Response) -> bool:
    return subsets >= 2 ** len(response.columns) - 2


def _sample(outputs: np.ndarray, pairs: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to explain, and the background among them. Both span the range of predictions."""
    order = outputs.argmax(axis=1) + outputs.max(axis=1) if outputs.shape[1] > 1 else outputs[:, 0]
    rows = max(int(np.sqrt(pairs * ROWS_PER_BACKGROUND)), 20)
    explained = evenly(order, min(rows, MOST_ROWS, MOST_CELLS // features))
    return explained, explained[evenly(order[explained], max(pairs // len(explained), 3))]


def _of_linear(response: TableResponse, outputs: np.ndarray, polynomial: Polynomial) -> Shapley:
    filled, encoder = response.values.copy(), response.learner.design.encode
    if isinstance(encoder, Encoder):
        filled[:, encoder.numeric] = encoder.fill(filled[:, encoder.numeric])
    else:
        filled = response.learner.clean(filled)
    effects = np.zeros_like(filled)  # the terms of one feature, added up
    for factors, coefficient in polynomial.items():
        for at, code in factors:
            effects[:, at] += coefficient * (
                filled[:, at] if code is None else filled[:, at] == code
            )
    every = np.arange(len(effects))
    masker = shap.maskers.Independent(effects, max_samples=len(effects))
    explainer = shap.LinearExplainer((np.ones(effects.shape[1]), polynomial[()]), masker)
    explained = evenly(outputs[:, 0], MOST_CELLS // effects.shape[1])
    values = explainer.shap_values(effects[explained])[..., None]
    return Shapley(True, explained, every, values, np.full((len(values), 1), outputs.mean()))


def _of_trees(response: TableResponse, outputs: np.ndarray, texts: bool) -> Shapley | None:
    """None unless shap knows the estimator, and its values add up to our predictions."""
    design, width = response.learner.design, len(response.columns)
    if not isinstance(encoder := design.encode, Encoder) or encoder.axes is not None:
        return None
    X, estimator = encoder(response.values), response.model.fitted.estimators.get(0)
    if (explainer := _tree_explainer(estimator, X)) is None:
        return None
    steps = len(explainer.model.trees) * max(explainer.model.max_depth, 1)
    explained, background = _sample(outputs, min(TREE_STEPS // steps, TREE_PAIRS), width)
    explainer.data = X[background].astype(explainer.model.input_dtype).astype(float)
    explainer.data_missing = np.isnan(explainer.data)
    base, found = outputs[background].mean(axis=0), []
    # In batches, so as to give up early. shap also prints a progress bar during a long call.
    for rows in np.array_split(explained, len(explained) // 30 + 1):
        own = explainer.shap_values(X[rows], check_additivity=False) * design.scale
        if np.size(own) != len(rows) * X.shape[1] * outputs.shape[1]:
            return None
        own = np.reshape(own, (len(rows), X.shape[1], outputs.shape[1]))
        miss = outputs[rows] - base - own.sum(axis=1)
        if not np.abs(miss).max() <= 1e-5 * np.ptp(outputs):  # they are of log-odds, for instance
            return None
        # Trees add in single precision. What that loses is shared out in proportion.
        found.append(own + miss[:, None] * abs(own) / (abs(own).sum(1, keepdims=True) + 1e-300))
    owners = [*encoder.numeric, *(at for at, codes in encoder.dummies for _ in codes)]
    values = np.einsum("rco,cf->rfo", np.concatenate(found), np.eye(width)[owners], optimize=True)
    return Shapley(not texts, explained, background, values, np.tile(base, (len(explained), 1)))


def _tree_explainer(estimator: Any, X: np.ndarray) -> Any:
    """For the estimator, or for one that it wraps. None if shap knows neither."""
    for candidate in (estimator, getattr(estimator, "estimator", None)):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            explainer = shap.TreeExplainer(candidate, X[:1], feature_perturbation="interventional")
            trees = explainer.model
            if trees.input_dtype == np.float32:  # rounded up, a threshold would pass a tied value
                single = trees.thresholds.astype(np.float32)
                lower = np.nextafter(single, np.float32(-np.inf))
                trees.thresholds[:] = np.where(single > trees.thresholds, lower, single)
            return explainer if trees.trees else None
    return None


def _of_series(response: Response, outputs: np.ndarray, groups: np.ndarray) -> Shapley:
    """Each group has a model of its own, and is compared with its own mean row."""
    subsets = _subsets(len(response.columns), response.budget // FEWEST_SERIES_ROWS)
    explained = evenly(outputs[:, 0], max(response.budget // subsets, FEWEST_SERIES_ROWS))
    values = np.empty((len(explained), len(response.columns), outputs.shape[1]))
    base = np.empty((len(explained), outputs.shape[1]))
    for group in np.unique(groups[explained]):
        own, mean = groups[explained] == group, response.values[groups == group].mean(axis=0)
        rows = np.vstack([response.values, mean])
        values[own], base[own] = _kernel(
            response, rows, explained[own], np.array([len(rows) - 1]), subsets, group
        )
    return Shapley(_are_all(subsets, response), explained, np.empty(0, int), values, base)


def _kernel(
    response: Response,
    rows: np.ndarray,
    explained: np.ndarray,
    background: np.ndarray,
    subsets: int,
    group: int,
) -> tuple[np.ndarray, np.ndarray]:
    """shap is given row numbers in place of values, so that gaps, text and units cannot matter."""
    width = rows.shape[1]
    sample = response(
        rows[np.r_[explained, background]], np.full(len(explained) + len(background), group)
    )
    unit = np.ptp(sample) or 1.0

    def output(numbers: np.ndarray) -> np.ndarray:
        values = rows[numbers.astype(int), np.arange(width)]
        return response(values, np.full(len(values), group)) / unit

    def numbered(places: np.ndarray) -> np.ndarray:
        return np.repeat(places[:, None], width, axis=1).astype(float)

    with ExitStack() as restore:
        log = logging.getLogger("shap")  # it advises a smaller background, which users do not set
        restore.callback(log.setLevel, log.level)
        restore.callback(np.random.set_state, np.random.get_state())
        log.setLevel(logging.ERROR)
        np.random.seed(0)  # shap samples from the global generator
        explainer = shap.KernelExplainer(output, numbered(background))
        found = explainer.shap_values(numbered(explained), nsamples=subsets, l1_reg=0, silent=True)
    base = np.tile(sample[len(explained) :].mean(axis=0), (len(explained), 1))
    return unit * np.reshape(found, (len(explained), width, -1)), base
