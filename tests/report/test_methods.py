import pytest

from harness.outputs.report.methods import paragraph


@pytest.mark.parametrize(
    ("protocol", "said", "unsaid"),
    [
        ({}, "rolling origin with 8 origins, predicting one period ahead", "cross-validation"),
        ({"horizon": 3}, "up to 3 periods ahead", "one period"),
        ({"cv": "kfold", "folds": 15, "repeats": 3}, "5-fold cross-validation, repeated 3", "true"),
        ({"cv": "group", "folds": 5}, "held out whole groups (region)", "repeated"),
        ({"cv": "kfold", "leaking": True}, "the scores leak", "rolling"),
        ({"form": "level", "lags": 2}, "2 lags of the target", "log-differences"),
        (
            {"select": "gra:0.8", "gra_scaling": "mean"},
            "0.8 (ρ = 0.5, each column scaled by its mean",
            "lag",
        ),
        ({"select": "pca:3"}, "3 principal components", "grey"),
        ({"focus": "Anhui"}, "Only the rows of Anhui", "leak"),
    ],
)
def test_the_paragraph_follows_the_protocol(bench, protocol, said, unsaid):
    text = paragraph(bench(**protocol))
    assert said in text
    assert unsaid not in text


def test_tuning_is_claimed_only_where_it_happened(bench):
    results = bench()
    assert "3 models were tuned" in paragraph(results)
    assert "30 evaluations per search" in paragraph(results)
    results.leaderboard["evaluations"] = 0
    assert "No hyper-parameters were tuned" in paragraph(results)


def test_what_the_models_knew_is_stated(bench):
    results = bench(drivers="forecast")
    results.leaderboard["knew"] = "forecast drivers"
    assert "themselves forecast, by a damped trend" in paragraph(results)
    results = bench()
    results.leaderboard.loc[1, "knew"] = "forecast drivers"
    assert "true values for the test periods, except rf" in paragraph(results)


def test_a_forecast_names_its_model_scenarios_and_coverage(forecast):
    text = paragraph(forecast())
    assert "Forecasts to 2025 came from svr, which had the best backtest" in text
    assert "80% interval" in text
    assert "2 scenarios (low, high)" in text
