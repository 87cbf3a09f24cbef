"""Simulates the tests, the intervals and the winner's luck. Prints the tables of docs/verdicts.md.

A scenario draws the predictions of some models. The first is watched, and `worse` multiplies its
errors. With `worse` at 1, every model has the same expected loss.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from harness.analysis.evidence import Evidence
from harness.analysis.intervals import uncertainty
from harness.analysis.significance import Friedman
from harness.protocol.metrics import METRICS, Scored

Random = np.random.Generator
Scenario = Callable[[Random, int, float], Evidence]  # from the number of models, and `worse`
Noise = Callable[[Random, tuple[int, ...]], np.ndarray]  # its mean absolute value is 1
ALPHA, MANY, RUNS = 0.1, 10, 400


def normal(rng: Random, shape: tuple[int, ...]) -> np.ndarray:
    return rng.normal(size=shape) / np.sqrt(2 / np.pi)


def heavy(rng: Random, shape: tuple[int, ...]) -> np.ndarray:
    return rng.standard_t(3, shape) / (2 * np.sqrt(3) / np.pi)


def hard_periods(rng: Random, shape: tuple[int, ...]) -> np.ndarray:
    return normal(rng, shape) * rng.lognormal(-0.5, 1, (shape[0], 1))


def steadier(rng: Random, shape: tuple[int, ...]) -> np.ndarray:
    """The watched model's errors vary much less than its rivals'."""
    return 1 + np.linspace(0.2, 1, shape[1]) * (np.abs(normal(rng, shape)) - 1)


def evidence_of(layout: dict[str, np.ndarray], scored: Scored, metric: str, cv: str) -> Evidence:
    """`scored` has one model after another, each with the rows of `layout`."""
    rows = len(layout["fold"])
    models = len(scored.actual) // rows
    place = np.argsort(
        [
            METRICS[metric].loss(METRICS[metric].score(scored[at * rows : (at + 1) * rows]))
            for at in range(models)
        ]
    )
    frame = pd.DataFrame({name: np.tile(values, models) for name, values in layout.items()})
    model = np.argsort(place).repeat(rows)
    names = list(map(str, place))
    return Evidence(names, frame.assign(seed=0), model, scored, METRICS[metric], cv, ALPHA)


def of_errors(
    layout: dict[str, np.ndarray], errors: np.ndarray, worse: float, cv: str, metric: str = "mae"
) -> Evidence:
    errors = errors * np.r_[worse, np.ones(errors.shape[1] - 1)]
    return evidence_of(layout, Scored(np.zeros(errors.size), errors.T.ravel()), metric, cv)


def rolling(
    origins: int,
    steps: int = 1,
    noise: Noise = normal,
    walk: bool = False,
    metric: str = "mae",
    ragged: bool = False,
) -> Scenario:
    """An error belongs to its period or, in a walk, adds up from the origin.

    Ragged origins are those of a forecast's backtest: none looks past the last origin's period.
    """
    fold, step = np.indices((origins, steps)).reshape(2, -1)
    if ragged:
        fold, step = fold[fold + step < origins], step[fold + step < origins]
    layout = {"fold": fold, "step": step + 1, "time": fold + step, "row": fold + step}

    def draw(rng: Random, models: int, worse: float) -> Evidence:
        shocks = noise(rng, (origins + steps, models))
        errors = shocks[fold + step]
        if walk:
            path = shocks.cumsum(axis=0)
            errors = (path[fold + step + 1] - path[fold]) / np.sqrt(step + 1).mean()
        return of_errors(layout, errors, worse, "rolling", metric)

    return draw


def unordered(rows: int, repeats: int = 3, signal: float = 1, cv: str = "kfold") -> Scenario:
    """Five folds. Each model is really fitted: it regresses on its own, equally useful, feature."""

    def draw(rng: Random, models: int, worse: float) -> Evidence:
        y = rng.normal(size=(rows, 1))
        X = signal * y + rng.normal(size=(rows, models))
        group, row = np.arange(rows) % 10, np.tile(np.arange(rows), repeats)
        parts = [rng.permutation(rows) if cv == "kfold" else group for _ in range(repeats)]
        fold = np.concatenate([part % 5 + 5 * at for at, part in enumerate(parts)])
        errors = np.empty((len(row), models))
        for at in range(5 * repeats):
            train = np.setdiff1d(row, test := row[fold == at])
            slope = (X * y)[train].sum(axis=0) / (X * X)[train].sum(axis=0)
            errors[fold == at] = (y - slope * X)[test]
        return of_errors({"fold": fold, "row": row, "group": group[row]}, errors, worse, cv)

    return draw


def split(samples: int, copies: int = 1) -> Scenario:
    """One split of unordered rows."""
    sample = np.arange(samples).repeat(copies)
    layout = {"fold": 0 * sample, "row": np.arange(len(sample)), "observation": sample}
    return lambda rng, models, worse: of_errors(
        layout, normal(rng, (samples, models))[sample], worse, "kfold"
    )


def rare_class(rows: int, rare: int, metric: str) -> Scenario:
    """Three repeats of five folds, for two classes. A model's scores are the class plus noise."""
    actual = 1 * (np.arange(rows) < rare)

    def draw(rng: Random, models: int, worse: float) -> Evidence:
        noise = rng.normal(size=(models, rows)) * np.c_[[worse, *[1] * (models - 1)]]
        chance = np.tile(1 / (1 + np.exp(1.5 - 2 * actual - noise)), 3).ravel()
        scored = Scored(np.tile(actual, 3 * models), np.c_[1 - chance, chance])
        orders = (
            np.r_[rng.permutation(rare), rare + rng.permutation(rows - rare)] for _ in range(3)
        )
        fold = np.concatenate([order % 5 + 5 * at for at, order in enumerate(orders)])
        layout = {"fold": fold, "row": np.tile(np.arange(rows), 3)}
        return evidence_of(layout, scored, metric, "kfold")

    return draw


SCENARIOS = {
    "5 periods": rolling(5),
    "8 periods": rolling(8),
    "30 periods": rolling(30),
    "8 periods, heavy tails": rolling(8, noise=heavy),
    "8 periods, some far harder": rolling(8, noise=hard_periods),
    "8 periods, by RMSE": rolling(8, metric="rmse"),
    "8 periods, one model much steadier": rolling(8, noise=steadier),
    "6 origins, 5 steps": rolling(6, 5),
    "8 origins, 3 steps": rolling(8, 3),
    "12 origins, 3 steps": rolling(12, 3),
    "12 origins, 5 steps": rolling(12, 5),
    "6 origins, 5 steps, errors add up": rolling(6, 5, walk=True),
    "12 origins, 3 steps, errors add up": rolling(12, 3, walk=True),
    "a backtest of 8 origins, errors add up": rolling(8, 5, walk=True, ragged=True),
    "one split, 6 periods": rolling(1, 6),
    "one split, 60 periods": rolling(1, 60),
    "one split, 6 periods, errors add up": rolling(1, 6, walk=True),
    "one split, 60 periods, errors add up": rolling(1, 60, walk=True),
    "one split, 20 rows": split(20),
    "one split, 20 rows with 5 copies each": split(20, 5),
    "repeated folds, 30 rows": unordered(30),
    "repeated folds, 100 rows, no signal": unordered(100, signal=0),
    "10 groups": unordered(100, 1, cv="group"),
    "10 groups, no signal": unordered(100, 1, signal=0, cv="group"),
    "7 rare rows in 100, by AUC": rare_class(100, 7, "auc"),
    "7 rare rows in 100, by F1": rare_class(100, 7, "f1"),
    "20 rare rows in 200, by balanced accuracy": rare_class(200, 20, "balanced_accuracy"),
}


def draws(scenario: Scenario, models: int, worse: float, runs: int) -> Iterator[Evidence]:
    rng = np.random.default_rng(0)
    return (scenario(rng, models, worse) for _ in range(runs))


def any_finding(scenario: Scenario, models: int, runs: int = RUNS) -> float:
    """How often one of several equal models is called better than another."""
    every = draws(scenario, models, 1, runs)
    return float(np.mean([any(map(each.is_beaten, each.models)) for each in every]))


def excluded(scenario: Scenario, models: int, worse: float, runs: int = RUNS) -> float:
    """How often the watched model does not tie with the best."""
    return float(np.mean(["0" not in each.tied for each in draws(scenario, models, worse, runs)]))


def covered(scenario: Scenario, runs: int = RUNS) -> float:
    """How often a model's interval holds its mean score."""
    found = []
    for each in draws(scenario, 1, 1, runs):
        name, score = each.metric.name, each.metric.score(each.scored)
        ends = uncertainty(each, pd.DataFrame({name: [score]}), ()).iloc[0]
        found.append((score, ends[f"{name}_low"], ends[f"{name}_high"]))
    scores, low, high = np.transpose(found)
    return float(np.mean((low <= scores.mean()) & (scores.mean() <= high)))


def friedman_rejects(tables: int, models: int, values: int, runs: int = RUNS) -> float:
    """Among equal models whose scores take this many values: the fewer, the more ties."""
    scores = np.random.default_rng(0).integers(values, size=(runs, tables, models))
    return float(np.mean([Friedman.of(ranks).p <= ALPHA for ranks in rankdata(scores, axis=2)]))


def winners(periods: int, runs: int = RUNS) -> tuple[float, float]:
    """The mean MAE of the first of many equal models, as scored and without its luck."""
    found = [
        (np.abs(each.scored.error[each.model == 0]).mean(), each.luck())
        for each in draws(rolling(periods), MANY, 1, runs)
    ]
    return np.mean(found, axis=0).cumsum().tolist()


def main(runs: int = RUNS) -> None:
    columns = {
        "false finding, 2 models": partial(any_finding, models=2, runs=runs),
        f"{MANY} models": partial(any_finding, models=MANY, runs=runs),
        "tripled error found, 2 models": partial(excluded, models=2, worse=3, runs=runs // 4),
        f"of {MANY}": partial(excluded, models=MANY, worse=3, runs=runs // 4),
        "interval covers": partial(covered, runs=runs // 2),
    }
    print("| evidence |", *(f"{title} |" for title in columns))
    for name, scenario in SCENARIOS.items():
        cells = (f"{measure(scenario):.0%} |" for measure in columns.values())
        print(f"| {name} |", *cells, flush=True)
    for tables, models, values in ((3, 2, 1000), (5, 2, 1000), (4, 3, 1000), (4, 3, 2)):
        share = friedman_rejects(tables, models, values, runs)
        print(f"Friedman, {models} models on {tables} tables, {values} values: {share:.0%}")
    for periods in (5, 8, 30):
        scored, corrected = winners(periods, runs // 4)
        print(f"{periods} periods: the winner scores {scored:.2f}, without luck {corrected:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
