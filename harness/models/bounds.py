"""Checks on the parameter values that a user may fix."""

import math
from numbers import Integral, Real

from harness.errors import InputError


def require_between(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Refuse anything but a number from `low` to `high`."""
    kind = Integral if whole else Real
    if isinstance(value, kind) and math.isfinite(value) and low <= float(value) <= high:
        return
    span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
    raise InputError(
        f"The parameter {name} cannot be {value!r}: give a {'whole ' * whole}number {span}."
    )
