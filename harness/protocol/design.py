"""The design matrix that a table model sees, and the way from its outputs to the target's units."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.protocol.gaps import GapFiller
from harness.protocol.selection import principal_axes
from harness.protocol.window import Paths, Window

Predictor = Callable[[np.ndarray], np.ndarray]
COMMONEST_CATEGORIES = 40  # rarer ones, like unseen ones, get no column of their own


class Design:
    """Training arrays `X` and `y`: selected drivers, then lagged targets, then the season.

    For classes, a predictor returns a probability for each of the table's classes.
    """

    def __init__(self, window: Window, raw: bool = False) -> None:
        self.window, table = window, window.table
        lags = range(1, window.recipe.lags + 1)
        self.seasonal = table.season > 1
        self.names = [table.features[at] for at in window.kept]
        self.names += [f"{table.target}[t-{lag}]" for lag in lags]
        self.categories = [table.categories[at] for at in window.kept]
        self.categories += [tuple(map(str, table.classes)) or None for _ in lags]
        if self.seasonal:
            self.names.append("season")
            self.categories.append(tuple(map(str, range(table.season))))
        period = table.periods[window.rows] if self.seasonal else window.rows
        self.X = self._columns(window.features(), [window.targets(lag) for lag in lags], period)
        self.y = window.targets()
        self.encode: Callable[[np.ndarray], np.ndarray] = np.ascontiguousarray
        self.centre, self.scale = 0.0, 1.0
        if table.classes:
            self.y = self.y.astype(int)
        if raw or not len(self.y):
            return
        method, amount = window.recipe.selection
        components, related = int(amount) * (method == "pca"), window.recipe.related_gaps
        encoder = Encoder(self.X, self.names, self.categories, components, related)
        self.encode, self.X = encoder, encoder(self.X)
        self.names, self.categories = encoder.names, [None] * len(encoder.names)
        if not table.classes:
            self.centre, self.scale = map(float, centre_and_scale(self.y))
            self.y = (self.y - self.centre) / (self.scale or np.inf)

    def _columns(
        self, features: np.ndarray, lagged: list[np.ndarray], period: np.ndarray
    ) -> np.ndarray:
        season = [period % self.window.table.season] if self.seasonal else []
        return np.column_stack([features[:, self.window.kept], *lagged, *season])

    def prepare(self, paths: Paths) -> Callable[[Predictor], np.ndarray]:
        """A function from a predictor to its predictions. Later steps build on earlier ones."""
        window, lags = self.window, self.window.recipe.lags
        previous = np.concatenate([paths.before[:, None], paths.drivers[:, :-1]], axis=1)
        features = window.x_changes.between(previous, paths.drivers)
        known = window.y_changes.between(paths.levels[:, :-1], paths.levels[:, 1:])

        def inputs(step: int, targets: list[np.ndarray]) -> np.ndarray:
            lagged = targets[: -lags - 1 : -1]
            return self.encode(self._columns(features[:, step], lagged, paths.start + step))

        steps = range(features.shape[1])
        fixed = [inputs(step, list(known.T)) for step in (steps[:1] if lags else steps)]

        def apply(predict: Predictor) -> np.ndarray:
            level, targets, outputs = paths.levels[:, -1], list(known.T), []
            for step in steps:
                output = predict(fixed[step] if step < len(fixed) else inputs(step, targets))
                if window.table.classes:
                    targets.append(output.argmax(axis=1))
                    outputs.append(output)
                else:
                    targets.append(output * self.scale + self.centre)
                    level = window.y_changes.after(level, targets[-1])
                    outputs.append(level)
            return np.asarray(outputs)[paths.step, paths.path]

        return apply


class Encoder:
    """Imputation, one-hot encoding, scaling and principal components, from training rows."""

    def __init__(
        self,
        columns: np.ndarray,
        names: Sequence[str],
        categories: Sequence[Sequence[str] | None],
        components: int = 0,
        related_gaps: bool = False,
    ) -> None:
        self.numeric = [at for at, labels in enumerate(categories) if labels is None]
        self.fill = GapFiller(columns[:, self.numeric], related_gaps)
        self.names = [names[at] for at in self.numeric]
        self.dummies: list[tuple[int, np.ndarray]] = []
        for at, labels in enumerate(categories):
            if labels is not None:
                codes = _commonest(columns[:, at])
                self.dummies.append((at, codes))
                self.names += [f"{names[at]}={labels[int(code)]}" for code in codes]
        expanded = self._expand(columns)
        self.centre, scale = centre_and_scale(expanded)
        # A column that was constant taught nothing, so its later values must change nothing.
        self.scale = np.where(scale > 0, scale, np.inf)
        self.axes = None
        if components:
            self.axes = principal_axes((expanded - self.centre) / self.scale, components)
            self.names = [f"PC{at + 1}" for at in range(self.axes.shape[1])]

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        scaled = (self._expand(columns) - self.centre) / self.scale
        return np.ascontiguousarray(scaled if self.axes is None else scaled @ self.axes)

    def _expand(self, columns: np.ndarray) -> np.ndarray:
        numbers = columns[:, self.numeric]
        dummies = (columns[:, [at]] == codes for at, codes in self.dummies)
        return np.hstack([self.fill(numbers), *dummies])


def _commonest(column: np.ndarray) -> np.ndarray:
    codes, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return np.sort(codes[np.argsort(-counts, kind="stable")[:COMMONEST_CATEGORIES]])


def centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and standard deviations; the latter 0 where only rounding error varies."""
    centre, scale = values.mean(axis=0), values.std(axis=0)
    return centre, np.where(scale > 1e-11 * np.abs(centre), scale, 0.0)
