import re
import shutil
import subprocess
import tarfile

import docx
import pandas as pd
import pytest
from docx.oxml.ns import qn
from PIL import Image
from support import QUIET, ROOT, bench, samples, yearly

import harness
from harness import cli
from harness.commands import experiment_file
from harness.outputs.export import manuscript
from harness.outputs.figures import text as figure_text

PLUGIN = """
from sklearn.linear_model import Ridge

from harness import Model
from strength import ALPHA

mine = Model("mine", regressor=Ridge, defaults={"alpha": ALPHA})
"""


@pytest.fixture(scope="module")
def exported(awkward, tmp_path_factory):
    return harness.export(awkward, out=tmp_path_factory.mktemp("export"))


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of an export's time."""
    monkeypatch.setattr(manuscript.outline.figures, "charts_by_topic", lambda *_: {})


def word_file(folder):
    return docx.Document(str(folder / "manuscript.docx"))


def all_text(document):
    return "\n".join(
        "".join(piece.text or "" for piece in paragraph.iter(qn("w:t")))
        for paragraph in document.element.iter(qn("w:p"))
    )


def test_the_manuscript_has_the_findings_and_numbered_figures(exported, awkward, names):
    document = word_file(exported)
    text = all_text(document)
    assert all(part in text for part in [*awkward.verdict, *names, "GWO searched"])
    numbers = [int(number) for number in re.findall(r"^Figure (\d+)\. ", text, re.MULTILINE)]
    assert numbers == list(range(1, len(document.inline_shapes) + 1))
    assert len(numbers) == len(list(exported.glob("figures/*.png"))) > 3


def test_tables_can_be_edited_and_have_three_lines(exported, awkward):
    table = next(each for each in word_file(exported).tables if "MAE" in each._tbl.xml)
    rows = [[cell.text for cell in row.cells] for row in table.rows]
    shown = pd.DataFrame(rows[1:], columns=rows[0])
    assert list(shown["Model"]) == list(awkward.leaderboard["model"])
    assert list(shown["MAE"].astype(float)) == pytest.approx(awkward.leaderboard["mae"], abs=1e-3)
    assert [rule.tag for rule in table._tbl.xpath(".//w:tblBorders/*")] == [
        qn("w:top"),
        qn("w:bottom"),
    ]
    assert [bool(row._tr.xpath(".//w:tcBorders")) for row in table.rows][:2] == [True, False]


def test_figures_have_300_dpi_and_the_width_of_one_or_two_columns(exported):
    for path in exported.glob("figures/*.png"):
        with Image.open(path) as image:
            assert round(image.info["dpi"][0]) == 300
            assert round(image.width / 300 * 25.4) in (90, 190)
        assert b"/Type3" not in path.with_suffix(".pdf").read_bytes()


def test_models_chooses_who_is_shown_and_says_that_there_were_more(awkward, tmp_path, no_figures):
    cli.run(["export", str(awkward.path), "--out", str(tmp_path), "--models", "GWO-SVR,mean"])
    for text in ((tmp_path / "tables/leaderboard.tex").read_text(), all_text(word_file(tmp_path))):
        assert "Of the 6 models that were compared, 2 are shown." in text
    rows = (tmp_path / "tables/leaderboard.md").read_text()
    assert "| gwo-svr |" in rows
    assert "| linear |" not in rows


@pytest.mark.parametrize(
    ("options", "error"),
    [({"models": ["svm"]}, "Unknown scored model"), ({"lang": "fr"}, "--lang cannot be 'fr'")],
)
def test_bad_options_write_nothing(awkward, tmp_path, options, error):
    with pytest.raises(harness.InputError, match=error):
        harness.export(awkward, out=tmp_path / "paper", **options)
    assert list(tmp_path.iterdir()) == []


def test_an_export_replaces_its_own_files_but_never_an_edit(awkward, outlook, tmp_path, no_figures):
    harness.export(awkward, out=tmp_path)
    (tmp_path / "letter.txt").write_text("Dear editor")
    harness.export(awkward.path, out=tmp_path, models="mean")
    assert not (tmp_path / "tables/pairwise.tex").exists()
    assert (tmp_path / "letter.txt").exists()
    (tmp_path / "tables/leaderboard.tex").write_text("my own")
    before = (tmp_path / "manuscript.docx").read_bytes()
    for results, out, error in [
        (awkward, tmp_path, "was edited"),
        (outlook, tmp_path, "other data"),
        (awkward, awkward.path, "folder of its own"),
    ]:
        with pytest.raises(harness.InputError, match=error):
            harness.export(results, out=out, lang="zh")
    assert (tmp_path / "tables/leaderboard.tex").read_text() == "my own"
    assert (tmp_path / "manuscript.docx").read_bytes() == before


def run_again(results, home):
    """Export, destroy everything else, move the export, and run it."""
    moved = shutil.move(harness.export(results, out=home / "paper"), home.with_name("moved"))
    shutil.rmtree(home)
    assert str(home) not in (moved / "rerun/experiment.toml").read_text()
    return getattr(harness, results.command)(moved / "rerun/experiment.toml", **QUIET)


@pytest.fixture
def home(tmp_path, no_figures):
    (tmp_path / "home").mkdir()
    yearly().to_csv(tmp_path / "home/表 1.csv", index=False)
    return tmp_path / "home"


@pytest.mark.parametrize("kind", ["file", "large file", "frame", "built-in", "plugin"])
def test_a_moved_export_gives_the_same_numbers(kind, home, monkeypatch):
    source = {"frame": yearly(), "built-in": "anhui_iswg"}.get(kind, home / "表 1.csv")
    options = {"models": "ridge", "budget": 2, "seed": 7, "folds": 2, "out": home / "results"}
    options |= {} if kind == "built-in" else {"target": "y"}
    if kind == "large file":
        monkeypatch.setattr(experiment_file, "LARGEST_COPY", 10)
    if kind == "plugin":
        (home / "mine.py").write_text(PLUGIN)
        (home / "strength.py").write_text("import filelock\nALPHA = 3.0")
        options |= {"models": "mine", "plugins": home / "mine.py"}
    results = harness.bench(source, **options, **QUIET)
    assert list(results.leaderboard["status"]) == ["ok"]
    pd.testing.assert_frame_equal(run_again(results, home).predictions, results.predictions)
    pins = (home.with_name("moved") / "rerun/requirements.txt").read_text().split()
    assert f"pandas=={pd.__version__}" in pins
    assert any(pin.startswith("filelock==") for pin in pins) == (kind == "plugin")


def test_a_moved_suite_gives_the_same_scores(home):
    yearly(seed=1).to_csv(home / "b.csv", index=False)
    sources = [home / "表 1.csv", home / "b.csv"]
    results = harness.suite(sources, target="y", models="naive,drift", out=home / "r", **QUIET)
    pd.testing.assert_frame_equal(
        run_again(results, home).tables["scores"], results.tables["scores"]
    )


def test_the_export_says_what_a_rerun_lacks(home, monkeypatch):
    from sklearn.linear_model import LinearRegression

    monkeypatch.setattr(experiment_file, "LARGEST_COPY", 10)
    results = bench(home / "表 1.csv", [LinearRegression()], out=home / "results")
    yearly(seed=1).to_csv(home / "表 1.csv", index=False)
    with (results.path / "experiment.toml").open("a") as file:
        file.write("seed = 5\n")
    with pytest.warns(UserWarning) as caught:
        folder = harness.export(results, out=home / "paper")
    for text in (str([each.message for each in caught]), (folder / "rerun/README.md").read_text()):
        assert all(part in text for part in ("has changed", "LinearRegression", "was edited"))
    assert list(folder.rglob("表 1.csv")) == []


@pytest.mark.parametrize(
    "name", ["plugin", *(pytest.param(n, marks=pytest.mark.slow) for n in ("forecast", "suite"))]
)
def test_results_of_the_first_release_rerun_once_their_inputs_are_supplied(name, home):
    with tarfile.open(ROOT / "tests/released/0.1.0.tar.xz") as archive:
        wanted = (m for m in archive if "/" not in m.name or f"results/{name}/" in m.name)
        archive.extractall(home, wanted, filter="data")
    with pytest.warns(UserWarning) as caught:
        folder = harness.export(home / "results" / name, out=home / "paper", lang="zh")
    assert "仍为英文" in str(caught[-1].message)
    for place in re.findall(
        r"rerun/inputs/[\w/.]+", (folder / "rerun/README.md").read_text(), re.A
    ):
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(home / (folder / place).name, folder / place)
    old = harness.load_results(home / "results" / name)
    new = getattr(harness, old.command)(folder / "rerun/experiment.toml", **QUIET)
    assert set(new.leaderboard["model"]) == set(old.leaderboard["model"])
    assert set(new.predictions["actual"].round(6)) == set(old.predictions["actual"].round(6))


@pytest.mark.slow
def test_every_results_folder_of_the_first_release_is_exported(tmp_path):
    with tarfile.open(ROOT / "tests/released/0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for folder in (tmp_path / "results").iterdir():
        with pytest.warns(UserWarning):
            paper = harness.export(folder, out=tmp_path / "papers" / folder.name)
        assert harness.load_results(folder).verdict[0] in all_text(word_file(paper))
        assert list(paper.glob("figures/*.png"))


@pytest.mark.slow
def test_an_explanation_comes_with_its_words_figures_and_formula(tmp_path):
    harness.explain(results := bench(yearly(), "linear").path)
    folder = harness.export(results, out=tmp_path)
    text = all_text(word_file(folder))
    assert all(part in text for part in ("linear relies most on", "Shapley values of linear"))
    assert (folder / "formulas/linear.txt").exists()
    assert "harness explain again --model linear" in (folder / "rerun/README.md").read_text()


def test_an_explanation_may_name_a_formula_whose_model_is_not_shown(tmp_path):
    harness.explain(results := bench(samples(), "knn,linear", budget=0).path, "knn")
    text = all_text(word_file(harness.export(results, out=tmp_path, models="knn")))
    assert "The best model with a formula is linear" in text


def english(text):
    """Runs of words, which no name, option or abbreviation has."""
    return re.findall(r"\b[A-Za-z][a-z]+ [a-z]+ [a-z]+\b", re.sub(r"`.*?`|--.*?。", "", text))


def test_results_are_exported_in_either_language_whichever_they_were_run_in(tmp_path, no_figures):
    runs = {
        lang: harness.bench("anhui_iswg", models="naive,drift,gm11", lang=lang, **QUIET)
        for lang in ("en", "zh")
    }
    texts = {
        (run, lang): all_text(word_file(harness.export(results, tmp_path / run / lang, lang=lang)))
        for run, results in runs.items()
        for lang in runs
    }
    same = {key: re.sub(r"(?m)^\d+\.\d$", "", text) for key, text in texts.items()}  # but seconds
    assert same["en", "zh"] == same["zh", "zh"]
    assert same["zh", "en"] == same["en", "en"]
    assert english(texts["en", "zh"]) == []
    assert all(word in texts["en", "zh"] for word in ("安徽省", "万吨", "危险废物", "表1"))
    style = word_file(tmp_path / "en/zh").styles["Table Text"]
    assert style.element.rPr.rFonts.get(qn("w:eastAsia")) == "SimSun"


def test_without_a_chinese_font_nothing_is_drawn(over_time, tmp_path, monkeypatch):
    monkeypatch.setattr(figure_text, "_missing", lambda text, _: {c for c in text if c > "\u2e80"})
    with pytest.raises(harness.InputError, match="install Noto Sans CJK SC"):
        harness.export(over_time, out=tmp_path / "paper", lang="zh")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize(("lang", "label"), [("en", "Figure 2"), ("zh", "图2")])
def test_libreoffice_opens_the_manuscript(outlook, lang, label, tmp_path):
    folder = harness.export(outlook, out=tmp_path / "paper", lang=lang)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    line = ["soffice", profile, "--headless", "--convert-to", "pdf", folder / "manuscript.docx"]
    subprocess.run(line, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    text = subprocess.check_output(["pdftotext", tmp_path / "manuscript.pdf", "-"], text=True)
    assert "".join(text.split()).count(label.replace(" ", "")) >= 2  # a caption and a reference
    assert "Error:" not in text
