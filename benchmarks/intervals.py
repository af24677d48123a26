"""How often the intervals of the AUC and the log loss hold, for a fixed model and made-up rows.

`python -m benchmarks.intervals [--draws N]`
"""

import argparse

import numpy as np
from scipy import signal, special

from benchmarks.harness import print_table
from riskmin.service.models.intervals import Sample, area_of
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.split import Split

KINDS = {
    "300 rows": {},
    "40 rows": {"rows": 40},
    "a rare class": {"rare": 0.05},
    "a strong model": {"shift": 3.5},
    "a strong model, 40 rows": {"rows": 40, "shift": 3.5},
    "5 classes": {"classes": 5},
    "30 groups": {"size": 10},
    "30 groups, 5 classes": {"size": 10, "classes": 5},
    "streaks in time": {"memory": 0.8},
}


def drawn(random, rows=300, classes=2, shift=1.2, rare=None, size=1, memory=0.0):
    """A class adds `shift` to its own score. A group shares its class, and half of the noise."""
    shares = np.array([1 - rare, rare]) if rare else np.full(classes, 1 / classes)
    units = np.arange(rows) // size
    labels = random.choice(classes, rows, p=shares)[units]
    noise = (random.normal(size=(rows, classes)) + random.normal(size=(rows, classes))[units]) / 2**0.5
    if memory:
        labels = labels[np.arange(rows) // 5]
        noise = signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], noise, axis=0)
    scores = (noise + shift / 2**0.5 * np.eye(classes)[labels]) * shift / 2**0.5 + np.log(shares)
    probabilities, cases, ranks = (
        special.softmax(scores, axis=1),
        np.ones(rows, int),
        scores[:, 1] - scores[:, 0],
    )
    split = Split(units if size > 1 else None, np.arange(rows) if memory else None)
    held = HeldOut(scores if classes > 2 else ranks[:, None], labels, cases, cases, ranks, split)
    return Predictions(held, scores.argmax(axis=1), probabilities)


def coverage(random, draws, kind):
    many = drawn(random, **kind | {"rows": 400_000})
    auc, log_loss, found = area_of(many, False).value, many.figure("log_loss"), []
    for _ in range(draws):
        own = drawn(random, **kind)
        sample = Sample(own, own.rows.labels, 1.0)
        pairs = (auc, sample.auc_interval(area_of(own, False))), (log_loss, sample.log_loss_interval())
        found.append([low <= truth <= high for truth, (low, high) in pairs])
    return f"{auc:.3f}", *(f"{each:.1%}" for each in np.mean(found, axis=0))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--draws", type=int, default=2000)
    draws, random = parser.parse_args().draws, np.random.default_rng(0)
    lines = [(name, *coverage(random, draws, kind)) for name, kind in KINDS.items()]
    print_table(["data", "AUC", "its interval holds", "the log loss's holds"], lines)


if __name__ == "__main__":
    main()
