from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from support import QUIET, run_record

from harness.analysis.comparison import compare
from harness.outputs.verdicts.bench import word_bench
from harness.protocol import metrics
from harness.results import Results

PLAIN = {"status": "ok", "family": "untuned", "tuner": "none", "budget": 0, "start": None}
PLAIN |= {"complexity": 3, "variant": False, "leaking": False}


@pytest.fixture
def quiet(tmp_path):
    return QUIET | {"jobs": 1, "out": tmp_path / "out"}


@pytest.fixture
def layout():
    def rolling(origins, steps=1, groups=1):
        fold, step, group = np.indices((origins, steps, groups)).reshape(3, -1)
        period = fold + step
        frame = {"fold": fold, "row": group * 10_000 + period, "group": group, "step": step + 1}
        return pd.DataFrame({**frame, "time": 2001 + period, "actual": 100.0 + period})

    return rolling


@pytest.fixture(scope="session")
def judged():
    """Judge a bench whose models made the given errors: an array each, or a row per seed."""
    record = run_record()

    def build(rows, errors, cv="rolling", facts=None, breaks=(), metric="mae", **protocol):
        frames, board = [], []
        scale = rows["scale"].to_numpy() if "scale" in rows else None
        for name, values in errors.items():
            runs = [
                rows.assign(model=name, seed=seed, predicted=rows["actual"] + error)
                for seed, error in enumerate(np.atleast_2d(values))
            ]
            outputs = (run[["actual", "predicted"]].to_numpy().T for run in runs)
            scores = pd.DataFrame(metrics.scores(metrics.Scored(*o, scale=scale)) for o in outputs)
            entry = {"model": name, "base": name, **PLAIN, **scores.mean()}
            board.append(entry | (facts or {}).get(name, {}))
            frames += runs
        board.sort(key=lambda entry: metrics.METRICS[metric].loss(entry[metric]))
        tables = {
            "leaderboard": pd.DataFrame(board),
            "predictions": pd.concat(frames, ignore_index=True),
        }
        run = deepcopy(record)
        run["dataset"]["breaks"] = list(breaks)
        run["protocol"] |= {"cv": cv, "metric": metric, **protocol}
        results = Results(run, tables)
        word_bench(results, compare(results))
        return results

    return build
