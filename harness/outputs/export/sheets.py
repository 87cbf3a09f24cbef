"""Tables as Markdown and as a workbook, in which users' text stays text."""

import html
import io
import math
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import xlsxwriter

from harness.outputs import tables
from harness.outputs.export.layout import width
from harness.outputs.tables import UNDEFINED, DisplayTable

RED, PIXELS_IN_AN_EM = "#b5321f", 15


def _rows(table: DisplayTable) -> list[list[str]]:
    """The header, then the rows."""
    return [list(table.text.columns), *table.text.to_numpy().tolist()]


def _markdown_text(text: str) -> str:
    return html.escape(re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", tables.label(text)), quote=False)


def markdown(table: DisplayTable, caption: str, note: str = "") -> str:
    head, *body = (f"| {' | '.join(map(_markdown_text, row))} |" for row in _rows(table))
    rule = "|" + "".join("---:|" if numeric else "---|" for numeric in table.numeric)
    blocks = [
        f"**{_markdown_text(caption)}**",
        "\n".join([head, rule, *body]),
        _markdown_text(note),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _number_format(text: str) -> str:
    """The spreadsheet format that shows a number as the report does.

    >>> [_number_format(text) for text in ("1,234", "0.25", "7.1%", "3.00e-09")]
    ['#,##0', '#,##0.00', '#,##0.0%', '0.00E+00']
    """
    if "e" in text:
        return "0.00E+00"
    _, point, decimals = text.partition(".")
    return "#,##0" + point + re.sub(r"\d", "0", decimals)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    text = tables.label(text)
    if text.startswith("<r>"):  # write_string would pass this on as the workbook's own markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text, style)


def workbook(shown: Sequence[DisplayTable], paragraphs: list[str], warning: str) -> bytes:
    """A sheet of words, then one for each table, with its numbers at full precision."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        style = cache(lambda **properties: book.add_format(properties))
        summary = book.add_worksheet("summary")
        summary.set_column(0, 0, 120)
        for row, text in enumerate(filter(None, [warning, *paragraphs])):
            _write_text(summary, row, 0, text, style(text_wrap=True, valign="top"))
        for table in shown:
            sheet = book.add_worksheet(table.name)
            top = 1 if warning else 0
            _write_text(sheet, 0, 0, warning, style(bold=True, font_color=RED))
            sheet.freeze_panes(top + 1, table.keys)
            for column, (head, *texts) in enumerate(zip(*_rows(table), strict=True)):
                numeric = table.numeric[column]
                longest = max(width(head), width(max(texts, key=len)))
                sheet.set_column_pixels(column, column, min(PIXELS_IN_AN_EM * longest + 16, 480))
                side = "right" if numeric else "left"
                _write_text(sheet, top, column, head, style(bold=True, bottom=1, align=side))
                values = table.values.iloc[:, column].tolist()
                for row, (value, text) in enumerate(zip(values, texts, strict=True), top + 1):
                    if type(value) in (int, float) and math.isfinite(value):
                        look = style(num_format=_number_format(text)) if numeric else None
                        sheet.write_number(row, column, value, look)
                    elif text != UNDEFINED:
                        _write_text(sheet, row, column, text)
    return buffer.getvalue()
