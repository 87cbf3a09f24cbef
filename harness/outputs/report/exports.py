"""Tables for papers and spreadsheets, in which users' text stays text."""

import html
import io
import math
import re
from functools import cache
from typing import Any

import xlsxwriter

from harness.outputs.report.drawing.canvas import RED, one_line, text_width
from harness.outputs.tables import UNDEFINED, Table

ROWS_ON_A_PAGE = 45  # a longer LaTeX table breaks across pages

_LATEX = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        **{special: f"{{{special}}}" for special in "[]*"},  # \\ would take them as its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "²": r"\textsuperscript{2}",
        "–": "--",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "∞": r"$\infty$",
    }
)


def _rows(table: Table) -> list[list[str]]:
    """The header, then the rows."""
    return [list(table.text.columns), *table.text.to_numpy().tolist()]


def _markdown_text(text: str) -> str:
    return html.escape(re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", one_line(text)), quote=False)


def markdown(table: Table, warning: str) -> str:
    head, *body = (f"| {' | '.join(map(_markdown_text, row))} |" for row in _rows(table))
    rule = "|" + "".join("---:|" if numeric else "---|" for numeric in table.numeric)
    notice = [f"**{warning}.**", ""] if warning else []
    return "\n".join([f"### {_markdown_text(table.title)}", "", *notice, head, rule, *body, ""])


def _latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def latex(table: Table, warning: str) -> str:
    head, *body = (" & ".join(map(_latex_text, row)) + r" \\" for row in _rows(table))
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    title = _latex_text(f"{table.title}. {warning}." if warning else table.title)
    caption = rf"\caption{{{title}}}\label{{tab:{table.name.replace('_', '-')}}}"
    if len(body) > ROWS_ON_A_PAGE:
        packages = "booktabs,longtable"
        start = [r"{\footnotesize", rf"\begin{{longtable}}{{{columns}}}", caption + r" \\"]
        top = [r"\toprule", head, r"\midrule"]
        start += [*top, r"\endfirsthead", *top, r"\endhead"]
        end = [r"\end{longtable}}"]
    else:
        packages = "booktabs,graphicx"
        shrink = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        start = [r"\begin{table}", r"\centering", caption, shrink]
        start += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule"]
        end = [r"\end{tabular}}", r"\end{table}"]
    needs = rf"% Needs \usepackage{{{packages}}}; for Chinese text, also ctex with XeLaTeX."
    return "\n".join([needs, *start, *body, r"\bottomrule", *end, ""])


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
    text = one_line(text)
    if text.startswith("<r>"):  # write_string would pass this on as the workbook's own markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text, style)


def workbook(tables: list[Table], paragraphs: list[str], warning: str) -> bytes:
    """A sheet of words, then one for each table, with its numbers at full precision."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        style = cache(lambda **properties: book.add_format(properties))
        summary = book.add_worksheet("summary")
        summary.set_column(0, 0, 120)
        for row, text in enumerate(filter(None, [warning, *paragraphs])):
            _write_text(summary, row, 0, text, style(text_wrap=True, valign="top"))
        for table in tables:
            sheet = book.add_worksheet(table.name)
            top = 1 if warning else 0
            _write_text(sheet, 0, 0, warning, style(bold=True, font_color=RED))
            sheet.freeze_panes(top + 1, table.keys)
            for column, (head, *texts) in enumerate(zip(*_rows(table), strict=True)):
                numeric = table.numeric[column]
                longest = max(text_width(head), text_width(max(texts, key=len)))
                sheet.set_column_pixels(column, column, min(1.25 * longest + 16, 480))
                side = "right" if numeric else "left"
                _write_text(sheet, top, column, head, style(bold=True, bottom=1, align=side))
                values = table.values.iloc[:, column].tolist()
                for row, (value, text) in enumerate(zip(values, texts, strict=True), top + 1):
                    if type(value) in (int, float) and math.isfinite(value):
                        shown = style(num_format=_number_format(text)) if numeric else None
                        sheet.write_number(row, column, value, shown)
                    elif text != UNDEFINED:
                        _write_text(sheet, row, column, text)
    return buffer.getvalue()
