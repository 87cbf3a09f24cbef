import numpy as np
import pandas as pd
import pytest
from support import run_record

from harness.analysis.verdict import judge
from harness.protocol import metrics
from harness.results import Results


@pytest.fixture
def layout():
    def rolling(origins, steps=1, groups=1):
        fold, step, group = np.indices((origins, steps, groups)).reshape(3, -1)
        period = fold + step
        frame = {"fold": fold, "row": group * 10_000 + period, "group": group, "step": step + 1}
        return pd.DataFrame({**frame, "time": 2001 + period, "actual": 100.0 + period})

    return rolling


@pytest.fixture
def judged():
    """Judge a bench whose models made the given errors: an array each, or a row per seed."""

    def build(rows, errors, cv="rolling", facts=None, breaks=(), **protocol):
        frames, board = [], []
        for name, values in errors.items():
            runs = [
                rows.assign(model=name, seed=seed, predicted=rows["actual"] + error)
                for seed, error in enumerate(np.atleast_2d(values))
            ]
            scores = pd.DataFrame(
                metrics.scores(
                    metrics.Scored(rows["actual"].to_numpy(), run["predicted"].to_numpy())
                )
                for run in runs
            )
            entry = {"model": name, "status": "ok", "family": "untuned", "base": name, "budget": 0}
            board.append(
                {**entry, "leaking": False, **scores.mean(), **(facts or {}).get(name, {})}
            )
            frames += runs
        tables = {
            "leaderboard": pd.DataFrame(board).sort_values("mae", kind="stable", ignore_index=True),
            "predictions": pd.concat(frames, ignore_index=True),
        }
        run = run_record(dataset={"breaks": list(breaks)}, protocol={"cv": cv, **protocol})
        results = Results(run, tables)
        judge(results)
        return results

    return build
