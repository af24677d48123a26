"""How often a retraining promotes a model that is no better, and how often one after a real shift.

`python -m benchmarks.promotions [--runs N]`
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy import special

from benchmarks.harness import print_table
from riskmin.service.backend import Backend
from riskmin.service.models.prediction import score
from riskmin.service.settings import Settings
from riskmin.service.store.migrate import migrate
from tests.support.callers import callers
from tests.support.retraining import Live, stored, table

# The rows of the live model, those in the log, and the shift.
KINDS = {
    "no change, few new rows": (2000, 200, 0.0),
    "no change, many new rows": (300, 2000, 0.0),
    "a small shift": (1000, 1000, 0.2),
    "a large shift": (1000, 1000, 1.0),
}


def true_loss(backend, model_id, dataset, truth):
    """The expected log loss, by the probabilities that the labels are drawn from."""
    scores = score(backend.models.load(model_id)[0], dataset)[0][:, 0]
    return -np.mean(truth * special.log_expit(scores) + (1 - truth) * special.log_expit(-scores))


def counts(backend, random, runs, old, new, shift):
    runs = runs // 4 if shift else runs
    *many, truth = callers(random, 20_000, shift)
    future, found = table(backend, *many), []
    for _ in range(runs):
        live = Live(backend, stored(backend, *callers(random, old)), C=1, ignore=["id"])
        live.log(*callers(random, new, shift, first=old))
        job = live.retrain()
        before, after = (true_loss(backend, each["model_id"], future, truth) for each in (live.first, job))
        found.append((after >= before, job["promoted"], job["promoted"] and after >= before))
    return runs, *np.sum(found, axis=0)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=200)
    runs, random = parser.parse_args().runs, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        backend = Backend(
            Settings(data_dir=Path(folder), database_url=None, broker_url=None, storage_url=None)
        )
        migrate(backend.engine)
        lines = [(name, *counts(backend, random, runs, *kind)) for name, kind in KINDS.items()]
    print_table(["data", "retrainings", "truly no better", "promoted", "promoted, and no better"], lines)


if __name__ == "__main__":
    main()
