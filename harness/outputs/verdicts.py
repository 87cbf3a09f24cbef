"""The analysis's findings in words."""

from harness.results import Results


def word_bench(results: Results, found: None) -> None:
    """The analysis still words its own findings."""
