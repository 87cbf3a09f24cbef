from copy import deepcopy
from dataclasses import replace

import pytest
from support import bench, samples

from harness.outputs.methods import paragraphs


def methods(results, **protocol):
    run = deepcopy(results.run)
    run["protocol"] |= protocol
    return " ".join(paragraphs(replace(results, run=run)))


@pytest.mark.parametrize(
    ("protocol", "said", "unsaid"),
    [
        ({"folds": 8, "horizon": 1}, "8 rolling origins, predicting one period", "validation"),
        ({"horizon": 3}, "up to 3 periods ahead", "one period"),
        ({"cv": "kfold", "folds": 15, "repeats": 3}, "5-fold cross-validation. It was rep", "true"),
        ({"cv": "group", "folds": 5}, "held out whole groups", "repeated"),
        ({"cv": "kfold", "leaking": True}, "the scores leak", "rolling"),
        ({"form": "level", "lags": 2}, "2 lags of the target", "log-differences"),
        ({"select": "gra:0.8", "gra_scaling": "mean"}, "scaled by its mean", "principal"),
        ({"select": "pca:3"}, "3 principal components", "grey"),
        ({"focus": "Anhui"}, "Only the rows of Anhui", "leak"),
    ],
)
def test_the_methods_follow_the_protocol(over_time, protocol, said, unsaid):
    text = methods(over_time, given_by=None, **protocol)
    assert said in text
    assert unsaid not in text


def test_one_split_and_its_metric(over_time):
    text, times = methods(over_time), over_time.predictions["time"]
    assert "16 training rows and 4 test rows" in text
    assert f"The test periods ran from {times.min()} to {times.max()}." in text
    assert "The main score was the root mean squared error" in text
    assert "rolling" not in text
    assert "MAE" not in text


def test_a_hybrid_says_what_it_searched_and_the_tests_their_level(awkward):
    text = methods(awkward)
    assert "For gwo-svr, GWO searched C" in text
    assert "in 2 trials" in text
    assert "at the 5% level" in text


def test_variants_samples_and_the_users_folds():
    table = samples(30).assign(part=["train"] * 20 + ["test"] * 10)
    table = table.loc[[*table.index, 0, 1]]
    variants = {"less": {"model": "ridge", "drop": [table.columns[0]], "params": {"alpha": 2}}}
    text = methods(bench(table, "linear", variants=variants, fold_column="part", budget=0))
    assert f"“less” was ridge with {table.columns[0]} left out and alpha = 2." in text
    assert "The column part said which rows were tested." in text
    assert "Copies of a row" in text
    assert "No hyper-parameters were tuned." in text


def test_a_forecast_names_its_model_scenarios_and_level(outlook):
    text = methods(outlook)
    assert f"to {outlook.forecast['time'].max()} came from ridge" in text
    assert "Each 90% interval" in text
    assert "4 scenarios" in text
