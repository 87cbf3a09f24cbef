"""A bench's verdict: the model to use, the ranking, and the pairs that it describes."""

from collections.abc import Iterator
from math import isnan

from harness.analysis.comparison import Comparison, Match, Reason
from harness.analysis.evidence import Evidence, Outcome
from harness.messages import Message
from harness.outputs.verdicts.findings import add_tests, finding_cells, stored_cell
from harness.outputs.verdicts.phrases import (
    NO_CHANGE,
    UNITS,
    conclusion,
    level_text,
    no_verdict,
    score_text,
    set_verdict,
)
from harness.results import Results
from harness.results.tables import (
    FamilyRow,
    VariantRow,
    frame_of,
)

MOST_PAIRS = 4  # the verdict leaves further like-for-like pairs to their table
_SETTINGS = {
    "model": Message("the model"),
    "tuner": Message("the tuner"),
    "start": Message("the starting weights"),
    **dict.fromkeys(["features", "drop"], Message("the features")),
    "select": Message("feature selection"),
    "form": Message("the form of the target"),
    "lags": Message("the lags"),
}


def word_bench(results: Results, found: Comparison | None) -> None:
    """Add the verdict, and the tables `pairwise`, `families` and `variants`."""
    if found is None:
        return no_verdict(results)
    add_tests(results, found.evidence)
    _add_matches(results, found)
    set_verdict(
        results,
        [_recommendation(found)],
        ranking(found),
        [sentence for match in found.variants for sentence in _variant(found, match)],
        _expectations(results, found),
        _families(found),
    )


def _add_matches(results: Results, found: Comparison) -> None:
    name, unit = found.evidence.metric.name, found.evidence.unit_name

    def scores(match: Match) -> dict[str, float]:
        own, other = found.board.loc[[match.model, match.rival], name]
        return {f"model_{name}": own, f"rival_{name}": other}

    kinds = {
        Message("like for like"): found.like_for_like,
        Message("best of each family"): found.family_leaders,
    }
    families = (
        FamilyRow(
            comparison=stored_cell(results, kind),
            model=match.model,
            rival=match.rival,
            scores=scores(match),
            **finding_cells(results, match.finding, unit),
        )
        for kind, own in kinds.items()
        for match in own
    )
    variants = (
        VariantRow(
            model=match.model,
            rival=match.rival,
            differs_in=stored_cell(results, Message("{names:99}", names=_settings(match))),
            scores=scores(match),
            change=match.change,
            **finding_cells(results, match.finding, unit),
        )
        for match in found.variants
    )
    results.tables["families"] = frame_of(FamilyRow, families)
    if found.variants:
        results.tables["variants"] = frame_of(VariantRow, variants)


def _recommendation(found: Comparison) -> Message:
    model, first, metric = found.recommended, found.evidence.models[0], found.evidence.metric
    score = {
        "metric": metric.label,
        "score": score_text(metric, found.board.loc[model, metric.name]),
    }
    match found.reason:
        case Reason.ONLY:
            return Message("Only {model} ran. Its {metric} is {score}.", model=model, **score)
        case Reason.BEATS_ALL:
            return Message(
                "Use {model}. It is the best model: every other is clearly worse.", model=model
            )
        case Reason.FIRST:
            return Message(
                "Use {model}. It has the best {metric} ({score}), although other models tie "
                "with it.",
                model=model,
                **score,
            )
        case Reason.RECORD:
            return Message(
                "Use {model}. It ties with {first}, which scored best here, and it has a better "
                "record on many other tables.",
                model=model,
                first=first,
            )
        case Reason.SIMPLER:
            return Message(
                "Use {model}. It ties with {first}, which scored best here, and it is simpler.",
                model=model,
                first=first,
            )


def ranking(found: Comparison) -> Iterator[Message]:
    evidence, models = found.evidence, len(found.board)
    (first, *tied), metric, units = evidence.tied, evidence.metric, UNITS[evidence.unit_name]
    if models == 1:
        return
    if tied and found.too_few:
        yield Message("There are too few {units} to tell which model is best.", units=units)
    elif tied:
        yield Message("There is no single winner.")
    yield Message(
        "{model} has the best {metric} ({score}) over {tests}.",
        model=first,
        metric=metric.label,
        score=score_text(metric, found.board.loc[first, metric.name]),
        tests=_tested(evidence),
    )
    level = level_text(1 - evidence.alpha)
    if not tied:
        yield Message("Every other model is worse, with {level} confidence.", level=level)
    elif evidence.undecided is Outcome.TOO_FEW:
        yield Message("With so little evidence, no test can show that a model is worse.")
    else:
        yield Message(
            "{models} {models:ties|tie} with it: the difference may be chance.", models=tied
        )
        if worse := models - 1 - len(tied):
            yield Message(
                "{count} of the {models} models {count:is|are} worse, with {level} confidence.",
                count=worse,
                models=models,
                level=level,
            )
    if unbeaten := [model for model in found.baselines if not evidence.is_beaten(model)]:
        yield Message("No model is shown to beat the baseline {model}.", model=unbeaten[0])
    elif found.baselines and not set(found.baselines) & set(tied):
        yield Message("Every baseline is beaten by {model}.", model=first)


def _tested(evidence: Evidence) -> Message:
    count, folds = evidence.units, evidence.predictions["fold"].nunique()
    if evidence.cv == "rolling" and count == folds < evidence.predictions["time"].nunique():
        return Message("{count:,} forecast {count:origin|origins}", count=count)
    return {
        "years": Message("{count:,} test {count:year|years}", count=count),
        "periods": Message("{count:,} test {count:period|periods}", count=count),
        "groups": Message("{count:,} test {count:group|groups}", count=count),
        "rows": Message("{count:,} test {count:row|rows}", count=count),
        "samples": Message("{count:,} distinct test {count:sample|samples}", count=count),
    }[evidence.unit_name]


def _expectations(results: Results, found: Comparison) -> Iterator[Message]:
    """How far the recommended model's score can be relied on."""
    board, metric, model = found.board, found.evidence.metric, found.recommended
    row, first = board.loc[model], board.index[0]
    subject = {"model": model, "metric": metric.label}

    def score(column: str = "{}") -> str:
        return score_text(metric, row[column.format(metric.name)])

    if not isnan(row[f"{metric.name}_low"]):
        yield Message(
            "The {metric} of {model} is {score}, and its {level} interval is {low} to {high}.",
            score=score(),
            level=level_text(1 - found.evidence.alpha),
            low=score("{}_low"),
            high=score("{}_high"),
            **subject,
        )
    if row.get(f"{metric.name}_sd", 0) > 0:
        yield Message("Its standard deviation over seeds is {spread}.", spread=score("{}_sd"))
    if not isnan(row.get(f"train_{metric.name}", float("nan"))):
        yield Message(
            "The {metric} of {model} is {test} on the test rows and {train} on the training rows. "
            "The training score shows only the fit, not the accuracy on new data.",
            test=score(),
            train=score("train_{}"),
            **subject,
        )
    if results.run["protocol"]["folds"] == 1:
        yield Message("This is a single split, and another split may rank the models differently.")
    if (positive := results.run["dataset"]["positive"]) is not None and not isnan(row["f1"]):
        threshold = results.run["dataset"]["threshold"]
        if threshold is not None:
            positive = f"{'≤' if positive else '>'} {threshold:g}"
        yield Message(
            "For finding the class '{name}', {model} has an F1 of {f1:.2f}, where 1 is perfect.",
            name=str(positive),
            model=model,
            f1=row["f1"],
        )
    scored = score_text(metric, board.loc[first, metric.name])
    if found.without_luck is not None and score_text(metric, found.without_luck) != scored:
        yield Message(
            "When models are close, the best scores are partly luck. On new data, expect about "
            "{expected} from {model}, not {score}. Any model that scored better than "
            "{expected} was probably lucky too.",
            expected=score_text(metric, found.without_luck),
            model=first,
            score=scored,
        )
    if (column := f"{metric.name}_without_breaks") in board and board[column].notna().any():
        leader = metric.loss(board[column]).idxmin()
        yield Message(
            "Without the breaks in the data, the {metric} of {model} is {score}.",
            score=score(column),
            **subject,
        )
        if leader != model:
            best = score_text(metric, board.loc[leader, column])
            yield Message("{model} then leads with {score}.", model=leader, score=best)


def _families(found: Comparison) -> Iterator[Message]:
    """On Optuna against the metaheuristics, if both took part."""
    unit, family = found.evidence.unit_name, found.board["family"]
    if found.like_for_like:
        yield Message("Some rows are the same model with a different search.")
    for match in found.like_for_like[:MOST_PAIRS]:
        yield from (_side_by_side(found, match), conclusion(match.finding, unit))
    said = {(match.model, match.rival) for match in found.like_for_like}
    for match in found.family_leaders:
        pair = match.model, match.rival
        if family[list(pair)].tolist() == ["optuna", "metaheuristic"] and pair not in said:
            yield Message(
                "{model} is the best model that Optuna tuned, and {rival} the best that a "
                "metaheuristic searched. That compares models, not their tuners.",
                model=match.model,
                rival=match.rival,
            )
            yield from (_side_by_side(found, match), conclusion(match.finding, unit))


def _settings(match: Match) -> list[str]:
    """A model's own parameters keep their names."""
    return list(dict.fromkeys(_SETTINGS.get(name, name) for name in match.settings))


def _variant(found: Comparison, match: Match) -> Iterator[Message]:
    pair = {"model": match.model, "rival": match.rival}
    if match.settings:
        yield Message("{model} differs from {rival} in {names}.", names=_settings(match), **pair)
    yield _side_by_side(found, match)
    if match.change <= -NO_CHANGE:
        yield Message("The change lowers the error by {size:.1%}.", size=-match.change)
    elif match.change >= NO_CHANGE:
        yield Message("The change raises the error by {size:.1%}.", size=match.change)
    yield conclusion(match.finding, found.evidence.unit_name)


def _side_by_side(found: Comparison, match: Match) -> Message:
    metric = found.evidence.metric
    own, other = found.board.loc[[match.model, match.rival], metric.name]
    return Message(
        "The {metric} is {own} for {model} and {other} for {rival}.",
        metric=metric.label,
        model=match.model,
        own=score_text(metric, own),
        rival=match.rival,
        other=score_text(metric, other),
    )
