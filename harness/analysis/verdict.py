"""The former entry point."""

from harness.results import Results


def judge(results: Results) -> None:
    from importlib import import_module

    from harness.analysis.comparison import compare

    import_module("harness.outputs.verdicts").word_bench(results, compare(results))
