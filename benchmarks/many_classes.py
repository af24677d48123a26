"""Softmax over 1,000 classes, on a hundredth of the rows of a large image problem, through a real server.

python -m benchmarks.many_classes [share of the rows and of the columns]
"""

import sys
import tempfile

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, xlogy

from benchmarks.harness import describe_machine, print_table, run_job, timed, upload, watched_worker
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.family import Size
from riskmin.solvers.families.registry import FAMILIES, resolve

ROWS, WIDTH, CLASSES, DENSITY = 12_000, 150_000, 1000, 0.01
_TYPICAL = 0.1  # of a row's entries lie among its class's typical columns
_NEW_ROWS = 200


def made_up(rows, width, seed):
    """Rows of length 1. Each class has as many typical columns as a row has entries."""
    entries, random = int(DENSITY * width), np.random.default_rng(seed)
    typical = np.random.default_rng(0).integers(width, size=(CLASSES, entries))
    labels = random.permutation(rows) % CLASSES
    columns = random.integers(width, size=(rows, entries), dtype=np.int32)
    telling = int(_TYPICAL * entries)
    columns[:, :telling] = typical[labels[:, None], random.integers(entries, size=(rows, telling))]
    values = random.exponential(size=columns.shape).astype(np.float32)
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    starts = np.arange(rows + 1, dtype=np.int32) * entries
    features = sparse.csr_array((values.ravel(), columns.ravel(), starts), (rows, width))
    features.sum_duplicates()
    return features, labels


def recomputed(certificate, features):
    """The objective and the gap by docs/certificate.md, a few classes at a time."""
    coef, dual, labels, lam = (certificate[name] for name in ("coef", "dual", "labels", "lambda"))
    features, rows = features.astype(np.float64), np.arange(len(labels))
    scores, correlation = np.empty(dual.shape), 0.0
    for first in range(0, CLASSES, 20):
        some = slice(first, first + 20)
        scores[:, some] = features @ coef[:, some]
        correlation += np.square(features.T @ dual[:, some] / len(rows)).sum()
    scores += certificate["intercept"]
    probabilities = dual.copy()
    probabilities[rows, labels] += 1.0
    assert probabilities.min() >= 0 and np.abs(probabilities.sum(axis=1) - 1).max() < 1e-9
    assert np.abs(dual.sum(axis=0)).max() < 1e-9 * np.abs(dual).sum(axis=0).min()
    objective = np.mean(logsumexp(scores, axis=1) - scores[rows, labels]) + lam * np.vdot(coef, coef)
    bound = -xlogy(probabilities, probabilities).sum() / len(rows) - correlation / (4 * lam)
    return objective, objective - bound


def downloaded(api, model):
    with tempfile.TemporaryFile() as file, api.stream("GET", f"/models/{model['id']}/certificate") as reply:
        reply.raise_for_status()
        file.writelines(reply.iter_bytes())
        file.seek(0)
        return dict(np.load(file))


def main(share=1.0):
    describe_machine()
    rows, width = int(share * ROWS), int(share * WIDTH)
    (features, labels), (new, new_labels) = made_up(rows, width, 1), made_up(CLASSES, width, 2)
    size, settings = Size(rows, width, features.nnz, CLASSES, 1), resolve(ConvexSettings(C=10), CLASSES)
    with watched_worker() as (api, peak_megabytes):
        spec, idle = {"dataset_id": upload(api, features, labels), "C": settings.C}, peak_megabytes()
        seconds, job = timed(lambda: run_job(api, spec))
        model, peak = api.read(f"/models/{job['model_id']}"), peak_megabytes()
        instances = [
            {"indices": row.indices.tolist(), "values": row.data.tolist()}
            for row in (new[[index]] for index in range(_NEW_ROWS))
        ]
        answers = api.predict(model, instances=instances)["predictions"]
        objective, gap = recomputed(downloaded(api, model), features)
    metrics = model["metrics"]
    figures = {
        "problem": f"{rows:,} x {width:,}, {CLASSES:,} classes",
        "solver": model["solver"],
        "seconds": seconds,
        "passes": metrics["epochs"],
        "worker's peak, GB": peak / 1e3,
        "of which before the job, GB": idle / 1e3,
        "estimate, GB": FAMILIES["linear"].memory(settings, size) / 1e9,
        "epsilon": f"{metrics['epsilon_reached']:.3e}",
        "epsilon, recomputed": f"{gap / objective:.3e}",
        "error on new rows": np.mean(np.array(answers) != new_labels[:_NEW_ROWS]),
    }
    print_table(["figure", "value"], figures.items())
    assert model["converged"] and gap <= settings.epsilon * objective, model


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
