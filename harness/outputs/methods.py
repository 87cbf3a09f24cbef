"""The methods section of a paper. Every sentence follows from what the run recorded."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from harness.messages import Message, paragraph
from harness.outputs import facts
from harness.outputs.language import say
from harness.protocol.metrics import METRICS
from harness.results import Results, scored
from harness.settings import Selection

_FOLD_KINDS = {
    "rolling": Message("rolling origins"),
    "group": Message("grouped cross-validation"),
    "kfold": Message("shuffled cross-validation"),
}
_SCALINGS = {
    "first": Message("its first value"),
    "mean": Message("its mean"),
    "range": Message("its range"),
}
_DRIVER_MODELS = {"damped": Message("a damped trend"), "gm11": "GM(1,1)"}
_LEAKS = {
    "in-sample": Message("scoring on the training rows"),
    "shuffled": Message("shuffled folds"),
    "tuned-on-test": Message("tuning on the test rows"),
}


def paragraphs(results: Results) -> list[str]:
    """In the reader's language."""
    if results.command == "suite":
        parts = [[*_suite(results)]]
    elif scored(results.leaderboard).empty:
        parts = [[*_data(results), *_models(results)]]
    else:
        parts = [
            [*_data(results), *_models(results), *_variants(results)],
            [*_folds(results), *_inputs(results), *_drivers(results)],
            [*_tuning(results), *_duel(results)],
            [*_scores(results), *_audit(results)],
            [*_forecast(results), *_explanations(results)],
        ]
    software = Message(
        "The software was harness {version}, with the random seed {seed}.",
        version=results.run["versions"].get("model-harness", "?"),
        seed=results.run["settings"]["seed"],
    )
    parts.append([software])
    joined = parts[:1]
    for part in parts[1:]:
        if len(part) > 1:
            joined.append(part)
        else:  # one sentence is no paragraph
            joined[-1] += part
    return [say(paragraph(part)) for part in joined]


def target_name(results: Results) -> str:
    """The target with its unit, or the question that a threshold asks of it."""
    name, data = facts.target_title(results), results.run["dataset"]
    if data["threshold"] is None:
        return name
    return Message("whether {name} is at most {limit:g}", name=name, limit=data["threshold"])


def _data(results: Results) -> Iterator[str]:
    data, settings = results.run["dataset"], results.run["settings"]
    values = {"target": target_name(results), "rows": data["rows"], "features": data["features"]}
    if data["features"]:
        yield Message(
            "The task was to predict {target} from {count} {count:feature|features} "
            "({features:12}), in a table of {rows:,} rows.",
            count=len(data["features"]),
            **values,
        )
    else:
        yield Message(
            "The task was to predict {target} from its own values, in a table of {rows:,} rows.",
            **values,
        )
    if data["classes"] and data["threshold"] is None:
        yield Message("The classes were {classes:12}.", classes=data["classes"])
    if settings["where"]:
        yield Message("Only the rows with {filters:99} were used.", filters=settings["where"])
    if settings["train_until"]:
        yield Message("No model learnt from a period after {last}.", last=settings["train_until"])


def _models(results: Results) -> Iterator[str]:
    names = sorted(scored(results.leaderboard).get("model", []))
    if len(names) > 1:
        yield Message("We compared {count} models: {names:999}.", count=len(names), names=names)
    elif names:
        yield Message("We evaluated one model, {name}.", name=names[0])
    if unscored := sorted(set(results.leaderboard.get("model", [])) - set(names)):
        yield Message(
            "There is no score for {names:999}, which did not apply or did not finish.",
            names=unscored,
        )


def _variants(results: Results) -> Iterator[str]:
    for name, variant in results.run["settings"]["variants"].items():
        values = {"name": name, "model": variant["model"], "changes": [*_changes(variant)]}
        if values["changes"]:
            yield Message("The variant “{name}” was {model} with {changes:99}.", **values)
        else:
            yield Message("The variant “{name}” was {model} with the common settings.", **values)


def _changes(variant: dict[str, Any]) -> Iterator[str]:
    if variant["features"] is not None:
        yield Message("its own features ({names:99})", names=variant["features"])
    if variant["drop"]:
        yield Message("{names:99} left out", names=variant["drop"])
    if variant["select"] == "none":
        yield Message("no feature selection")
    elif variant["select"]:
        yield Message("the features reduced to {kept}", kept=_kept(variant["select"]))
    if variant["form"] == "growth":
        yield Message("changes between periods in place of levels")
    elif variant["form"]:
        yield Message("levels in place of changes between periods")
    if variant["lags"] is not None:
        yield Message("{count} {count:lag|lags} of the target", count=variant["lags"])
    yield from (_parameter(name, value) for name, value in variant["params"].items())


def _parameter(name: str, value: Any) -> str:
    if isinstance(value, dict) and {"low", "high"} <= set(value):
        value = f"{value['low']}..{value['high']}"
    return f"{name} = {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def _folds(results: Results) -> Iterator[str]:
    protocol = results.run["protocol"]
    yield from _own_folds(results) if protocol["given_by"] else _usual_folds(results)
    if len(scored(results.leaderboard)) > 1:
        yield Message("Every model had the same training and test rows.")
    if "observation" in results.predictions and not protocol["leaking"]:
        yield Message("Copies of a row, and repeated measurements of a sample, were kept together.")
    if protocol["focus"]:
        yield Message("Only the rows of {group} were scored.", group=protocol["focus"])
    if protocol["leaking"]:
        yield Message(
            "These folds let models learn from the test periods, from later ones or from copies "
            "of the test rows, so the scores leak and make the models look better than they are."
        )


def _usual_folds(results: Results) -> Iterator[str]:
    protocol, data = results.run["protocol"], results.run["dataset"]
    folds, repeats = protocol["folds"], protocol["repeats"]
    if protocol["cv"] == "rolling":
        if protocol["horizon"] == 1:
            ahead = Message("one period")
        else:
            ahead = Message("up to {count} periods", count=protocol["horizon"])
        yield Message(
            "Evaluation used an expanding window with {count} rolling {count:origin|origins}, "
            "predicting {ahead} ahead.",
            count=folds,
            ahead=ahead,
        )
        yield from _tested_periods(results)
        return
    if protocol["focus"]:  # only the folds that hold its rows are run, and counted
        yield Message(
            "Evaluation used {kind}, with {count} scored {count:fold|folds}.",
            kind=_FOLD_KINDS[protocol["cv"]],
            count=folds,
        )
        return
    if protocol["cv"] == "group":
        yield Message(
            "Evaluation used {count}-fold cross-validation that held out whole groups ({group}).",
            count=folds // repeats,
            group=data["group"],
        )
    elif data["classes"]:
        yield Message("Evaluation used stratified {k}-fold cross-validation.", k=folds // repeats)
    else:
        yield Message("Evaluation used shuffled {k}-fold cross-validation.", k=folds // repeats)
    if repeats > 1:
        yield Message("It was repeated {count} times with other folds.", count=repeats)


def _own_folds(results: Results) -> Iterator[str]:
    protocol, folds = results.run["protocol"], results.table("folds")
    if protocol["folds"] == 1:
        yield Message(
            "The data were split once, into {train:,} training rows and {test:,} test rows.",
            train=folds["train_rows"].iloc[0],
            test=folds["test_rows"].iloc[0],
        )
    else:
        yield Message("Evaluation used {count} folds.", count=protocol["folds"])
    if protocol["given_by"] == "fold_column":
        column = results.run["settings"]["fold_column"]
        yield Message("The column {column} said which rows were tested.", column=column)
    elif protocol["given_by"] == "splitter":
        name = results.run["settings"]["cv"]
        yield Message("The splitter {name} chose which rows were tested.", name=name)
    elif protocol["cv"] == "group":
        group = results.run["dataset"]["group"]
        yield Message("The test rows were whole groups ({group}), drawn at random.", group=group)
    elif protocol["cv"] == "kfold":
        yield Message("The test rows were drawn at random.")
    if protocol["cv"] == "rolling":
        yield from _tested_periods(results)
        if protocol["folds"] == 1 and protocol["horizon"] > 1:
            yield Message("All of them were predicted from the end of the training rows.")


def _tested_periods(results: Results) -> Iterator[str]:
    first, last = results.predictions["time"].dropna().agg(["min", "max"])
    if first == last:
        yield Message("The test period was {first}.", first=first)
    else:
        yield Message("The test periods ran from {first} to {last}.", first=first, last=last)


def _inputs(results: Results) -> Iterator[str]:
    protocol, settings = results.run["protocol"], results.run["settings"]
    yield Message("Any imputation, encoding and scaling was learnt from the training rows alone.")
    if protocol["select"]:
        yield Message(
            "Within each training set, the features were reduced to {kept}.",
            kept=_kept(protocol["select"]),
        )
    rules = [protocol["select"], *(each["select"] for each in settings["variants"].values())]
    if any(Selection.of(rule).relational for rule in rules):
        yield Message(
            "Grey relational grades used ρ = 0.5, with each column scaled by {scaling}.",
            scaling=_SCALINGS[protocol["gra_scaling"]],
        )
    if protocol["form"] == "growth" and not results.run["dataset"]["classes"]:
        yield Message(
            "Regression learners were fitted to changes between periods (log-differences of "
            "positive columns, otherwise differences), and time-series models to levels. All were "
            "scored in the target's unit."
        )
    if protocol["lags"]:
        yield Message(
            "The features included {count} {count:lag|lags} of the target.", count=protocol["lags"]
        )
    low, high = settings["bounds"] or (None, None)
    if low is not None:
        yield Message("No prediction was allowed below {limit:g}.", limit=low)
    if high is not None:
        yield Message("No prediction was allowed above {limit:g}.", limit=high)


def _kept(rule: str) -> Message:
    method, amount = Selection.of(rule)
    return {
        "gra": Message("those with a grey relational grade of at least {n:g}", n=amount),
        "gra-top": Message("the {n:g} with the highest grey relational grade", n=amount),
        "corr": Message("the {n:g} most correlated with the target", n=amount),
        "pca": Message("at most {n:g} principal components", n=amount),
    }[method]


def _drivers(results: Results) -> Iterator[str]:
    knew = scored(results.leaderboard).groupby("knew")["model"].agg(list)
    if results.run["protocol"]["cv"] != "rolling":
        return
    if "true drivers" in knew:
        yield Message("Models that use drivers were given their true values for the test periods.")
        if "forecast drivers" in knew:
            yield Message(
                "For {names:999}, the drivers were forecast instead.",
                names=knew["forecast drivers"],
            )
    elif "forecast drivers" in knew and results.run["protocol"]["drivers"] == "forecast":
        yield Message(
            "The drivers' values in the test periods were themselves forecast, by {method} unless "
            "a model forecasts its own.",
            method=_DRIVER_MODELS[results.run["settings"]["driver_model"]],
        )
    elif "forecast drivers" in knew:
        yield Message("The drivers' values in the test periods were themselves forecast.")


def _tuning(results: Results) -> Iterator[str]:
    board = scored(results.leaderboard)
    if given := [
        _parameter(f"{model}.{name}", value)
        for model, values in results.run["settings"]["params"].items()
        for name, value in values.items()
    ]:
        yield Message("These values or ranges were set in advance: {given:999}.", given=given)
    tuned = board[board["evaluations"] > 0]
    if tuned.empty:
        yield Message("No hyper-parameters were tuned.")
    else:
        yield Message(
            "Hyper-parameters were tuned within each training set, on up to {count} inner "
            "{count:fold|folds}, by {metric}.",
            metric=_metric_name(results.metric.name),
            count=results.run["protocol"]["inner_folds"],
        )
    if results.command != "duel":
        yield from _searches(tuned)
        yield from _starts(board)
    if "approximate" in tuned and len(quick := tuned[tuned["approximate"].eq(True)]):
        yield Message(
            "The trials of {models:999} were scored by a faster algorithm that gives nearly the "
            "same fit. Every reported prediction comes from the model's own library.",
            models=sorted(set(quick["base"])),
        )


def _searches(tuned: pd.DataFrame) -> Iterator[str]:
    """Format 1 did not record which parameters were searched."""
    described = tuned.assign(searched=tuned.get("searched", ""))
    for (tuner, searched, budget), rows in described.groupby(["tuner", "searched", "budget"]):
        names = [name for name in searched.split(", ") if name not in ("", "starting weights")]
        yield Message(
            "For {models:999}, {tuner} searched {names:999} in {budget} {budget:trial|trials}.",
            models=sorted(rows["model"]),
            tuner=Message("random search") if tuner == "random" else _acronym(tuner),
            names=names or Message("the hyper-parameters"),
            budget=int(budget),
        )


def _starts(board: pd.DataFrame) -> Iterator[str]:
    if "start" in board:
        searched = board[~board["start"].fillna("").isin(["", "none"])]
        tuners = [_acronym(start) for start in searched["start"]]
    else:  # format 1
        searched = board[(board["family"] == "metaheuristic") & (board["tuner"] == "none")]
        tuners = [Message("a metaheuristic")] * len(searched)
    for model, tuner in zip(searched["model"], tuners, strict=True):
        yield Message(
            "For {model}, {tuner} searched the network's starting weights on the training rows, "
            "and training began from the best.",
            model=model,
            tuner=tuner,
        )


def _metric_name(metric: str) -> Message:
    return METRICS[metric].in_full or METRICS[metric].label


def _acronym(tuner: str) -> str:
    return {"cmaes": "CMA-ES"}.get(tuner, tuner.upper() if len(tuner) <= 3 else tuner)


def _duel(results: Results) -> Iterator[str]:
    if results.command != "duel":
        return
    board = scored(results.leaderboard)
    for base, rows in board[board["evaluations"] > 0].groupby("base", sort=False):
        yield Message(
            "For {model}, each of {tuners:999} searched the same space in exactly {budget} "
            "{budget:trial|trials}.",
            model=base,
            tuners=sorted(set(rows["tuner"])),
            budget=int(rows["budget"].max()),
        )
    for _, rows in board.groupby("base") if "start" in board else ():
        if rows["start"].nunique() > 1:
            yield Message(
                "The rows {names:999} differ only in how the network's starting weights were "
                "chosen.",
                names=sorted(rows["model"]),
            )
    yield Message("Random search and the untuned model took part as controls.")


def _scores(results: Results) -> Iterator[str]:
    board = scored(results.leaderboard)
    yield Message(
        "The main score was {metric}, pooled over all test predictions.",
        metric=_metric_name(results.metric.name),
    )
    if (seeds := int(board["seeds"].max())) > 1:
        yield Message(
            "The scores of models that use random numbers were averaged over {count} seeds.",
            count=seeds,
        )
    if "fitted" in results.tables:
        yield Message("Scores on the training rows were not used to rank the models.")
    if len(board) > 1 and (ties := results.run.get("ties")):
        yield results.cell_messages.get(ties["method"], ties["method"])


def _audit(results: Results) -> Iterator[str]:
    table = results.table("audit")
    if not table.empty and table["leaking"].any():
        yield Message(
            "For comparison only, the models were also scored in ways that leak: {ways}.",
            ways=[_LEAKS.get(way, way) for way in table["evaluation"][table["leaking"]].unique()],
        )


def _suite(results: Results) -> Iterator[str]:
    ranks, studies = results.table("ranks"), results.run["datasets"]
    if ranks.empty:
        yield Message("No model could be ranked across the data sets.")
        return
    yield Message(
        "We compared {models:999} on {count} data {count:set|sets} ({names:12}).",
        models=sorted(ranks["model"]),
        count=len(studies),
        names=list(studies),
    )
    yield Message(
        "On each data set, all models had the same folds, and any preprocessing and tuning was "
        "done within the training rows."
    )
    kinds: Counter[str] = Counter()
    metrics = defaultdict(list)
    for name, study in studies.items():
        protocol = study["protocol"]
        own = Message("one split") if protocol["folds"] == 1 else Message("given folds")
        kinds[own if protocol["given_by"] else _FOLD_KINDS[protocol["cv"]]] += 1
        metrics[protocol["metric"]].append(name)
    used = [
        Message("{kind} on {count} data {count:set|sets}", kind=kind, count=count)
        for kind, count in kinds.items()
    ]
    yield Message("Evaluation used {kinds}.", kinds=used)
    for metric, names in metrics.items():
        yield Message(
            "On {names}, models were ranked by {metric} on the test rows.",
            names=names,
            metric=_metric_name(metric),
        )
    if results.leaking:
        yield Message("Some folds let models learn from their test rows, so those scores leak.")
    if friedman := results.run.get("friedman"):
        yield Message(
            "Mean ranks were compared by Friedman's test and Nemenyi's critical difference, at "
            "α = {alpha:g}.",
            alpha=friedman["alpha"],
        )


def _forecast(results: Results) -> Iterator[str]:
    table, settings = results.forecast, results.run["settings"]
    if table.empty:
        return
    model, scenarios = table["model"].iloc[0], table["scenario"].unique()
    if len(scored(results.leaderboard)) > 1:
        yield Message("The forecasting model, {model}, was chosen on the backtest.", model=model)
    yield Message(
        "Forecasts from {first} to {last} came from {model}, refitted on all the training periods.",
        first=table["time"].min(),
        last=table["time"].max(),
        model=model,
    )
    if len(scenarios) > 1:
        yield Message(
            "There were {count} scenarios for the drivers: {names:99}. A scenario is an "
            "assumption, and has no probability.",
            count=len(scenarios),
            names=scenarios,
        )
    level = f"{100 * settings['coverage']:g}%"
    if results.run["forecast"].get("interval") == "model":
        yield Message("Each {level} interval came from the model's own spread.", level=level)
    else:
        yield Message(
            "Each {level} interval was derived from the backtest's errors and the series' recent "
            "volatility.",
            level=level,
        )
    if "totals" in results.tables:
        yield Message(
            "The total is the sum of the groups' forecasts. Its interval was simulated from the "
            "groups' distributions, joined by a Gaussian copula with one correlation for all pairs."
        )
    if settings["cap"] is not None:
        yield Message(
            "The chance of passing {cap} was read from the same distribution as the interval.",
            cap=settings["cap"],
        )


def _explanations(results: Results) -> Iterator[str]:
    if "shap" in results.tables:
        yield Message(
            "Shapley (SHAP) values split the predictions of {models:99}, fitted on all rows, among "
            "the features. They describe the model, and are no evidence of cause.",
            models=results.tables["shap"]["model"].unique(),
        )
    if "dependence" in results.tables:
        yield Message("Partial dependence shows the mean prediction as one feature changes.")
