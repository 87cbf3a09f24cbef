"""Sentences for readers, which can be translated after they were written or stored."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from string import Formatter
from typing import Any, Self

Translate = Callable[[str], str]
LONGEST_LIST = 6


class Message(str):
    """English text that remembers its template and its values.

    The template must be a literal, so that Babel finds it. Besides Python's own formats, a field
    may be a float (four significant digits), a list (`{names}`, or `{names:3}` for at most three),
    another message, or a choice between singular and plural.

    >>> Message("{count} {count:row was|rows were} left out: {why}.", count=1, why=["a", "b"])
    '1 row was left out: a and b.'
    """

    template: str
    values: dict[str, Any]

    def __new__(cls, template: str, /, **values: Any) -> Self:
        values = {name: _plain(value) for name, value in values.items()}
        message = super().__new__(cls, _Writer(str).vformat(template, (), values))
        message.template, message.values = template, values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.template,), self.values

    def render(self, translate: Translate) -> str:
        """The text in the language that `translate` turns templates into."""
        return _Writer(translate).vformat(translate(self.template), (), self.values)

    def worded(self, text: str) -> Self:
        """The same message with another text, such as its translation."""
        message = str.__new__(type(self), text)
        message.template, message.values = self.template, self.values
        return message

    def record(self) -> dict[str, Any]:
        """The message as plain JSON values."""
        values = {name: _stored(value) for name, value in self.values.items()}
        return {"template": self.template, "values": values}

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        values = {name: _restored(value) for name, value in record["values"].items()}
        return cls(record["template"], **values)


def paragraph(sentences: Iterable[str]) -> Message:
    return Message("{sentences:joined}", sentences=sentences)


def figure(value: float) -> str:
    """Four significant digits, or all of the whole ones.

    >>> figure(0.0123456), figure(12345.6), figure(1e-13)
    ('0.01235', '12,346', '1e-13')
    """
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def listed(names: Iterable[object], most: int = LONGEST_LIST) -> str:
    """Names joined as in an English sentence.

    >>> listed(["a", "b", "c"]), listed("abcdef", most=3)
    ('a, b and c', 'a, b and 4 others')
    """
    return _Writer(str).format_field(list(names), str(most))


class _Writer(Formatter):
    def __init__(self, translate: Translate) -> None:
        self.translate = translate

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return kwargs[field_name], field_name  # a stored template cannot reach into objects

    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            count = len(value) if isinstance(value, list) else value
            return format_spec.split("|")[count != 1]
        if format_spec == "period":  # for translations: Chinese writes a year as 2027年
            gettext, text = self.translate, self.format_field(value, "")
            return gettext("{year}").format(year=text) if re.fullmatch(r"[12]\d{3}", text) else text
        if isinstance(value, Message):
            return value.render(self.translate)
        if isinstance(value, list):
            return self._list([self.format_field(item, "") for item in value], format_spec)
        if isinstance(value, float) and not format_spec:
            return figure(value)
        return format(value, format_spec)

    def _list(self, items: list[str], format_spec: str) -> str:
        gettext = self.translate
        if format_spec == "joined":
            return _joined(gettext("{sentence} {next}"), "sentence", items)
        if len(items) > (most := int(format_spec or LONGEST_LIST)):
            rest = gettext("{count} others").format(count=len(items) - most + 1)
            items = [*items[: most - 1], rest]
        if len(items) > 2:
            items = [_joined(gettext("{item}, {next}"), "item", items[:-1]), items[-1]]
        return _joined(gettext("{item} and {next}"), "item", items)


def _joined(template: str, field: str, items: list[str]) -> str:
    """The items, with what the template puts between its two fields."""
    return template.format(**{field: "", "next": ""}).join(items)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, Message):
        return value
    if hasattr(value, "tolist"):  # NumPy's and pandas' values
        value = value.tolist()
    if isinstance(value, str | int | float):
        return value
    return [_plain(item) for item in value] if isinstance(value, Iterable) else str(value)


def _stored(value: Any) -> Any:
    if isinstance(value, Message):
        return value.record()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}  # JSON has no NaN
    return [_stored(item) for item in value] if isinstance(value, list) else value


def _restored(value: Any) -> Any:
    if isinstance(value, Mapping):
        return float(value["float"]) if "float" in value else Message.of(value)
    return [_restored(item) for item in value] if isinstance(value, list) else value
