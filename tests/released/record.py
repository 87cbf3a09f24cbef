"""Record what an installed release stores, as an archive for the tests in this folder.

    /path/to/the/release/bin/python tests/released/record.py tests/released/0.1.0.tar.xz

An archive is written once and never changed. All its tables are invented. It holds:

    *.csv, *.toml, huber.py    tables, experiment files and a plugin
    results/NAME/              a results folder for each line of COMMANDS
    new/NAME.csv               new rows for the models saved in results/NAME
    expected/NAME/MODEL.csv    what the release predicted for those rows
    store.sql, mlruns/         the MLflow store of the TRACKED commands, its database as text

The folder where the commands ran is written as /FOLDER, and the machine's name as HOST.
"""

import json
import os
import re
import shlex
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import harness

TREES = "xgboost,lightgbm,catboost,rf,adaboost"
BRIEF = "--target y --budget 3 --folds 3 --inner-folds 2"
SHUFFLED = f"{BRIEF} --repeats 1"
COMMANDS = {
    "time": f"bench yearly.csv {BRIEF} --models "
    "naive,drift,damped,theta,ridge,svr,xgboost,bp,ssa-bp,gm11,gm1n,gm-mlp,bayes-growth,ensemble",
    "lags": f"bench yearly.csv {BRIEF} --lags 2 --form level --horizon 2 --models ridge,rf+pso",
    "select": f"bench yearly.csv {BRIEF} --select gra-top:1 --drivers forecast --models ridge",
    "monthly": f"bench monthly.csv {BRIEF} --models seasonal-naive,ridge",
    "panel": f"bench panel.csv {BRIEF} --models naive,ridge,lightgbm,gm11,bayes-growth,ensemble",
    "zero": f"bench zero.csv {BRIEF} --models naive,ridge,xgboost",
    "unordered": f"bench samples.csv {SHUFFLED} --models "
    f"mean,linear,ridge,svr,knn,tree,gbdt,extra-trees,{TREES},mlp,rbf,lookup",
    "pca": f"bench samples.csv {SHUFFLED} --select pca:2 --models ridge",
    "classes": f"bench classes.csv {SHUFFLED} --models majority,ridge,svm,{TREES},mlp,bn-k2",
    "threshold": f"bench samples.csv {SHUFFLED} --threshold 10 --models linear,xgboost",
    "plugin": "bench plugin.toml",
    "tracked": "bench tracked.toml",
    "duel": f"duel yearly.csv {BRIEF} --models ridge --tuners tpe,pso --seeds 2",
    "audit": f"audit yearly.csv {BRIEF} --models naive,ridge",
    "suite": f"suite yearly.csv panel.csv {BRIEF} --models naive,drift,ridge",
    "forecast": "forecast forecast.toml",
    "panel-forecast": "forecast panel.csv --target y --until 2014 --growth a=5%",
}
TRACKED = ["tracked", "forecast"]
FILES = {
    "huber.py": """from sklearn.linear_model import HuberRegressor

from harness import Float, Model

huber = Model("huber", regressor=HuberRegressor, space={"epsilon": Float(1.05, 3)})
""",
    "plugin.toml": """source = "samples.csv"
target = "y"
plugins = ["huber.py"]
models = ["huber"]
budget = 3
folds = 3
repeats = 1
""",
    "tracked.toml": """title = "Two files, joined"
source = ["yearly.csv", { file = "prices.csv", encoding = "utf-8" }]
target = "y"
features = ["a", "price"]
train-until = 2018
folds = 4
models = ["naive", "drift", "ridge"]

[params.ridge]
alpha = 0.5
""",
    "forecast.toml": """source = "yearly.csv"
target = "y"
until = 2023
scenarios = "scenarios.toml"
models = ["ridge"]
budget = 0
coverage = 0.9
""",
    "scenarios.toml": """[plan]
a = "5.5%"
b = { 2020 = "3%", 2022 = "1%" }

[targets]
a.values = { 2023 = 200 }
b = "0%"
""",
}


def yearly(rows, seed):
    steps = np.random.default_rng(seed).normal([0.06, 0.02, 0], [0.03, 0.02, 0.01], (rows, 3))
    a, b, noise = np.exp(steps.cumsum(axis=0)).T
    y = 200 * a**0.7 * b**0.3 * noise
    return pd.DataFrame({"year": range(2000, 2000 + rows), "a": 50 * a, "b": 9 * b, "y": y})


def tables():
    """Each table, and the new rows that follow it."""
    rng = np.random.default_rng(0)
    regions = enumerate(["North", "South", "安徽"], 1)
    panel = pd.concat(
        [yearly(14, seed).assign(region=name) for seed, name in regions], ignore_index=True
    )
    samples = pd.DataFrame(rng.normal(size=(246, 3)), columns=["x0", "x1", "x2"])
    samples["site"] = rng.choice(["hill", "plain", "coast"], 246)
    samples["y"] = 10 + 2 * samples["x0"] - np.sin(2 * samples["x1"]) + rng.normal(0, 0.3, 246)
    samples["y"] += samples["site"] == "hill"
    samples.loc[[7, 243], "x2"] = np.nan
    classes = samples.assign(y=pd.cut(samples["y"], [0, 9, 11.5, 99], labels=["low", "mid", "高"]))
    t = np.arange(51)
    monthly = pd.DataFrame(
        {
            "month": pd.period_range("2019-01", periods=51, freq="M").astype(str),
            "y": 100 + t + 12 * np.sin(t * np.pi / 6) + rng.normal(0, 2, 51),
        }
    )
    zero = panel.assign(y=panel["y"].mask(panel.index == 3, 0))
    prices = pd.DataFrame({"year": range(2000, 2023), "price": rng.uniform(4, 6, 23)})
    return {
        "yearly": split(yearly(23, 0).join(prices["price"]), np.arange(23) < 20, "price"),
        "prices": (prices[:20], None),
        "monthly": split(monthly, t < 48),
        "panel": split(panel, panel["year"] < 2012),
        "zero": split(zero, zero["year"] < 2012),
        "samples": split(samples, samples.index < 240),
        "classes": split(classes[150:], classes.index[150:] < 240),
    }


def split(table, known, *only_new):
    return table[known].drop(columns=list(only_new)), table[~known].drop(columns="y")


def record():
    invented = tables()
    for name, (table, _) in invented.items():
        table.round(3).to_csv(f"{name}.csv", index=False)
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")
    for name, line in COMMANDS.items():
        options = ["--out", f"results/{name}", "--jobs", "1"]
        options += [] if name in TRACKED else ["--no-tracking"]
        command = [sys.executable, "-m", "harness", *shlex.split(line), *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        run = json.loads(Path("results", name, "run.json").read_bytes())
        for model in run["saved"]:
            source = {"plugin": "samples", "tracked": "yearly"}.get(name, run["name"])
            rows, expected = Path("new", f"{name}.csv"), Path("expected", name, f"{model}.csv")
            for path in (rows, expected):
                path.parent.mkdir(parents=True, exist_ok=True)
            invented[source][1].round(3).to_csv(rows, index=False)
            found = harness.predict(f"results/{name}", rows, model=model, plugins="huber.py")
            found.to_csv(expected, index=False)
    with closing(sqlite3.connect("mlruns/mlflow.db")) as store:
        Path("store.sql").write_text("\n".join(store.iterdump()), encoding="utf-8")
    for path in Path("mlruns").glob("mlflow.db*"):
        path.unlink()


def pack(folder, archive):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(folder.rglob("*.*")) + sorted(folder.rglob("MLmodel")):
            if path.is_dir() or path.suffix == ".pyc":
                continue
            if path.suffix != ".xlsx":
                text = path.read_bytes().replace(os.fsencode(folder), b"/FOLDER")
                text = text.replace(f"@{socket.gethostname()}'".encode(), b"@HOST'")
                path.write_bytes(re.sub(rb"@ file://[^\s\"]+", b"@ file:///SOURCE", text))
            packed.add(path, path.relative_to(folder), filter=anonymous)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        os.chdir(folder)
        record()
        pack(folder, archive)
