"""The settings that shape what a model learns from, with their defaults decided."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from harness.errors import InputError
from harness.protocol.table import Table

if TYPE_CHECKING:
    from harness.settings import Settings


@dataclass(frozen=True)
class Recipe:
    """Its fields are plain JSON values."""

    cv: str = "kfold"
    form: str = "level"
    lags: int = 0
    select: str | None = None
    gra_scaling: str = "range"
    drivers: str = "known"
    driver_model: str = "damped"

    @classmethod
    def of(cls, table: Table, settings: "Settings") -> "Recipe":
        timed = table.period is not None
        cv: str = settings.cv
        if cv == "auto":
            cv = "rolling" if timed else "group" if table.groups else "kfold"
        if cv == "rolling" and not timed:
            raise InputError("--cv rolling needs a time column. Name one with --time.")
        if cv == "group" and not table.groups:
            raise InputError("--cv group needs a group column. Name one with --group.")
        # An unseen group has no known past to take differences or lags from.
        has_past = timed and cv != "group"
        asked = {"--lags": settings.lags > 0, "--form growth": settings.form == "growth"}
        _refuse(asked, not has_past, "a time column (--time), and folds other than --cv group")
        asked = {
            "--horizon": (settings.horizon or 1) > 1,
            "--drivers forecast": settings.drivers == "forecast",
        }
        _refuse(asked, cv != "rolling", "rolling folds over a time column (--time)")
        asked = {"--repeats": (settings.repeats or 1) > 1}
        _refuse(asked, cv == "rolling", "shuffled or grouped folds; use --seeds over time")
        _refuse({"--select": bool(settings.select)}, not table.numeric.any(), "numeric features")
        asked = {"--select gra": (settings.select or "").startswith("gra")}
        _refuse(asked, bool(table.classes), "a numeric target; for classes, use corr:COUNT")
        trending = has_past and not table.classes
        return cls(
            cv=cv,
            form=settings.form or ("growth" if trending else "level"),
            lags=settings.lags,
            select=settings.select,
            gra_scaling=settings.gra_scaling or ("first" if trending else "range"),
            drivers=settings.drivers,
            driver_model=settings.driver_model,
        )

    @property
    def memory(self) -> int:
        """How many earlier periods a training row draws on."""
        return self.lags + (self.form == "growth")

    def usable(self, table: Table) -> np.ndarray:
        """Which rows have a target, and every earlier one that differences and lags need."""
        rows = np.arange(len(table.y))
        past = [table.earlier(table.y, rows, steps) for steps in range(self.memory + 1)]
        return ~np.isnan(np.sum(past, axis=0))


def _refuse(asked: dict[str, bool], impossible: bool, needs: str) -> None:
    for option, given in asked.items():
        if given and impossible:
            raise InputError(f"{option} needs {needs}.")
