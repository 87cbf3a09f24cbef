"""A window as a table model sees it, and the way back from its outputs to the target's units."""

from collections.abc import Callable

import numpy as np

from harness.protocol.encoding import Encoder, centre_and_scale
from harness.protocol.window import Paths, Window

Predictor = Callable[[np.ndarray], np.ndarray]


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
        rule, amount = window.rule
        encoder = Encoder(self.X, self.names, self.categories, int(amount) * (rule == "pca"))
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

    def asker(self, paths: Paths) -> Callable[[Predictor], np.ndarray]:
        """Prepare `paths` once, for any number of predictors. Later steps build on earlier ones."""
        window, lags = self.window, self.window.recipe.lags
        previous = np.concatenate([paths.before[:, None], paths.drivers[:, :-1]], axis=1)
        features = window.x_changes.between(previous, paths.drivers)
        known = window.y_changes.between(paths.levels[:, :-1], paths.levels[:, 1:])

        def inputs(step: int, targets: list[np.ndarray]) -> np.ndarray:
            lagged = targets[: -lags - 1 : -1]
            return self.encode(self._columns(features[:, step], lagged, paths.start + step))

        steps = range(features.shape[1])
        fixed = [inputs(step, list(known.T)) for step in (steps[:1] if lags else steps)]

        def ask(predict: Predictor) -> np.ndarray:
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

        return ask
