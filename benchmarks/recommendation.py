"""Is the recommended model better in later years than the leaderboard's first row?

    HARNESS_SHARED=… python benchmarks/recommendation.py STORE [SERIES_PER_TOPIC [BUDGET]]

Runs the default models on a seeded sample of the `world` series, and keeps the results in the
folder STORE, so that another rule can be tried without running a model again. The earlier origins
choose a model and the later ones score it. `ensemble` was trained on these topics, so it predicts
with coefficients learnt without each one. Also prints the records for models/track_record.py.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from forecast_accuracy import by_model, coefficients_without
from forecast_tables import Case
from scipy import stats

import harness
from harness.analysis.comparison import recommend
from harness.analysis.evidence import Evidence
from harness.errors import InputError
from harness.results import Results, scored

ORIGINS, TRAINING_ROWS = 8, 7  # as in a default bench
RECORD_LIMIT = 3  # one table counts for at most this factor in a record


def world_series(shared: str, per_topic: int) -> Iterator[tuple[str, int, pd.DataFrame]]:
    """Each topic's first series in a seeded order, then each topic's second, and so on."""
    files = sorted(Path(shared, "data/external/world").glob("*.csv"))
    topics = {path.stem: pd.read_csv(path).query("set == 'single'") for path in files}
    for turn in range(per_topic):
        for topic, frame in topics.items():
            group = np.random.default_rng(0).permutation(sorted(frame["group"].unique()))[turn]
            yield topic, turn, frame[frame["group"] == group].drop(columns=["set", "group"])


def later_years(rows: int) -> int:
    return 5 if rows >= 18 else 3


def benches(
    shared: str, store: Path, per_topic: int, budget: int | None
) -> Iterator[tuple[str, Results]]:
    store.mkdir(parents=True, exist_ok=True)
    for topic, turn, table in world_series(shared, per_topic):
        if not (path := store / f"{topic}-{turn}-{budget or 'default'}.pickle").exists():
            folds = min(len(table) - TRAINING_ROWS, ORIGINS + later_years(len(table)))
            quiet = {"jobs": 1, "tracking": False, "progress": False, "cache": False}
            try:
                with TemporaryDirectory() as out:
                    found = harness.bench(
                        table,
                        target="target",
                        time="year",
                        folds=folds,
                        budget=budget,
                        out=out,
                        **quiet,
                    )
            except InputError as error:
                print(f"Left out {path.stem}: {error}")
                continue
            tables = {name: found.tables[name] for name in ("leaderboard", "predictions")}
            pd.to_pickle((found.run, tables), path)
        yield topic, without_its_topic(Results(*pd.read_pickle(path)), topic, table)


def without_its_topic(results: Results, topic: str, table: pd.DataFrame) -> Results:
    """The same results, had `ensemble` never seen this topic."""
    predictions, board = results.predictions, results.leaderboard
    values = table.sort_values("year")[["target", *results.run["dataset"]["features"]]].to_numpy()
    own, learnt = predictions["model"] == "ensemble", coefficients_without()[topic]
    cases = (Case(topic, {"": values[: row + 1]}, 1) for row in predictions.loc[own, "row"])
    predictions.loc[own, "predicted"] = [by_model(c, learnt, True).predicted[0] for c in cases]
    board["mae"] = board["model"].map(errors_of(predictions))
    return results


def errors_of(predictions: pd.DataFrame) -> pd.Series:
    errors = (predictions["actual"] - predictions["predicted"]).abs()
    return errors.groupby(predictions["model"], sort=False).mean()


def records(runs: list[tuple[str, Results]]) -> pd.Series:
    """Each model's MAE ÷ the middle model's: a geometric mean in which each topic counts once."""
    logs = pd.DataFrame([np.log(scored(r.leaderboard).set_index("model")["mae"]) for _, r in runs])
    logs = logs.sub(logs.median(axis=1), axis=0).clip(-np.log(RECORD_LIMIT), np.log(RECORD_LIMIT))
    return np.exp(logs.groupby(np.array([topic for topic, _ in runs])).mean().mean()).sort_values()


def split(results: Results) -> tuple[Results, pd.Series]:
    """The bench as it would have been without the later years, and each model's MAE in those."""
    predictions, run = results.predictions, results.run
    later = predictions["fold"] >= run["protocol"]["folds"] - later_years(run["dataset"]["rows"])
    board = scored(results.leaderboard)
    board = board.assign(mae=board["model"].map(errors_of(predictions[~later])))
    tables = {"leaderboard": board.sort_values("mae"), "predictions": predictions[~later]}
    return Results(run, tables), errors_of(predictions[later])


def main(store: str, per_topic: str = "1", budget: str = "0") -> None:
    if not (shared := os.environ.get("HARNESS_SHARED")):
        print("Skipped: set HARNESS_SHARED to the folder that holds the world tables.")
        return
    runs, rows = list(benches(shared, Path(store), int(per_topic), int(budget) or None)), []
    for topic, results in runs:
        earlier, later = split(results)
        record = records([run for run in runs if run[0] != topic])
        board = earlier.leaderboard.set_index("model").assign(record=record)
        model, reason = recommend(Evidence.of(earlier), board)
        ratio = later[model] / later[board.index[0]]
        rows.append({"topic": topic, "model": model, "reason": reason.name, "log": np.log(ratio)})
    found = pd.DataFrame(rows)
    by_topic = found.groupby("topic")["log"].mean()
    low, high = np.exp(stats.ttest_1samp(by_topic, 0).confidence_interval(0.9))
    print(f"Later MAE of the recommended model ÷ the first row's, on {len(found)} series:")
    print(f"{np.exp(by_topic.mean()):.3f} (90% interval over topics: {low:.2f} to {high:.2f})")
    print(f"Better on {(found['log'] < 0).sum()} series, worse on {(found['log'] > 0).sum()}.")
    print(*(found[name].value_counts().to_dict() for name in ("model", "reason")), sep="\n")
    print("Records:", records(runs).round(2).to_dict())


if __name__ == "__main__":
    main(*sys.argv[1:])
