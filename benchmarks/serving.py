"""Small jobs and predictions. Request rates are by `wrk`, which must be installed."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import median_seconds, print_table, run_job, server, upload
from benchmarks.problems import load
from tests.support import WDBC
from tests.support.processes import run, wait_until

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


def main():
    with server() as api:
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
