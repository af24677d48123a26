"""The seven problems of the race, and the one function that scores every solver's weights."""

import functools
import gzip
import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer


class Problem(NamedTuple):
    data: str
    loss: str
    penalty: str
    lam: float
    optimum: float

    @property
    def name(self):
        return f"{self.data}-{self.loss}-{self.penalty}"

    def spec(self, dataset_id):
        fields = {"loss": self.loss, "penalty": self.penalty, "lambda": self.lam, "intercept": False}
        return {"dataset_id": dataset_id, **fields}

    def excess(self, coef):
        """How far the objective of these weights (features x scores) is above the optimum, relatively."""
        features, labels = load(self.data)
        coef = np.asarray(coef, np.float64).reshape(features.shape[1], -1)
        scores = features @ coef
        margins = (2.0 * labels - 1.0) * scores[:, 0]
        if scores.shape[1] > 1:
            losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(labels)), labels]
        else:
            losses = np.logaddexp(0, -margins) if self.loss == "logistic" else np.maximum(1 - margins, 0)
        complexity = np.abs(coef).sum() if self.penalty == "l1" else np.square(coef).sum()
        return float(losses.mean() + self.lam * complexity) / self.optimum - 1


PROBLEMS = [
    Problem("parity", "logistic", "l2", 1e-5, 0.2559219),
    Problem("parity", "logistic", "l1", 1e-4, 0.2690548),
    Problem("parity", "hinge", "l2", 1e-4, 0.2562355),
    Problem("digits", "logistic", "l2", 1e-5, 0.2416578),
    Problem("news", "logistic", "l1", 2e-6, 0.05017521),
    Problem("news", "logistic", "l2", 1e-7, 0.01169684),
    Problem("news", "hinge", "l2", 1e-5, 0.03289797),
]


def data_folder():
    if "RISKMIN_TEST_DATA" not in os.environ:
        raise SystemExit("Set RISKMIN_TEST_DATA to the folder of public data sets.")
    return Path(os.environ["RISKMIN_TEST_DATA"])


@functools.cache
def mnist(part="train"):
    def content(name, header):
        packed = (data_folder() / "mnist" / f"{part}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    return content("images-idx3", 16).reshape(-1, 784) / 255, content("labels-idx1", 8).astype(np.int64)


@functools.cache
def load(data):
    """Features in float64, and class codes."""
    if data == "news":
        with gzip.open(data_folder() / "newsgroups/train.jsonl.gz", "rt") as lines:
            posts = [json.loads(line) for line in lines]
        vectoriser = TfidfVectorizer(ngram_range=(1, 3), binary=True, use_idf=False)
        features = vectoriser.fit_transform(post["text"] for post in posts).sorted_indices()
        technical = [post["group"].startswith(("sci.", "comp.", "misc.forsale")) for post in posts]
        return features, np.array(technical, np.int64)
    images, digits = mnist()
    return images, digits % 2 if data == "parity" else digits
