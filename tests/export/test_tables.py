import io
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

from harness.outputs import tables
from harness.outputs.export import latex, layout, table_files
from harness.outputs.language import speaking


def files_of(results):
    return table_files(results, tables.displayed(results))


def with_features(results, features):
    selection = pd.DataFrame({"feature": features, "grade": 0.8, "kept": 0.75})
    return replace(results, tables=results.tables | {"selection": selection})


def sheets(results):
    book = openpyxl.load_workbook(io.BytesIO(files_of(results)["tables.xlsx"]))
    return {sheet.title: list(sheet.iter_rows()) for sheet in book}


def test_captions_name_the_target_its_unit_and_the_level(awkward, outlook):
    caption = files_of(awkward)["tables/leaderboard.md"].decode().splitlines()[0]
    assert all(part in caption for part in ("CO₂", "g/m³", "95% level", "α = 0.05"))
    assert r"90\% level" in files_of(outlook)["tables/forecast.tex"].decode()


def test_names_stay_text_in_markdown(awkward):
    text = files_of(with_features(awkward, ["<b>", "a|b\nc", "a_b"]))["tables/selection.md"]
    assert all(f"\n| {cell} | " in text.decode() for cell in ("&lt;b&gt;", r"a\|b c", r"a\_b"))


@pytest.mark.parametrize(
    ("text", "written"),
    [
        (r"[1] \input{x}", r"{[}1{]} \textbackslash{}input\{x\}"),
        ("PM₂₅ at 5 ℃", r"PM\textsubscript{25} at 5 $^\circ$C"),
        ("kg·m⁻³", r"kg$\cdot$m\textsuperscript{$-$3}"),
        ("--alpha\x00", "-{}-alpha "),
    ],
)
def test_names_stay_text_in_latex(text, written):
    assert latex.escaped(text) == written


def test_a_wide_table_is_cut_into_parts_that_repeat_its_keys_and_lose_no_column(awkward):
    table = tables.display(awkward, "leaderboard")
    parts = layout.parts(table, 25)
    assert len(parts) > 1
    assert all(part.width <= 25.001 and part.head[0] == "Model" for part in parts)
    assert [head for part in parts for head in part.head[1:]] == list(table.text.columns[1:])


def test_the_workbook_keeps_numbers_whole_and_lookalikes_as_text(awkward, names):
    features = [*names, "007", "{=1+1}", "<r><t>x</t></r>", "mailto:a"]
    book = sheets(with_features(awkward, features))
    assert [row[0].value for row in book["selection"][1:]] == features
    assert {cell.data_type for rows in book.values() for row in rows for cell in row} == {"s", "n"}
    head, best, *_ = book["leaderboard"]
    row = {title.value: cell for title, cell in zip(head, best, strict=True)}
    assert row["MAE"].value == pytest.approx(awkward.leaderboard["mae"][0], rel=1e-15)
    assert row["MAPE"].number_format.endswith("%")


def test_every_table_of_leaking_results_says_so(awkward):
    run = awkward.run | {"protocol": awkward.run["protocol"] | {"leaking": True}}
    leaking = replace(awkward, run=run)
    assert all("LEAKING" in rows[0][0].value for rows in sheets(leaking).values())
    assert all(b"LEAKING" in text for path, text in files_of(leaking).items() if "/" in path)


def compiled(folder, engine, preamble, bodies):
    """What overflows, and the text of each size in points."""
    source = [preamble, r"\usepackage{booktabs,longtable}\pagestyle{empty}\begin{document}"]
    source += [*(body + r"\clearpage" for body in bodies), r"\end{document}"]
    (folder / "paper.tex").write_text("\n".join(source), encoding="utf-8")
    line = [engine, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    for _ in range(2):  # a long table's widths settle in the second run
        done = subprocess.run(line, cwd=folder, capture_output=True, timeout=200)
        assert done.returncode == 0, done.stdout[-1500:]
    log = (folder / "paper.log").read_text(errors="replace")
    faults = re.findall(r"^(?:Overfull|Missing character|.*Float too large).*", log, re.MULTILINE)
    line = ["pdftohtml", "-xml", "-stdout", "-zoom", "3", "-i", "paper.pdf"]
    pages = ElementTree.fromstring(subprocess.check_output(line, cwd=folder))
    sizes = {font.get("id"): int(font.get("size")) / 3 for font in pages.iter("fontspec")}
    return faults, [(sizes[t.get("font")], "".join(t.itertext())) for t in pages.iter("text")]


def too_small(texts):
    """A subscript or a superscript is meant to be smaller."""
    return [text for size, text in texts if size < 8 and not re.fullmatch(r"[\d◦− ]{0,3}", text)]


needs_latex = pytest.mark.skipif(
    not all(map(shutil.which, ["pdflatex", "xelatex", "pdftohtml"])), reason="needs TeX and Poppler"
)


@pytest.mark.slow
@needs_latex
@pytest.mark.parametrize(
    ("engine", "preamble", "language"),
    [
        ("pdflatex", r"\documentclass{article}", "en"),
        (
            "pdflatex",
            r"\documentclass[12pt]{article}\usepackage[T1]{fontenc}\usepackage{lmodern}",
            "en",
        ),
        ("xelatex", r"\documentclass{article}\usepackage[fontset=fandol]{ctex}", "zh"),
    ],
)
def test_latex_tables_fit_the_page_at_a_readable_size(
    engine, preamble, language, awkward, over_time, outlook, names, tmp_path
):
    hard = [*names, "W" * 90, "a few words " * 30, "αβγδεζηθ ≤ ΣΩ ± 3 at 5 ℃, Côte d'Ivoire"]
    hard += ["规模以上工业企业研究与试验发展经费内部支出（万元）" * 2] * (language == "zh")
    with speaking(language):
        every = [with_features(awkward, hard), with_features(awkward, hard * 9), over_time, outlook]
        bodies = [v.decode() for each in every for k, v in files_of(each).items() if ".tex" in k]
    assert any(r"\begin{longtable}" in body for body in bodies)
    faults, texts = compiled(tmp_path, engine, preamble, bodies)
    assert faults == []
    assert too_small(texts) == []
    assert all(sign in "".join(text for _, text in texts) for sign in ("CO2", "#1", "input{y}"))


@pytest.mark.slow
@needs_latex
def test_the_latex_check_sees_wide_tables_and_small_type(tmp_path):
    bodies = [r"\begin{tabular}{l}" + "wide " * 40 + r"\end{tabular}", r"{\scriptsize small}"]
    faults, texts = compiled(tmp_path, "pdflatex", r"\documentclass{article}", bodies)
    assert len(faults) == 1
    assert too_small(texts) == ["small"]
