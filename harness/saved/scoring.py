"""Predictions for new rows, each with its interval and with any reason to doubt it."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from harness.forecasting import intervals
from harness.messages import Message, listed, paragraph
from harness.protocol.window import Paths
from harness.saved.conformal import Conformal
from harness.saved.document import Document
from harness.saved.domain import Domain, Doubt, columns_of
from harness.saved.fitted import FittedModel, separate_paths

FAR = 0.5  # a prediction is doubted this far outside the training targets, as a share of their span


class Scorer:
    def __init__(self, model: FittedModel, document: Document) -> None:
        self.model, self.table, self.window = model, model.table, model.window
        self.stored_errors = document["errors"]
        self.first_format = document["format_version"] == 1  # its intervals stay as they were

    def score(self, rows: pd.DataFrame, coverage: float) -> pd.DataFrame:
        paths = self.model.paths(rows)
        output = self.model.predict(paths)
        doubts = [*self._unseen_labels(rows), *self._doubts(paths, output)]
        reasons: list[list[Message]] = [[] for _ in range(len(rows))]
        for row, doubt in doubts:
            reasons[row].append(doubt)
        doubted = np.array([bool(own) for own in reasons])
        if classes := self.table.classes:
            columns = {"predicted": np.array(classes)[output.argmax(axis=1)]}
            columns |= {f"p_{label}": output[:, code] for code, label in enumerate(classes)}
        else:
            lower, upper = np.clip(
                self._band(paths, output, doubted, coverage), *self.window.bounds
            )
            columns = {"predicted": output, "lower": lower, "upper": upper}
        frame = pd.DataFrame(columns).assign(
            in_range=~doubted,
            reason=[str(paragraph(own)) for own in reasons],
            filled=self._filled(rows),
        )
        _warn(frame)
        return frame

    # What is unusual

    @cached_property
    def domain(self) -> Domain | None:
        """None if the model takes nothing from a new row."""
        training = self.window.features()[:, self.model.used]
        if not training.size:
            return None
        # Only the encoder of a table model fills a gap from the rest of its row.
        adapter = self.model.model
        related = self.model.recipe.related_gaps and not (adapter.raw or adapter.series)
        return Domain(training, columns_of(self.window, self.model.used), related)

    def _steps(self, paths: Paths) -> np.ndarray:
        """The features of every step of every path, in the model's form."""
        before = np.concatenate([paths.before[:, None], paths.drivers[:, :-1]], axis=1)
        return self.window.x_changes.between(before, paths.drivers)

    def _doubts(self, paths: Paths, output: np.ndarray) -> list[Doubt]:
        if self.domain is None:
            return []
        if self.model.over_time:
            return self._doubts_over_time(paths)
        doubts = self.domain.doubts(paths.drivers[:, 0, self.model.used])
        if self.table.classes:
            return doubts
        low, high = np.nanmin(self.table.y), np.nanmax(self.table.y)
        far = np.maximum(low - output, output - high) > FAR * (high - low) + 1e-9 * abs(high)
        doubt = Message(
            "The prediction is far outside the {low} to {high} of training.", low=low, high=high
        )
        return doubts + [(row, doubt) for row in np.flatnonzero(far)]

    def _doubts_by_step(self, paths: Paths) -> tuple[list[Doubt], np.ndarray]:
        """The doubts, by their place among all steps; and which steps have one."""
        assert self.domain is not None
        steps = self._steps(paths)[..., self.model.used]
        doubts = self.domain.doubts(steps.reshape(-1, steps.shape[2]))
        doubted = np.zeros(steps.shape[:2], bool)
        doubted.flat[[int(place) for place, _ in doubts]] = True
        return doubts, doubted

    def _doubts_over_time(self, paths: Paths) -> list[Doubt]:
        by_step, doubted = self._doubts_by_step(paths)
        places = np.ravel_multi_index((paths.path, paths.step), doubted.shape)
        row_at = {place: row for row, place in enumerate(places)}
        doubts: list[Doubt] = [
            (row_at[place], doubt) for place, doubt in by_step if place in row_at
        ]
        if self.model.recipe.memory or self.model.model.series:
            follows = np.logical_or.accumulate(doubted, axis=1) & ~doubted
            doubt = Message("It builds on an earlier period that is missing or out of range.")
            doubts += [(row, doubt) for row in np.flatnonzero(follows[paths.path, paths.step])]
        return doubts

    def _unseen_labels(self, rows: pd.DataFrame) -> list[Doubt]:
        doubts = []
        for at in self.model.used:
            name, labels = self.table.features[at], self.table.categories[at]
            if labels is not None:
                cells = rows[name].dropna()
                doubts += [
                    (row, Message("{feature} has an unseen category, {x}.", feature=name, x=label))
                    for row, label in cells[~cells.isin(labels)].items()
                ]
        return doubts

    def _filled(self, rows: pd.DataFrame) -> list[str]:
        names = np.array(self.table.features, str)[self.model.used]
        return [", ".join(names[gaps]) for gaps in rows[names].isna().to_numpy(bool)]

    # The intervals

    @cached_property
    def errors(self) -> intervals.Errors:
        assert self.stored_errors is not None
        return intervals.Errors(**{k: np.array(v) for k, v in self.stored_errors.items()})

    def _band(
        self, paths: Paths, output: np.ndarray, doubted: np.ndarray, coverage: float
    ) -> np.ndarray:
        """The errors say nothing of a row unlike the training rows. Its interval is stretched to
        hold the prediction for a usual row as well, and widened with its distance from one."""
        offsets = (self._over_time if self.model.over_time else self._unordered)(
            paths, output, coverage
        )
        if self.domain is None or not doubted.any():
            return output + offsets
        usual, remoteness = self._nearest_usual(paths)
        anchor = self.model.predict(usual)
        if self.first_format:
            doubted = doubted & (
                abs(output - anchor) > np.nanmax(self.table.y) - np.nanmin(self.table.y)
            )
        widened = offsets
        if not (self.first_format or self.model.over_time):  # nor can it be told to be an easy row
            widened = np.maximum(abs(offsets), self._conformal.constant(coverage)) * [[-1], [1]]
        ends = np.array([np.minimum(output, anchor), np.maximum(output, anchor)])
        return np.where(doubted, ends + widened * np.maximum(remoteness, 1), output + offsets)

    def _nearest_usual(self, paths: Paths) -> tuple[Paths, np.ndarray]:
        """The paths with a training row's features at each doubted step, and their distances."""
        assert self.domain is not None
        used, steps = self.model.used, self._steps(paths)
        nearest, remoteness = self.domain.nearest(steps[..., used].reshape(-1, len(used)))
        usual = steps.copy()
        usual[..., used] = self.domain.filled(self.domain.training[nearest]).reshape(
            *steps.shape[:2], -1
        )
        if not self.model.over_time:
            return replace(paths, drivers=usual), remoteness
        steps = np.where(self._doubts_by_step(paths)[1][..., None], usual, steps)
        levels = [paths.before]
        for step in range(steps.shape[1]):
            levels.append(self.window.x_changes.after(levels[-1], steps[:, step]))
        return replace(paths, drivers=np.stack(levels[1:], axis=1)), np.ones(len(paths.path))

    def _over_time(self, paths: Paths, output: np.ndarray, coverage: float) -> np.ndarray:
        table, declared = self.table, self.model.recipe.bounds
        where = paths.group[paths.path], paths.start[paths.path] + paths.step
        if (spread := self.model.learner.spread(self.model.fitted, paths)) is not None:
            own = intervals.from_spread(table, where[0], output, spread, declared=declared)
            band = own.band(coverage)
        elif self.first_format:
            band = intervals.over_time(table, self.errors, where, output, coverage)
        else:
            own = intervals.from_backtests(table, [self.errors], where, output, declared)
            band = own.band(coverage)
        return np.array([band.lower, band.upper]) - output

    def _unordered(self, paths: Paths, output: np.ndarray, coverage: float) -> np.ndarray:
        if self.first_format or self.domain is None:
            return np.outer([-1, 1], np.full(len(output), self._conformal.constant(coverage)))
        X = paths.drivers[:, 0]
        offsets = self._conformal.offsets(self._difficulty(X, output), coverage)
        rows, versions = self.domain.stand_ins(X[:, self.model.used])
        if len(rows):  # add what is not known about their gaps
            asked = np.repeat(rows, versions.shape[1])
            guesses = X[asked]
            guesses[:, self.model.used] = versions.reshape(len(asked), -1)
            found = self.model.predict(replace(separate_paths(guesses), start=paths.start[asked]))
            moves = (found - output[asked]).reshape(len(rows), -1)
            shares = [(1 - coverage) / 2, (1 + coverage) / 2]
            reach = np.quantile(moves, shares, axis=1, method="weibull")
            offsets[:, rows] = [[-1], [1]] * np.hypot(offsets[:, rows], reach)
        return offsets

    @cached_property
    def _conformal(self) -> Conformal:
        table, row, predicted = self.table, self.errors.row, self.errors.predicted
        unit = table.group if self.model.recipe.cv == "group" else table.observation
        features = self._difficulty(table.X[row], predicted)
        return Conformal(table.y[row] - predicted, features, row, unit[row])

    def _difficulty(self, X: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """What may tell a hard row from an easy one: its features, its gaps and its prediction."""
        X = X[:, self.model.used]
        if self.domain is None:
            return predicted[:, None]
        gaps = [] if self.domain.rarely_missing.all() else [np.isnan(X).sum(axis=1)]
        return np.column_stack([np.nan_to_num(self.domain.filled(X), nan=-1), predicted, *gaps])


def _warn(frame: pd.DataFrame) -> None:
    if len(rows := np.flatnonzero(~frame["in_range"])):
        logging.getLogger("harness").warning(
            "The model did not learn from rows like %s %s (the first data row is 1), so do not "
            "rely on %s. See the columns in_range and reason. Row %d: %s",
            "your rows" if len(rows) > 1 else "your row",
            listed(rows + 1, 10),
            "their predictions" if len(rows) > 1 else "its prediction",
            rows[0] + 1,
            frame["reason"].iloc[rows[0]],
        )
