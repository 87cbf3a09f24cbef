"""A Bayesian network's graph."""

from harness.outputs.report.drawing.canvas import BLUE, GREEN, GREY, ORANGE
from harness.outputs.report.drawing.figure import Figure, key
from harness.outputs.report.drawing.graph import graph
from harness.results import Results

_COLOURS = {"target": ORANGE, "direct": BLUE, "indirect": GREEN, "unrelated": GREY}


def graphs(results: Results) -> list[Figure]:
    factors, arcs = results.table("factors"), results.table("arcs")
    if factors.empty:
        return []
    panels = []
    for model, own in factors.groupby("model", sort=False):
        final = arcs if arcs.empty else arcs[(arcs["model"] == model) & arcs["final"]]
        weights = {(str(a.parent), str(a.child)): a.stability for a in final.itertuples()}
        colours = {str(row.feature): _COLOURS[row.relation] for row in own.itertuples()}
        # The one node that is no factor is the target.
        targets = [node for arc in weights for node in arc if node not in colours]
        colours[targets[0] if targets else str(results.run["dataset"]["target"])] = ORANGE
        panels.append(graph(colours, weights, str(model)))
    caption = (
        "Learnt from all rows. An arc's label is the share of folds that found it too; a dashed "
        "arc was found in fewer than half. Arcs show dependence, not cause."
    )
    legend = [key(relation, colour, "dot") for relation, colour in _COLOURS.items()]
    return [Figure("network", "Learnt graphs", caption, panels, legend)]
