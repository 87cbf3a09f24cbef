"""The reader's language. All translations come from one catalogue for each language."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from harness.messages import Message

CATALOGUES = Path(__file__).with_name("locale")
_language = ContextVar("language", default="en")


@contextmanager
def speaking(language: str) -> Iterator[None]:
    """Within this block, `say` gives that language."""
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)


def language() -> str:
    return _language.get()


def say(text: str) -> str:
    """One of our own texts in the reader's language. Never pass it a user's name or label."""
    catalogue = _catalogue(language())
    if isinstance(text, Message):
        return text.worded(text.render(lambda template: catalogue.get(template, template)))
    return catalogue.get(text, text)


@cache
def _catalogue(language: str) -> dict[str, str]:
    if language == "en":
        return {}
    from babel.messages.pofile import read_po

    with (CATALOGUES / f"{language}.po").open("rb") as file:
        return {str(each.id): str(each.string) for each in read_po(file) if each.id and each.string}
