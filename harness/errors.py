"""The two ways that work stops on purpose: a user's mistake, and a model that does not apply."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or usage. The message names the value, the limit and the remedy."""


class NotApplicable(Exception):
    """Raised by a model that cannot serve these training rows; its row is skipped."""

    @property
    def reason(self) -> str:
        """As it was given, so that a `Message` can still be translated."""
        return self.args[0] if self.args and isinstance(self.args[0], str) else str(self)


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that does not exist, with its near matches.

    >>> str(unknown("model", "xgbost", ["xgboost", "knn"]))
    "Unknown model 'xgbost'. Did you mean 'xgboost'?"
    """
    names = {str(item).casefold(): str(item) for item in known}
    near = get_close_matches(str(name).casefold(), names, n=3)
    if near:
        hint = f"Did you mean {' or '.join(repr(names[item]) for item in near)}?"
    else:
        shown = list(names.values())
        hint = f"Choose from: {', '.join(shown[:50])}{', …' if len(shown) > 50 else '.'}"
    return InputError(f"Unknown {kind} {str(name)!r}. {hint}")
