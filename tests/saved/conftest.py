import pytest
from support import QUIET, without_report

import harness


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    """A small bench that writes to a folder of its own, and draws no report."""

    def run(table, **options):
        usual = {"target": "y", "budget": 2, "jobs": 1, "out": tmp_path_factory.mktemp("out")}
        with without_report():
            return harness.bench(table, **usual | QUIET | options)

    return run
