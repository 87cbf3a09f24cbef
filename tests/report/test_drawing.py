from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from harness.outputs.report.drawing.axes import linear, logarithmic
from harness.outputs.report.drawing.canvas import shorten, text_width
from harness.outputs.report.drawing.graph import NODE_HEIGHT, graph
from harness.outputs.report.figures.predictions import roc_curve
from harness.outputs.report.figures.studies import cliques


def test_axes_cover_their_values_with_ticks_that_read_true():
    rng = np.random.default_rng(0)
    for _ in range(300):
        scale = 10.0 ** rng.integers(-9, 14)
        values = scale * (rng.choice([0, 1, -30, 1000]) + rng.normal(size=3))
        for axis in (linear(values), logarithmic(np.abs(values))):
            covered = np.abs(values) if axis.log or axis.low >= 0 else values
            assert axis.low <= covered.min() and covered.max() <= axis.high
            assert 2 <= len(axis.ticks) <= 13
            labelled = [float(label.replace(",", "")) for label in axis.ticks.values()]
            assert labelled == pytest.approx(list(axis.ticks), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "stem", ["一般工业固体废物产生量与综合利用量之比", "a_very_long_column_name" * 9]
)
def test_long_labels_fit_and_stay_distinct(stem):
    first, second = (shorten(f"{stem}{end}", 120) for end in "12")
    assert first != second
    assert text_width(first) <= 120


def test_the_roc_curve_encloses_the_share_of_rightly_ordered_pairs():
    rng = np.random.default_rng(1)
    positive = rng.random(200) < 0.3
    scores = np.round(positive + rng.normal(size=200), 1)
    gaps = scores[positive][:, None] - scores[~positive]
    curve = roc_curve(positive, scores)
    assert np.trapezoid(curve[:, 1], curve[:, 0]) == pytest.approx((np.sign(gaps).mean() + 1) / 2)


def test_bars_join_exactly_the_ranks_within_the_critical_difference():
    ranks = np.sort(np.random.default_rng(2).uniform(1, 20, 20))
    bars = cliques(ranks, 3.0)
    for a, b in combinations(range(20), 2):
        assert any(first <= a and b <= last for first, last in bars) == (ranks[b] - ranks[a] <= 3)


@pytest.mark.parametrize("seed", range(8))
def test_a_graph_has_parents_above_children_and_no_overlap(seed):
    rng = np.random.default_rng(seed)
    names = [f"因素{number}" * rng.integers(1, 4) for number in range(12)]
    arcs = {pair: 0.5 for pair in combinations(names, 2) if rng.random() < 0.2}
    canvas = graph(dict.fromkeys(names, "#000000"), arcs, "bn")
    rectangles = ElementTree.fromstring(canvas.svg()).findall("{*}rect[@stroke]")
    boxes = [[float(box.get(side)) for side in ("x", "y", "width")] for box in rectangles]
    top = {name: box[1] for name, box in zip(names, boxes, strict=True)}
    assert all(top[parent] < top[child] for parent, child in arcs)
    assert all(x >= 0 and x + width <= canvas.width for x, _, width in boxes)
    for (x0, y0, w0), (x1, y1, w1) in combinations(boxes, 2):
        assert abs(y0 - y1) > NODE_HEIGHT or x0 + w0 < x1 or x1 + w1 < x0
