"""From evidence to a forecast: the members' weights, the elasticities and the interval.

Two small networks make these choices, one for a series and one for each of its drivers. Their
coefficients are in blend.json, which benchmarks/train_ensemble.py writes. That script passes
`torch` as `xp`, so that training differentiates this very code; a forecast needs only numpy.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from harness.models.ensemble.elasticities import near_data
from harness.models.ensemble.members import FILTERS, FURTHEST, OTHERS, VIEWS

Arrays = dict[str, Any]  # of numpy or of torch

MEASURES = 14  # of each member's errors: its own seven, and the panel's
# What the series network puts out, in order.
OUTPUTS = {"filters": len(FILTERS), "views": VIEWS, "others": OTHERS, "trust": MEASURES, "width": 6}
AGREEMENT_STEP = 3.0  # members that disagree with the rest this far ahead lose weight
WIDEST = 4.0  # in logs


@cache
def coefficients() -> Arrays:
    stored = json.loads(files(__package__).joinpath("blend.json").read_bytes())
    return {name: np.array(values) for name, values in stored.items()}


def choose(learnt: Arrays, evidence: Arrays, xp: Any = np) -> Arrays:
    """Everything that does not depend on the future. `evidence` also holds the members' `probe`."""
    raw, ends = _network(learnt, "series", evidence["clues"], xp), np.cumsum([*OUTPUTS.values()])
    out = {name: raw[:, end - size : end] for (name, size), end in zip(OUTPUTS.items(), ends)}  # noqa: B905
    filtered = (out["filters"][:, None] + out["views"][..., None]).reshape(len(raw), -1)
    filtered = filtered - (evidence["errors"] * (out["trust"] + 0.4)[:, None]).sum(-1)
    weights = _softmax(xp.concatenate([filtered, out["others"]], axis=1) + learnt["members"], xp)
    # One step from the weighted mean towards the weighted median.
    apart = abs(evidence["probe"] - (weights * evidence["probe"]).sum(1)[:, None])
    weights = weights / (apart + 0.5 * (weights * apart).sum(1)[:, None] + 1e-6)

    shares = _softmax(_network(learnt, "driver", evidence["driver_clues"], xp), xp)
    deviation = xp.sqrt(xp.einsum("sdd->sd", evidence["covariance"]) + 1e-18)
    centre, blended = evidence["centre"], (shares * evidence["estimates"]).sum(-1)
    elasticities = near_data(blended, centre, deviation)
    weights = weights / weights.sum(1)[:, None]
    return {
        "weights": weights,
        "elasticities": xp.maximum(elasticities, evidence["lowest"]),
        "certainty": centre**2 / (centre**2 + 9 * deviation**2),
        "deviation": deviation,
        "width": out["width"] + 3 * weights @ learnt["widths"],
    } | {name: evidence[name] for name in ("covariance", "scale", "size", "moves", "working")}


def usual_paths(choice: Arrays, paths: Any) -> Any:
    """The blend of the members: for the target's unexplained part, and for each driver."""
    return (choice["weights"][:, None, None] @ paths)[:, :, 0]


def project(choice: Arrays, paths: Any, surprises: Any, steps: Any, xp: Any = np) -> list[Any]:
    """The target's level, and how far below and above it the 10% and 90% points lie.

    `paths` are the members', and `surprises` how far each driver is from its usual path.
    """
    weights, scale = choice["weights"][:, None], choice["scale"][:, None]
    blended, moves = usual_paths(choice, paths), choice["moves"][:, None]
    usual = blended[:, 0] + (choice["working"][..., None] * blended[:, 1:]).sum(1)
    effects = choice["elasticities"][..., None] * surprises
    sure = (choice["certainty"][..., None] * effects).sum(1)
    # An effect that the data have not shown may not go far beyond the target's own past moves.
    limit = 4 * (choice["size"][:, None] + 0.03) * steps**0.75
    guessed = usual + limit * xp.tanh((effects.sum(1) - sure) / limit)
    furthest = 2 * FURTHEST * xp.sqrt(steps)
    level = moves * guessed + xp.clip(sure, -furthest, furthest)

    disagreement = (weights @ (paths[:, 0] - (moves * blended[:, 0])[:, None]) ** 2)[:, 0]
    doubt = abs((surprises * (choice["covariance"] @ surprises)).sum(1))
    widths = []
    for side in (0, 3):
        size, growth, heed = (choice["width"][:, side + at, None] for at in range(3))
        own = scale * xp.exp(size + 0.4) * steps ** (0.7 + 0.7 * xp.tanh(growth / 2))
        width = xp.sqrt(own**2 + xp.exp(heed - 1) * disagreement + doubt)
        widths.append(WIDEST * xp.tanh(width / WIDEST))
    return [level, *widths]


def _network(learnt: Arrays, name: str, clues: Any, xp: Any) -> Any:
    """One hidden layer of SiLU units."""
    hidden = clues @ learnt[f"{name} in"] + learnt[f"{name} in bias"]
    hidden = hidden * (1 + xp.tanh(hidden / 2)) / 2
    return hidden @ learnt[f"{name} out"] + learnt[f"{name} out bias"]


def _softmax(scores: Any, xp: Any) -> Any:
    weights = xp.exp(scores - xp.amax(scores, -1)[..., None])
    return weights / weights.sum(-1)[..., None]
