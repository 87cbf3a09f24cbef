"""The settings that shape what a model learns from, with their defaults decided."""

from dataclasses import dataclass

import numpy as np

from harness.errors import InputError
from harness.protocol.metrics import chosen_metric
from harness.protocol.table import Table
from harness.settings import Selection, Settings


@dataclass(frozen=True)
class Recipe:
    """Its fields are plain JSON values, and saved models store them."""

    cv: str = "kfold"  # the kind of folds: rolling, group or kfold
    form: str = "level"
    lags: int = 0
    select: str | None = None
    gra_scaling: str = "range"
    drivers: str = "known"
    driver_model: str = "damped"
    metric: str = "mae"
    bounds: tuple[float | None, float | None] | None = None
    without: tuple[str, ...] = ()  # features of the table that only other variants use
    rare_zeros: float = 0.05  # a column with at most this share of zeros still has growth rates
    related_gaps: bool = True  # fill a gap from its row's other numbers, where they determine it

    @classmethod
    def of(cls, table: Table, settings: Settings, cv: str, without: tuple[str, ...]) -> "Recipe":
        # An unseen group has no known past to take differences or lags from.
        has_past = table.period is not None and cv != "group"
        selection = Selection.of(settings.select)
        numbers = (table.numeric & ~np.isin(table.features, without)).any()
        asked = {"--lags": settings.lags > 0, "--form growth": settings.form == "growth"}
        refuse(asked, not has_past, "a time column (--time), and folds other than --cv group")
        asked = {"--drivers forecast": settings.drivers == "forecast"}
        refuse(asked, cv != "rolling", "rolling folds over a time column (--time)")
        refuse({"--select": selection.method != "none"}, not numbers, "numeric features")
        asked = {"--select gra": selection.relational}
        refuse(asked, bool(table.classes), "a numeric target; for classes, use corr:COUNT")
        refuse({"--bounds": settings.bounds is not None}, bool(table.classes), "a numeric target")
        _check_bounds(table, settings)
        trending = has_past and not table.classes
        return cls(
            cv=cv,
            form=settings.form or ("growth" if trending else "level"),
            lags=settings.lags,
            select=None if selection.method == "none" else settings.select,
            gra_scaling=settings.gra_scaling or ("first" if trending else "range"),
            drivers=settings.drivers,
            driver_model=settings.driver_model,
            metric=chosen_metric(settings.metric, table.class_rows).name,
            bounds=settings.bounds,
            without=without,
        )

    @property
    def selection(self) -> Selection:
        return Selection.of(self.select)

    @property
    def memory(self) -> int:
        """How many earlier periods a training row draws on."""
        return self.lags + (self.form == "growth")

    def usable(self, table: Table) -> np.ndarray:
        """Which rows have a target, and every earlier one that differences and lags need."""
        rows = np.arange(len(table.y))
        past = [table.earlier(table.y, rows, steps) for steps in range(self.memory + 1)]
        return ~np.isnan(np.sum(past, axis=0))


def refuse(asked: dict[str, bool], impossible: bool, needs: str) -> None:
    """Stop at the first option that was given although it cannot apply."""
    for option, given in asked.items():
        if given and impossible:
            raise InputError(f"{option} needs {needs}.")


def _check_bounds(table: Table, settings: Settings) -> None:
    low, high = settings.bounds or (None, None)
    least, most = np.nanmin(table.y), np.nanmax(table.y)
    if (low is not None and least < low) or (high is not None and most > high):
        raise InputError(
            f"{table.target} runs from {least:g} to {most:g}, which is outside --bounds. "
            "Give the limits in the target's own unit."
        )
