"""A Word document in the form that journals ask for: styles, three-line tables and captions."""

import io
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from xml.sax.saxutils import escape

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH as ALIGN
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor

from harness.messages import Message
from harness.outputs import tables
from harness.outputs.export.layout import PADDING, Part, parts
from harness.outputs.language import language, say
from harness.outputs.tables import DisplayTable

TEXT_WIDTH, TALLEST_FIGURE = Mm(170), Mm(225)  # on A4
TABLE_SIZE = 9  # points
SLACK = 1.24  # without Times New Roman, a word processor may use a much wider font
ROWS_KEPT_TOGETHER = 20
LATIN, SONG, HEI = "Times New Roman", "SimSun", "SimHei"
# For each style: its size, its East Asian font, whether it is bold, and the space before and after
_STYLES = {
    "Normal": (11, SONG, False, 0, 6),
    "Body Text": (11, SONG, False, 0, 6),
    "List Bullet": (10, SONG, False, 0, 3),
    "Equation": (10, SONG, False, 0, 3),
    "Title": (16, HEI, True, 0, 12),
    "Heading 1": (13, HEI, True, 14, 6),
    "Heading 2": (11, HEI, True, 12, 4),
    "Caption": (9.5, SONG, False, 8, 4),
    "Table Text": (TABLE_SIZE, SONG, False, 1.5, 1.5),
    "Table Note": (TABLE_SIZE, SONG, False, 3, 8),
}
_W = nsdecls("w")


class Manuscript:
    """Add its pieces in reading order. Captions are numbered by fields, which Word can update."""

    def __init__(self, title: str) -> None:
        self.document = docx.Document()
        self.counts = {"Table": 0, "Figure": 0}
        self.bookmarks: dict[str, str] = {}  # by label, such as "Table 2"
        self._set_up(tables.label(title))
        self.text(title, "Title")

    def text(self, text: str, style: str = "Body Text") -> Any:
        return self.document.add_paragraph(tables.label(text), style)

    def heading(self, text: str, level: int = 1) -> None:
        self.text(text, f"Heading {level}")

    def refer(self, paragraph: Any, sentence: str) -> None:
        """Fill a paragraph with a sentence in which labels link to their tables and figures."""
        labels = "|".join(map(re.escape, sorted(self.bookmarks, key=len, reverse=True)))
        for piece in re.split(f"({labels})", sentence):
            if piece in self.bookmarks:
                _field(paragraph, rf"REF {self.bookmarks[piece]} \h \* CHARFORMAT", piece)
            else:
                paragraph.add_run(piece)

    def table(self, table: DisplayTable, caption: str, note: str = "") -> str:
        """Returns its label."""
        label = self._caption("Table", caption)
        pieces = parts(table, TEXT_WIDTH.pt / TABLE_SIZE, SLACK)
        for number, part in enumerate(pieces):
            if number:
                continued = say(Message("{label} (continued)", label=label))
                self.text(continued, "Caption").paragraph_format.keep_with_next = True
            xml = _table_xml(part, has_note=bool(note) and part is pieces[-1])
            self.document.element.body.sectPr.addprevious(parse_xml(xml))
        self.text(note, "Table Note")
        return label

    def figure(self, png: bytes, title: str, caption: str) -> str:
        """Returns its label."""
        paragraph = self.text("", "Normal")
        paragraph.alignment, paragraph.paragraph_format.keep_with_next = ALIGN.CENTER, True
        paragraph.paragraph_format.space_before = Pt(8)
        picture = paragraph.add_run().add_picture(io.BytesIO(png))
        scale = min(1, TEXT_WIDTH / picture.width, TALLEST_FIGURE / picture.height)
        picture.width, picture.height = int(picture.width * scale), int(picture.height * scale)
        paragraph._p.xpath(".//wp:docPr")[0].set("descr", tables.label(title))
        return self._caption("Figure", caption)

    def file(self) -> bytes:
        buffer = io.BytesIO()
        self.document.save(buffer)
        return buffer.getvalue()

    def _caption(self, kind: str, text: str) -> str:
        self.counts[kind] += 1
        number, mark = str(self.counts[kind]), str(len(self.bookmarks))
        if kind == "Table":
            label = say(Message("Table {number}", number=number))
        else:
            label = say(Message("Figure {number}", number=number))
        self.bookmarks[label] = name = f"_Ref{kind}{number}"
        paragraph = self.text("", "Caption")
        paragraph.paragraph_format.keep_with_next = kind == "Table"
        paragraph.paragraph_format.keep_together = True
        paragraph._p.append(parse_xml(f'<w:bookmarkStart {_W} w:id="{mark}" w:name="{name}"/>'))
        paragraph.add_run(label.removesuffix(number))
        _field(paragraph, rf"SEQ {kind} \* ARABIC", number)
        for run in paragraph.runs:
            run.bold = True
        paragraph._p.append(parse_xml(f'<w:bookmarkEnd {_W} w:id="{mark}"/>'))
        paragraph.add_run(say(Message("{label}. {caption}", label="", caption=tables.label(text))))
        return label

    def _set_up(self, title: str) -> None:
        document, chinese = self.document, language() == "zh"
        about = document.core_properties
        about.title, about.author, about.comments = title[:255], "", ""
        about.created = about.modified = datetime.now(UTC)
        page = document.sections[0]
        page.page_width, page.page_height = Mm(210), Mm(297)
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
        footer = page.footer.paragraphs[0]
        footer.alignment = ALIGN.CENTER
        _field(footer, "PAGE", "1")
        for name, (size, east_asian, bold, before, after) in _STYLES.items():
            if name not in document.styles:
                document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
            style = document.styles[name]
            for themed in style.element.xpath("./w:rPr | ./w:pPr/w:pBdr"):
                themed.getparent().remove(themed)
            font, spacing = style.font, style.paragraph_format
            font.name, font.size, font.bold = LATIN, Pt(size), bold
            font.color.rgb = RGBColor(0, 0, 0)
            style.element.rPr.rFonts.set(qn("w:eastAsia"), east_asian)
            spacing.space_before, spacing.space_after = Pt(before), Pt(after)
            spacing.line_spacing = 1.25 if name == "Body Text" else 1
        document.styles["Equation"].paragraph_format.left_indent = Pt(22)
        document.styles["Table Text"].paragraph_format.line_spacing = Pt(12)  # whatever the font
        if chinese:
            document.styles["Body Text"].paragraph_format.first_line_indent = Pt(22)
            document.styles["Title"].paragraph_format.alignment = ALIGN.CENTER
        for setting in document.styles.element.xpath("//w:lang"):
            setting.set(qn("w:eastAsia"), "zh-CN")
        for setting in document.settings.element.xpath("./w:themeFontLang"):
            setting.set(qn("w:eastAsia"), "zh-CN")
        for setting in document.settings.element.xpath('//*[@w:name="compatibilityMode"]'):
            setting.set(qn("w:val"), "15")


def _field(paragraph: Any, instruction: str, shown: str) -> None:
    mark = f'<w:fldChar {_W} w:fldCharType="{{}}"/>'.format
    code = f'<w:instrText {_W} xml:space="preserve"> {instruction} </w:instrText>'
    for xml in (mark("begin"), code, mark("separate")):
        paragraph.add_run()._r.append(parse_xml(xml))
    paragraph.add_run(shown)
    paragraph.add_run()._r.append(parse_xml(mark("end")))


def _table_xml(part: Part, has_note: bool) -> str:
    """Rules above, below and under the head. python-docx takes minutes to fill a long table."""
    widths = [round(TEXT_WIDTH.twips * (each + PADDING) / part.width) for each in part.widths]
    margin = round(PADDING * TABLE_SIZE * 10)

    def rule(side: str, eighths: int) -> str:
        return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="0" w:color="000000"/>'

    def row(cells: Sequence[str], is_head: bool, keep: bool) -> str:
        under = f'<w:tcBorders>{rule("bottom", 6)}</w:tcBorders><w:vAlign w:val="bottom"/>'
        written = (
            f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{under * is_head}</w:tcPr>'
            f'<w:p><w:pPr><w:pStyle w:val="TableText"/>{"<w:keepNext/>" * keep}'
            f'<w:jc w:val="{"right" if numeric else "left"}"/></w:pPr>'
            f'<w:r><w:t xml:space="preserve">{escape(cell)}</w:t></w:r></w:p></w:tc>'
            for cell, width, numeric in zip(cells, widths, part.numeric, strict=True)
        )
        properties = f"<w:trPr><w:cantSplit/>{'<w:tblHeader/>' * is_head}</w:trPr>"
        return f"<w:tr>{properties}{''.join(written)}</w:tr>"

    count = len(part.rows)
    kept = count - (not has_note) if count <= ROWS_KEPT_TOGETHER else 2
    return (
        f'<w:tbl {_W}><w:tblPr><w:tblW w:w="{sum(widths)}" w:type="dxa"/><w:jc w:val="center"/>'
        f"<w:tblBorders>{rule('top', 12)}{rule('bottom', 12)}</w:tblBorders>"
        f'<w:tblLayout w:type="fixed"/><w:tblCellMar><w:left w:w="{margin}" w:type="dxa"/>'
        f'<w:right w:w="{margin}" w:type="dxa"/></w:tblCellMar></w:tblPr><w:tblGrid>'
        + "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
        + "</w:tblGrid>"
        + row(part.head, True, True)
        + "".join(row(cells, False, place < kept) for place, cells in enumerate(part.rows))
        + "</w:tbl>"
    )
