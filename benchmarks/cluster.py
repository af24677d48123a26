"""One fit on a Dask cluster whose workers cannot hold the data, beside local threads and dask-ml."""

import os
import re
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from dask_ml.linear_model import LogisticRegression
from distributed import Client
from scipy import optimize, special

from benchmarks.harness import (
    describe_machine,
    print_table,
    run_job,
    timed,
    timed_peer,
    upload,
    watched_worker,
)
from benchmarks.many_classes import made_up
from riskmin.service.training.planning.distribution import pass_seconds
from riskmin.solvers.core.family import Size
from tests.support.api import expect
from tests.support.dask_cluster import dask_cluster

FILES, ROWS_A_FILE, WIDTH, FACTORS = 50, int(os.environ.get("ROWS_A_FILE", 30_000)), 500, 20
ROWS = FILES * ROWS_A_FILE
LAMBDA, EPSILON = 1 / (2 * ROWS), 1e-4  # as for C = 1
LIMITED = ["prlimit", "--data=1500000000"]
_OTHER_PASSES, _IDLE_MEGABYTES = 8, 300
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


def make_data(folder):
    """Columns that share a few factors, with scales a factor of 10 apart. The best intercept is about 0."""
    random = np.random.default_rng(0)
    loadings = random.normal(size=(FACTORS, WIDTH)) / np.sqrt(FACTORS)
    scales = np.exp(random.uniform(np.log(0.3), np.log(3), WIDTH))
    truth = 1.5 * random.normal(size=WIDTH) / scales / np.sqrt(WIDTH)
    for name in ("X", "y"):
        (folder / name).mkdir()
    for number in range(FILES):
        X = random.normal(size=(ROWS_A_FILE, WIDTH)) + random.normal(size=(ROWS_A_FILE, FACTORS)) @ loadings
        X *= scales
        np.save(folder / f"X/{number:03}.npy", X)
        np.save(folder / f"y/{number:03}.npy", (X @ truth + random.logistic(size=len(X)) > 0).astype(int))


def mapped(path):
    return np.asarray(np.load(path, mmap_mode="r"))


def objective(folder, coef, intercept=0.0):
    """And its gradient."""
    value, gradient = LAMBDA * coef @ coef, 2 * LAMBDA * coef
    for path in sorted((folder / "X").iterdir()):
        X, y = mapped(path), np.load(folder / "y" / path.name)
        scores = X @ coef + intercept
        value += (np.logaddexp(0, scores) - y * scores).sum() / ROWS
        gradient += (special.expit(scores) - y) @ X / ROWS
    return value, gradient


def fits(api, spec):
    """The median of three, after one that may compile and fill caches. Also that first one, and the model."""
    times, jobs = zip(*(timed(lambda: run_job(api, spec)) for _ in range(4)), strict=True)
    model = api.read(f"/models/{jobs[-1]['model_id']}")
    assert model["converged"], model
    return statistics.median(times[1:]), times[0], model


def allocated_megabytes(process):
    return (
        int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6
    )


def loopback_megabytes():
    return int(re.search(r"lo:\s*(\d+)", Path("/proc/net/dev").read_text())[1]) / 1e6


def costs(api, cluster, spec, rows, width, entries, scores):
    """One more fit on two workers, beside what the model in docs/large-data.md says of it."""
    idle, moved = allocated_megabytes(cluster.workers[0]), loopback_megabytes()
    with ThreadPoolExecutor() as pool:
        running, most = pool.submit(timed, lambda: run_job(api, spec | {"distributed": True})), idle
        while not wait([running], 0.02).done:
            most = max(most, allocated_megabytes(cluster.workers[0]))
    moved, (seconds, job) = loopback_megabytes() - moved, running.result()
    steps = api.read(f"/models/{job['model_id']}")["metrics"]["epochs"]
    size, passes = Size(rows, width, entries, 0, 1), steps + _OTHER_PASSES
    weights, dual = 8e-6 * width * scores, 8e-6 * rows * scores
    return (
        f"{rows:,} x {width:,}, {entries / 1e6:.0f} million entries, scores: {scores}",
        round(steps),
        f"{seconds:.1f} ({passes * pass_seconds(size, scores, [1, 1]):.1f})",
        f"{moved:.0f} ({passes * 2 * 2 * weights + 40e-6 * rows + dual:.0f})",
        f"{most:.0f} ({_IDLE_MEGABYTES + 12 * dual / 2 + 8 * weights:.0f})",
    )


def lbfgs_steps(folder, goal):
    """That dask-ml needs. It calls this routine on the sum of the losses, and takes longer over each step."""
    values = []

    def note(intermediate_result):
        values.append(intermediate_result.fun / ROWS)
        if values[-1] <= goal:
            raise StopIteration

    def summed(coef):
        return tuple(ROWS * each for each in objective(folder, coef))

    optimize.minimize(summed, np.zeros(WIDTH), jac=True, method="L-BFGS-B", callback=note, tol=0)
    return len(values)


def peer(folder, address, goal):
    """Each solver's seconds, told in advance how many steps are enough. It is spared the intercept."""
    paths, shape = sorted((folder / "X").iterdir()), (ROWS_A_FILE, WIDTH)
    with Client(address):
        X = da.concatenate(
            [da.from_delayed(dask.delayed(np.load)(path, "r"), shape, float) for path in paths]
        )
        labels = np.concatenate([np.load(folder / "y" / path.name) for path in paths])
        X, y = dask.persist(X.map_blocks(np.asarray), da.from_array(labels.astype(float), ROWS_A_FILE))
        X.sum().compute()
        for solver, least in (("lbfgs", timed_peer(lambda: lbfgs_steps(folder, goal))[1]), ("newton", 2)):
            for steps in range(least, least + 10):
                options = {"fit_intercept": False, "tol": 0, "solver_kwargs": {"normalize": False}}
                model = LogisticRegression(solver=solver, max_iter=steps, **options)
                seconds, _ = timed_peer(lambda model=model: model.fit(X, y))
                if objective(folder, model.coef_)[0] <= goal:
                    yield f"dask-ml `{solver}`, two workers", seconds
                    break


def main():
    describe_machine()
    with tempfile.TemporaryDirectory() as name, dask_cluster(Path(name) / "dask", ONE_THREAD) as cluster:
        folder = Path(name)
        make_data(folder)
        settings = {"RISKMIN_DASK_ADDRESS": cluster.address, "RISKMIN_IMPORT_ROOTS": folder.as_uri()}
        with watched_worker(LIMITED, settings | {"RISKMIN_THREADS": "2"}) as (api, _):
            addresses = {"uri": (folder / "X").as_uri(), "labels_uri": (folder / "y").as_uri()}
            seconds, reply = timed(lambda: api.post("/datasets", data=addresses))
            print(f"{ROWS:,} x {WIDTH}, {8 * ROWS * WIDTH / 1e9:.1f} GB, imported in {seconds:.0f} s")
            spec = {"dataset_id": expect(reply, 201)["id"], "lambda": LAMBDA, "epsilon": EPSILON}
            runs = {"two local threads": fits(api, spec | {"distributed": False})}
            for title in ("one Dask worker", "two Dask workers"):
                cluster.add_workers(1, LIMITED)
                runs[title] = fits(api, spec | {"distributed": True})
            ours, _, model = runs["two Dask workers"]
            proof = api.arrays(f"/models/{model['id']}/certificate")
            features, labels = made_up(10_000, 20_000, 1)
            wide = {"dataset_id": upload(api, features, labels % 100), "C": 10}
            run_job(api, wide | {"distributed": True, "max_epochs": 2})
            print_table(
                ("data", "steps", "s (model)", "MB moved (model)", "MB a worker (model)"),
                [
                    costs(api, cluster, spec, ROWS, WIDTH, ROWS * WIDTH, 1),
                    costs(api, cluster, wide, *features.shape, features.size, 100),
                ],
            )
        found = objective(folder, proof["coef"][:, 0], proof["intercept"][0])[0]
        assert abs(found / model["metrics"]["objective"] - 1) < 1e-9
        print_table(
            ("riskmin on", "s", "first job, s", "solver's passes", "times two Dask workers'"),
            [
                (title, seconds, first, round(each["metrics"]["epochs"]), seconds / ours)
                for title, (seconds, first, each) in runs.items()
            ],
        )
        times = peer(folder, cluster.address, found * (1 + EPSILON))
        print_table(("peer", "s", "times riskmin's"), ((title, each, each / ours) for title, each in times))


if __name__ == "__main__":
    main()
