"""How long `harness explain` takes on coal_gcv, and how closely its Shapley values add up.

python benchmarks/explain.py [MODEL,MODEL,...]
"""

import sys
import tempfile
import time

import harness


def main() -> None:
    names = sys.argv[1].split(",") if sys.argv[1:] else [m["name"] for m in harness.list_models()]
    quiet = {"tracking": False, "progress": False, "jobs": 1}
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            bench = harness.bench(
                "coal_gcv", models=f"{name}+none", holdout=0.2, out=folder, **quiet
            )
            if not bench.saved:
                continue
            started = time.process_time()
            found = harness.explain(folder)
            seconds = time.process_time() - started
        (facts,), rows = found.run["explanations"].values(), found.tables["shap"].groupby("row")
        miss = (rows["shap"].sum() + rows["base"].first() - rows["predicted"].first()).abs().max()
        print(
            f"{name:12} {seconds:5.1f} CPU s  {facts['explained']:5} rows  "
            f"{facts['background']:5} in the background  exact: {facts['exact']}  miss {miss:.0e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
