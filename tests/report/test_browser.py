import shutil

import pytest

from harness.outputs.report import render, summary_html

CHROMIUM = shutil.which("chromium")
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
CUT_OFF_LABELS = """() => [...document.querySelectorAll('.panels text')].filter(label => {
    const box = label.getBoundingClientRect(), frame = label.closest('svg').getBoundingClientRect();
    return box.width && (box.left < frame.left - 2 || box.right > frame.right + 2);
}).map(label => label.textContent)"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML as a lone file, offline; any message, dialog or other request fails the test."""
    path, events = tmp_path / "report.html", []
    page = browser.new_page(offline=True)
    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, lambda found: events.append(getattr(found, "url", found)))

    def open_page(html):
        path.write_bytes(html)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert set(events) == {path.as_uri()}


def test_the_report_opens_offline_and_names_stay_text(visit, awkward, names):
    for results in awkward.values():
        page = visit(render(results)["report.html"])
        assert page.locator("script").count() == 0
        assert all(name in page.inner_text("main") for name in names)


def test_many_models_with_chinese_labels_fit_a_phone_and_a_sheet(visit, bench):
    models = [f"支持向量回归-{number}" for number in range(35)]
    features = ["规模以上工业企业研究与试验发展经费内部支出(万元)", "地区生产总值"]
    results = bench(
        models, groups=["安徽", "新疆维吾尔自治区"], features=features, target="固废产生量"
    )
    page = visit(render(results)["report.html"])
    assert page.evaluate(CUT_OFF_LABELS) == []
    for width, media in [(375, "screen"), (700, "print")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_notebook_summary_takes_the_notebooks_colours(visit, awkward, names):
    theme = '<meta charset="utf-8"><body style="color: rgb(230, 230, 230); background: #111">'
    page = visit((theme + summary_html(awkward["classes"])).encode())
    assert names[0] in page.inner_text("table")
    for selector in (".verdict p", "td"):
        colour = page.eval_on_selector(selector, "element => getComputedStyle(element).color")
        assert colour == "rgb(230, 230, 230)"
