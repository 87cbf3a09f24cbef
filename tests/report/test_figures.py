import io
from itertools import combinations
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text

import harness
from harness.outputs.figures import charts, text
from harness.outputs.figures.chart import ONE_COLUMN, Chart, Panel
from harness.outputs.figures.errors import taylor_points
from harness.outputs.figures.network import draw_graph
from harness.outputs.figures.plot import ACTUAL, Numbers, styles
from harness.outputs.figures.predictions import roc_curve
from harness.outputs.figures.scores import cliques

pytestmark = pytest.mark.filterwarnings("error")


def drawn(results, name, models=None):
    return next(chart for chart in charts(results, models) if chart.name == name).figure()


def words(figure):
    """As a reader of the SVG file finds them."""
    svg = ElementTree.fromstring(figure.svg())
    return [element.text for element in svg.iterfind(".//{*}text")]


def test_every_axis_names_its_quantity_and_unit_and_every_label_fits(bench):
    results = bench(groups=("a", "b"))
    results.tables["steps"] = pd.DataFrame({"model": "svr", "step": [1, 2], "mae": [3.0, 5.0]})
    figures = harness.figures(results, width=90)
    assert set(figures) == {
        *("leaderboard", "predictions-over-time", "actual-against-predicted", "residuals"),
        *("taylor", "error-distributions", "errors-over-time", "errors-by-group"),
        *("errors-by-step", "tuning", "feature-grades", "importances"),
    }
    for name, figure in figures.items():
        assert figure.get_figwidth() == pytest.approx(90 / 25.4)
        for ax in figure.axes:
            assert ax.get_xlabel() and (ax.get_ylabel() or not len(ax.get_yticks())), name
            titles = " ".join([ax.get_xlabel(), ax.get_ylabel(), ax.get_title("left")])
            assert "(tonnes)" in titles or name in ("taylor", "feature-grades"), name
        ink = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
        assert all(figure.bbox_inches.padded(0.02).contains(*at) for at in ink.corners()), name


def test_the_users_matplotlib_settings_neither_change_nor_matter(bench):
    results = bench()
    plain = drawn(results, "residuals").svg()
    with mpl.rc_context({"font.size": 30, "ytick.labelcolor": "red", "text.usetex": True}):
        theirs = dict(mpl.rcParams.items())
        figure = drawn(results, "residuals")
        assert figure.svg() == plain
        assert dict(mpl.rcParams.items()) == theirs
    assert {label.get_size() for label in figure.axes[0].get_yticklabels()} == {8}


def test_models_chooses_who_is_shown(bench):
    results = bench(models=[f"m{place}" for place in range(9)])
    assert "m5" not in words(drawn(results, "residuals"))
    for name in ("residuals", "taylor", "leaderboard", "tuning"):
        shown = set(words(drawn(results, name, "M5, m2"))) & set(results.leaderboard["model"])
        assert shown == {"m2", "m5"}
    results.leaderboard["own"] = results.leaderboard["model"] == "m5"
    assert "m5" in words(drawn(results, "residuals"))
    for wrong in ("m55", []):
        with pytest.raises(harness.InputError, match="m5"):
            harness.figures(results, models=wrong)


def test_dollars_are_not_mathematics(bench):
    name = r"cost $a_b$ \frac $"
    figure = drawn(bench(features=[name, "_x"], models=[name, "_hidden", "naive"]), "residuals")
    assert {name, "_hidden"} <= set(words(figure))
    figure.savefig(io.BytesIO(), format="png")


@pytest.mark.parametrize(
    "pattern",
    [
        "规模以上工业企业研究与试验发展经费{}部支出(万元)",
        "一般工业固体废物" * 6 + "{}" + "产生量与综合利用量之比" * 6,
        "{}" + "a_very_long_column_name" * 9,
        "a very long column name " * 9 + "{}",
    ],
)
def test_long_names_fit_and_stay_distinct(pattern):
    labels = text.fitted([pattern.format(part) for part in "内外"], 90, 8)
    assert ["内" in labels[0], "外" in labels[1]] == [True, True]
    assert all(text.text_width(label, 8) <= 90 and label.count("\n") < 3 for label in labels)


def test_wrapping_loses_nothing():
    for name in ["(a)b((c", "—x__y//z（万元）", "😀 ａ한국어-", "a)b" * 30]:
        assert "".join(text.wrapped(name, 40, 8).split()) == "".join(name.split())


def test_without_a_chinese_font_svg_works_and_png_says_what_to_install(bench, monkeypatch):
    bundled = [f for f in font_manager.fontManager.ttflist if mpl.get_data_path() in f.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled)
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    monkeypatch.setattr(text, "font_families", lambda: ["DejaVu Sans"])
    figure = drawn(bench(features=["地区生产总值", "CO₂ μ Δ"]), "feature-grades")
    assert "地区生产总值" in words(figure)
    for kind in ("png", "pdf"):
        with pytest.raises(harness.InputError, match="install Noto Sans CJK SC"):
            figure.savefig(io.BytesIO(), format=kind)
    for label in figure.findobj(Text):
        label.set_text(label.get_text().replace("地区生产总值", "GDP"))
    figure.savefig(io.BytesIO(), format="png")


@pytest.mark.skipif(text.font_families()[-1] == "DejaVu Sans", reason="no Chinese font")
def test_chinese_is_drawn_even_after_the_user_chose_a_latin_font(bench):
    figure = drawn(bench(features=["地区生产总值", "b"]), "feature-grades")
    for label in figure.findobj(Text):
        label.set_fontfamily("DejaVu Serif")
    figure.savefig(io.BytesIO(), format="png")  # matplotlib warns of every missing glyph


def test_series_differ_without_their_colours():
    looks = styles(map(str, range(40))).values()
    assert len({(look.marker, look.dashes) for look in looks}) == 40


def test_tick_labels_read_true():
    rng = np.random.default_rng(0)
    for _ in range(300):
        values = 10.0 ** rng.integers(-9, 14) * (rng.choice([0, -30, 1000]) + rng.normal(size=2))
        ticks = mpl.ticker.MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(*sorted(values))
        read = [float(label.replace(",", "")) for label in Numbers().format_ticks(ticks)]
        assert read == pytest.approx(ticks, abs=np.ptp(ticks) / 1e6)


def test_a_taylor_diagram_puts_a_model_at_its_centred_rmse_from_the_truth():
    rng = np.random.default_rng(3)
    actual = rng.normal(50, 7, 40)
    predicted = 9 + 0.6 * actual + rng.normal(0, 3, 40)
    x, y = taylor_points(actual, predicted)
    assert np.hypot(x - 1, y) == pytest.approx((predicted - actual).std() / actual.std())
    assert np.cos(np.arctan2(y, x)) == pytest.approx(np.corrcoef(actual, predicted)[0, 1])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("mae", ["350", "400", "120", "330"]), ("rmse", ["354", "412", "120", "331"])],
)
def test_errors_over_time_follow_the_metric(bench, metric, expected):
    results = bench(("svr", "naive"), ("a", "b"), (2019, 2020), metric=metric)
    misses = [300, 300, -400, -500, 110, 310, 130, 350]  # by model, then group, then year
    results.predictions["predicted"] = results.predictions["actual"] + misses
    (ax,) = drawn(results, "errors-over-time").axes
    assert [label.get_text() for label in ax.texts] == ["svr", "naive", *expected]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2019", "2020*"]


def test_thinned_residuals_keep_the_largest(bench):
    results = bench(("svr",), periods=range(5000))
    results.predictions.loc[[1234, 2345], "predicted"] += [9000, -8000]
    points = drawn(results, "residuals").axes[0].lines[0].get_ydata()
    assert len(points) == 600
    assert points.min() < -8500 and points.max() > 7500


def test_the_confusion_matrix_has_named_actual_classes_in_rows(bench):
    results = bench(models=("svm",), classes=(0, 1))
    results.run["dataset"]["threshold"] = 35.0
    cells = {"actual": [0, 0, 1, 1], "predicted": [0, 1, 0, 1], "count": [50, 7, 9, 20]}
    results.tables["confusion"] = pd.DataFrame({"model": "svm", **cells})
    (ax,) = drawn(results, "confusion").axes
    assert [label.get_text() for label in ax.texts] == ["> 35", "≤ 35", "50", "7", "9", "20"]


def test_the_roc_curve_encloses_the_share_of_rightly_ordered_pairs():
    rng = np.random.default_rng(1)
    positive = rng.random(200) < 0.3
    scores = np.round(positive + rng.normal(size=200), 1)
    gaps = scores[positive][:, None] - scores[~positive]
    curve = roc_curve(positive, scores)
    assert np.trapezoid(curve[:, 1], curve[:, 0]) == pytest.approx((np.sign(gaps).mean() + 1) / 2)


def test_the_roc_curve_is_about_the_positive_class(bench):
    results = bench(models=("svm",), classes=("ill", "well"))
    results.run["dataset"]["positive"] = "ill"
    (chart,) = [chart for chart in charts(results) if chart.name == "roc"]
    x, y = chart.figure().axes[0].lines[0].get_data()
    assert "“ill”" in chart.caption
    assert np.trapezoid(y, x) > 0.9


def test_convergence_averages_the_folds_between_their_steps(bench):
    results = bench()
    steps = {"fold": [0, 0, 1, 1, 1], "evaluation": [1, 9, 1, 4, 9], "best_loss": [8, 2, 6, 4, 4]}
    results.tables["convergence"] = pd.DataFrame({"model": "svr", "group": None, **steps})
    line = drawn(results, "convergence").axes[0].lines[0]
    assert line.get_xydata().tolist() == [[1, 7], [4, 6], [9, 3]]


def test_one_wild_model_does_not_flatten_the_leaderboard(bench):
    results = bench()
    results.leaderboard.loc[3, ["mae", "mae_low", "mae_high"]] = 1e9
    assert drawn(results, "leaderboard").axes[0].get_xlim()[1] < 200


@pytest.mark.parametrize("value", [0.0, -3e-12, 7e40])
def test_constant_and_extreme_values_are_drawn(bench, value):
    results = bench(("svr", "naive"))
    results.predictions[["actual", "predicted"]] = value
    results.leaderboard[["mae", "mae_low", "mae_high"]] = [abs(value), np.nan, np.nan]
    results.trials["loss"] = np.inf
    for name, figure in harness.figures(results).items():
        assert not {"nan", "inf"} & set(figure.svg().replace('"', " ").split()), name


def test_scenarios_share_their_axes(forecast):
    results = forecast(scenarios=("low", "../高"))
    low, high = (drawn(results, name) for name in ("forecast-1-low", "forecast-2-高"))
    assert low.axes[0].get_ylim() == high.axes[0].get_ylim()
    assert "80% interval" in words(low)
    assert list(high.axes[0].lines[0].get_ydata()) == [111, 202, 203]


def test_the_total_has_a_past_only_where_all_its_groups_have_one(forecast):
    results = forecast(["base"], ["a", "b", "ended"], past=(2021, 2022, 2023))
    history = results.tables["history"]
    history["in_total"] = history["group"] != "ended"
    history.loc[0, "actual"] = np.nan
    results.tables["totals"] = results.forecast.groupby(["scenario", "time"], as_index=False).sum()
    past = drawn(results, "forecast-1-base").axes[0].lines[1]
    assert past.get_xydata().tolist() == [[2022, 101 + 104], [2023, 102 + 105]]


def test_every_group_of_a_quarterly_panel_is_drawn_largest_first(forecast):
    groups = [f"region {number}" for number in range(14)]
    results = forecast(["base"], groups, past=["2023Q3", "2023Q4"], future=["2024Q1"])
    found = [chart for chart in charts(results) if chart.name.startswith("forecast-groups")]
    assert [panel.title for chart in found for panel in chart.panels] == groups[::-1]
    assert "2024Q1" in words(found[-1].figure())


def test_bars_join_exactly_the_ranks_within_the_critical_difference():
    ranks = np.sort(np.random.default_rng(2).uniform(1, 20, 20))
    bars = cliques(ranks, 3.0)
    for a, b in combinations(range(20), 2):
        assert any(first <= a and b <= last for first, last in bars) == (ranks[b] - ranks[a] <= 3)


def test_a_network_is_drawn_with_or_without_arcs(bench):
    results = bench(classes=("low", "high"))
    assert {"gdp", "coal", "waste", "75%"} <= set(words(drawn(results, "network")))
    del results.tables["arcs"]
    assert {"gdp", "coal", "waste"} <= set(words(drawn(results, "network")))


@pytest.mark.parametrize("seed", range(4))
def test_a_graph_has_parents_above_children_and_no_overlap(seed):
    rng = np.random.default_rng(seed)
    names = [f"因素{number}" * rng.integers(1, 4) for number in range(12)]
    arcs = {pair: 0.5 for pair in combinations(names, 2) if rng.random() < 0.2}
    panel = Panel(lambda plot: draw_graph(dict.fromkeys(names, ACTUAL), arcs, plot))
    (ax,) = Chart("graph", "", "", [panel]).figure(ONE_COLUMN).axes
    nodes = [patch.get_bbox() for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    boxes = dict(zip(names, nodes, strict=True))
    assert ax.yaxis_inverted()
    assert all(boxes[parent].y1 < boxes[child].y0 for parent, child in arcs)
    assert all(box.x0 >= 0 and box.x1 <= ax.get_xlim()[1] for box in nodes)
    assert not any(a.overlaps(b) for a, b in combinations(nodes, 2))
