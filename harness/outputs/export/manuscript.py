"""What an export holds: the Word file, and its figures and tables as files of their own."""

import io
import math
from collections.abc import Iterable
from functools import partial

import matplotlib as mpl
import pandas as pd
from matplotlib.text import Text

from harness.messages import Message, paragraph
from harness.outputs import export, facts, figures, methods, outline, parallel, tables
from harness.outputs.explanations import Words
from harness.outputs.export.word import TEXT_WIDTH, Manuscript
from harness.outputs.figures.chart import Chart, ChartFigure
from harness.outputs.language import say
from harness.outputs.tables import DisplayTable
from harness.results import Results, scored
from harness.results.tables import SCHEMAS

DOTS_PER_INCH = 300
PAGE_TEXT = 7.75  # points: three panels still fit in a row
ROWS_IN_THE_TEXT, ROWS_IN_THE_APPENDIX = 40, 300
EQUATION_LINES = 20  # a longer formula is left in its own file


def files(results: Results, models: Iterable[str] | str | None) -> dict[str, bytes]:
    """By their paths within the export, in the language that is being spoken."""
    sections = outline.sections(results, models)
    remark = _left_out(results, models)
    charts = [chart for section in sections for chart in section.charts]
    written, pictures = dict[str, bytes](), {}
    drawn = parallel.results_of([partial(_drawn, chart) for chart in charts])
    for chart, (pdf, png, picture) in zip(charts, drawn, strict=True):
        written |= {f"figures/{chart.name}.pdf": pdf, f"figures/{chart.name}.png": png}
        pictures[chart.name] = picture
    shown = [table for section in sections for table in section.tables]
    written |= export.table_files(results, shown, remark, most_rows=math.inf)
    chosen = results if models is None else figures.only(results, models)
    return {"manuscript.docx": _word_file(chosen, sections, pictures, remark)} | written


def _drawn(chart: Chart) -> tuple[bytes, bytes, bytes]:
    """As a PDF, as a PNG, and for the page. Shrinking a wide one to that would shrink its text."""
    figure = chart.figure()
    pdf, png = _saved(figure, "pdf"), _saved(figure, "png")
    return pdf, png, _saved(chart.figure(TEXT_WIDTH.pt, PAGE_TEXT), "png") if chart.wide else png


def _saved(figure: ChartFigure, kind: str) -> bytes:
    """Journals prefer TrueType in a PDF, but most Chinese fonts cannot be embedded as that."""
    buffer, characters = io.BytesIO(), "".join(text.get_text() for text in figure.findobj(Text))
    fonts = 3 if max(characters, default="") >= "\u2e80" else 42
    with mpl.rc_context({"pdf.fonttype": fonts, "savefig.bbox": None}):
        figure.savefig(buffer, format=kind, dpi=DOTS_PER_INCH, facecolor="white")
    return buffer.getvalue()


def _left_out(results: Results, models: Iterable[str] | str | None) -> str:
    """Whoever reads a shortened table must learn that more models were tried."""
    total = len(scored(results.leaderboard))
    shown = total if models is None else len(figures.only(results, models).leaderboard)
    if shown == total:
        return ""
    return Message(
        "Of the {total} models that were compared, {shown} {shown:is|are} shown. Ranks and tests "
        "cover all of them.",
        total=total,
        shown=shown,
    )


def _word_file(
    results: Results, sections: list[outline.Section], pictures: dict[str, bytes], remark: str
) -> bytes:
    paper = Manuscript(say(facts.title(results)))

    def add_table(table: DisplayTable) -> str:
        return paper.table(table, export.caption(results, table), export.note(table, remark))

    def add_figure(chart: Chart) -> str:
        title = Message("{sentence}.", sentence=chart.title)
        caption = say(paragraph(filter(None, [title, chart.caption])))
        return paper.figure(pictures[chart.name], say(chart.title), caption)

    def add_exhibits(shown: list[DisplayTable], charts: list[Chart]) -> None:
        opening = paper.text("")
        opening.paragraph_format.keep_with_next = True
        labels = [*map(add_table, shown), *map(add_figure, charts)]
        paper.refer(opening, say(Message("See {labels:99}.", labels=labels)))

    paper.heading(say(Message("Methods")))
    for text in methods.paragraphs(results):
        paper.text(text)
    if described := _models(results):
        paper.table(described, described.title)
    paper.heading(say(Message("Results")))
    for text in filter(None, [*results.verdict, remark]):
        paper.text(say(text))
    appendix = []
    for section in sections:
        shown, supplementary = _placed(results, section.tables)
        appendix += supplementary
        if shown or section.charts:
            paper.heading(section.title, 2)
            _add_explanations(paper, section.explanations)
            add_exhibits(shown, section.charts)
    unscored = [
        Message("{names} ({status}): {why}", names=names, status=status, why=why)
        for names, status, why in tables.not_run(results)
    ]
    for title, texts in (
        (Message("Without a score"), unscored),
        (Message("Cautions"), results.cautions),
        (Message("Notes"), results.notes),
    ):
        if texts:
            paper.heading(say(title))
        for text in texts:
            paper.text(say(text), "List Bullet")
    if appendix:
        paper.heading(say(Message("Appendix")))
    if printed := [table for table in appendix if len(table.text) <= ROWS_IN_THE_APPENDIX]:
        add_exhibits(printed, [])
    for table in (table for table in appendix if len(table.text) > ROWS_IN_THE_APPENDIX):
        elsewhere = Message(
            "The table “{title}” has {count:,} rows. It is the sheet {name} of tables.xlsx.",
            title=table.title,
            count=len(table.text),
            name=table.name,
        )
        paper.text(say(elsewhere))
    return paper.file()


def _add_explanations(paper: Manuscript, explanations: list[Words]) -> None:
    for words in explanations:
        for text in words.verdict:
            paper.text(text)
        for line in words.equation if len(words.equation) <= EQUATION_LINES else ():
            paper.text(line, "Equation")
        if words.cautions or words.notes:
            paper.text(say(paragraph([*words.cautions, *words.notes])))


def _models(results: Results) -> DisplayTable | None:
    """What each model is, where the results record that. A duel's rows share their models."""
    board = scored(results.leaderboard)
    if results.command == "duel" or "summary" not in board or not board["summary"].any():
        return None
    values = board[["model", "summary"]].sort_values("model")
    heads = {"model": Message("Model"), "summary": Message("Description")}
    text = pd.DataFrame(
        {say(heads[name]): [tables.cell(results, name, v) for v in values[name]] for name in heads}
    )
    title = say(Message("What each model is"))
    return DisplayTable("models", title, values, text, [False, False], 1, 0, {})


def _placed(
    results: Results, every: list[DisplayTable]
) -> tuple[list[DisplayTable], list[DisplayTable]]:
    """The tables for the text, and those for the appendix."""
    shown: list[DisplayTable] = []
    supplementary: list[DisplayTable] = []
    for table in every:
        whole = export.for_print(results, table)
        is_long = len(whole.text) > ROWS_IN_THE_TEXT and table.name != "leaderboard"
        is_detail = table.name in SCHEMAS and SCHEMAS[table.name].appendix
        (supplementary if is_long or is_detail else shown).append(whole)
        if is_long and table.name in export.FORECASTS:
            brief = tables.overview(table, results)
            shown += [brief] * (len(brief.text) < len(whole.text))
    return shown, supplementary
