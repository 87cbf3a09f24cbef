"""The words and number formats that the verdicts share."""

from collections.abc import Iterable

from harness.analysis.evidence import Finding, Outcome
from harness.messages import Message, figure, paragraph
from harness.protocol.metrics import METRICS, Metric
from harness.results import Results

NO_CHANGE = 0.0005  # a change in error that would be written as 0.0%
UNITS = {
    "years": Message("years"),
    "periods": Message("periods"),
    "groups": Message("groups"),
    "rows": Message("rows"),
    "samples": Message("distinct samples"),
    "data sets": Message("data sets"),
}


def no_verdict(results: Results) -> None:
    results.verdict = [Message("No model ran, so there is no verdict. The leaderboard says why.")]


def set_verdict(results: Results, headline: Iterable[str], *rest: Iterable[str]) -> None:
    leak = Message("These results leak, so the scores look better than they are.")
    paragraphs = [[leak] * results.leaking + list(headline), *map(list, rest)]
    results.verdict = [paragraph(sentences) for sentences in paragraphs if sentences]


def score_text(metric: Metric, value: float) -> str:
    percent = metric.unit == "percent" or metric is METRICS["accuracy"]
    return f"{value:.1%}" if percent else figure(value)


def level_text(share: float) -> str:
    return f"{100 * share:g}%"


def conclusion(finding: Finding, unit: str, name: str | None = None) -> Message:
    p = p_text(finding.p_adjusted)
    match finding.outcome:
        case Outcome.DIFFERENT:
            return Message("So {name} is better ({p}).", name=name or finding.better, p=p)
        case Outcome.UNCLEAR:
            return Message("The difference may be chance ({p}).", p=p)
        case Outcome.TOO_FEW:
            return Message("There are too few {units} to tell.", units=UNITS[unit])
        case Outcome.SAME:
            return Message("Their predictions are practically the same.")


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
