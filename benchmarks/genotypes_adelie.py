"""adelie's side of benchmarks/genotypes.py. It needs numpy 1, and so runs in an environment of its own.

Its files are written and read before the clock starts. It gets the quickest of several ways that arrives.
"""

import json
import os
import sys
import time
from itertools import product
from pathlib import Path

import adelie
import numpy as np

THREADS = len(os.sched_getaffinity(0))
PART = 250_000  # variants: adelie writes from an unpacked array, and the whole would take 10 GB
COUNTS = np.array([2, -9, 1, 0], np.int8)[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]  # by byte


def snp_matrix(bed, people):
    packed, parts = np.memmap(bed, np.uint8, "r", 3).reshape(-1, people // 4), []
    for first in range(0, len(packed), PART):
        path = bed.with_suffix(f".{first}.snpdat")
        if not path.exists():
            draft, calls = (
                path.with_suffix(".draft"),
                COUNTS.view(np.int32)[:, 0][packed[first : first + PART]],
            )
            adelie.io.snp_unphased(str(draft)).write(calls.view(np.int8).T, n_threads=THREADS)
            draft.rename(path)
        file = adelie.io.snp_unphased(str(path))
        file.read()
        parts.append(adelie.matrix.snp_unphased(file, n_threads=THREADS))
    return parts[0] if len(parts) == 1 else adelie.matrix.concatenate(parts, axis=1, n_threads=THREADS)


def fit(matrix, labels, lambdas, tolerance):
    start = time.perf_counter()
    state = adelie.grpnet(
        matrix,
        adelie.glm.binomial(labels),
        lmda_path=lambdas,
        tol=tolerance,
        irls_tol=tolerance,
        early_exit=False,
        n_threads=THREADS,
        progress_bar=False,
    )
    seconds, coef = time.perf_counter() - start, state.betas[-1]
    scores = np.full(len(labels), state.intercepts[-1])
    for column, weight in zip(coef.indices, coef.data, strict=True):
        matrix.ctmul(column, weight, scores)
    risk = np.logaddexp(0, (1 - 2 * labels) * scores).mean()
    return {"seconds": seconds, "objective": risk + lambdas[-1] * np.abs(coef.data).sum()}


def main(bed, people, lam, goal):
    labels = np.loadtxt(bed.with_suffix(".fam"), usecols=5) - 1
    matrix, arrived = snp_matrix(bed, people), {}
    for steps, tolerance in product((1, 3), (1e-5, 1e-7, 1e-9, 1e-12)):  # straight to lambda, or by a path
        if steps not in arrived:
            result = fit(matrix, labels, lam * 1.4 ** np.arange(steps - 1, -1, -1), tolerance)
            print(f"adelie: {steps} lambdas, tolerance {tolerance}: {result}", file=sys.stderr)
            if result["objective"] <= goal:
                arrived[steps] = result
    print(json.dumps(min(arrived.values(), key=lambda each: each["seconds"])))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), float(sys.argv[4]))
