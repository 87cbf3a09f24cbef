"""A cleaned table whose columns have roles: what the data layer hands to the protocol."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from harness.data.calendar import Calendar


@dataclass(frozen=True)
class Dataset:
    """A table's rows, sorted by group and period when there is a time column.

    In `frame`, numeric columns are floats and the others text, with NaN for missing cells. The
    time column holds `calendar` labels; it and the group column have no missing cell.
    """

    name: str
    frame: pd.DataFrame
    target: str
    features: tuple[str, ...]
    time: str | None = None
    group: str | None = None
    calendar: Calendar | None = None
    classes: tuple[str | int, ...] | None = None  # sorted; None for regression
    threshold: float | None = None  # if set, class 1 is "at most this" and class 0 the rest
    title: str = ""
    units: Mapping[str, str] = field(default_factory=dict)
    signs: Mapping[str, int] = field(default_factory=dict)  # a driver's declared effect, ±1
    breaks: tuple[str | int, ...] = ()  # periods in which the target's definition changed
    cautions: tuple[str, ...] = ()  # doubts about the figures
    notes: tuple[str, ...] = ()  # what was decided while reading
    held_back: pd.DataFrame | None = None  # the rows after --train-until; never learnt from
    identifiers: tuple[str, ...] = ()  # columns of ids, codes and names, which are not features
    places: np.ndarray | None = None  # each row's position in the source, if they were sorted
    sample: str | None = None  # the column that names a sample which was measured several times
    linked: np.ndarray | None = None  # `observations`, where some have several rows
    # By variant, the features that it leaves to others. None stands for the remaining models.
    unused: Mapping[str | None, tuple[str, ...]] = field(default_factory=dict)

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def source_order(self) -> np.ndarray:
        """The numbers of the frame's rows, in the order in which the user gave them."""
        return np.arange(len(self.frame)) if self.places is None else np.argsort(self.places)

    @cached_property
    def observations(self) -> np.ndarray:
        """A number for each row, from 0. Rows that share one must stay in one fold."""
        return np.arange(len(self.frame)) if self.linked is None else self.linked

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the cells in use and of their roles."""
        roles = (self.target, self.time, self.group, *self.features)
        used = self.frame[[name for name in roles if name is not None]]
        digest = hashlib.sha256(repr((roles, self.threshold, self.task)).encode())
        digest.update(pd.util.hash_pandas_object(used, index=False).to_numpy().tobytes())
        if self.linked is not None:
            digest.update(self.linked.astype(np.int64).tobytes())
        return digest.hexdigest()[:16]
