"""Turning a column into a few states, by what the training rows show."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

MISSING_SHARE = 0.05  # gaps this common are a state of their own; rarer ones are imputed
CATEGORIES = 10  # the rarer categories beyond these share one state
EVEN_CUTS, WIDE_CUTS = 96, 32  # the places at which k-means may cut a long column


@dataclass(frozen=True)
class Flag:
    """Only whether the cell is filled."""

    labels: tuple[str, ...] = ("missing", "present")

    def states(self, column: np.ndarray) -> np.ndarray:
        return (~np.isnan(column)).astype(int)


@dataclass(frozen=True)
class Bins:
    """Ranges of a number. The outer two are open, so that every value has one."""

    labels: tuple[str, ...]
    cuts: np.ndarray
    gap_state: int

    def states(self, column: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(column), self.gap_state, np.searchsorted(self.cuts, column))


@dataclass(frozen=True)
class Categories:
    """Category codes, the commonest first."""

    labels: tuple[str, ...]
    codes: np.ndarray
    other_state: int
    gap_state: int

    def states(self, column: np.ndarray) -> np.ndarray:
        matches = column[:, None] == self.codes
        known = np.where(matches.any(axis=1), matches.argmax(axis=1), self.other_state)
        return np.where(np.isnan(column), self.gap_state, known)


Variable = Flag | Bins | Categories


def learn_bins(column: np.ndarray, bins: int) -> Bins:
    values = column[~np.isnan(column)]
    cuts = kmeans_cuts(values, bins)
    labels = _range_labels(cuts)
    if _gaps_are_common(column):
        return Bins((*labels, "missing"), cuts, len(labels))
    return Bins(labels, cuts, int(np.searchsorted(cuts, np.median(values))))


def learn_categories(column: np.ndarray, names: tuple[str, ...]) -> Categories:
    """An unseen category joins the rare ones or, without any, counts as the commonest."""
    codes, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    kept = codes[np.argsort(-counts, kind="stable")[:CATEGORIES]]
    labels = [names[int(code)] for code in kept]
    other_state = gap_state = 0
    if len(codes) > len(kept):
        other_state = len(labels)
        labels.append("(other)")
    if _gaps_are_common(column):
        gap_state = len(labels)
        labels.append("missing")
    return Categories(tuple(labels), kept, other_state, gap_state)


def kmeans_cuts(values: np.ndarray, clusters: int) -> np.ndarray:
    """The boundaries of k-means clusters, by dynamic programming: no random start is needed.

    >>> kmeans_cuts(np.array([1.0, 2, 3, 10, 12, 29]), 3).round(9).tolist()
    [6.5, 20.0]
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= clusters:
        return (distinct[1:] + distinct[:-1]) / 2
    ends = _candidate_ends(distinct)
    sizes = np.append(0, counts.cumsum())[ends]
    sums = np.append(0, ((distinct - values.mean()) * counts).cumsum())[ends]
    # Least squares within clusters is most squares between them: sum² / size for each
    spans = sizes - sizes[:, None]
    gain = np.where(spans > 0, (sums - sums[:, None]) ** 2 / np.maximum(spans, 1), -np.inf)
    best, starts = gain[0], []
    for _ in range(clusters - 1):
        totals = best[:, None] + gain
        starts.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
    path = [len(ends) - 1]
    for start in reversed(starts):
        path.append(start[path[-1]])
    bounds = [0, *reversed(path)]
    centres = values.mean() + np.diff(sums[bounds]) / np.diff(sizes[bounds])
    return (centres[1:] + centres[:-1]) / 2


def _candidate_ends(distinct: np.ndarray) -> np.ndarray:
    even = np.linspace(0, len(distinct), EVEN_CUTS + 1).round().astype(int)
    widest = np.argsort(np.diff(distinct), kind="stable")[-WIDE_CUTS:] + 1
    return np.union1d(even, widest)


def _gaps_are_common(column: np.ndarray) -> bool:
    return bool(np.isnan(column).mean() >= MISSING_SHARE)


def _range_labels(cuts: np.ndarray) -> tuple[str, ...]:
    if not len(cuts):
        return ("any",)
    for digits in range(5, 18):  # as few as tell the cuts apart
        texts = [f"{cut:.{digits}g}" for cut in cuts]
        if len(set(texts)) == len(texts):
            break
    middle = [f"{low} to {high}" for low, high in pairwise(texts)]
    return (f"up to {texts[0]}", *middle, f"above {texts[-1]}")
