"""What the training rows were like, and the ways in which a new row can be unlike them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.messages import Message
from harness.protocol.gaps import UNEXPLAINED, GapFiller
from harness.protocol.window import Window

# How far a row may go. A few rows show less of what is possible, so they allow more.
MARGIN = 0.1  # past a column's range, as a share of it
RATIO, RATIO_OF_FEW = 1.25, 30.0  # below the least of a column that is always positive
REMOTE, REMOTE_OF_FEW = 1.3, 10.0  # times the distance that 99% of the training rows stay within
ROUNDING = 2e-3  # in standard deviations: an exact relation between columns may be broken by this
USUAL_GAPS = 0.05  # a column with this share of gaps was also tested with them
STAND_INS = 20
MOST_LABELS = 12  # a text feature with more does not count in distances

Doubt = tuple[int | np.integer, Message]  # a row's number, and what is unusual about it


@dataclass(frozen=True)
class Column:
    name: str
    labels: tuple[str, ...] | None  # None for numbers
    form: str = "level"  # or, from one period to the next, "growth" (in logs) or "difference"


def columns_of(window: Window, features: np.ndarray) -> list[Column]:
    table, changes = window.table, window.x_changes
    forms = np.select([changes.logged, changes.differenced], ["growth", "difference"], "level")
    return [Column(table.features[at], table.categories[at], str(forms[at])) for at in features]


class Domain:
    """`training` has the `columns` that a model uses, in its form. Text is codes, and gaps NaN."""

    def __init__(self, training: np.ndarray, columns: Sequence[Column], related: bool) -> None:
        self.training, self.columns = training, columns
        self.numeric = np.array([column.labels is None for column in columns], bool)
        self.filler = GapFiller(training[:, self.numeric], related)
        self.rarely_missing = np.isnan(training).mean(axis=0) < USUAL_GAPS
        self.low, self.high = np.fmin.reduce(training), np.fmax.reduce(training)
        rows, levels = len(training), np.array([column.form == "level" for column in columns], bool)
        share = MARGIN + (3 + 2 * np.log(len(columns))) / rows  # each column is a chance to stray
        margin = share * (self.high - self.low) + 1e-6 * abs(self.high)
        self.least, self.most = self.low - margin, self.high + margin
        smallest = np.maximum(self.least, self.low / (RATIO + RATIO_OF_FEW / rows))
        self.least = np.where(levels & (self.low >= 0), smallest, self.least)
        numbers = self.filler(training[:, self.numeric])
        self.centre, scale = numbers.mean(axis=0), numbers.std(axis=0)
        self.scale = np.where(scale > 1e-9 * np.abs(self.centre), scale, np.inf)
        self.tolerance = REMOTE + REMOTE_OF_FEW / rows

    def doubts(self, X: np.ndarray) -> list[Doubt]:
        """A row is judged as a whole only if each of its values is possible."""
        single = [*self._fractions(X), *self._beyond_range(X)]
        explained = {row for row, _ in single}
        together = [doubt for doubt in self._together(X) if doubt[0] not in explained]
        return [*single, *together, *self._gaps(X)]

    def filled(self, X: np.ndarray) -> np.ndarray:
        """With the gaps in its numbers filled as the model fills them."""
        filled = X.copy()
        filled[:, self.numeric] = self.filler(X[:, self.numeric])
        return filled

    def nearest(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest training row, and its distance as a multiple of the largest usual."""
        from sklearn.neighbors import NearestNeighbors

        points, first = np.unique(self._points(self.training), axis=0, return_index=True)
        if len(points) < 2:
            return np.zeros(len(X), int), np.zeros(len(X))
        search = NearestNeighbors(n_neighbors=1).fit(points)
        distance, found = search.kneighbors(self._points(X))
        usual = np.quantile(search.kneighbors()[0], 0.99)
        # Between the few settings of a designed experiment, a row is still among them.
        return first[found[:, 0]], distance[:, 0] / max(usual, 0.25)

    def stand_ins(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have an unusual gap, and for each, versions with what it might have held.

        A version misses the filled value by as much as a training row's value would have.
        """
        gaps = np.isnan(X) & self.rarely_missing
        rows = np.flatnonzero(gaps.any(axis=1))
        chosen = np.random.default_rng(0).permutation(len(self.training))[:STAND_INS]
        donors = self.filled(self.training[chosen])
        hidden = np.where(np.isnan(X[rows, None]), np.nan, donors).reshape(-1, X.shape[1])
        misses = donors - self.filled(hidden).reshape(len(rows), *donors.shape)
        values = np.where(self.numeric, self.filled(X[rows])[:, None] + misses, donors)
        return rows, np.where(gaps[rows, None], values, X[rows, None])

    def _fractions(self, X: np.ndarray) -> Iterator[Doubt]:
        """Shares can be small enough that a fraction is within their range. Not all at once."""
        levels = np.array([column.form == "level" for column in self.columns], bool)
        shares = self.numeric & levels & (self.low >= 0) & (self.high > 2) & (self.high <= 100)

        def all_small(rows: np.ndarray) -> np.ndarray:
            own = rows[:, shares]
            return ~(own > 1).any(axis=1) & ((own > 0).sum(axis=1) >= 2)

        if not all_small(self.training).any():
            names = [column.name for column, own in zip(self.columns, shares, strict=True) if own]
            doubt = Message(
                "{features} are all 1 or less. They may be fractions, where the model learnt from "
                "percentages.",
                features=names,
            )
            yield from ((row, doubt) for row in np.flatnonzero(all_small(X)))

    def _beyond_range(self, X: np.ndarray) -> Iterator[Doubt]:
        for row, at in np.argwhere(((self.least > X) | (self.most < X)) & self.numeric):
            column, figures = self.columns[at], np.array([X[row, at], self.low[at], self.high[at]])
            value, low, high = np.expm1(figures) if column.form == "growth" else figures
            facts = {"feature": column.name, "value": value, "low": low, "high": high}
            if column.form == "growth":
                doubt = Message(
                    "{feature} changes by {value:+,.1%} in one period, and in training by "
                    "{low:+,.1%} to {high:+,.1%}.",
                    **facts,
                )
            elif column.form == "difference":
                doubt = Message(
                    "{feature} changes by {value} in one period, and in training by {low} to "
                    "{high}.",
                    **facts,
                )
            else:
                doubt = Message(
                    "{feature} is {value}, outside the {low} to {high} of training.", **facts
                )
            yield row, doubt

    def _together(self, X: np.ndarray) -> Iterator[Doubt]:
        """Rows that break a relation between columns, or that have no training row near them."""
        if len(self.columns) < 2:
            return
        names = np.array([column.name for column in self.columns])[self.numeric]
        broken = np.zeros(len(X), bool)
        if self._relations:
            precision, usual = self._relations
            scaled = self._scaled(X)
            pull = scaled @ precision
            broken = (pull * scaled).sum(axis=1) > (self.tolerance * usual) ** 2
            surprise = np.abs(pull) / np.sqrt(precision.diagonal())  # given the row's other values
            for row in np.flatnonzero(broken):
                cut = min(0.6 * surprise[row].max(), np.sort(surprise[row])[-2])
                doubt = Message(
                    "The values of {features} are each possible, but training had none like them "
                    "together.",
                    features=names[surprise[row] >= cut],
                )
                yield row, doubt
        alone = Message("Each value is possible, but no training row is near this combination.")
        remote = self.nearest(X)[1] > self.tolerance
        yield from ((row, alone) for row in np.flatnonzero(remote & ~broken))

    def _gaps(self, X: np.ndarray) -> Iterator[Doubt]:
        """A gap is harmless if the rest of the row determines it, or training had many like it."""
        gaps, (rows, versions) = np.isnan(X), self.stand_ins(X)
        unknown = gaps & self.rarely_missing
        unsettled = versions[:, :, self.numeric].var(axis=1) / self.scale**2 > UNEXPLAINED
        unknown[np.ix_(rows, self.numeric)] &= unsettled
        figures = self.numeric | ~self.numeric.any()
        unknown[np.ix_(gaps[:, figures].all(axis=1), figures)] = True  # nothing is left to go by
        for row in np.flatnonzero(unknown.any(axis=1)):
            own = [column for column, gap in zip(self.columns, unknown[row], strict=True) if gap]
            names = [column.name for column in own]
            if all(column.form == "level" for column in own):
                doubt = Message(
                    "There is no usable value of {features}, so the model had to guess.",
                    features=names,
                )
            else:
                doubt = Message(
                    "The change in {features} from the period before is not known, so the model "
                    "had to guess.",
                    features=names,
                )
            yield row, doubt

    @cached_property
    def _relations(self) -> tuple[np.ndarray, float] | None:
        """The inverse correlations, and the Mahalanobis distance that 99% of rows stay within."""
        scaled = self._scaled(self.training)
        rows, width = scaled.shape
        if width < 2 or rows < 2 * width + 5:
            return None
        precision = np.linalg.inv(scaled.T @ scaled / rows + ROUNDING**2 * np.eye(width))
        squared = (scaled @ precision * scaled).sum(axis=1)
        left_out = squared / np.maximum(1 - (squared + 1) / rows, 0.05)  # as if the row were new
        return precision, float(np.sqrt(np.quantile(left_out, 0.99)))

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return np.clip((self.filler(X[:, self.numeric]) - self.centre) / self.scale, -1e50, 1e50)

    def _points(self, X: np.ndarray) -> np.ndarray:
        labels = [
            X[:, [at]] == np.arange(len(column.labels))
            for at, column in enumerate(self.columns)
            if column.labels and len(column.labels) <= MOST_LABELS
        ]
        return np.hstack([self._scaled(X), *labels])
