"""A duel's verdict: which kind of search wins each contest."""

from collections.abc import Iterator, Sequence

from harness.analysis.duel import Duel, Search
from harness.analysis.evidence import Outcome
from harness.analysis.matches import ContestResult, Question
from harness.messages import Message
from harness.outputs.verdicts.bench import ranking
from harness.outputs.verdicts.findings import add_tests, finding_cells, stored_cell
from harness.outputs.verdicts.phrases import NO_CHANGE, UNITS, conclusion, no_verdict, set_verdict
from harness.results import Results
from harness.results.tables import (
    ContestRow,
    frame_of,
)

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


def word_duel(results: Results, duel: Duel | None) -> None:
    """Add the verdict, and the tables `pairwise` and `contests`."""
    if duel is None:
        return no_verdict(results)
    unit = duel.comparison.evidence.unit_name
    add_tests(results, duel.comparison.evidence)
    add_contests(results, duel.contests, unit)
    opening = list(_duel_headline(duel.contests, unit))
    if not results.run["protocol"]["inner_folds"]:
        opening.append(Message("No hyper-parameter was tuned: the table is too short for that."))
    set_verdict(
        results,
        opening,
        *contest_paragraphs(duel.contests, unit),
        [sentence for search in duel.searches for sentence in _search(search)],
        ranking(duel.comparison),
    )
    results.notes.append(
        Message(
            "Rows that depend on chance ran with {count} {count:seed|seeds}. With several seeds, "
            "a finding must hold over the seeds as well as over the folds.",
            count=duel.comparison.board["seeds"].max(),
        )
    )


def add_contests(results: Results, decided: Sequence[ContestResult], unit: str) -> None:
    rows = []
    for each in decided:
        side, rival, better = _sides(each)
        rows.append(
            ContestRow(
                question=stored_cell(results, _QUESTIONS[each.contest.question]),
                side=stored_cell(results, side),
                rival=stored_cell(results, rival),
                change=each.change,
                **finding_cells(results, each.finding, unit, better),
            )
        )
    if rows:
        results.tables["contests"] = frame_of(ContestRow, rows)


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
        yield Message("There are too few {units} to tell the tuners apart.", units=UNITS[unit])
    elif decided:
        yield Message("On the test rows, no kind of search is shown to beat another, or no tuning.")


def contest_paragraphs(decided: Sequence[ContestResult], unit: str) -> Iterator[list[Message]]:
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
                sentences.append(conclusion(each.finding, unit, better))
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
