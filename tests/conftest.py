import json
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_stores(tmp_path_factory):
    """Keep the cache, the tracking store and default results out of the developer's folders."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_CACHE_DIR", str(home / "cache"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.chdir(home)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data, which is not in the repository."""
    folder = os.environ.get("HARNESS_SHARED")
    if not folder:
        pytest.skip("set HARNESS_SHARED to the folder that holds data/external")
    return Path(folder)


@pytest.fixture(scope="session")
def reference():
    """Published worked examples, by name."""
    text = Path(__file__).with_name("worked_examples.json").read_text(encoding="utf-8")
    cases = json.loads(text)["cases"]
    return {case["id"]: case for case in cases}
