"""The words of an explanation, from its findings and its tables."""

from typing import NamedTuple

from harness.messages import Message, paragraph
from harness.outputs.language import say
from harness.results import Results, scored
from harness.results.run import ExplanationRecord

LEADING = 3  # features that the first sentence names


class Words(NamedTuple):
    verdict: list[str]
    cautions: list[str]
    notes: list[str]
    equation: list[str]  # lines of arithmetic, which are the same in every language


def word_explanation(results: Results, model: str) -> Words:
    """In the language that is being spoken."""
    found = results.run["explanations"][model]
    verdict = [
        paragraph(_influence(results, model, found)),
        paragraph(_formula(results, model, found)),
    ]
    cautions = []
    if found["related"] and found["forms"]:
        cautions.append(
            Message(
                "{features} {features:is|are} strongly correlated with other features (variance "
                "inflation above 5). A model can use one in place of another, so their separate "
                "shares, curves and coefficients are not reliable. Read them as a group.",
                features=found["related"],
            )
        )
    equation = found["formula"]["equation"] if found["formula"] else []
    return Words(_said(verdict), _said(cautions), _said(_notes(found)), equation)


def _said(texts: list[Message]) -> list[str]:
    return [say(text) for text in texts]


def _influence(results: Results, model: str, found: ExplanationRecord) -> list[Message]:
    table = results.table("influence")
    rows = table[(table["model"] == model) & (table["share"] >= 0.005)].head(LEADING)
    if rows.empty:
        return [Message("No feature changes the predictions of {model}.", model=model)]
    shares = [
        Message("{feature} ({share:.0%})", feature=feature, share=share)
        for feature, share in zip(rows["feature"], rows["share"], strict=True)
    ]
    return [
        Message("{model} relies most on {shares}.", model=model, shares=shares),
        *subject(results, found),
        Message("This shows what the model uses. It does not show what causes the target."),
    ]


def subject(results: Results, found: ExplanationRecord) -> list[Message]:
    """What is being explained."""
    data = results.run["dataset"]
    target = data["target"]
    sentence = {
        "growth": Message(
            "What is explained is the growth of {target} from one period to the next, not its "
            "level. Growth is the change in the logarithm: 0.05 is about 5%.",
            target=target,
        ),
        "difference": Message(
            "What is explained is the change in {target} from one period to the next, not its "
            "level.",
            target=target,
        ),
        "level": Message("What is explained is the level of {target}.", target=target),
        "probability": Message(
            "What is explained is the probability that {target} is {label}.",
            target=target,
            label=found["positive"],
        )
        if found["positive"] is not None
        else Message("What is explained is the probability of each row's predicted class."),
    }[found["explains"]]
    sentences = [sentence] if data["time"] or data["classes"] else []
    if any(form != "level" for form in found["forms"].values()):
        sentences.append(Message("The features' values are also changes from the period before."))
    if found["next_period"]:
        sentences.append(
            Message(
                "This model only forecasts. So each row stands for its forecast of the next "
                "period, if the drivers were to behave as they did in that row."
            )
        )
    return sentences


def _formula(results: Results, model: str, found: ExplanationRecord) -> list[Message]:
    if (formula := found["formula"]) is None:
        return [
            Message(
                "{model} has no formula, and no model with a formula was saved. For one, run the "
                "bench with linear, or another such model, in --models.",
                model=model,
            )
        ]
    other = formula["model"] != model
    sentences = [Message("{model} has no formula.", model=model)] * other
    if other:
        sentences += cost_of_formula(results, model, formula["model"])
    sentences.append(
        Message(
            "The formula of {model} is in {text}, and {workbook} computes predictions with it.",
            model=formula["model"],
            text=formula["text"],
            workbook=formula["workbook"],
        )
    )
    if formula["form"] == "growth":
        sentences.append(Message("Its coefficients give the target's growth, not its level."))
    elif formula["form"] == "difference":
        sentences.append(Message("Its coefficients give the target's change, not its level."))
    elif formula["form"] == "log":
        sentences.append(Message("Its coefficients give the target's logarithm, not its level."))
    elif formula["form"] == "log-odds":
        sentences.append(Message("Its coefficients give the logarithm of a class's odds."))
    return sentences


def cost_of_formula(results: Results, model: str, formula: str) -> list[Message]:
    """How much accuracy is lost by using the best model that has a formula."""
    metric, board = results.metric, scored(results.leaderboard).set_index("model")
    own, other = (float(board.at[name, metric.name]) for name in (model, formula))
    spec = ".2%" if metric.unit == "percent" else ""
    sentences = [
        Message(
            "The best model with a formula is {formula}: its {metric} is {score}, and that of "
            "{model} is {own}.",
            formula=formula,
            metric=metric.label,
            score=format(other, spec) if spec else other,
            model=model,
            own=format(own, spec) if spec else own,
        )
    ]
    if metric.loss(other) <= metric.loss(own):
        sentences.append(Message("So the formula gives up no accuracy."))
    elif metric.loss(own) == own > 0:  # a score such as F1 is not an error
        more = metric.loss(other) / metric.loss(own) - 1
        sentences.append(Message("So the formula's error is {more:,.1%} larger.", more=more))
    return sentences


def formula_note(results: Results, model: str, formula: str) -> Message:
    """For a bench whose recommended model has no formula."""
    hint = Message("It was saved too, and `harness explain` shows its formula.")
    return paragraph([*cost_of_formula(results, model, formula), hint])


def _notes(found: ExplanationRecord) -> list[Message]:
    if not found["forms"]:
        return []
    notes = [
        Message(
            "A Shapley value is one feature's part in the distance from a base value to one "
            "prediction. A share is a feature's mean Shapley value, ignoring signs, out of those "
            "of all features."
        )
    ]
    counts = {"explained": found["explained"], "rows": found["rows"]}
    if found["explained"] < found["rows"]:
        notes.append(
            Message(
                "{explained:,} of the {rows:,} rows were explained, chosen evenly from the lowest "
                "prediction to the highest.",
                **counts,
            )
        )
    notes.append(
        Message(
            "The base value is the mean prediction for {count:,} rows.", count=found["background"]
        )
        if found["background"]
        else Message("The base value is the forecast when the drivers have their mean values.")
    )
    if not found["exact"]:
        notes.append(
            Message(
                "There are too many features for exact Shapley values, so they are estimates. "
                "They still add up to each prediction."
            )
        )
    if found["limited"]:
        notes.append(
            Message(
                "{count:,} {count:prediction was|predictions were} moved to a limit of the target. "
                "In shap.csv, the feature (limits) holds that move.",
                count=found["limited"],
            )
        )
    return notes
