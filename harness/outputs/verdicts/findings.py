"""Findings as the cells of result tables, and the table of pairwise tests."""

from typing import TypedDict

from harness.analysis.evidence import Design, Evidence, Finding, Outcome
from harness.messages import Message, paragraph
from harness.outputs.verdicts.phrases import UNITS, level_text
from harness.results import Results
from harness.results.run import TiesRecord
from harness.results.tables import (
    PairRow,
    frame_of,
)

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


class FindingCells(TypedDict):
    p_adjusted: float
    finding: str
    outcome: str
    better: str


def stored_cell(results: Results, message: Message) -> Message:
    return results.cell_messages.setdefault(message, message)


def finding_cells(
    results: Results, finding: Finding, unit: str, name: str | None = None
) -> FindingCells:
    """`name` is what readers call the better side, if that is not a model."""
    better = name or finding.better or ""
    words = {
        Outcome.DIFFERENT: Message("{name} is better", name=better),
        Outcome.UNCLEAR: Message("no clear difference"),
        Outcome.TOO_FEW: Message("too few {units} to tell", units=UNITS[unit]),
        Outcome.SAME: Message("practically the same predictions"),
    }
    return FindingCells(
        p_adjusted=finding.p_adjusted,
        finding=stored_cell(results, words[finding.outcome]),
        outcome=finding.outcome.value,
        better=better,
    )


def add_tests(results: Results, evidence: Evidence) -> None:
    unit = evidence.unit_name
    name = Message("corrected t") if evidence.samples[-1].correction else Message("sign flip")
    results.tables["pairwise"] = frame_of(
        PairRow,
        (
            PairRow(
                model_a=a,
                model_b=b,
                test=stored_cell(results, name),
                statistic=test.statistic,
                p=test.p,
                **finding_cells(results, test.finding, unit),
            )
            for (a, b), test in evidence.pairs.items()
        ),
    )
    rule = Message(
        "A model was tied with the best unless it was significantly worse at the {alpha} level, "
        "after a step-down adjustment for all of its rivals.",
        alpha=level_text(evidence.alpha),
    )
    method = stored_cell(results, paragraph([_TESTS[evidence.design], rule]))
    results.run["ties"] = TiesRecord(
        level=1 - evidence.alpha, units=evidence.units, unit=unit, method=method
    )
