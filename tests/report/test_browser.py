import shutil

import pytest

from harness.outputs.report import render, summary_html

CHROMIUM = shutil.which("chromium")
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
CUT_OFF_LABELS = """() => [...document.querySelectorAll('svg text')].filter(label => {
    const box = label.getBoundingClientRect(), frame = label.closest('svg').getBoundingClientRect();
    return box.width && (box.left < frame.left - 2 || box.right > frame.right + 2
        || box.top < frame.top - 4 || box.bottom > frame.bottom + 4);
}).map(label => label.textContent)"""
# For each table or figure: whether some of it is out of sight, and whether its cue shows.
HIDDEN_AND_CUED = """() => [...document.querySelectorAll('.scroll')].map(box =>
    [box.scrollWidth > box.clientWidth + 1, box.querySelector('.cue').offsetHeight > 0])"""
# As MLflow shows an HTML file
IN_A_FRAME = """html => {
    const frame = Object.assign(document.createElement('iframe'), {width: 900, height: 500});
    frame.sandbox = 'allow-scripts';
    frame.src = URL.createObjectURL(new Blob([html], {type: 'text/html'}));
    document.body.append(frame);
}"""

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


@pytest.fixture(scope="module")
def crowded(bench):
    models = [f"支持向量回归-{number}" for number in range(20)]
    features = [f"规模以上工业企业研究与试验发展经费{kind}部支出(万元)" for kind in "内外"]
    groups, target = ["安徽", "新疆维吾尔自治区"], "general_industrial_solid_waste_generated"
    return render(bench(models, groups, features=features, target=target))["report.html"]


@pytest.mark.parametrize("width", [1280, 390])
def test_nothing_is_cut_off_without_a_cue(visit, crowded, width):
    page = visit(crowded)
    page.set_viewport_size({"width": width, "height": 800})
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(CUT_OFF_LABELS) == []
    hidden, cued = zip(*page.evaluate(HIDDEN_AND_CUED), strict=True)
    assert hidden == cued
    assert any(hidden) == (width == 390)


def test_a_phone_shows_the_whole_forecast_without_scrolling(visit, forecast):
    page = visit(render(forecast(["base"]))["report.html"])
    page.set_viewport_size({"width": 390, "height": 800})
    box = page.locator("#figure-forecast-1-base .panels svg:visible").bounding_box()
    assert 340 < box["width"] < 390 and box["height"] > 180


def test_the_page_fits_a_sheet(visit, crowded):
    page = visit(crowded)
    page.set_viewport_size({"width": 700, "height": 800})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 700


def test_a_groups_numbers_are_one_click_away(visit, awkward):
    page = visit(render(awkward["forecast"])["report.html"])
    page.click("nav >> text=Groups")
    page.click(".names summary >> text='=1+1'")
    shown = page.inner_text(".names details[open]")
    assert all(part in shown for part in ("Forecast", "202.0 (181.8 to 222.2)", "6.125%", "svr"))


def test_every_link_works_inside_mlflows_frame(browser, crowded):
    page = browser.new_page(offline=True)
    page.route("**/*", lambda route: route.fulfill(body="<body>", content_type="text/html"))
    page.goto("https://mlflow.test/#/experiments/1")  # answered by the line above
    page.evaluate(IN_A_FRAME, crowded.decode())
    report = page.frame_locator("iframe")
    report.locator("footer").wait_for()
    links = report.locator("a").all()
    assert len(links) > 4
    for link in links:
        target = link.get_attribute("href")
        assert target.startswith("#")
        link.click()
        top = report.locator(target).evaluate("section => section.getBoundingClientRect().top")
        assert -1 < top < 400
    page.close()


def test_the_notebook_summary_takes_the_notebooks_colours(visit, awkward, names):
    theme = '<meta charset="utf-8"><body style="color: rgb(230, 230, 230); background: #111">'
    page = visit((theme + summary_html(awkward["classes"])).encode())
    assert names[0] in page.inner_text("table")
    for selector in (".verdict p", "td"):
        colour = page.eval_on_selector(selector, "element => getComputedStyle(element).color")
        assert colour == "rgb(230, 230, 230)"
