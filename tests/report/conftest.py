"""Made-up results of any shape and size, far quicker to build than to run."""

import numpy as np
import pandas as pd
import pytest
from support import run_record

from harness.results import Results


def _run(classes, target, features, **protocol):
    dataset = {"target": target, "group": "region", "features": list(features), "breaks": [2020]}
    dataset |= {"unit": "tonnes", "units": {target: "tonnes"}}
    dataset |= {"classes": classes and list(classes), "positive": classes and classes[1]}
    task = "classification" if classes else "regression"
    metric = "mae" if task == "regression" else "accuracy"
    ties = {"level": 0.9, "units": 8, "unit": "years", "method": "Ties were tested."}
    run = run_record(dataset=dataset, protocol={"metric": metric, **protocol})
    return run | {"task": task, "ties": ties}


def _product(**columns):
    return pd.MultiIndex.from_product(columns.values(), names=columns).to_frame(index=False)


def _bench(
    models=("svr", "rf", "ridge", "naive"),
    groups=(None,),
    periods=range(2016, 2024),
    features=("gdp", "coal"),
    target="waste",
    classes=None,
    **protocol,
):
    """Each model is noisier than the one before, and the last is a baseline."""
    rng, models = np.random.default_rng(0), list(models)
    rows = _product(group=groups, time=periods)
    rows = rows.assign(fold=0, row=rows.index, step=1, seed=0)
    truth = 1000 + 40 * rows.index.to_numpy() + rng.normal(0, 60, len(rows))
    parts, scores = [], []
    for place, model in enumerate(models):
        actual, predicted = truth, truth + rng.normal(0, 20 + 15 * place, len(rows))
        error = np.abs(actual - predicted).mean()
        score = {"mae": error, "mae_low": 0.7 * error, "mae_high": 1.4 * error, "mape": error / 1e3}
        extra = {}
        if classes:
            chance = np.clip((predicted - truth.mean()) / np.ptp(truth) + 0.5, 0, 1)
            actual, predicted = (np.take(classes, v > truth.mean()) for v in (actual, predicted))
            extra = {f"p_{classes[0]}": 1 - chance, f"p_{classes[1]}": chance}
            score = {"accuracy": (actual == predicted).mean()}
        parts.append(rows.assign(model=model, actual=actual, predicted=predicted, **extra))
        scores.append(score)
    board = pd.DataFrame(scores).assign(
        model=models,
        status="ok",
        reason="",
        family=["optuna"] * (len(models) - 1) + ["baseline"],
        tuner="tpe",
        knew="true drivers",
        summary=[f"what {model} does" for model in models],
        budget=30,
        evaluations=[240] * (len(models) - 1) + [0],
        seeds=1,
        leaking=protocol.get("leaking", False),
        tied_with_best=np.arange(len(models)) < 2,
    )
    trials = _product(model=models[:-1], seed=[0], fold=range(8), trial=range(30))
    importance = _product(model=models[:-1], feature=features)
    tables = {
        "leaderboard": board,
        "predictions": pd.concat(parts, ignore_index=True),
        "trials": trials.assign(loss=rng.gamma(9, 9, len(trials))),
        "importance": importance.assign(importance=rng.normal(20, 20, len(importance))),
        "selection": pd.DataFrame({"feature": features, "grade": 0.8, "kept": 0.75}),
    }
    if len(groups) > 1:
        scored = _product(model=models, group=groups)
        tables["groups"] = scored.assign(**{next(iter(scores[0])): 500.0 + scored.index})
    if classes:
        cells = tables["predictions"].groupby(["model", "actual", "predicted"])
        tables["confusion"] = cells.size().reset_index(name="count")
        arcs = {"parent": features, "child": [*features[1:], target], "stability": 0.75}
        tables["arcs"] = pd.DataFrame({"model": models[0], **arcs, "final": True})
        tables["factors"] = _product(model=models[:1], feature=features, relation=["direct"])
        tables["probabilities"] = _product(
            model=models[:1], variable=[target], state=classes, given=[f"{features[-1]}: low"]
        ).assign(probability=[0.25, 0.75])
    run = _run(classes, target, features, **protocol)
    return Results(run, tables, [f"{models[0]} is best at {target}."])


def _forecast(
    scenarios=("low", "high"), groups=(None,), past=range(2012, 2024), future=(2024, 2025)
):
    results = _bench(groups=groups)
    history = _product(group=groups, time=past)
    rows = _product(scenario=scenarios, group=groups, time=future)
    middle = 200.0 + rows.index
    results.run["command"] = "forecast"
    results.run["expected_mape"] = 0.071
    results.run["forecast"] = {"model": "svr", "expected_mape": dict.fromkeys(scenarios, 0.071)}
    results.tables["history"] = history.assign(actual=100.0 + history.index)
    results.tables["forecast"] = rows.assign(
        forecast=middle, lower=0.9 * middle, upper=1.1 * middle, model="svr"
    )
    stretches = _product(scenario=scenarios, group=groups, feature=["gdp"], start=future)
    results.tables["assumptions"] = stretches.assign(
        source="rates",
        end=stretches["start"],
        rate=np.where(stretches["start"] == future[0], 0.06125, 0.04),
        value=1000.0 + stretches.index,
    )
    return results


@pytest.fixture(scope="session")
def bench():
    return _bench


@pytest.fixture(scope="session")
def forecast():
    return _forecast


@pytest.fixture(scope="session")
def names():
    return ("<script>alert(1)</script>", "=1+1", "a_b & 5%")


@pytest.fixture(scope="session")
def awkward(names):
    """Results whose columns, groups, classes and scenarios look like markup and formulas."""
    return {
        "regression": _bench(groups=names, features=names, target=names[0]),
        "classes": _bench(names, names, features=names[1:], target=names[0], classes=names[:2]),
        "forecast": _forecast(scenarios=names, groups=names),
    }
