"""Neural networks, in PyTorch. Only these adapters are imported until one is fitted."""

from dataclasses import replace

from harness.messages import Message
from harness.models.adapter import Lazy, Lineage, Model, Shape, Tags
from harness.tuning.space import Float, Int, Params, Space

REGRESSOR = Lazy("harness.models.networks.estimators.NetworkRegressor")
CLASSIFIER = Lazy("harness.models.networks.estimators.NetworkClassifier")
DECAY = Float(1e-3, 10, log=True)
NETWORK_TUNE_ROWS = 3000
SYNONYMS = {
    "learning_rate": "rate",
    "lr": "rate",
    "units": "hidden",
    "hidden_size": "hidden",
    "num_layers": "layers",
    "weight_decay": "decay",
}


def _decay(shape: Shape) -> float:
    """Firm where ten rows must pin down twenty weights, and fading as the rows grow."""
    return max(min(1.0, 20 / shape.rows), 0.01)


def _units(shape: Shape, least: int, most: int) -> int:
    return min(max(round(shape.rows**0.5 / 2), least), most)


def _bp_defaults(shape: Shape) -> Params:
    return {"hidden": _units(shape, 3, 16), "decay": _decay(shape)}


def _mlp_defaults(shape: Shape) -> Params:
    """Absolute errors and log losses need no estimate of the noise, so one decay suits all."""
    return {"hidden": _units(shape, 8, 16), "decay": 1.0, "members": 3, "robust": True}


def _hidden_and_decay(most: int) -> Space:
    return {"hidden": Int(1, most), "decay": DECAY}


def _recurrent_space(shape: Shape) -> Space:
    return {
        "window": Int(1, min(max(shape.rows // 4, 1), 12)),
        "hidden": Int(2, 32, log=True),
        "rate": Float(0.003, 0.1, log=True),
        "decay": Float(0.01, 30, log=True),
    }


def _recurrent(cell: str, summary: str) -> Model:
    return Model(
        cell,
        Lazy("harness.models.networks.recurrent.Recurrent"),
        space=_recurrent_space,
        defaults=lambda shape: {"cell": cell, "hidden": _units(shape, 8, 16)},
        summary=summary,
        tuner="none",
        series=True,
        tune_rows=NETWORK_TUNE_ROWS,
        lineage=Lineage(complexity=5),
        tags=Tags(
            needs_features=False,
            unordered=True,
            cost=30,
            synonyms=SYNONYMS | {"batch_size": "batch"},
        ),
    )


bp = Model(
    "bp",
    REGRESSOR,
    CLASSIFIER,
    space=_hidden_and_decay(20),
    defaults=_bp_defaults,
    summary=Message("a network with one tanh layer"),
    tuner="none",
    tune_rows=NETWORK_TUNE_ROWS,
    lineage=Lineage(start="none", aliases=("bpnn", "ann", "bp-ann", "nn"), complexity=4),
    tags=Tags(cost=15, synonyms=SYNONYMS),
)
ssa_bp = replace(
    bp,
    name="ssa-bp",
    defaults=lambda shape: _bp_defaults(shape) | {"start": "ssa"},
    summary=Message("bp, trained from the weights that a sparrow search found"),
    lineage=Lineage("metaheuristic", base="bp", start="ssa", aliases=("ssa-bpnn",), complexity=5),
    tags=Tags(cost=25, synonyms=SYNONYMS),
)
mlp = replace(
    bp,
    name="mlp",
    space=_hidden_and_decay(48),
    defaults=_mlp_defaults,
    summary=Message("the mean of three one-layer networks with a robust loss"),
    lineage=Lineage(start="none", aliases=("mlpnn",), complexity=4),
    tags=Tags(cost=40, synonyms=SYNONYMS),
)
deep_mlp = replace(
    mlp,
    name="deep-mlp",
    space={**_hidden_and_decay(48), "layers": Int(2, 4)},
    defaults=lambda shape: _mlp_defaults(shape) | {"layers": 3, "trainer": "scg", "epochs": 500},
    summary=Message("mlp with three hidden layers"),
    lineage=Lineage(start="none", aliases=("dnn",), complexity=4),
    tags=Tags(cost=80, synonyms=SYNONYMS),
)
gm_mlp = Model(
    "gm-mlp",
    Lazy("harness.models.networks.estimators.GreyMLP"),
    space=_hidden_and_decay(12),
    summary=Message("a sigmoid network on the drivers' GM(1,1) curves"),
    tuner="none",
    lineage=Lineage("grey", start="none", aliases=("gm(1,1)-mlp",), complexity=5),
    series=True,
    drivers="forecast",
    raw=True,
    tags=Tags(cost=20, synonyms=SYNONYMS),
)
elm = Model(
    "elm",
    Lazy("harness.models.networks.estimators.ELM"),
    Lazy("harness.models.networks.estimators.ELMClassifier"),
    space={"hidden": Int(5, 200, log=True), "alpha": Float(1e-4, 100, log=True)},
    defaults=lambda shape: {"hidden": min(max(round(2 * shape.rows**0.5), 10), 100)},
    summary=Message("extreme learning machine: ridge regression on a random sigmoid layer"),
    tuner="none",
    tune_rows=NETWORK_TUNE_ROWS,
    lineage=Lineage(start="none", aliases=("relm", "extreme-learning-machine"), complexity=4),
    tags=Tags(cost=5, synonyms={"units": "hidden", "hidden_size": "hidden"}),
)
lstm = _recurrent("lstm", Message("long short-term memory network over the latest periods"))
gru = _recurrent("gru", Message("gated recurrent network over the latest periods"))
