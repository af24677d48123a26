"""`auto` with no other setting, on short texts, tags and photographs. Give problems' names to run only those.

Each has a new server, so nothing is encoded yet. The encoders are fetched beforehand.
"""

import base64
import gzip
import json
import sys
import zipfile
from functools import partial
from typing import NamedTuple

from benchmarks.harness import describe_machine, median_seconds, print_table, run_job, server, timed
from benchmarks.problems import data_folder
from tests.support.processes import run
from tests.support.server import SCRIPTS


class Problem(NamedTuple):
    training: str
    test: str
    target: str | None


TEXT_ENCODERS = ("minilm", "multilingual", "mpnet")
PROBLEMS = {
    "banking77.few": Problem("intents/banking77.few.csv.gz", "intents/banking77.test.csv.gz", "label"),
    "banking77.train": Problem("intents/banking77.train.csv.gz", "intents/banking77.test.csv.gz", "label"),
    "tags": Problem("intents/tags.train.jsonl.gz", "intents/tags.test.jsonl.gz", "tags"),
    "flowers": Problem("flowers/train.zip", "flowers/test.zip", None),
}


def one_instance(problem):
    if problem.target:
        with gzip.open(data_folder() / PROBLEMS["tags"].training, "rt") as lines:
            return {"text": json.loads(next(lines))["text"]}
    with zipfile.ZipFile(data_folder() / problem.training) as archive:
        return {"image": base64.b64encode(archive.read(archive.namelist()[-1])).decode()}


def shown(figures):
    if figures.get("micro_f1") is not None:
        return f"micro F1 {figures['micro_f1']:.3f}"
    low, high = figures["error_interval"] or (float("nan"),) * 2
    return f"{figures['error_rate']:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def line(name):
    problem = PROBLEMS[name]
    with server() as api:
        training = api.upload(data_folder() / problem.training)
        spec = {"dataset_id": training["id"], "target": problem.target, "model": "auto"}
        seconds, job = timed(lambda: run_job(api, spec))
        model = api.model_of(job)
        tested = api.evaluate(model, api.upload(data_folder() / problem.test, like=training["id"]))
        instances = [one_instance(problem)]
        a_row, _ = median_seconds(lambda: api.predict(model, instances=instances), runs=21)
    print(model["solver_reason"], *(each["message"] for each in model["warnings"]), file=sys.stderr)
    return (
        name,
        model["encoder"],
        shown(model["validation"]),
        shown(tested),
        round(seconds),
        f"{1000 * a_row:.1f}",
    )


def one_text():
    """By a linear model on each encoder. The text has 14 tokens."""
    problem = PROBLEMS["banking77.few"]
    with server() as api:
        spec = {"dataset_id": api.upload(data_folder() / problem.training)["id"], "target": problem.target}
        for encoder in TEXT_ENCODERS:
            model = api.train(spec | {"encoder": encoder, "C": 50})
            ask = partial(api.predict, model, instances=[one_instance(problem)])
            yield encoder, f"{1000 * median_seconds(ask, runs=101)[0]:.1f}"


if __name__ == "__main__":
    describe_machine()
    for encoder in (*TEXT_ENCODERS, "dinov2"):
        run([SCRIPTS / "riskmin", "encoders", "add", encoder])
    header = ["data", "encoder", "held out", "test", "s", "one row, ms"]
    print_table(header, map(line, sys.argv[1:] or PROBLEMS))
    print_table(["encoder", "one text, ms"], one_text())
