"""A short run of every model, file format and command in the environment that runs this file."""

import json
import os
import subprocess
import sys
import tempfile
from importlib.metadata import metadata
from pathlib import Path

import pandas as pd

import harness

BRIEF = ["--budget", "2", "--folds", "2", "--inner-folds", "2"]


def run(*arguments: str) -> str:
    """A model that fails makes the command exit with 1."""
    print("harness", *arguments, flush=True)
    line = [sys.executable, "-m", "harness", *arguments]
    done = subprocess.run(line, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode or ("--out" in arguments and "#/experiments/" not in done.stdout):
        sys.exit(f"{done.stdout}\nThat command failed, or printed no MLflow link.")
    return done.stdout


def models_for(task: str) -> str:
    """All but those that need an extra, which has the model's name."""
    extras = metadata("model-harness").get_all("Provides-Extra", [])
    names = [row["name"] for row in harness.list_models() if task in row["tasks"]]
    return ",".join(name for name in names if name not in extras)


def main() -> None:
    table = harness.inspect("anhui_msw").frame
    target = "msw_collected_10kt"
    table.to_csv("waste.csv", index=False)
    table.to_parquet("waste.parquet")
    table.to_excel("waste.xlsx", index=False, engine="xlsxwriter")
    table.rename(columns={target: "生活垃圾清运量"}).to_csv("gbk.csv", index=False, encoding="gbk")
    cleaned = {run("inspect", f"waste.{kind}", "--csv") for kind in ("csv", "parquet", "xlsx")}
    assert len(cleaned) == 1, "the three files were read differently"
    assert "生活垃圾清运量" in run("inspect", "gbk.csv", "--csv")

    tuned = ",".join(f"ridge+{row['name']}" for row in harness.list_tuners())
    run("bench", "anhui_msw", *BRIEF, "--out", "a", "--models", models_for("regression"))
    run("bench", "waste.xlsx", "--target", target, *BRIEF, "--out", "b", "--models", tuned)
    classes = ["china_pm25", "--threshold", "35", *BRIEF]
    run("bench", *classes, "--out", "c", "--models", models_for("classification"))
    harness.inspect("china_pm25").frame.tail(1).assign(year=2040).to_csv("new.csv", index=False)
    run("predict", "c", "new.csv")
    run("forecast", "anhui_msw", "--until", "2030", "--out", "d")
    assert pd.read_csv("d/forecast.csv")["forecast"].between(500, 2000).all()
    run("explain", "a", "--model", "rf")
    run("export", "a", "--lang", "zh", "--out=paper")
    print("Passed with", json.loads(Path("d/run.json").read_bytes())["versions"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HARNESS_CACHE_DIR"] = str(Path(folder, "cache"))
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        main()
