"""Small jobs and predictions. Request rates are by `wrk`, which must be installed."""

import json
import os
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import median_seconds, print_table, run_job, server, timed, upload
from benchmarks.problems import load
from riskmin.service.backend import Backend
from riskmin.service.settings import Settings
from riskmin.wire import IS_JSON
from tests.support import WDBC, files
from tests.support.processes import descendants, run, wait_until

_SCRIPT = """
done = function(summary, latency)
  print("figures", summary.requests, summary.errors.status, latency:percentile(99))
end
"""
_POST = 'wrk.method = "POST"; wrk.headers["Content-Type"] = "application/json"'
_SECONDS = 3


def load_test(api, path, body=None, connections=16):
    """Requests a second, and the 99th percentile of their time in milliseconds."""
    post = f"{_POST}; wrk.body = [=[{json.dumps(body)}]=]"
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "request.lua")
        script.write_text(_SCRIPT + (post if body else ""))
        output = run(
            ["wrk", "-t1", f"-c{connections}", f"-d{_SECONDS}", "-s", script, f"{api.base_url}{path}"]
        )
    requests, errors, microseconds = map(int, re.search(r"figures(.*)", output)[1].split())
    assert not errors, output
    return requests / _SECONDS, microseconds / 1000


def small_requests(api):
    spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis", "lambda": 1e-3}
    seconds, job = median_seconds(lambda: run_job(api, spec), runs=21)
    yield "WDBC, from `POST /train` to the finished job", f"{seconds * 1000:.0f} ms"

    row = np.loadtxt(WDBC, delimiter=",", skiprows=1, usecols=range(30), max_rows=1)
    body = {"model_id": job["model_id"], "instances": [row.tolist()]}
    health, predict = np.median(
        [(load_test(api, "/health")[0], load_test(api, "/predict", body)[0]) for _ in range(3)], axis=0
    )
    yield "`/health`", f"{health:,.0f} a second"
    yield "one-row `/predict`", f"{predict:,.0f} a second, {predict / health:.0%} of `/health`"

    job = api.submit({"dataset_id": upload(api, *load("digits")), "lambda": 1e-9, "epsilon": 1e-12})
    wait_until(lambda: api.read(f"/jobs/{job['id']}")["progress"], "the job to start")
    _, *tails = (load_test(api, "/predict", body, connections=4)[1] for _ in range(4))  # the first warms up
    assert api.read(f"/jobs/{job['id']}")["status"] == "running"
    api.post(f"/jobs/{job['id']}/cancel")
    yield "its 99th percentile, while a job trains on both cores", f"{np.median(tails):.1f} ms"


def cpu_seconds():
    """Of the server's processes, with all their threads. And of this one, which merges segments."""
    ticks = 0
    for pid in descendants(os.getpid()):
        ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    return ticks / os.sysconf("SC_CLK_TCK") + time.process_time()


def with_a_log(api, rounds):
    """The same one-row request to two aliases in turn. The CPU time runs until the rows are merged."""
    spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis", "lambda": 1e-3}
    model = api.read(f"/models/{run_job(api, spec)['model_id']}")
    row = np.loadtxt(WDBC, delimiter=",", skiprows=1, usecols=range(30), max_rows=1).tolist()
    named = {each["name"]: value for each, value in zip(model["inputs"], row, strict=True)}
    for name, log in ("off", False), ("on", {"key": "id"}):
        api.put(f"/aliases/{name}", json={"model_id": model["id"], "log": log}).raise_for_status()

    logs = Backend(Settings(data_dir=api.data_dir)).logs

    def measured(name, instance):
        before = cpu_seconds()
        rate, _ = load_test(api, "/predict", {"model_id": name, "instances": [instance]})
        logs.settle()
        logs.tidy()  # or the next sweep would do it, at the other alias's expense
        return rate, 1e6 * (cpu_seconds() - before) / (rate * _SECONDS)

    for what, instance in (
        ("an array", row),
        ("an object with its key", named | {"id": "a17"}),
        ("without it", named),
    ):
        pairs = [[measured(name, instance) for name in ("off", "on")] for _ in range(rounds)]
        (rate, cpu), (logged_rate, logged_cpu) = np.mean(pairs, axis=0)
        rates = f"{rate:,.0f}", f"{logged_rate:,.0f}", f"{logged_rate / rate:.0%}"
        yield what, *rates, round(cpu), round(logged_cpu), f"{cpu / logged_cpu:.0%}"
    assert "riskmin_log_dropped_rows_total 0.0" in api.get("/metrics").text


def whole_dataset(api, data):
    features, labels = load(data)
    dataset_id = upload(api, features, labels)
    job = run_job(api, {"dataset_id": dataset_id, "lambda": 1e-4})
    body = {"model_id": job["model_id"], "dataset_id": dataset_id}
    ours, reply = median_seconds(lambda: api.post("/predict", json=body).raise_for_status(), runs=7)

    peer, weights = LogisticRegression(), api.arrays(f"/models/{job['model_id']}/weights")
    peer.coef_ = weights["coef"].T.copy()
    peer.intercept_ = weights["intercept"]
    peer.classes_ = np.unique(labels)
    labels_alone, text = median_seconds(lambda: json.dumps(peer.predict(features).tolist()), runs=7)
    assert json.loads(text) == reply.json()["predictions"]
    tables = {name: np.array(reply.json()[name]) for name in ("scores", "probabilities")}
    rest, _ = median_seconds(lambda: json.dumps({name: table.tolist() for name, table in tables.items()}))
    return data, *(round(1000 * seconds) for seconds in (ours, labels_alone + rest, labels_alone))


def beside_heavy_requests(api, callers=40):
    """Each row: a heavy request that is sent by all callers at once, and the slowest short ones meanwhile."""
    random = np.random.default_rng(0)
    values = random.normal(size=(5000, 100)).round(3)
    header = ",".join([*(f"x{at}" for at in range(100)), "y"])
    table = files.saved(
        "wide.csv",
        lambda file: np.savetxt(file, np.c_[values, values[:, 0] > 0], "%g", ",", header=header, comments=""),
    )
    dataset = {"dataset_id": api.upload(table)["id"]}
    linear, kernel, forest = (
        run_job(api, dataset | {"target": "y"} | spec)["model_id"]
        for spec in ({"C": 1}, {"model": "kernel", "C": 1}, {"model": "forest", "forest": {"trees": 20}})
    )
    row = {"model_id": linear, "instances": values[:1].tolist()}
    heavy = {
        "importances, linear": partial(api.post, f"/models/{linear}/importances", json=dataset),
        "importances, forest": partial(
            api.post,
            f"/models/{forest}/importances",
            json=dataset | {"repeats": 1, "columns": ["x0", "x1", "x2"]},
        ),
        "drift": partial(api.post, f"/models/{kernel}/drift", json=dataset),
        "a dataset, explained": partial(
            api.post, "/predict", json=dataset | {"model_id": linear, "explain": 5}
        ),
        "a kernel's explanation": partial(
            api.post, "/predict", json=row | {"model_id": kernel, "explain": 5}
        ),
        "5,000 instances": partial(
            api.post, "/predict", content=json.dumps(row | {"instances": values.tolist()}), headers=IS_JSON
        ),
        "an upload": partial(api.post_dataset, table),
    }
    for name, send in heavy.items():
        send().raise_for_status()  # loads the model and its kernels
        predict, ready = [], []
        with ThreadPoolExecutor(callers) as pool:
            calls = [pool.submit(send) for _ in range(callers)]
            while not predict or not all(call.done() for call in calls):
                predict.append(timed(lambda: api.post("/predict", json=row).raise_for_status())[0])
                ready.append(timed(lambda: api.get("/ready").raise_for_status())[0])
                time.sleep(0.05)
        statuses = Counter(call.result().status_code for call in calls)
        assert statuses.keys() <= {200, 201, 429}, statuses
        yield name, statuses[429], max(predict), max(ready), "yes" if max(predict + ready) < 1 else "NO"


def main():
    """With the argument `heavy`, only that table. With `log`, and perhaps a number of rounds, only that."""
    with server() as api:
        if sys.argv[1:2] != ["heavy"]:
            print_table(
                ["one row as", "a second", "with a log", "kept", "CPU, µs", "with a log", "kept"],
                with_a_log(api, rounds=int(sys.argv[2]) if sys.argv[2:] else 5),
            )
        if sys.argv[1:2] == ["log"]:
            return
        print_table(
            ["40 at once", "refused", "slowest `/predict`, s", "slowest `/ready`, s", "within a second"],
            beside_heavy_requests(api),
        )
        if sys.argv[1:] == ["heavy"]:
            return
        print_table(["what", "figure"], small_requests(api))
        print_table(
            [
                "stored dataset",
                "`/predict`, ms",
                "scikit-learn, same reply, ms",
                "scikit-learn, labels alone, ms",
            ],
            (whole_dataset(api, data) for data in ("parity", "digits", "news")),
        )


if __name__ == "__main__":
    main()
