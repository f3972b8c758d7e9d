"""A user's code, which is copied to `lab.py`. Each fit logs a line to the file `fits` beside it."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info

DIRECTORY = Path(__file__).parent
FIT_LOG_PATH = DIRECTORY / "fits"
GATE_PATH = DIRECTORY / "gate"
FAULT_SIGNALS = {"crashes": signal.SIGABRT, "is-killed": signal.SIGKILL}


class Tree:
    """A model without scikit-learn's base classes, which draws from NumPy's global generator."""

    def __init__(self, depth=3, transform=None):
        self.depth = depth
        self.transform = transform or np.asarray

    def fit(self, X, y):
        log_fit(f"{type(self).__name__} {self.depth}")
        self.tree = DecisionTreeClassifier(max_depth=self.depth, splitter="random")
        self.tree.fit(self.transform(X), y)

    def predict_proba(self, X):
        return self.tree.predict_proba(self.transform(X))


class Gated(Tree):
    """From its third fit on, blocks while the file `gate` exists.

    A blocked process writes the sizes of its thread pools to `fit-PID.json`.
    """

    def fit(self, X, y):
        super().fit(X, y)
        if GATE_PATH.exists() and FIT_LOG_PATH.read_text().count("Gated") > 2:
            thread_counts = sorted({pool["num_threads"] for pool in threadpool_info()})
            (DIRECTORY / f"fit-{os.getpid()}.json").write_text(json.dumps(thread_counts))
            while GATE_PATH.exists():
                time.sleep(0.05)
        time.sleep(0.21)  # More than BATCH_SECONDS, so that each run is stored separately.


class Faulty(Tree):
    """Fails on a table of three columns, unless the file `fixed` exists."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def fit(self, X, y):
        log_fit(self.fault)
        if X.shape[1] == 3 and not (DIRECTORY / "fixed").exists():
            if self.fault == "raises":
                raise ZeroDivisionError("<b>fit</b>\nfailed")
            if self.fault == "hangs":
                sum(range(10**12))  # This never releases the GIL.
            os.kill(os.getpid(), FAULT_SIGNALS[self.fault])
        super().fit(X, y)


class Allocated(Tree):
    """Logs the devices that it is given, and when it uses them. It holds `memory_mb` meanwhile."""

    def __init__(self, name, memory_mb=0):
        super().__init__()
        self.name = name
        self.memory_mb = memory_mb

    def fit(self, X, y):
        start_time = time.time()
        memory = np.ones(self.memory_mb * 10**6, np.uint8)
        time.sleep(0.3)
        del memory
        usage = {
            "method": self.name,
            "gpus": os.getenv("CUDA_VISIBLE_DEVICES"),
            "threads": int(os.environ["OMP_NUM_THREADS"]),
            "start": start_time,
            "end": time.time(),
        }
        with (DIRECTORY / "allocations").open("a") as file:
            print(json.dumps(usage), file=file)
        super().fit(X, y)


def log_fit(line):
    with FIT_LOG_PATH.open("a") as file:
        file.write(f"{line}\n")


def compute_cautious_bet(h, c):
    return h * (1 - c) ** 2


def compute_confidence(labels, probabilities, classes):
    assert len(classes) == probabilities.shape[1]
    return probabilities.max(axis=1).mean()


def raise_key_error(labels, probabilities):
    raise KeyError("absent")


def make_blobs(rows, rng, classes=3):
    X = rng.normal(size=(rows, classes))
    probabilities = softmax(2 * X, axis=1)
    y = (probabilities.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    return X, y, probabilities
