"""A suite's verdict: the models' ranks over several data sets."""

from collections.abc import Iterator

from harness.analysis.suite import Suite
from harness.messages import Message
from harness.outputs.verdicts.duel import add_contests, contest_paragraphs
from harness.outputs.verdicts.findings import stored_cell
from harness.outputs.verdicts.phrases import level_text, p_text, set_verdict
from harness.results import Results


def word_suite(results: Results, suite: Suite) -> None:
    """Add the verdict, the table `contests`, and notes on what is not ranked."""
    for model, (dataset, reason) in suite.missed.items():
        remark = results.cell_messages.get(reason, reason)
        why = stored_cell(
            results, Message("{datasets}: {remark}", datasets=[dataset], remark=remark)
        )
        results.leaderboard.loc[results.leaderboard["model"] == model, "reason"] = why
    add_contests(results, suite.contests, "data sets")
    set_verdict(
        results,
        _suite_headline(suite),
        _friedman(results),
        *contest_paragraphs(suite.contests, "data sets"),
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
            p=p_text(test["p"]),
        )
        if test["p"] <= test["alpha"]:
            yield Message(
                "Two mean ranks differ, with {level} confidence, if they are more than {gap:.2f} "
                "apart.",
                level=level_text(1 - test["alpha"]),
                gap=test["critical_difference"],
            )
