"""Simulates the tie set, the intervals and the winner's luck. Prints docs/verdicts.md's tables.

Each scenario draws absolute errors of shape (periods, steps, models); the first model is watched.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from harness.analysis.evidence import Evidence
from harness.analysis.intervals import uncertainty

Scenario = Callable[[np.random.Generator, int], np.ndarray]
MODELS, PERIODS, RUNS = 17, (5, 10, 30), 1000
HALF_NORMAL_MEAN, HALF_T3_MEAN = np.sqrt(2 / np.pi), 2 * np.sqrt(3) / np.pi


def normal(rng: np.random.Generator, periods: int) -> np.ndarray:
    return np.abs(rng.normal(size=(periods, 1, MODELS))) / HALF_NORMAL_MEAN


def correlated(rng: np.random.Generator, periods: int) -> np.ndarray:
    shared, own = rng.normal(size=(periods, 1, 1)), rng.normal(size=(periods, 1, MODELS))
    return np.abs(0.8**0.5 * shared + 0.2**0.5 * own) / HALF_NORMAL_MEAN


def heavy(rng: np.random.Generator, periods: int) -> np.ndarray:
    return np.abs(rng.standard_t(3, (periods, 1, MODELS))) / HALF_T3_MEAN


def three_steps(rng: np.random.Generator, periods: int) -> np.ndarray:
    walk = rng.normal(size=(periods + 3, MODELS)).cumsum(axis=0)
    errors = np.stack([walk[step : step + periods] - walk[:periods] for step in (1, 2, 3)], axis=1)
    return np.abs(errors) / (HALF_NORMAL_MEAN * np.sqrt([1, 2, 3]).mean())


def scaled(*leading: float, rest: float = 1) -> np.ndarray:
    return np.array([*leading, *[rest] * (MODELS - len(leading))])


SPREADS = np.linspace(0.2, 1, MODELS)
EQUAL = {  # every model's expected error is 1
    "independent normal errors": normal,
    "errors correlated at 0.8": correlated,
    "heavy tails (t, 3 degrees)": heavy,
    "some periods far harder": lambda rng, n: (
        normal(rng, n) * rng.lognormal(-0.5, 1, size=(n, 1, 1))
    ),
    "steadier than its rivals": lambda rng, n: 1 + SPREADS * (normal(rng, n) - 1),
    "more erratic than its rivals": lambda rng, n: 1 + SPREADS[::-1] * (normal(rng, n) - 1),
    "only its rivals have heavy tails": lambda rng, n: np.where(
        scaled(0), heavy(rng, n), normal(rng, n)
    ),
    "three overlapping steps": three_steps,
}
WORSE = {
    "twice the others' error": lambda rng, n: normal(rng, n) * scaled(2),
    "three times": lambda rng, n: normal(rng, n) * scaled(3),
    "three times, beside a wild model": lambda rng, n: normal(rng, n) * scaled(3, 1e6),
    "three times that of one good model": lambda rng, n: normal(rng, n) * scaled(3, 1, rest=3),
}


def evidence_of(
    errors: np.ndarray, cv: str = "rolling", fold: np.ndarray | None = None
) -> Evidence:
    """The second axis holds the steps of an origin, or a row's repeats with their `fold`."""
    unit, step, model = np.indices(errors.shape).reshape(3, -1)
    columns = {"fold": unit if fold is None else fold[unit, step], "row": unit, "step": step + 1}
    frame = pd.DataFrame(columns | {"seed": 0, "actual": 0.0, "predicted": errors.ravel()})
    names = [str(at) for at in range(errors.shape[2])]
    return Evidence(names, frame, model, unit, errors.ravel(), cv, errors.shape[1])


def cross_validated(rng: np.random.Generator, rows: int) -> Evidence:
    """Three repeats of five folds; each model regresses on its own, equally useful, feature."""
    y = rng.normal(size=(rows, 1))
    X = y + rng.normal(size=(rows, MODELS))
    fold = np.column_stack([rng.permutation(rows) % 5 + 5 * repeat for repeat in range(3)])
    errors = np.empty((rows, 3, MODELS))
    for at in range(15):
        test = fold[:, at // 5] == at
        slope = (X * y)[~test].sum(axis=0) / (X * X)[~test].sum(axis=0)
        errors[test, at // 5] = np.abs(y - slope * X)[test]
    return evidence_of(errors, "kfold", fold)


def excluded(scenario: Scenario, periods: int, runs: int = RUNS) -> float:
    """How often the first model falls outside the tie set."""
    rng = np.random.default_rng(0)
    return float(np.mean([not evidence_of(scenario(rng, periods)).tied()[0] for _ in range(runs)]))


def covered(scenario: Scenario, periods: int, runs: int = RUNS) -> float:
    """How often the first model's interval holds its expected MAE."""
    rng, hits = np.random.default_rng(0), 0
    for _ in range(runs):
        errors = scenario(rng, periods)[:, :, :1]
        board = pd.DataFrame([{"mae": errors.mean(), "mape": np.nan, "r2": np.nan, "rmse": np.nan}])
        bounds = uncertainty(evidence_of(errors), board, (), ())
        hits += bounds["mae_low"].item() <= 1 <= bounds["mae_high"].item()
    return hits / runs


def winners(periods: int, runs: int = RUNS) -> tuple[float, float]:
    """The mean MAE of the winner among equal models, as scored and without its luck."""
    rng = np.random.default_rng(0)
    draws = [normal(rng, periods) for _ in range(runs)]
    scored = np.mean([errors.mean(axis=0).min() for errors in draws])
    return scored, scored + np.mean([evidence_of(errors).luck() for errors in draws])


def main() -> None:
    for title, measure, scenarios in (
        ("A best model is excluded", excluded, EQUAL),
        ("A worse model is excluded", excluded, WORSE),
        ("The interval holds the true MAE", covered, EQUAL),
    ):
        print(f"\n{title}, at {PERIODS} periods")
        for name, scenario in scenarios.items():
            print(f"| {name} |", *(f"{measure(scenario, n):.1%} |" for n in PERIODS))
    print()
    for periods in PERIODS:
        scored, corrected = winners(periods)
        print(f"{periods} periods: the winner scores {scored:.2f}, without luck {corrected:.2f}")
    for rows in (30, 300):
        rng = np.random.default_rng(0)
        share = np.mean([not cross_validated(rng, rows).tied()[0] for _ in range(RUNS)])
        print(f"Repeated folds of {rows} rows exclude a best model {share:.1%} of the time")


if __name__ == "__main__":
    main()
