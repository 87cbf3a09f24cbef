"""Folds: which rows train and which are scored. Every model gets the same ones."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from harness.errors import InputError, unknown
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table

if TYPE_CHECKING:
    from harness.settings import Settings

ORIGINS, FOLDS, INNER_FOLDS = 8, 5, 3  # by default, at most
TRAIN_ROWS, INNER_TRAIN_ROWS = 6, 4  # usable rows, at least
SHORT_SERIES_ROWS = 3  # accepted when no origin has TRAIN_ROWS


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers to learn from and to score, and the folds that tuning may use."""

    train: np.ndarray
    test: np.ndarray
    origin: int | None = None  # over time, the last period that is known
    inner: tuple["Fold", ...] = ()

    @cached_property
    def train_key(self) -> str:
        return hashlib.sha256(self.train.tobytes() + repr(self.origin).encode()).hexdigest()

    @cached_property
    def key(self) -> str:
        parts = "".join([self.train_key, *(fold.key for fold in self.inner)])
        return hashlib.sha256(parts.encode() + self.test.tobytes()).hexdigest()


@dataclass(frozen=True)
class Plan:
    folds: tuple[Fold, ...]
    final: Fold  # trains on every row and scores none: for saved models and forecasts
    repeats: int = 1
    horizon: int = 1
    leaking: bool = False
    notes: tuple[str, ...] = ()


def plan_folds(table: Table, recipe: Recipe, settings: "Settings") -> Plan:
    """The folds that the data's roles and the settings call for."""
    scored = np.ones(len(table.y), bool)
    if settings.focus is not None:
        try:
            scored = table.group == focus_code(table, settings.focus)
        except InputError as error:
            cut = f" Only rows up to {settings.train_until} count." * bool(settings.train_until)
            raise InputError(f"{error}{cut}") from None
    if recipe.cv == "rolling":
        return RollingOrigins(table, recipe, settings).plan(scored)
    return Partitions(table, recipe, settings).plan(scored)


def focus_code(table: Table, focus: str) -> int:
    if not table.groups:
        raise InputError(f"--focus {focus} needs a group column. Name one with --group.")
    if focus in table.groups:
        return table.groups.index(focus)
    from harness.data.columns import region_key

    names = [region_key(name) for name in table.groups]
    if region_key(focus) not in names:
        raise unknown("group", focus, table.groups)
    return names.index(region_key(focus))


class RollingOrigins:
    """Expanding windows: learn from all periods up to an origin, score the next few."""

    def __init__(self, table: Table, recipe: Recipe, settings: "Settings") -> None:
        self.table, self.recipe, self.settings = table, recipe, settings
        self.period = table.periods
        self.horizon = settings.horizon or 1
        usable = recipe.usable(table)
        self.usable_by = np.bincount(self.period, usable).cumsum().astype(int)
        self.observed = ~np.isnan(table.y)
        self.scorable = self.observed.copy()
        if table.features and recipe.drivers == "known":
            self.scorable &= ~np.isnan(table.X).all(axis=1)

    def plan(self, scored: np.ndarray) -> Plan:
        wanted, inner = self.settings.folds, self.settings.inner_folds
        scorable, notes = self.scorable & scored, []
        origins = self._latest(scorable, wanted or ORIGINS, TRAIN_ROWS)
        if not origins and wanted is None:
            origins = self._latest(scorable, ORIGINS, SHORT_SERIES_ROWS)
            notes.append(
                f"The series is very short: no origin has {TRAIN_ROWS} usable training rows, so "
                f"origins with {SHORT_SERIES_ROWS} or more were used."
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
        if unscored := int((self.observed & scored & ~self.scorable).sum()):
            notes.append(
                f"{unscored} rows have no drivers at all and are not scored; "
                "--drivers forecast scores them."
            )
        last = int(self.period.max())
        final = self.with_inner(Fold(np.arange(len(self.period)), np.array([], int), last))
        return Plan(tuple(folds), final, horizon=self.horizon, notes=tuple(notes))

    def with_inner(self, fold: Fold) -> Fold:
        scorable = self.scorable & (self.period <= fold.origin)
        count = self.settings.inner_folds or INNER_FOLDS
        return replace(fold, inner=tuple(self._latest(scorable, count, INNER_TRAIN_ROWS)))

    def _latest(self, scorable: np.ndarray, count: int, least: int) -> list[Fold]:
        """The last `count` origins that have `least` usable rows and something to score."""
        last = self.period[scorable].max(initial=-1) - self.horizon
        origins = np.flatnonzero(self.usable_by[: max(last + 1, 0)] >= least)
        folds = (self._fold(int(origin), scorable) for origin in origins[::-1])
        return list(islice((fold for fold in folds if len(fold.test)), count))[::-1]

    def _fold(self, origin: int, scorable: np.ndarray) -> Fold:
        train = np.flatnonzero(self.period <= origin)
        has_past = self.table.last_observed(train)[self.table.group] >= 0
        ahead = (self.period > origin) & (self.period <= origin + self.horizon)
        return Fold(train, np.flatnonzero(scorable & ahead & has_past), origin)

    def _too_short(self, fitting: int, scorable: np.ndarray) -> InputError:
        wanted = self.settings.folds
        least = TRAIN_ROWS if wanted else SHORT_SERIES_ROWS
        groups = max(len(self.table.groups), 1)
        needed = -(-least // groups) + self.recipe.memory + (wanted or 1) + self.horizon - 1
        found = len(np.unique(self.period[scorable]))
        unit = "periods" if self.table.groups else "rows"
        subject = f"--folds {wanted}" if wanted else "A backtest"
        ahead = f" at --horizon {self.horizon}" if self.horizon > 1 else ""
        gaps = ", but gaps or late starts leave too few usable" if found >= needed else ""
        remedy = f"Use --folds {fitting}." if fitting else "Add rows, or ask for less."
        return InputError(
            f"Too few rows. {subject}{ahead} needs {needed} consecutive {unit} with a target "
            f"({least} usable ones to train on), and the table has {found}{gaps}. {remedy}"
        )


class Partitions:
    """k-fold: shuffled rows, stratified for classes, or whole groups at a time."""

    def __init__(self, table: Table, recipe: Recipe, settings: "Settings") -> None:
        self.table, self.settings = table, settings
        self.grouped = recipe.cv == "group"
        self.rows = np.flatnonzero(recipe.usable(table))
        self.rng = np.random.default_rng(settings.seed)

    def plan(self, scored: np.ndarray) -> Plan:
        count = self.settings.folds or min(FOLDS, max(self._units(self.rows), 2))
        self._check(count)
        repeats = self.settings.repeats or self._default_repeats()
        outer = [fold for at in range(repeats) for fold in self._split(self.rows, count, at > 0)]
        if (smallest := min(len(fold.train) for fold in outer)) < TRAIN_ROWS:
            raise InputError(
                f"Too few rows. Each fold needs {TRAIN_ROWS} rows to train on, and one of the "
                f"{count} folds of these {len(self.rows)} rows leaves {smallest}. "
                "Add rows, or use more folds."
            )
        outer = [replace(fold, test=fold.test[scored[fold.test]]) for fold in outer]
        folds = tuple(self.with_inner(fold) for fold in outer if len(fold.test))
        if not folds:
            raise InputError(f"--focus {self.settings.focus} has no row with a target to score.")
        final = self.with_inner(Fold(self.rows, np.array([], int)))
        leaking = self.table.period is not None and not self.grouped
        return Plan(folds, final, repeats, leaking=leaking, notes=self._notes(leaking))

    def with_inner(self, fold: Fold) -> Fold:
        wanted = self.settings.inner_folds
        count = min(wanted or INNER_FOLDS, self._units(fold.train))
        # A single inner fold is one holdout of a third.
        parts = count if count > 1 else min(INNER_FOLDS, self._units(fold.train))
        inner = self._split(fold.train, parts)[:count] if parts > 1 else []
        inner = [part for part in inner if len(part.train) >= INNER_TRAIN_ROWS]
        if wanted is not None and len(inner) < wanted:
            raise InputError(
                f"--inner-folds {wanted} does not fit: a fold with {len(fold.train)} training rows "
                f"gives {len(inner)} that keep {INNER_TRAIN_ROWS} rows each. Ask for fewer."
            )
        return replace(fold, inner=tuple(inner))

    def _default_repeats(self) -> int:
        rows = len(self.rows)
        return 1 if self.grouped or rows > 2000 else 2 if rows > 100 else 3

    def _units(self, rows: np.ndarray) -> int:
        return len(np.unique(self.table.group[rows])) if self.grouped else len(rows)

    def _check(self, count: int) -> None:
        if count < 2:
            raise InputError("--folds 1 leaves nothing to train on. Use 2 or more.")
        if count > (found := self._units(self.rows)):
            unit = "groups" if self.grouped else "rows"
            raise InputError(
                f"Too few {unit}. {count} folds need {count} {unit} with a target, and the table "
                f"has {found}. Add {unit}, or use fewer folds."
            )

    def _split(self, rows: np.ndarray, count: int, repeat: bool = False) -> list[Fold]:
        part = (
            self._deal_groups(rows, count, repeat) if self.grouped else self._deal_rows(rows, count)
        )
        return [Fold(rows[part != at], rows[part == at]) for at in range(count)]

    def _deal_rows(self, rows: np.ndarray, count: int) -> np.ndarray:
        order = self.rng.permutation(len(rows))
        if self.table.classes:
            order = order[np.argsort(self.table.y[rows][order], kind="stable")]
        return np.argsort(order) % count

    def _deal_groups(self, rows: np.ndarray, count: int, repeat: bool) -> np.ndarray:
        """Each to the fold with the fewest rows so far: largest first, or in a repeat, shuffled."""
        _, member, sizes = np.unique(
            self.table.group[rows], return_inverse=True, return_counts=True
        )
        order = self.rng.permutation(len(sizes))
        part, load = np.empty(len(sizes), int), np.zeros(count, int)
        for group in order if repeat else order[np.argsort(-sizes[order], kind="stable")]:
            part[group] = load.argmin()
            load[part[group]] += sizes[group]
        return part[member]

    def _notes(self, leaking: bool) -> tuple[str, ...]:
        if leaking:
            return (
                "LEAKING: the periods were shuffled, so models trained on the future of the rows "
                "they are scored on. These scores flatter, and say nothing about forecasting.",
            )
        if self.table.period is not None:
            return ("These folds test unseen groups in known periods, not future periods.",)
        return ()
