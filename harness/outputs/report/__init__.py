"""The report: one self-contained page, with its figures and tables as files for a paper."""

from harness.outputs import export, methods
from harness.outputs.report import facts, outline, page
from harness.outputs.report.figures import leaderboard
from harness.outputs.report.page import summary_html
from harness.results import Results

__all__ = ["render", "summary_html"]


def render(results: Results) -> dict[str, bytes]:
    """The report's files, by their paths within the results folder."""
    warning = facts.leak_warning(results)
    sections, paragraph = outline.sections(results), " ".join(methods.paragraphs(results))
    tables = [table for section in sections for table in section.tables]
    figures = leaderboard.intervals(results) + [f for each in sections for f in each.figures]
    texts = {"report.html": page.report(results, sections, paragraph)}
    texts |= {f"figures/{figure.name}.svg": figure.file(warning) for figure in figures}
    files = {path: text.encode("utf-8", "backslashreplace") for path, text in texts.items()}
    return files | export.table_files(results, tables)
