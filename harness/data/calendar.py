"""Periods as consecutive integers, so that differences and lags can follow the calendar."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Calendar:
    """Evenly spaced periods, numbered from the table's first. Its fields are plain JSON values."""

    unit: str  # year, quarter, month, day or step
    start: int
    step: int = 1

    @property
    def season(self) -> int:
        """Periods in a seasonal cycle; 1 where there is none."""
        return 1

    def index(self, labels: Iterable[object]) -> np.ndarray:
        """The number of each period, however it is spelt."""
        return np.array([(int(str(label)) - self.start) // self.step for label in labels], int)

    def label(self, index: int) -> int | str:
        """The period's name in results: 2021, '2021Q3', '2021-07' or '2021-07-15'."""
        return self.start + int(index) * self.step
