"""A directed acyclic graph in layers, parents above their children."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean

import numpy as np

from harness.outputs.report.drawing.canvas import FULL, HALF, INK, MUTED, Canvas, text_width, tint
from harness.outputs.report.drawing.plot import heading

Arc = tuple[str, str]
Slot = str | tuple[Arc, int]  # a node, or the place where a long arc passes through a layer

NODE_HEIGHT, LAYER, WIDEST_NODE, MARGIN = 28, 84, 200, 24  # pixels
LOOSE_PER_ROW = 3  # of the nodes without arcs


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


def _slot_width(slot: Slot) -> float:
    return min(text_width(slot) + 20, WIDEST_NODE) if isinstance(slot, str) else 12


def _across(
    layers: list[list[Slot]], links: dict[Slot, set[Slot]], width: float
) -> dict[Slot, float]:
    """Draw slots towards their neighbours, so that arcs run straight, without overlapping."""
    x = dict.fromkeys(links, width / 2)
    for layer in (layers + layers[::-1]) * 3:
        room = np.array([_slot_width(slot) + MARGIN for slot in layer])
        packed = room.cumsum() - room / 2
        wanted = [fmean([x[other] for other in links[slot]] or [width / 2]) for slot in layer]
        shift = wanted - packed
        # Slots keep their order and room as long as their shifts do not decrease.
        rising = (np.maximum.accumulate(shift) + np.minimum.accumulate(shift[::-1])[::-1]) / 2
        x.update(zip(layer, packed + np.clip(rising, 0, width - room.sum()), strict=True))
    return x


def graph(colours: Mapping[str, str], weights: Mapping[Arc, float], title: str) -> Canvas:
    """Nodes in their colours, and arcs labelled with their weights (0 to 1)."""
    depth, routes = _routes(list(weights))
    links: dict[Slot, set[Slot]] = {slot: set() for slot in [*depth, *colours]}
    for upper, lower in (pair for route in routes.values() for pair in pairwise(route)):
        links[upper].add(lower)
        links[lower].add(upper)
    layers = _untangled(depth, links)
    levels = [46.0 + LAYER * index for index in range(len(layers))]
    loose: list[Slot] = [node for node in colours if node not in depth]
    for start in range(0, len(loose), LOOSE_PER_ROW):
        layers.append(loose[start : start + LOOSE_PER_ROW])
        levels.append(levels[-1] + NODE_HEIGHT + 16 if levels else 46)
    needed = max(sum(_slot_width(slot) + MARGIN for slot in layer) for layer in layers)
    canvas = Canvas(HALF if needed <= HALF else max(needed + 1, FULL), levels[-1] + NODE_HEIGHT)
    heading(canvas, title)
    across = _across(layers, links, canvas.width)
    centres = {s: (across[s], y) for layer, y in zip(layers, levels, strict=True) for s in layer}
    paths = {arc: _path(route, centres, routes) for arc, route in routes.items()}
    for arc, points in paths.items():
        _arrow(canvas, points, weights[arc])
    for arc, points in paths.items():
        x, y = ((a + b) / 2 for a, b in zip(points[0], points[1], strict=True))
        canvas.box(x - 15, y - 7, (30, 14), "#fff", rx=7, fill_opacity=0.9)
        canvas.text(x, y, f"{weights[arc]:.0%}", "middle", MUTED, font_size=10.5)
    for node, colour in colours.items():
        (x, y), width = centres[node], _slot_width(node)
        size = width, NODE_HEIGHT
        canvas.box(x - width / 2, y - size[1] / 2, size, tint(colour, 0.14), rx=6, stroke=colour)
        canvas.text(x, y, node, "middle", INK, room=WIDEST_NODE - 20)
    return canvas


def _path(
    route: list[Slot], centres: dict[Slot, tuple[float, float]], routes: dict[Arc, list[Slot]]
) -> list[tuple[float, float]]:
    """Where an arc enters and leaves each layer. Arcs that share a node spread along its edge."""

    def port(end: int, next_to_it: int) -> float:
        node = route[end]
        sharing = sorted(centres[r[next_to_it]][0] for r in routes.values() if r[end] == node)
        share = (sharing.index(centres[route[next_to_it]][0]) + 1) / (len(sharing) + 1)
        return centres[node][0] + (share - 0.5) * _slot_width(node)

    half = NODE_HEIGHT / 2
    passes = [(centres[s][0], centres[s][1] + side) for s in route[1:-1] for side in (-half, half)]
    start, end = centres[route[0]][1] + half, centres[route[-1]][1] - half
    return [(port(0, 1), start), *passes, (port(-1, -2), end - 7)]


def _arrow(canvas: Canvas, points: list[tuple[float, float]], weight: float) -> None:
    curves = "".join(
        f"C{x0:.1f} {(y0 + y1) / 2:.1f} {x1:.1f} {(y0 + y1) / 2:.1f} {x1:.1f} {y1:.1f}"
        for (x0, y0), (x1, y1) in pairwise(points)
    )
    canvas.add(
        "path",
        d=f"M{points[0][0]:.1f} {points[0][1]:.1f}{curves}",
        fill="none",
        stroke=MUTED,
        stroke_width=0.8 + 1.6 * weight,
        stroke_dasharray="4 3" if weight < 0.5 else None,
    )
    x, y = points[-1]
    canvas.area((x - 4.5, x + 4.5, x), (y - 1, y - 1, y + 7), MUTED)
