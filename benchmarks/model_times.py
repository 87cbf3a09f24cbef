"""CPU milliseconds of every model and tuner on 20, 500 and 6,000 training rows of 5 columns.

    model_times.py [NAME...]       models, hybrids such as woa-bp, or tuners; by default all
    model_times.py --profile NAME  where one spends its time on 6,000 rows

A model makes one untuned fit and its predictions. A tuner makes one search of 30 trials for
elastic-net, whose fits are quick. Libraries are imported before the clock starts.
"""

import cProfile
import pstats
import sys
import time
import warnings
from collections.abc import Callable

from measure import print_table
from speed_tables import sample_table
from threadpoolctl import threadpool_limits

from harness import InputError, NotApplicable
from harness.data import sources
from harness.engine.entries import Entries
from harness.engine.job import Job
from harness.engine.learners import learner_for
from harness.models.registry import Registry
from harness.protocol.study import Study

SIZES = (20, 500, 6000)
HYBRIDS = ("woa-bp", "ssa-elm")
REGISTRY = Registry.load()


def work(name: str, rows: int) -> Callable[[], object]:
    """Series models get the rows as one series, and the others get them with no order."""
    tuner, model = name in REGISTRY.tuners, REGISTRY.find(name)
    options = {"target": "target", "holdout": 5, "budget": 30 if tuner else 0}
    table = sample_table(rows + 5)
    if model and model.series:
        table, options = table.assign(t=range(len(table))), options | {"time": "t"}
    if model and "regression" not in model.tasks:
        options["threshold"] = 24
    source, settings = sources.resolve(table, options)
    study = Study.of(sources.load(source, settings), settings)
    entry = Entries(study, REGISTRY).entry(f"elastic-net+{name}" if tuner else name)
    fold = study.plan.folds[0]

    def fit_and_predict() -> object:
        learner = learner_for(entry, study.table, study.recipe, fold, 0)
        return learner.predict(learner.fit(entry.params(learner.shape, {})), learner.paths(fold))

    def search() -> object:
        return Job(study.table, study.recipe, entry, 0, "").run(fold)

    return search if tuner else fit_and_predict


def milliseconds(name: str, rows: int) -> str:
    try:
        run = work(name, rows)
        if rows == SIZES[0]:
            run()
        with threadpool_limits(1):
            started = time.process_time()
            run()
            return f"{(time.process_time() - started) * 1e3:,.0f}"
    except (NotApplicable, InputError):  # it declines these rows, or needs an extra
        return "n/a"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--profile"]:
        work(sys.argv[2], SIZES[0])()
        profile = cProfile.Profile(time.process_time)
        with threadpool_limits(1):
            profile.runcall(work(sys.argv[2], SIZES[-1]))
        pstats.Stats(profile).strip_dirs().sort_stats("tottime").print_stats(8)
    else:
        names = sys.argv[1:] or [*REGISTRY.models, *HYBRIDS, *REGISTRY.tuners]
        print_table(
            ["milliseconds", *(f"{size:,} rows" for size in SIZES)],
            ([f"`{name}`", *(milliseconds(name, size) for size in SIZES)] for name in names),
        )
