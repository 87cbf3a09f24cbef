"""A Bayesian network's graph, in layers, with parents above their children."""

from collections.abc import Mapping, Sequence
from functools import partial
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean

import numpy as np
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from harness.messages import Message
from harness.outputs.figures.chart import Chart, Panel
from harness.outputs.figures.plot import BLUE, GREEN, GREY, MUTED, ORANGE, Plot, Style
from harness.outputs.figures.text import fitted, text_width
from harness.outputs.tables import cell
from harness.results import Results

Arc = tuple[str, str]
Slot = str | tuple[Arc, int]  # a node, or the place where a long arc passes through a layer

NODE_HEIGHT, LAYER, WIDEST_NAME, MARGIN = 26, 66, 120, 14  # points
LOOSE_PER_ROW = 3  # of the nodes without arcs
_OUTLINES = {
    "target": Style(ORANGE, weight=2.4),
    "direct": Style(BLUE),
    "indirect": Style(GREEN, dashes=(0, (4, 1.6))),
    "unrelated": Style(GREY, dashes=(0, (1, 1.4))),
}


def graphs(results: Results, models: list[str]) -> list[Chart]:
    factors, arcs = results.table("factors"), results.table("arcs")
    if factors.empty:
        return []
    panels = []
    for model, own in factors.groupby("model", sort=False):
        final = arcs if arcs.empty else arcs[(arcs["model"] == model) & arcs["final"]]
        weights = {(str(a.parent), str(a.child)): a.stability for a in final.itertuples()}
        nodes = {str(row.feature): _OUTLINES[row.relation] for row in own.itertuples()}
        # The one node that is no factor is the target.
        targets = [node for arc in weights for node in arc if node not in nodes]
        nodes[targets[0] if targets else results.run["dataset"]["target"]] = _OUTLINES["target"]
        panels.append(Panel(partial(draw_graph, nodes, weights), str(model)))
    caption = Message(
        "The graph was learnt from all rows. An arrow's label is the share of folds that found it "
        "too. A dashed arrow was found in fewer than half. Arrows show dependence, not cause."
    )
    legend = {cell(results, "relation", name): style for name, style in _OUTLINES.items()}
    crowded = factors["feature"].nunique() > 8
    title = Message("Learnt graphs")
    return [Chart("network", title, caption, panels, legend, crowded, 1 if crowded else 2)]


def draw_graph(nodes: Mapping[str, Style], weights: Mapping[Arc, float], plot: Plot) -> None:
    """Nodes in their outlines, and arcs labelled with their weights (0 to 1)."""
    depth, routes = _routes(list(weights))
    links: dict[Slot, set[Slot]] = {slot: set() for slot in [*depth, *nodes]}
    for upper, lower in (pair for route in routes.values() for pair in pairwise(route)):
        links[upper].add(lower)
        links[lower].add(upper)
    layers = _untangled(depth, links)
    levels = [NODE_HEIGHT / 2 + LAYER * index for index in range(len(layers))]
    loose: list[Slot] = [node for node in nodes if node not in depth]
    for start in range(0, len(loose), LOOSE_PER_ROW):
        layers.append(loose[start : start + LOOSE_PER_ROW])
        levels.append(levels[-1] + NODE_HEIGHT + MARGIN if levels else NODE_HEIGHT / 2)
    names = dict(zip(nodes, fitted(list(nodes), WIDEST_NAME, plot.size, 2), strict=True))
    sizes = dict.fromkeys(links, 4.0) | {n: text_width(names[n], plot.size) + 12 for n in nodes}
    room = plot.width - 2 * plot.size
    width = max(room, *(sum(sizes[slot] + MARGIN for slot in layer) for layer in layers))
    across = _across(layers, links, sizes, width)
    centres = {s: (across[s], y) for layer, y in zip(layers, levels, strict=True) for s in layer}
    ax = plot.ax
    write = partial(ax.text, size=plot.size * room / width, ha="center", va="center")
    for arc, route in routes.items():
        points = _path(route, centres, routes, sizes)
        ax.add_patch(_arrow(points, weights[arc]))
        backing = {"fc": "white", "lw": 0, "pad": 0.8}
        x, y = np.mean(points[:2], axis=0)
        write(x, y, f"{weights[arc]:.0%}", color=MUTED, bbox=backing)
    for node, style in nodes.items():
        (x, y), size = centres[node], (sizes[node], NODE_HEIGHT)
        look = {"fc": (style.colour, 0.12), "ec": style.colour, "ls": style.dashes}
        corner, shape = (x - size[0] / 2, y - size[1] / 2), "round,pad=0,rounding_size=4"
        ax.add_patch(FancyBboxPatch(corner, *size, shape, lw=style.weight, **look))
        write(x, y, names[node])
    ax.set(xlim=(0, width), ylim=(levels[-1] + NODE_HEIGHT / 2 + 2, -2))
    ax.set_axis_off()
    plot.height = (levels[-1] + NODE_HEIGHT / 2 + 4) * room / width


def _routes(arcs: Sequence[Arc]) -> tuple[dict[Slot, int], dict[Arc, list[Slot]]]:
    """Every slot's layer, and the slots that each arc runs through, so that it crosses no node."""
    parents: dict[str, list[str]] = {}
    for parent, child in arcs:
        parents.setdefault(child, []).append(parent)
    depth: dict[Slot, int] = {}
    for node in TopologicalSorter(parents).static_order():
        depth[node] = max((depth[parent] + 1 for parent in parents.get(node, ())), default=0)
    for root in {parent for parent, _ in arcs} - set(parents):
        depth[root] = min(depth[child] for parent, child in arcs if parent == root) - 1
    routes: dict[Arc, list[Slot]] = {}
    for arc in arcs:
        passes = [(arc, layer) for layer in range(depth[arc[0]] + 1, depth[arc[1]])]
        depth.update({slot: slot[1] for slot in passes})
        routes[arc] = [arc[0], *passes, arc[1]]
    return depth, routes


def _untangled(depth: dict[Slot, int], links: dict[Slot, set[Slot]]) -> list[list[Slot]]:
    """Order each layer by the mean place of its neighbours, sweeping down and up."""
    layers = [[s for s in depth if depth[s] == layer] for layer in sorted(set(depth.values()))]
    for sweep in (layers, layers[::-1]) * 2 + (layers,):
        for fixed, free in pairwise(sweep):
            places = {slot: (index + 0.5) / len(fixed) for index, slot in enumerate(fixed)}
            pull = {
                slot: fmean(
                    [places[s] for s in links[slot] if s in places] or [(i + 0.5) / len(free)]
                )
                for i, slot in enumerate(free)
            }
            free.sort(key=pull.__getitem__)
    return layers


def _across(
    layers: list[list[Slot]], links: dict[Slot, set[Slot]], sizes: dict[Slot, float], width: float
) -> dict[Slot, float]:
    """Draw slots towards their neighbours, so that arcs run straight, without overlapping."""
    x = dict.fromkeys(links, width / 2)
    for layer in (layers + layers[::-1]) * 3:
        room = np.array([sizes[slot] + MARGIN for slot in layer])
        packed = room.cumsum() - room / 2
        wanted = [fmean([x[other] for other in links[slot]] or [width / 2]) for slot in layer]
        shift = wanted - packed
        # Slots keep their order and room as long as their shifts do not decrease.
        rising = (np.maximum.accumulate(shift) + np.minimum.accumulate(shift[::-1])[::-1]) / 2
        x.update(zip(layer, packed + np.clip(rising, 0, width - room.sum()), strict=True))
    return x


def _path(
    route: list[Slot],
    centres: dict[Slot, tuple[float, float]],
    routes: dict[Arc, list[Slot]],
    sizes: dict[Slot, float],
) -> list[tuple[float, float]]:
    """Where an arc enters and leaves each layer. Arcs that share a node spread along its edge."""

    def port(end: int, next_to_it: int) -> float:
        node = route[end]
        sharing = sorted(centres[r[next_to_it]][0] for r in routes.values() if r[end] == node)
        share = (sharing.index(centres[route[next_to_it]][0]) + 1) / (len(sharing) + 1)
        return centres[node][0] + (share - 0.5) * sizes[node]

    half = NODE_HEIGHT / 2
    passes = [(centres[s][0], centres[s][1] + side) for s in route[1:-1] for side in (-half, half)]
    start, end = centres[route[0]][1] + half, centres[route[-1]][1] - half
    return [(port(0, 1), start), *passes, (port(-1, -2), end)]


def _arrow(points: list[tuple[float, float]], weight: float) -> FancyArrowPatch:
    corners = [points[0]]
    for (x0, y0), (x1, y1) in pairwise(points):
        corners += [(x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]
    return FancyArrowPatch(
        path=Path(corners, [Path.MOVETO] + [Path.CURVE4] * (len(corners) - 1)),
        arrowstyle="-|>",
        mutation_scale=8,
        color=MUTED,
        linewidth=0.6 + 1.1 * weight,
        linestyle=(0, (3, 2)) if weight < 0.5 else "-",
    )
