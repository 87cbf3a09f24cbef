"""Time hill climbing on china_pm25 against pgmpy, on the same discretised table.

    python -m venv .peers/pgmpy && .peers/pgmpy/bin/pip install pgmpy==1.1.2
    .venv/bin/python benchmarks/bayesian_network.py

Times are median CPU seconds on one thread, after a warm-up, without imports. Both graphs are
scored by the same code, so that speed cannot come from a worse search.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

ROOT = Path(__file__).resolve().parents[1]
PEER = ROOT / ".peers/pgmpy/bin/python"
FLAGS = ["fie_trade_per_gdp", "waste_gas_invest_share"]
MAX_PARENTS, REPEATS = 4, 15


def timed(work: Any) -> tuple[float, Any]:
    result, times = work(), []
    for _ in range(REPEATS):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return statistics.median(times), result


def run_pgmpy() -> None:
    """In the peer's environment: states and a score come in, and the time and arcs go out."""
    import pandas as pd
    from pgmpy.causal_discovery import HillClimbSearch

    states, score = json.load(sys.stdin)
    table = pd.DataFrame(states).rename(columns=str).astype("category")
    search = HillClimbSearch(
        {"k2": "k2", "bic": "bic-d"}[score],
        max_indegree=MAX_PARENTS,
        return_type="dag",
        show_progress=False,
    )
    seconds, graph = timed(lambda: search.fit(table).causal_graph_)
    print(json.dumps([seconds, [[int(parent), int(child)] for parent, child in graph.edges()]]))


def compare(score: Any) -> None:
    import pandas as pd

    from harness.models.adapter import Context
    from harness.models.bayesian_networks import BayesianNetwork, structure

    table = pd.read_csv(next((ROOT / "datasets/china_pm25").glob("*.csv")))
    y = (table.pop("pm25_ug_m3") <= 35).to_numpy(int)
    factors = table.drop(columns=["province", "year"])
    X, context = factors.to_numpy(), Context(features=tuple(factors))
    model = BayesianNetwork(score, max_parents=MAX_PARENTS, flags=FLAGS, context=context)
    whole, _ = timed(partial(model.fit, X, y))
    states = model.states(X, y)
    sizes = (states.max(axis=0) + 1).tolist()
    ours, arcs = timed(
        lambda: structure.climb(structure.make_learner(states, sizes, score), MAX_PARENTS)
    )
    question = json.dumps([states.tolist(), score])
    answer = subprocess.check_output([PEER, __file__, "--peer"], input=question, text=True)
    theirs, their_arcs = json.loads(answer)

    for label, seconds, found in (
        ("pgmpy, graph alone", theirs, their_arcs),
        ("harness, graph alone", ours, arcs),
        ("harness, with bins and tables", whole, model.arcs_),
    ):
        nats = structure.scores(structure.count_families(states, sizes, found))[score]
        print(f"| {score} | {label} | {seconds * 1e3:.1f} | {theirs / seconds:.0f}× | {nats:.1f} |")


if __name__ == "__main__":
    if "--peer" in sys.argv:
        run_pgmpy()
    elif not PEER.exists():
        sys.exit(f"pgmpy is not installed in {PEER.parents[1]}. See the top of this file.")
    else:
        print("| score | learner | ms | speed | graph's score |\n|---|---|---|---|---|")
        compare("k2")
        compare("bic")
