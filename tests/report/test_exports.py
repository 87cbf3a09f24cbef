import io
import shutil
import subprocess
from xml.etree import ElementTree

import openpyxl
import pytest

from harness.outputs.report import render


@pytest.fixture(scope="module")
def files(awkward):
    return {kind: render(results) for kind, results in awkward.items()}


def sheets(files):
    book = openpyxl.load_workbook(io.BytesIO(files["tables.xlsx"]))
    return {sheet.title: list(sheet.iter_rows()) for sheet in book}


def test_names_stay_text_in_figures(files, names):
    for kind, figure in [("regression", "importances"), ("classes", "network")]:
        svg = ElementTree.fromstring(files[kind][f"figures/{figure}.svg"])
        assert set(names) <= set(svg.itertext())
    for path, content in (item for each in files.values() for item in each.items()):
        assert b"<script" not in content, path


def test_names_stay_text_in_markdown(files):
    rows = files["regression"]["tables/selection.md"].decode().splitlines()[-3:]
    first_cells = [row.split(" | ")[0].removeprefix("| ") for row in rows]
    assert first_cells == ["&lt;script&gt;alert(1)&lt;/script&gt;", "=1+1", r"a\_b &amp; 5%"]


def test_names_stay_text_in_latex(files):
    tex = files["regression"]["tables/selection.tex"].decode()
    assert r"\textless{}script\textgreater{}alert(1)\textless{}/script\textgreater{} & " in tex
    assert r"a\_b \& 5\% & " in tex


def test_separators_and_line_breaks_stay_in_their_cell(bench):
    files = render(bench(features=["a|b\nc\x00", r"[1] \input{x}"]))
    assert "| a\\|b c  | " in files["tables/selection.md"].decode()
    assert r"{[}1{]} \textbackslash{}input\{x\} & " in files["tables/selection.tex"].decode()
    ElementTree.fromstring(files["figures/feature-grades.svg"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_tables_compile(files, bench, tmp_path):
    long = render(bench(features=[f"[x^{number}]" for number in range(30)], leaking=True))
    tables = [tex for each in (*files.values(), long) for p, tex in each.items() if ".tex" in p]
    preamble = rb"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}"
    body = b"\n\\clearpage\n".join([preamble, *tables, rb"\end{document}"])
    (tmp_path / "paper.tex").write_bytes(body)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stdout[-1500:]


def test_the_workbook_holds_no_formula(files, names):
    for each in files.values():
        cells = [cell for rows in sheets(each).values() for row in rows for cell in row]
        assert {cell.data_type for cell in cells} == {"s", "n"}
        assert set(names) <= {cell.value for cell in cells}


def test_the_workbook_keeps_numbers_whole_and_lookalikes_as_text(bench):
    results = bench(features=["007", "{=1+1}", "<r><t>x</t></r>", "mailto:a"])
    book = sheets(render(results))
    assert [row[0].value for row in book["selection"][1:]] == results.run["dataset"]["features"]
    head, best, *_ = book["leaderboard"]
    row = {title.value: cell for title, cell in zip(head, best, strict=True)}
    assert row["MAE"].value == pytest.approx(results.leaderboard["mae"][0], rel=1e-15)
    assert row["MAPE"].number_format.endswith("%")


def test_every_sheet_of_leaking_results_says_so(bench):
    book = sheets(render(bench(cv="kfold", leaking=True)))
    assert all("LEAKING" in rows[0][0].value for rows in book.values())
