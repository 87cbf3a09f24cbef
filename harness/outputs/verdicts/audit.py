"""An audit's verdict: how much each leaking evaluation flatters the models."""

from collections.abc import Iterator
from math import inf

from harness.analysis.audit import Audit, Flattery, Practice
from harness.messages import Message, paragraph
from harness.outputs.verdicts.bench import word_bench
from harness.outputs.verdicts.phrases import score_text
from harness.protocol.metrics import Metric
from harness.results import Results

NO_FLATTERY = 1.005
_PRACTICES = {
    Practice.IN_SAMPLE: Message("Scoring the rows that a model was fitted on"),
    Practice.SHUFFLED: Message("Shuffling the rows"),
    Practice.TUNED_ON_TEST: Message("Tuning on the test rows"),
}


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
        claimed=score_text(metric, found.score if found.factor < inf else metric.loss(0.0)),
        honest=score_text(metric, found.honest_score),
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
