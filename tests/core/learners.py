"""A plugin whose models misbehave on request."""

import ctypes
import os
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from harness import Float, Model


class Learner:
    def __init__(self, fault="", log="", pause=0.0, shrink=1.0):
        self.fault, self.log, self.pause, self.shrink = fault, log, pause, shrink

    def fit(self, X, y):
        if self.log:
            with Path(self.log).open("a") as log:
                log.write(f"{os.getpid()}\n")
        time.sleep(1e6 if self.fault == "sleeps" else self.pause)
        if self.fault == "segfaults":
            ctypes.string_at(0)
        if self.fault == "overflows":
            np.empty(10**15)
        if self.fault == "exits":
            raise SystemExit(3)
        if self.fault == "threads" and any(pool["num_threads"] > 1 for pool in threadpool_info()):
            raise RuntimeError("a nested thread pool")
        self.coefficients = self.shrink * np.linalg.lstsq(X, y)[0]
        return self

    def predict(self, X):
        wrong = {"gaps": np.full(len(X), np.nan), "shape": np.zeros((len(X) + 1, 2))}
        return wrong.get(self.fault, X @ self.coefficients)


for fault in ("sleeps", "segfaults", "overflows", "exits", "gaps", "shape", "threads"):
    globals()[fault] = Model(fault, Learner, defaults={"fault": fault})
plain = Model("plain", Learner, space={"shrink": Float(0, 1)}, tuner="random")
