"""The analysis's findings in words: the verdicts, and the tables that have a `finding` column.

A verdict's first paragraph is its headline.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import inf, isnan
from typing import TypedDict

from harness.analysis.audit import Audit, Flattery, Practice
from harness.analysis.comparison import Comparison, Match, Reason
from harness.analysis.duel import Duel, Search
from harness.analysis.evidence import Design, Evidence, Finding, Outcome
from harness.analysis.matches import ContestResult, Question
from harness.analysis.suite import Suite
from harness.messages import Message, figure, paragraph
from harness.protocol.metrics import METRICS, Metric
from harness.results import Results
from harness.results.run import TiesRecord
from harness.results.tables import (
    ContestRow,
    FamilyRow,
    PairRow,
    VariantRow,
    frame_of,
)

MOST_PAIRS = 4  # the verdict leaves further like-for-like pairs to their table
NO_CHANGE = 0.0005  # a change in error that would be written as 0.0%
NO_FLATTERY = 1.005

_UNITS = {
    "years": Message("years"),
    "periods": Message("periods"),
    "groups": Message("groups"),
    "rows": Message("rows"),
    "samples": Message("distinct samples"),
    "data sets": Message("data sets"),
}
_SEARCHES = {
    "metaheuristic": Message("metaheuristic search"),
    "optuna": Message("Optuna"),
    "random": Message("random search"),
    "untuned": Message("no tuning"),
}
_STARTS = {
    "random": Message("the best of as many random starts"),
    "none": Message("one random start"),
}
_QUESTIONS = {
    Question.PARAMETERS: Message("hyper-parameters"),
    Question.WEIGHTS: Message("starting weights"),
}
_SETTINGS = {
    "model": Message("the model"),
    "tuner": Message("the tuner"),
    "start": Message("the starting weights"),
    **dict.fromkeys(["features", "drop"], Message("the features")),
    "select": Message("feature selection"),
    "form": Message("the form of the target"),
    "lags": Message("the lags"),
}
_PRACTICES = {
    Practice.IN_SAMPLE: Message("Scoring the rows that a model was fitted on"),
    Practice.SHUFFLED: Message("Shuffling the rows"),
    Practice.TUNED_ON_TEST: Message("Tuning on the test rows"),
}
_TESTS = {
    Design.ORIGINS: Message("Models were compared by a sign-flip test over whole test periods."),
    Design.OVERLAPPING: Message(
        "Models were compared by a sign-flip test over forecast origins, and by a Diebold-Mariano "
        "test whose variance allows for the full overlap between origins."
    ),
    Design.PERSISTENT: Message(
        "Models were compared by a sign-flip test over test periods, and by a t-test whose "
        "variance allows for autocorrelated errors."
    ),
    Design.GROUPS: Message("Models were compared by a sign-flip test over whole groups."),
    Design.FOLDS: Message(
        "Models were compared by a sign-flip test over observations, and by Nadeau and Bengio's "
        "corrected t-test over folds."
    ),
    Design.SPLIT: Message("Models were compared by a sign-flip test over the test observations."),
}


def word_bench(results: Results, found: Comparison | None) -> None:
    """Add the verdict, and the tables `pairwise`, `families` and `variants`."""
    if found is None:
        return _no_verdict(results)
    _add_tests(results, found.evidence)
    _add_matches(results, found)
    _set_verdict(
        results,
        [_recommendation(found)],
        _ranking(found),
        [sentence for match in found.variants for sentence in _variant(found, match)],
        _expectations(results, found),
        _families(found),
    )


def word_duel(results: Results, duel: Duel | None) -> None:
    """Add the verdict, and the tables `pairwise` and `contests`."""
    if duel is None:
        return _no_verdict(results)
    unit = duel.comparison.evidence.unit_name
    _add_tests(results, duel.comparison.evidence)
    _add_contests(results, duel.contests, unit)
    opening = list(_duel_headline(duel.contests, unit))
    if not results.run["protocol"]["inner_folds"]:
        opening.append(Message("No hyper-parameter was tuned: the table is too short for that."))
    _set_verdict(
        results,
        opening,
        *_contests(duel.contests, unit),
        [sentence for search in duel.searches for sentence in _search(search)],
        _ranking(duel.comparison),
    )
    results.notes.append(
        Message(
            "Rows that depend on chance ran with {count} {count:seed|seeds}. With several seeds, "
            "a finding must hold over the seeds as well as over the folds.",
            count=duel.comparison.board["seeds"].max(),
        )
    )


def word_audit(results: Results, audit: Audit | None) -> None:
    """Add what a bench has, under a verdict on the leaking evaluations."""
    word_bench(results, audit.comparison if audit else None)
    if audit is None or not audit.practices:
        return
    metric, worst = audit.comparison.evidence.metric, max(audit.practices, key=lambda f: f.factor)
    headline = [Message("No leaking evaluation makes a model look better here.")]
    if worst.factor >= NO_FLATTERY:
        headline = [*_flattery(worst, metric)]
    details = [
        sentence
        for each in audit.practices
        for sentence in (*(() if each is worst else _flattery(each, metric)), *_typical(each))
    ]
    details.append(Message("Those scores leak, so they are never evidence of accuracy."))
    honest = Message("The rest of this verdict is about the honest scores.")
    results.verdict[:1] = [
        paragraph(headline),
        paragraph(details),
        paragraph([honest, results.verdict[0]]),
    ]


def word_suite(results: Results, suite: Suite) -> None:
    """Add the verdict, the table `contests`, and notes on what is not ranked."""
    for model, (dataset, reason) in suite.missed.items():
        remark = results.cell_messages.get(reason, reason)
        why = _cell(results, Message("{datasets}: {remark}", datasets=[dataset], remark=remark))
        results.leaderboard.loc[results.leaderboard["model"] == model, "reason"] = why
    _add_contests(results, suite.contests, "data sets")
    _set_verdict(
        results,
        _suite_headline(suite),
        _friedman(results),
        *_contests(suite.contests, "data sets"),
    )
    if suite.unranked:
        results.notes.append(
            Message(
                "{models:99} {models:has|have} no mean rank, because a score is missing on some "
                "data set.",
                models=suite.unranked,
            )
        )
    if suite.unused:
        results.notes.append(
            Message(
                "The mean ranks leave out {datasets}, where some models have no score.",
                datasets=suite.unused,
            )
        )


def _no_verdict(results: Results) -> None:
    results.verdict = [Message("No model ran, so there is no verdict. The leaderboard says why.")]


def _set_verdict(results: Results, headline: Iterable[str], *rest: Iterable[str]) -> None:
    leak = Message("These results leak, so the scores look better than they are.")
    paragraphs = [[leak] * results.leaking + list(headline), *map(list, rest)]
    results.verdict = [paragraph(sentences) for sentences in paragraphs if sentences]


def _score(metric: Metric, value: float) -> str:
    percent = metric.unit == "percent" or metric is METRICS["accuracy"]
    return f"{value:.1%}" if percent else figure(value)


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


# Tables


class FindingCells(TypedDict):
    p_adjusted: float
    finding: str
    outcome: str
    better: str


def _cell(results: Results, message: Message) -> Message:
    return results.cell_messages.setdefault(message, message)


def _cells(results: Results, finding: Finding, unit: str, name: str | None = None) -> FindingCells:
    """`name` is what readers call the better side, if that is not a model."""
    better = name or finding.better or ""
    words = {
        Outcome.DIFFERENT: Message("{name} is better", name=better),
        Outcome.UNCLEAR: Message("no clear difference"),
        Outcome.TOO_FEW: Message("too few {units} to tell", units=_UNITS[unit]),
        Outcome.SAME: Message("practically the same predictions"),
    }
    return FindingCells(
        p_adjusted=finding.p_adjusted,
        finding=_cell(results, words[finding.outcome]),
        outcome=finding.outcome.value,
        better=better,
    )


def _add_tests(results: Results, evidence: Evidence) -> None:
    unit = evidence.unit_name
    name = Message("corrected t") if evidence.samples[-1].correction else Message("sign flip")
    results.tables["pairwise"] = frame_of(
        PairRow,
        (
            PairRow(
                model_a=a,
                model_b=b,
                test=_cell(results, name),
                statistic=test.statistic,
                p=test.p,
                **_cells(results, test.finding, unit),
            )
            for (a, b), test in evidence.pairs.items()
        ),
    )
    rule = Message(
        "A model was tied with the best unless it was significantly worse at the {alpha} level, "
        "after a step-down adjustment for all of its rivals.",
        alpha=_percent(evidence.alpha),
    )
    method = _cell(results, paragraph([_TESTS[evidence.design], rule]))
    results.run["ties"] = TiesRecord(
        level=1 - evidence.alpha, units=evidence.units, unit=unit, method=method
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
            comparison=_cell(results, kind),
            model=match.model,
            rival=match.rival,
            scores=scores(match),
            **_cells(results, match.finding, unit),
        )
        for kind, own in kinds.items()
        for match in own
    )
    variants = (
        VariantRow(
            model=match.model,
            rival=match.rival,
            differs_in=_cell(results, Message("{names:99}", names=_settings(match))),
            scores=scores(match),
            change=match.change,
            **_cells(results, match.finding, unit),
        )
        for match in found.variants
    )
    results.tables["families"] = frame_of(FamilyRow, families)
    if found.variants:
        results.tables["variants"] = frame_of(VariantRow, variants)


def _add_contests(results: Results, decided: Sequence[ContestResult], unit: str) -> None:
    rows = []
    for each in decided:
        side, rival, better = _sides(each)
        rows.append(
            ContestRow(
                question=_cell(results, _QUESTIONS[each.contest.question]),
                side=_cell(results, side),
                rival=_cell(results, rival),
                change=each.change,
                **_cells(results, each.finding, unit, better),
            )
        )
    if rows:
        results.tables["contests"] = frame_of(ContestRow, rows)


# A bench


def _recommendation(found: Comparison) -> Message:
    model, first, metric = found.recommended, found.evidence.models[0], found.evidence.metric
    score = {"metric": metric.label, "score": _score(metric, found.board.loc[model, metric.name])}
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


def _ranking(found: Comparison) -> Iterator[Message]:
    evidence, models = found.evidence, len(found.board)
    (first, *tied), metric, units = evidence.tied, evidence.metric, _UNITS[evidence.unit_name]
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
        score=_score(metric, found.board.loc[first, metric.name]),
        tests=_tested(evidence),
    )
    level = _percent(1 - evidence.alpha)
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
        return _score(metric, row[column.format(metric.name)])

    if not isnan(row[f"{metric.name}_low"]):
        yield Message(
            "The {metric} of {model} is {score}, and its {level} interval is {low} to {high}.",
            score=score(),
            level=_percent(1 - found.evidence.alpha),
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
    scored = _score(metric, board.loc[first, metric.name])
    if found.without_luck is not None and _score(metric, found.without_luck) != scored:
        yield Message(
            "When models are close, the best scores are partly luck. On new data, expect about "
            "{expected} from {model}, not {score}. Any model that scored better than "
            "{expected} was probably lucky too.",
            expected=_score(metric, found.without_luck),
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
            best = _score(metric, board.loc[leader, column])
            yield Message("{model} then leads with {score}.", model=leader, score=best)


def _families(found: Comparison) -> Iterator[Message]:
    """On Optuna against the metaheuristics, if both took part."""
    unit, family = found.evidence.unit_name, found.board["family"]
    if found.like_for_like:
        yield Message("Some rows are the same model with a different search.")
    for match in found.like_for_like[:MOST_PAIRS]:
        yield from (_side_by_side(found, match), _conclusion(match.finding, unit))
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
            yield from (_side_by_side(found, match), _conclusion(match.finding, unit))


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
    yield _conclusion(match.finding, found.evidence.unit_name)


def _side_by_side(found: Comparison, match: Match) -> Message:
    metric = found.evidence.metric
    own, other = found.board.loc[[match.model, match.rival], metric.name]
    return Message(
        "The {metric} is {own} for {model} and {other} for {rival}.",
        metric=metric.label,
        model=match.model,
        own=_score(metric, own),
        rival=match.rival,
        other=_score(metric, other),
    )


def _conclusion(finding: Finding, unit: str, name: str | None = None) -> Message:
    p = _p(finding.p_adjusted)
    match finding.outcome:
        case Outcome.DIFFERENT:
            return Message("So {name} is better ({p}).", name=name or finding.better, p=p)
        case Outcome.UNCLEAR:
            return Message("The difference may be chance ({p}).", p=p)
        case Outcome.TOO_FEW:
            return Message("There are too few {units} to tell.", units=_UNITS[unit])
        case Outcome.SAME:
            return Message("Their predictions are practically the same.")


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


# Duels, audits and suites


def _sides(result: ContestResult) -> tuple[Message, Message, Message | None]:
    """The names of the side, of the rival, and of the better one."""
    contest = result.contest
    names = _SEARCHES
    if contest.question is Question.WEIGHTS:
        names = _STARTS | {contest.side: Message("{tuner}'s start", tuner=contest.side.upper())}
    return names[contest.side], names[contest.rival], names.get(result.finding.better or "")


def _duel_headline(decided: Sequence[ContestResult], unit: str) -> Iterator[Message]:
    won = [each for each in decided if each.finding.better]
    if won:
        side, rival, better = _sides(max(won, key=lambda each: abs(each.change)))
        yield Message(
            "The search matters here. The largest clear difference is that {better} beats {worse}.",
            better=better,
            worse=rival if better == side else side,
        )
    elif any(each.finding.outcome is Outcome.TOO_FEW for each in decided):
        yield Message("There are too few {units} to tell the tuners apart.", units=_UNITS[unit])
    elif decided:
        yield Message("On the test rows, no kind of search is shown to beat another, or no tuning.")


def _contests(decided: Sequence[ContestResult], unit: str) -> Iterator[list[Message]]:
    """A paragraph for each question."""
    for question in Question:
        sentences = []
        for each in (each for each in decided if each.contest.question is question):
            side, rival, better = _sides(each)
            values = {"side": side, "rival": rival, "size": abs(each.change)}
            if each.change <= -NO_CHANGE:
                size = Message(
                    "With {side}, the error is {size:.1%} lower than with {rival}.", **values
                )
            elif each.change >= NO_CHANGE:
                size = Message(
                    "With {side}, the error is {size:.1%} higher than with {rival}.", **values
                )
            else:
                size = Message("With {side}, the error is the same as with {rival}.", **values)
            sentences.append(size)
            if each.finding.outcome is not Outcome.TOO_FEW:
                sentences.append(_conclusion(each.finding, unit, better))
        yield sentences


def _search(search: Search) -> Iterator[Message]:
    yield Message(
        "For {base}, {models:3} reached the lowest loss while tuning ({inner}), which became "
        "{outer} on the test rows.",
        base=search.base,
        models=search.best_inside,
        inner=search.inner_loss,
        outer=search.its_outer_loss,
    )
    yield Message(
        "The lowest loss on the test rows was {loss}, by {models:3}.",
        loss=search.outer_loss,
        models=search.best_outside,
    )


def _flattery(found: Flattery, metric: Metric) -> Iterator[Message]:
    subject = {"practice": _PRACTICES[found.practice], "model": found.model}
    if found.factor < NO_FLATTERY:
        yield Message("{practice} makes no model look better here.", **subject)
        return
    if found.factor == inf:
        yield Message("{practice} makes {model} look perfect.", **subject)
    else:
        yield Message(
            "{practice} makes the error of {model} look {factor:.3g} times smaller.",
            factor=found.factor,
            **subject,
        )
    yield Message(
        "Its {metric} seems to be {claimed}, but the honest one is {honest}.",
        metric=metric.label,
        claimed=_score(metric, found.score if found.factor < inf else metric.loss(0.0)),
        honest=_score(metric, found.honest_score),
    )


def _typical(found: Flattery) -> Iterator[Message]:
    if found.models > 1 and found.median < inf and found.factor >= NO_FLATTERY:
        yield Message(
            "{practice} divides the middle model's error by {median:.3g}.",
            practice=_PRACTICES[found.practice],
            median=found.median,
        )
        if (
            found.median_same_rows < inf
            and f"{found.median_same_rows:.3g}" != f"{found.median:.3g}"
        ):
            yield Message(
                "On only the rows that were tested honestly, that factor is {median:.3g}.",
                median=found.median_same_rows,
            )


def _suite_headline(suite: Suite) -> Iterator[Message]:
    if not suite.tied:
        yield Message("No model has a score on every data set, so none is ranked.")
        return
    first, *tied = suite.tied
    if suite.friedman is None:
        yield Message(
            "{model} ranks first, but that proves nothing. A test needs two or more models with "
            "scores on two or more data sets.",
            model=first,
        )
        return
    if tied and len(suite.tied) == len(suite.mean_ranks):
        yield Message("No model is shown to be best.")
    yield Message(
        "{model} has the best mean rank ({rank:.2f}) over {count} data sets.",
        model=first,
        rank=suite.mean_ranks[first],
        count=suite.friedman.datasets,
    )
    if tied:
        yield Message(
            "{models} {models:ties|tie} with it: the difference may be chance.", models=tied
        )
    else:
        yield Message("Every other model ranks clearly worse.")


def _friedman(results: Results) -> Iterator[Message]:
    if test := results.run["friedman"]:
        yield Message(
            "Friedman's test asks whether the ranks differ at all: χ² = {chi2:.3g}, {p}.",
            chi2=test["chi2"],
            p=_p(test["p"]),
        )
        if test["p"] <= test["alpha"]:
            yield Message(
                "Two mean ranks differ, with {level} confidence, if they are more than {gap:.2f} "
                "apart.",
                level=_percent(1 - test["alpha"]),
                gap=test["critical_difference"],
            )
