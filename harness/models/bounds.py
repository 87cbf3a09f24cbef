"""Checks on the parameter values that a user may fix."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

from harness.errors import InputError, unknown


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


def columns_named(wanted: object, names: Sequence[str], unselected: Sequence[str]) -> list[int]:
    """The positions of one name or a list of names, less those that selection has left out."""
    listed = [str(name) for name in (wanted if isinstance(wanted, list | tuple) else [wanted])]
    for name in listed:
        if name not in names and name not in unselected:
            raise unknown("column", name, [*names, *unselected])
    return [names.index(name) for name in listed if name in names]
