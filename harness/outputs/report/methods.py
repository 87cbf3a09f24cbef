"""A methods paragraph for a paper. Every sentence follows from what the run recorded."""

from collections import Counter

from harness.analysis.wording import DRIVER_MODELS, counted, listed
from harness.outputs.report import facts
from harness.outputs.report.figures.forecast import interval_name
from harness.results import Results
from harness.settings import Selection

_SCHEMES = {
    "rolling": "an expanding-window rolling origin",
    "group": "grouped cross-validation",
    "kfold": "shuffled cross-validation",
}
_SCALINGS = {"first": "first value", "mean": "mean", "range": "range"}
_SELECTIONS = {
    "gra": "those with a grey relational grade of at least {}",
    "gra-top": "the {} with the highest grey relational grade",
    "corr": "the {} most correlated with the target",
    "pca": "at most {} principal components",
}


def paragraph(results: Results) -> str:
    run = results.run
    parts = [_suite(results)] if results.command == "suite" else [_data(results)]
    if results.command != "suite" and not facts.scored(results).empty:
        parts += [_folds(results), _inputs(results), _tuning(results), _scores(results)]
    parts += [_duel(results), _audit(results), _forecast(results)]
    version = run.get("versions", {}).get("model-harness", "")
    parts.append(
        [f"The software was harness {version}".strip() + f", with seed {run['settings']['seed']}."]
    )
    return " ".join(sentence for part in parts for sentence in part)


def _data(results: Results) -> list[str]:
    data, models = results.run["dataset"], facts.scored(results).get("model", [])
    target = facts.target_title(results)
    if data.get("threshold") is not None:
        target = f"whether {target} is at most {data['threshold']:g}"
    elif facts.classifies(results):
        target = f"the class {target}"
    features = len(data["features"])
    source = counted(features, "features") if features else "its own values"
    sentences = [f"The task was to predict {target} from {source} ({data['rows']:,} rows)."]
    if last := results.run["settings"]["train_until"]:
        sentences.append(f"No model learnt from a period after {last}.")
    if len(models):
        verb = "compared" if len(models) > 1 else "evaluated"
        sentences.append(
            f"We {verb} {counted(len(models), 'models')}: {', '.join(sorted(models))}."
        )
    if unscored := len(results.leaderboard) - len(models):
        sentences.append(f"Another {unscored} did not apply or did not finish.")
    return sentences


def _folds(results: Results) -> list[str]:
    protocol, data = results.run["protocol"], results.run["dataset"]
    folds, repeats, horizon = protocol["folds"], protocol["repeats"], protocol["horizon"]
    if protocol["cv"] == "rolling":
        ahead = "one period" if horizon == 1 else f"up to {horizon} periods"
        scheme = f"{_SCHEMES['rolling']} with {counted(folds, 'origins')}, predicting {ahead} ahead"
    else:
        # With a focus, only the folds that hold its rows are run, and counted.
        scheme = f"{folds // repeats}-fold cross-validation"
        if protocol["focus"]:
            scheme = f"cross-validation ({counted(folds, 'folds')} scored)"
        if protocol["cv"] == "group":
            scheme += f" that held out whole groups ({data['group']})"
        else:
            scheme = f"{'stratified' if facts.classifies(results) else 'shuffled'} {scheme}"
        scheme += f", repeated {repeats} times" * (repeats > 1)
    shared = "; every model had the same folds" * (len(facts.scored(results)) > 1)
    sentences = [f"Evaluation used {scheme}{shared}."]
    if protocol["focus"]:
        sentences.append(f"Only the rows of {protocol['focus']} were scored.")
    if protocol["leaking"]:
        sentences.append(
            "These folds ignore the order in time, so the scores leak and overstate how well the "
            "models forecast."
        )
    return sentences


def _inputs(results: Results) -> list[str]:
    protocol, board = results.run["protocol"], facts.scored(results)
    sentences = ["Any imputation, encoding and scaling was learnt from the training rows alone."]
    if protocol["select"]:
        selection = Selection.of(protocol["select"])
        kept = _SELECTIONS[selection.method].format(f"{selection.amount:g}")
        if selection.relational and (scaling := protocol.get("gra_scaling")):
            kept += f" (ρ = 0.5, each column scaled by its {_SCALINGS[scaling]})"
        sentences.append(f"Within each training set, the features were reduced to {kept}.")
    if protocol["form"] == "growth" and not facts.classifies(results):
        sentences.append(
            "Regression learners were fitted to changes between periods (log-differences of "
            "positive columns, otherwise differences) and time-series models to levels; all were "
            "scored in the target's units."
        )
    if lags := protocol["lags"]:
        sentences.append(f"The features included {counted(lags, 'lags')} of the target.")
    knew = {kind: list(rows) for kind, rows in board.groupby("knew")["model"]}
    if protocol["cv"] == "rolling" and "true drivers" in knew:
        others = knew.get("forecast drivers")
        sentences.append(
            "Models that use drivers were given their true values for the test periods"
            + (f", except {', '.join(others)}, for which they were forecast." if others else ".")
        )
    elif "forecast drivers" in knew:
        how = DRIVER_MODELS[results.run["settings"]["driver_model"]]
        sentences.append(
            "The drivers' values in the test periods were themselves forecast"
            + f", by {how} unless a model forecasts its own" * (protocol["drivers"] == "forecast")
            + "."
        )
    return sentences


def _tuning(results: Results) -> list[str]:
    board = facts.scored(results)
    tuned = board[board["evaluations"] > 0]
    fixed = [
        f"{model}.{name} = {value}"
        for model, values in results.run["settings"]["params"].items()
        for name, value in values.items()
    ]
    given = [f"Some parameters were set in advance ({', '.join(fixed)})."] if fixed else []
    if tuned.empty:
        return [*given, "No hyper-parameters were tuned."]
    least, most = int(tuned["budget"].min()), int(tuned["budget"].max())
    budget = f"{least} to {most}" if least < most else str(most)
    inner = counted(results.run["protocol"]["inner_folds"], "inner folds")
    return [
        *given,
        f"The hyper-parameters of {counted(len(tuned), 'models')} were tuned within each training "
        f"set on up to {inner} of the same kind, with {budget} evaluations per search "
        f"({', '.join(tuned['tuner'].unique())}).",
    ]


def _scores(results: Results) -> list[str]:
    board = facts.scored(results)
    metric = "accuracy" if facts.classifies(results) else "mean absolute error (MAE)"
    seeds = int(board["seeds"].max())
    averaged = f" and, for stochastic models, averaged over {seeds} seeds" * (seeds > 1)
    sentences = [f"The score was {metric}, pooled over all held-out predictions{averaged}."]
    if len(board) > 1 and (ties := results.run.get("ties")):
        sentences.append(ties["method"])
    return sentences


def _duel(results: Results) -> list[str]:
    if results.table("curves").empty:
        return []
    return [
        "For each model, every tuner searched the same space with exactly the same number of "
        "evaluations, beside random search and the untuned model."
    ]


def _audit(results: Results) -> list[str]:
    table = results.table("audit")
    if table.empty or not table["leaking"].any():
        return []
    names = ", ".join(table["evaluation"][table["leaking"]].unique())
    return [f"For comparison only, the models were also scored in ways that leak ({names})."]


def _suite(results: Results) -> list[str]:
    ranks, scores = results.table("ranks"), results.table("scores")
    if ranks.empty:
        return ["No model could be ranked across the data sets."]
    sentences = [
        f"We compared {counted(len(ranks), 'models')} ({', '.join(ranks['model'])}) on "
        f"{counted(scores['dataset'].nunique(), 'data sets')}. On each, all models had the same "
        "folds, any preprocessing and tuning was done within the training rows, and models were "
        "ranked by their loss on the held-out rows."
    ]
    schemes = Counter(run["protocol"]["cv"] for run in results.run["datasets"].values())
    used = [f"{_SCHEMES[cv]} on {counted(count, 'data sets')}" for cv, count in schemes.items()]
    sentences.append(f"Evaluation used {listed(used)}.")
    if facts.leak_warning(results):
        sentences.append("Some folds ignore the order in time, so those scores leak.")
    if results.run.get("friedman"):
        sentences.append(
            "Mean ranks were compared by Friedman's test and Nemenyi's critical difference."
        )
    return sentences


def _forecast(results: Results) -> list[str]:
    table = results.forecast
    if table.empty:
        return []
    scenarios = [str(name) for name in table["scenario"].unique()]
    chosen = ", which had the best backtest," * (len(facts.scored(results)) > 1)
    return [
        f"Forecasts to {table['time'].max()} came from {table['model'].iloc[0]}{chosen} refitted "
        f"on all the training periods, under {counted(len(scenarios), 'scenarios')} "
        f"({', '.join(scenarios)}). Each {interval_name(results)} was derived from the backtest's "
        "errors and the series' recent volatility."
    ]
