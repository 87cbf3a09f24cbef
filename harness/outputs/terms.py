"""What readers call the tables, their columns and the codes in their cells, and what each means.

Metrics have their own words. A column that is missing here is headed by its name.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from harness.messages import Message
from harness.outputs import facts
from harness.protocol.metrics import METRICS
from harness.results import Results

_ABOUT_A_METRIC = re.compile(r"(train_|model_|rival_)?(.+?)(_sd|_interval|_without_breaks)?")


class Term(NamedTuple):
    name: Message
    meaning: Message | None = None  # a phrase that follows the name and a colon


COLUMNS = {
    "model": Term(Message("Model")),
    "model_a": Term(Message("Model")),
    "model_b": Term(Message("Rival")),
    "rival": Term(Message("Rival")),
    "base": Term(Message("Model")),
    "tuner": Term(Message("Tuner")),
    "variant": Term(Message("Variant")),
    "family": Term(Message("Family"), Message("the kind of model, or of the search that tuned it")),
    "knew": Term(Message("Knew"), Message("what the model was given")),
    "tied_with_best": Term(Message("Tied"), Message("not shown to be worse than the best model")),
    "mean_rank": Term(Message("Mean rank"), Message("the model's mean place; 1 is best")),
    "rank": Term(Message("Rank")),
    "dataset": Term(Message("Data set")),
    "datasets": Term(Message("Data sets")),
    "evaluations": Term(Message("Trials"), Message("how many settings were tried, in all folds")),
    "seconds": Term(Message("Seconds")),
    "group": Term(Message("Group")),
    "time": Term(Message("Period")),
    "periods": Term(Message("Periods")),
    "fold": Term(Message("Fold")),
    "step": Term(Message("Periods ahead")),
    "rows": Term(Message("Rows")),
    "count": Term(Message("Rows")),
    "actual": Term(Message("Actual")),
    "predicted": Term(Message("Predicted")),
    "parameter": Term(
        Message("Hyper-parameter"), Message("a setting that is chosen before the model learns")
    ),
    "value": Term(Message("Value")),
    "saved": Term(
        Message("Saved"), Message("the value in the saved model, which learnt from all rows")
    ),
    "searched": Term(
        Message("Searched"), Message("the range that was searched; empty if the value was fixed")
    ),
    "feature": Term(Message("Feature")),
    "grade": Term(Message("Grade")),
    "kept": Term(Message("Kept"), Message("the share of folds in which the feature was kept")),
    "importance": Term(
        Message("Importance"), Message("the rise in error when the feature is shuffled")
    ),
    "test": Term(Message("Test")),
    "statistic": Term(Message("Statistic")),
    "p": Term(
        Message("p"), Message("the chance of so large a difference if the two are equally good")
    ),
    "p_adjusted": Term(
        Message("Adjusted p"),
        Message("the chance of so large a difference by luck, allowing for the number of tests"),
    ),
    "comparison": Term(Message("Comparison")),
    "question": Term(Message("Question")),
    "side": Term(Message("Side")),
    "differs_in": Term(Message("Differs in")),
    "finding": Term(Message("Finding")),
    "change": Term(
        Message("Change in error"), Message("compared with the rival; below 0 is better")
    ),
    "win_rate": Term(
        Message("Win rate"), Message("how often the tuner beat its rival on test rows")
    ),
    "inner_win_rate": Term(
        Message("Inner win rate"), Message("how often the tuner beat its rival on inner folds")
    ),
    "inner_loss": Term(
        Message("Inner loss"), Message("the error that the search reached within the training rows")
    ),
    "outer_loss": Term(Message("Test loss"), Message("the error on test rows")),
    "evaluation": Term(Message("Evaluation")),
    "leaking": Term(Message("Leaking"), Message("the model had information about its test rows")),
    "flattery": Term(
        Message("Flattery"), Message("how many times smaller the error looks than it honestly is")
    ),
    "flattery_same_rows": Term(
        Message("On the same rows"), Message("the flattery on the rows that were tested honestly")
    ),
    "scenario": Term(
        Message("Scenario"),
        Message(
            "an assumption about how the drivers will grow. A driver is a column that "
            "helps to predict the target, such as GDP"
        ),
    ),
    "forecast": Term(Message("Forecast")),
    "lower": Term(Message("Lower")),
    "upper": Term(Message("Upper")),
    "p_above": Term(Message("Above the cap"), Message("the chance that the value passes the cap")),
    "expected_mape": Term(
        Message("Expected MAPE"), Message("the error that past periods led us to expect")
    ),
    "inside": Term(Message("Inside"), Message("the share of actual values within their intervals")),
    "source": Term(Message("Source")),
    "start": Term(Message("From")),
    "end": Term(Message("To")),
    "rate": Term(
        Message("Growth"), Message("from one period to the next: as given, or else the mean")
    ),
    "per": Term(Message("Per")),
    "yearly_rate": Term(Message("Growth in a year")),
    "elasticity": Term(
        Message("Elasticity"), Message("the % change in the target when the driver grows by 1%")
    ),
    "form": Term(Message("Form")),
    "drivers": Term(Message("Drivers")),
    "term": Term(Message("Term")),
    "coefficient": Term(Message("Coefficient")),
    "correlation": Term(Message("Correlation")),
    "relation": Term(Message("Relation")),
    "parent": Term(Message("From")),
    "child": Term(Message("To")),
    "stability": Term(Message("Stability"), Message("the share of folds that found this arrow")),
    "final": Term(
        Message("Final"), Message("whether it is in the graph that was learnt from all rows")
    ),
    "variable": Term(Message("Variable")),
    "state": Term(Message("State")),
    "given": Term(Message("Given")),
    "probability": Term(Message("Probability")),
    "ratio_min": Term(Message("Lowest ratio"), Message("a ratio is one value divided by the next")),
    "ratio_max": Term(Message("Highest ratio")),
    "ratio_lower": Term(Message("Lower limit")),
    "ratio_upper": Term(Message("Upper limit")),
    "ratio_passed": Term(
        Message("Passed"), Message("all ratios are within the limits, so the series suits GM(1,1)")
    ),
}

# Columns that mean something else in one table
COLUMNS_OF = {
    "influence": {
        "share": Term(
            Message("Share"), Message("the feature's part in all that moves the predictions")
        ),
        "mean_shap": Term(
            Message("Mean effect"), Message("the mean Shapley value, ignoring signs")
        ),
        "correlation": Term(Message("Correlation"), Message("with the target, from -1 to 1")),
        "grade": Term(
            Message("Grade"),
            Message(
                "the grey relational grade: how closely the feature follows the target, up to 1"
            ),
        ),
        "vif": Term(
            Message("VIF"),
            Message("variance inflation; above 5, the other features largely determine this one"),
        ),
        "vif_of_changes": Term(Message("VIF of changes")),
    },
    "coefficients": {"of_class": Term(Message("Class"))},
    "parameters": {"value": Term(Message("Last fold"), Message("the value in the last fold"))},
    "assumptions": {
        "feature": Term(Message("Driver")),
        "value": Term(Message("Level"), Message("the driver's value at the end of these periods")),
    },
    "rates": {"feature": Term(Message("Driver")), "rate": Term(Message("Mean growth"))},
    "elasticities": {
        "feature": Term(Message("Driver")),
        "lower": Term(Message("Lower"), Message("with Upper, the ends of a 95% interval")),
    },
    "grey_checks": {
        "c": Term(Message("C"), Message("the spread of the errors, divided by that of the series")),
        "p": Term(Message("P"), Message("the share of errors that are small")),
        "grade": Term(Message("Fit grade"), Message("the fit, from 1 (good) to 4 (poor)")),
    },
}

# By column. A code is written as its message's English text.
_CODES = {
    "knew": [
        Term(Message("history"), Message("only the target's own past")),
        Term(
            Message("true drivers"),
            Message("also the real values of the other columns (the drivers)"),
        ),
        Term(
            Message("forecast drivers"),
            Message("also forecasts of the other columns (the drivers)"),
        ),
        Term(Message("features"), Message("the row's other columns")),
        Term(Message("targets"), Message("only the targets of the training rows")),
    ],
    "family": [
        Term(Message("baseline"), Message("a very simple rule, which a useful model must beat")),
        Term(Message("optuna"), Message("tuned by a search from the Optuna library")),
        Term(Message("metaheuristic"), Message("tuned by a population search, such as PSO or SSA")),
        Term(Message("random"), Message("tuned by trying random settings")),
        Term(Message("grey"), Message("a grey-system model, made for very short series")),
        Term(Message("statistical"), Message("a statistical model of a series over time")),
        Term(Message("untuned"), Message("used with its default settings")),
    ],
    "status": [Term(Message("skipped")), Term(Message("failed")), Term(Message("timeout"))],
    "evaluation": [
        Term(Message("honest"), Message("scored on rows that the model knew nothing about")),
        Term(Message("in-sample"), Message("scored on the rows that the model learnt from")),
        Term(Message("shuffled"), Message("scored on random rows, ignoring time and groups")),
        Term(Message("tuned-on-test"), Message("its settings were chosen by their test scores")),
    ],
    "relation": [
        Term(Message("target")),
        Term(Message("direct"), Message("joined to the target by an arrow")),
        Term(Message("indirect"), Message("joined to the target through other features")),
        Term(Message("unrelated")),
    ],
    "source": [
        Term(Message("rates"), Message("growth rates that you gave")),
        Term(Message("values"), Message("values that you gave")),
        Term(Message("forecast"), Message("forecast from the driver's own past")),
        Term(Message("past quartiles"), Message("a low or high rate from the driver's past")),
        Term(Message("past extremes"), Message("the lowest or highest rate in the driver's past")),
        Term(Message("no history")),
    ],
}
CODES = {column: {str(term.name): term for term in terms} for column, terms in _CODES.items()}

# Of tables that are shown only beside their figure, and of views that join several tables
TITLES = {
    "confusion": Message("Confusion matrices"),
    "importance": Message("Feature importances"),
    "arcs": Message("Arrows of the graphs"),
    "probabilities": Message("Probabilities"),
    "training": Message("Scores on training rows and on test rows"),
}


def header(results: Results, table: str, column: str, beside: list[str]) -> Term:
    """The term for a column, which stands `beside` these others."""
    if table in ("forecast", "totals") and column == "lower":
        meaning = Message(
            "with Upper, the ends of the {interval}", interval=facts.interval_name(results)
        )
        return Term(COLUMNS[column].name, meaning)
    if known := COLUMNS_OF.get(table, {}).get(column) or COLUMNS.get(column):
        return known
    prefix, metric, suffix = metric_in(column)
    if metric not in METRICS:
        return Term(spelt_out(column))
    name, meaning = METRICS[metric].label, METRICS[metric].meaning
    if not (prefix or suffix):
        tested = Message("Test {metric}", metric=name)
        return Term(tested if f"train_{column}" in beside else name, meaning)
    level = 100 * results.run["ties"]["level"] if "ties" in results.run else 95
    return {
        "train_": Term(
            Message("Training {metric}", metric=name),
            Message("measured on rows that the model learnt from, so it is no evidence of accuracy")
            if metric == results.metric.name
            else None,
        ),
        "model_": Term(Message("Model's {metric}", metric=name)),
        "rival_": Term(Message("Rival's {metric}", metric=name)),
        "_sd": Term(
            Message("{metric} SD", metric=name),
            Message("the standard deviation of the score between seeds"),
        ),
        "_interval": Term(
            Message("{metric} interval", metric=name),
            Message("the range that holds the true score with a chance of {level:g}%", level=level),
        ),
        "_without_breaks": Term(
            Message("{metric} without breaks", metric=name),
            Message("leaving out the periods in which the data's definition changed"),
        ),
    }[prefix or suffix]


def metric_in(column: str) -> tuple[str, ...]:
    """
    >>> metric_in("train_log_loss"), metric_in("mae_sd")
    (('train_', 'log_loss', ''), ('', 'mae', '_sd'))
    """
    found = _ABOUT_A_METRIC.fullmatch(column)
    return found.groups("") if found else ("", column, "")


def legend(values: pd.Series, term: Term) -> Iterator[Term]:
    """What needs explaining in a column: its own term, and the codes in it."""
    if term.meaning:
        yield term
    codes = CODES.get(str(values.name), {})
    used = set(values) if codes else ()
    yield from (term for code, term in codes.items() if code in used and term.meaning)


def spelt_out(name: str) -> Message:
    return Message("{name}", name=name.replace("_", " ").capitalize())
