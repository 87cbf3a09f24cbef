"""Numbers and lists as a verdict words them."""

from collections.abc import Sequence

DRIVER_MODELS = {"damped": "a damped trend", "gm11": "GM(1,1)"}


def figure(value: float) -> str:
    """Four significant digits, or all of the whole ones.

    >>> figure(0.0123456), figure(12345.6), figure(1e-13)
    ('0.01235', '12,346', '1e-13')
    """
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def counted(count: int, plural: str) -> str:
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """Names joined as in a sentence.

    >>> listed(["a", "b", "c"]), listed("abcdef", most=3)
    ('a, b and c', 'a, b and 4 others')
    """
    shown = [*names[: most - 1], f"{len(names) - most + 1} others"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
