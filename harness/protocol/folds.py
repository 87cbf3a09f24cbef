"""Folds: which rows a model learns from, and which it is scored on. Every model gets the same."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from harness.errors import InputError
from harness.messages import Message
from harness.protocol.recipe import Recipe, refuse
from harness.protocol.table import Table
from harness.settings import Settings

ORIGINS, FOLDS, INNER_FOLDS = 8, 5, 3  # by default, at most
TRAIN_ROWS, INNER_TRAIN_ROWS = 6, 4  # usable rows, at least
SHORT_SERIES_ROWS = 3  # accepted when no origin has TRAIN_ROWS
NO_ROWS = np.array([], int)

Split = tuple[np.ndarray, np.ndarray]  # training rows and test rows


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers to learn from and to score, and the folds that tuning may use."""

    train: np.ndarray
    test: np.ndarray
    origin: int | None = None  # over time, the last period that is known
    inner: tuple["Fold", ...] = ()
    shows_fit: bool = False  # whether the training rows are predicted too, as fitted values

    @cached_property
    def train_key(self) -> str:
        return hashlib.sha256(self.train.tobytes() + repr(self.origin).encode()).hexdigest()

    @cached_property
    def key(self) -> str:
        parts = "".join([self.train_key, str(self.shows_fit), *(fold.key for fold in self.inner)])
        return hashlib.sha256(parts.encode() + self.test.tobytes()).hexdigest()

    def steps(self, table: Table) -> np.ndarray:
        """How many periods ahead each test row is; 1 where rows have no order."""
        if self.origin is None:
            return np.ones(len(self.test), int)
        return table.periods[self.test] - self.origin


@dataclass(frozen=True)
class Plan:
    """All the folds of a study."""

    folds: tuple[Fold, ...]
    final: Fold  # learns from every row and scores none: for saved models
    repeats: int = 1
    horizon: int = 1  # the furthest step that is scored
    tuning_horizon: int = 1  # the same for the inner folds
    leaking: bool = False
    notes: tuple[Message, ...] = ()


class RollingOrigins:
    """Expanding windows: learn from all periods up to an origin, and score the next few."""

    def __init__(self, table: Table, recipe: Recipe, settings: Settings, horizon: int) -> None:
        asked = {"--repeats": (settings.repeats or 1) > 1}
        refuse(asked, True, "shuffled or grouped folds; use --seeds over time")
        self.table, self.recipe, self.settings, self.horizon = table, recipe, settings, horizon
        self.period = table.periods
        self.usable_by = np.bincount(self.period, recipe.usable(table)).cumsum().astype(int)
        self.observed = ~np.isnan(table.y)
        self.scorable = self.observed.copy()
        if table.features and recipe.drivers == "known":
            self.scorable &= ~np.isnan(table.X).all(axis=1)

    def plan(self, scored: np.ndarray) -> Plan:
        """The latest origins that have every step of the horizon."""
        wanted, inner = self.settings.folds, self.settings.inner_folds
        scorable, notes = self.scorable & scored, []
        origins = self._latest(scorable, wanted or ORIGINS, TRAIN_ROWS)
        if not origins and wanted is None:
            origins = self._latest(scorable, ORIGINS, SHORT_SERIES_ROWS)
            notes.append(
                Message(
                    "The series is very short. Models learnt from as few as {fewest} rows, "
                    "where {usual} is the usual least.",
                    fewest=SHORT_SERIES_ROWS,
                    usual=TRAIN_ROWS,
                )
            )
        if len(origins) < (wanted or 1):
            raise self._too_short(len(origins), scorable)
        folds = [self.with_inner(fold) for fold in origins]
        if inner is not None:
            folds = [fold for fold in folds if len(fold.inner) == inner]
            if len(folds) < (wanted or 1):
                found = len(self.with_inner(origins[0] if wanted else origins[-1]).inner)
                raise InputError(
                    f"--inner-folds {inner} does not fit: only {found} inner origins have "
                    f"{INNER_TRAIN_ROWS} usable training rows. Ask for fewer, or leave it out."
                )
        return self._plan(folds, scored, notes)

    def backtest(self, scored: np.ndarray, steps: int) -> Plan:
        """For a forecast: the latest origins, each scored up to `steps` ahead if it can be.

        Where those cannot reach that far, a long history adds earlier origins that can.
        """
        plan, folds = self.plan(scored), []
        tested = np.concatenate([fold.test for fold in plan.folds])
        for fold in plan.folds:
            ahead = self.period[tested] - fold.origin
            test = tested[(ahead > 0) & (ahead <= steps) & self._has_past(fold.train)[tested]]
            folds.append(replace(fold, test=np.sort(test)))
        if steps > len(folds):
            with suppress(InputError):
                whole = self.settings.model_copy(update={"folds": ORIGINS})
                earlier = RollingOrigins(self.table, self.recipe, whole, steps).plan(scored).folds
                origins = {fold.origin for fold in folds}
                folds[:0] = (fold for fold in earlier if fold.origin not in origins)
        return replace(plan, folds=tuple(folds), horizon=int(folds[0].steps(self.table).max()))

    def holdout(self, size: float, scored: np.ndarray) -> list[Split]:
        """The one split that tests on the last periods."""
        periods = np.unique(self.period[self.scorable & scored])
        count = _held_out(size, len(periods), "periods")
        later = self.period > periods[-count - 1]
        return [(np.flatnonzero(~later), np.flatnonzero(later))]

    def given(self, splits: Sequence[Split], scored: np.ndarray) -> Plan:
        """A plan of splits that each train on earlier periods than they test."""
        folds = []
        for train, test in splits:
            if (usable := int(self.recipe.usable(self.table)[train].sum())) < SHORT_SERIES_ROWS:
                raise _too_few_to_train(usable, SHORT_SERIES_ROWS)
            test = test[(self.scorable & scored & self._has_past(train))[test]]
            folds += [Fold(train, test, int(self.period[train].max()))] * bool(len(test))
        if not folds:
            raise InputError("No test row can be scored. Each needs a target and an earlier row.")
        # Tuning looks as far ahead as the test does, if the training rows leave room for that.
        furthest = max(int(fold.steps(self.table).max()) for fold in folds)
        room = self.period[folds[0].train].max() - np.searchsorted(self.usable_by, TRAIN_ROWS)
        self.horizon = int(np.clip(room - INNER_FOLDS + 1, 1, furthest))
        plan = self._plan([self.with_inner(fold) for fold in folds], scored, [])
        return replace(plan, horizon=furthest)

    def with_inner(self, fold: Fold) -> Fold:
        known = np.isin(np.arange(len(self.period)), fold.train)
        count = self.settings.inner_folds or INNER_FOLDS
        inner = self._latest(self.scorable & known, count, INNER_TRAIN_ROWS, known)
        return replace(fold, inner=tuple(inner))

    def _plan(self, folds: Sequence[Fold], scored: np.ndarray, notes: list[Message]) -> Plan:
        if unscored := int((self.observed & scored & ~self.scorable).sum()):
            notes.append(
                Message(
                    "{count:,} {count:row has|rows have} no value for any feature, and cannot be "
                    "scored. Use --drivers forecast to score such rows.",
                    count=unscored,
                )
            )
        final = self.with_inner(Fold(np.arange(len(self.period)), NO_ROWS, int(self.period.max())))
        return Plan(tuple(folds), final, 1, self.horizon, self.horizon, notes=tuple(notes))

    def _latest(
        self, scorable: np.ndarray, count: int, least: int, known: np.ndarray | bool = True
    ) -> list[Fold]:
        """The last `count` origins that have `least` usable rows and something to score."""
        last = self.period[scorable].max(initial=-1) - self.horizon
        origins = np.flatnonzero(self.usable_by[: max(last + 1, 0)] >= least)
        folds = (self._fold(int(origin), scorable, known) for origin in origins[::-1])
        return list(islice((fold for fold in folds if len(fold.test)), count))[::-1]

    def _fold(self, origin: int, scorable: np.ndarray, known: np.ndarray | bool) -> Fold:
        train = np.flatnonzero((self.period <= origin) & known)
        ahead = (self.period > origin) & (self.period <= origin + self.horizon)
        return Fold(train, np.flatnonzero(scorable & ahead & self._has_past(train)), origin)

    def _has_past(self, train: np.ndarray) -> np.ndarray:
        return self.table.last_observed(train)[self.table.group] >= 0

    def _too_short(self, fitting: int, scorable: np.ndarray) -> InputError:
        wanted = self.settings.folds
        least = TRAIN_ROWS if wanted else SHORT_SERIES_ROWS
        groups = max(len(self.table.groups), 1)
        needed = -(-least // groups) + self.recipe.memory + (wanted or 1) + self.horizon - 1
        found = len(np.unique(self.period[scorable]))
        unit = "periods" if self.table.groups else "rows"
        subject = f"--folds {wanted}" if wanted else "A test on past periods"
        ahead = f" at --horizon {self.horizon}" if self.horizon > 1 else ""
        gaps = ", but gaps or late starts leave too few usable" if found >= needed else ""
        remedy = f"Use --folds {fitting}." if fitting else "Add rows, or ask for less."
        return InputError(
            f"Too few rows. {subject}{ahead} needs {needed} consecutive {unit} with a target "
            f"({least} usable ones to train on), and the table has {found}{gaps}. {remedy}"
        )


class KFolds:
    """Shuffled folds of whole units: groups, or else observations, stratified for classes."""

    def __init__(self, table: Table, recipe: Recipe, settings: Settings) -> None:
        asked = {"--horizon": (settings.horizon or 1) > 1}
        refuse(asked, True, "rolling folds over a time column (--time)")
        self.table, self.settings = table, settings
        self.grouped = recipe.cv == "group"
        self.unit = table.group if self.grouped else table.observation
        self.rows = np.flatnonzero(recipe.usable(table))
        self.rng = np.random.default_rng(settings.seed)
        repeated = self._count(self.rows) < len(self.rows)
        self.noun = "groups" if self.grouped else "distinct samples" if repeated else "rows"

    def plan(self, scored: np.ndarray) -> Plan:
        found = self._count(self.rows)
        count = self.settings.folds or min(FOLDS, max(found, 2))
        if count < 2:
            raise InputError("--folds 1 leaves nothing to train on. Use 2 or more, or --holdout.")
        if count > found:
            raise InputError(
                f"Too few {self.noun}. {count} folds need {count} {self.noun} with a target, and "
                f"the table has {found}. Add {self.noun}, or use fewer folds."
            )
        usual = 1 if self.grouped or len(self.rows) > 2000 else 2 if len(self.rows) > 100 else 3
        repeats = self.settings.repeats or usual
        splits = [each for at in range(repeats) for each in self._split(self.rows, count, at > 0)]
        return replace(self.given(splits, scored), repeats=repeats)

    def holdout(self, size: float, scored: np.ndarray) -> list[Split]:
        """The one split that tests on a random part, with the classes in their usual shares."""
        found = self._count(self.rows)
        count = _held_out(size, found, self.noun)
        evenly_spread = ((np.arange(count) + 0.5) * found / count).astype(int)
        held = np.isin(self._shuffled(self.rows), evenly_spread)
        return [self._apart(self.rows, held)]

    def given(self, splits: Sequence[Split], scored: np.ndarray) -> Plan:
        usable = np.isin(np.arange(len(self.unit)), self.rows)
        folds = [
            Fold(train[usable[train]], test[(usable & scored)[test]]) for train, test in splits
        ]
        if (smallest := min(len(fold.train) for fold in folds)) < TRAIN_ROWS:
            if self.grouped and self.table.observation.max() + 1 < len(self.unit):
                raise InputError(
                    "The groups share their samples, so too few other samples are left to learn "
                    "from. Add --cv kfold to test new samples, or --sample none to test new groups."
                )
            raise _too_few_to_train(smallest, TRAIN_ROWS)
        folds = [self.with_inner(fold) for fold in folds if len(fold.test)]
        if not folds:
            raise InputError("No test row has a target to score. Check --focus and the folds.")
        timed, notes = self.table.period is not None, []
        if timed and self.grouped:
            notes.append(Message("These folds test new groups in known periods, not the future."))
        elif timed:
            notes.append(
                Message(
                    "LEAKING: models learnt from periods after those that they were scored on. "
                    "The scores look better than they are, and say nothing about forecasting."
                )
            )
        final = self.with_inner(Fold(self.rows, NO_ROWS))
        return Plan(tuple(folds), final, leaking=timed and not self.grouped, notes=tuple(notes))

    def with_inner(self, fold: Fold) -> Fold:
        wanted, found = self.settings.inner_folds, self._count(fold.train)
        count = min(wanted or INNER_FOLDS, found)
        parts = count if count > 1 else min(INNER_FOLDS, found)  # one inner fold tests a third
        splits = self._split(fold.train, parts)[:count] if parts > 1 else []
        inner = [Fold(train, test) for train, test in splits if len(train) >= INNER_TRAIN_ROWS]
        if wanted is not None and len(inner) < wanted:
            raise InputError(
                f"--inner-folds {wanted} does not fit: a fold with {len(fold.train)} training rows "
                f"gives {len(inner)} that keep {INNER_TRAIN_ROWS} rows each. Ask for fewer."
            )
        return replace(fold, inner=tuple(inner))

    def _count(self, rows: np.ndarray) -> int:
        return len(np.unique(self.unit[rows]))

    def _split(self, rows: np.ndarray, count: int, repeat: bool = False) -> list[Split]:
        part = self._balanced(rows, count, repeat) if self.grouped else self._shuffled(rows) % count
        return [self._apart(rows, part == at) for at in range(count)]

    def _apart(self, rows: np.ndarray, tested: np.ndarray) -> Split:
        """A tested sample is not learnt from, even if other groups measured it too."""
        observation = self.table.observation[rows]
        return rows[~np.isin(observation, observation[tested])], rows[tested]

    def _shuffled(self, rows: np.ndarray) -> np.ndarray:
        """The place of each row's unit in a random order, in which each class stays together."""
        _, first, member = np.unique(self.unit[rows], return_index=True, return_inverse=True)
        order = self.rng.permutation(len(first))
        if self.table.classes and not self.grouped:
            order = order[np.argsort(self.table.y[rows[first]][order], kind="stable")]
        return np.argsort(order)[member]

    def _balanced(self, rows: np.ndarray, count: int, repeat: bool) -> np.ndarray:
        """Each group joins the smallest fold: the largest first or, in a repeat, at random."""
        _, member, sizes = np.unique(self.unit[rows], return_inverse=True, return_counts=True)
        order = self.rng.permutation(len(sizes))
        part, load = np.empty(len(sizes), int), np.zeros(count, int)
        for group in order if repeat else order[np.argsort(-sizes[order], kind="stable")]:
            part[group] = load.argmin()
            load[part[group]] += sizes[group]
        return part[member]


def _held_out(size: float, found: int, noun: str) -> int:
    count = int(size) if size >= 1 else max(int(size * found + 0.5), 1)
    if count >= found:
        raise InputError(
            f"--holdout {size:g} leaves nothing to train on: the table has {found} {noun} with a "
            "target. Hold out fewer."
        )
    return count


def _too_few_to_train(found: int, needed: int) -> InputError:
    return InputError(
        f"Too few rows. Each fold needs {needed} rows to train on, and one has {found}. "
        "Add rows, or test on fewer at a time."
    )
