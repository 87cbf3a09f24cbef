"""The report: one self-contained page, with its figures and tables as files for a paper."""

from functools import partial

from harness.outputs import export, methods, outline, parallel
from harness.outputs.figures.chart import Chart, Panel
from harness.outputs.report import page
from harness.outputs.report.page import summary_html
from harness.results import Results

__all__ = ["render", "summary_html", "warm_up"]


def render(results: Results) -> dict[str, bytes]:
    """The report's files, by their paths within the results folder."""
    sections = outline.sections(results)
    drawings = [partial(page.drawn, chart) for each in sections for chart in each.charts]
    figures = {figure.name: figure for figure in parallel.results_of(drawings)}
    texts = {"report.html": page.report(results, sections, figures, methods.paragraphs(results))}
    texts |= {f"figures/{name}.svg": figure.file for name, figure in figures.items()}
    files = {path: text.encode("utf-8", "backslashreplace") for path, text in texts.items()}
    return files | export.table_files(results, [t for each in sections for t in each.tables])


def warm_up() -> None:
    """Load the fonts and templates now, for instance while the workers fit models."""
    page.drawn(Chart("", "", "", [Panel(lambda plot: plot.titles("x", "y"), "title")]))
    page.templates().get_template("report.html")
