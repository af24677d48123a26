"""Reading and vectorising beside the peers; raw text end to end; and data that is wide or large."""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.harness import median_seconds, print_table, run_job, server, timed, upload, watched_worker
from benchmarks.problems import data_folder, mnist
from riskmin.service.data.cells import words
from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.features.vocabulary import Vocabulary
from riskmin.service.data.options import Limits, ReadOptions, TextOptions
from tests.support import files

HEADER = ["what", "s", "peer, s", "ratio"]
WORKER_BYTES = 750 * 10**6


def posts(part):
    with gzip.open(data_folder() / f"newsgroups/{part}.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]


def beside(name, ours, theirs, runs=3):
    seconds, peer = median_seconds(ours, runs)[0], median_seconds(theirs, runs)[0]
    return name, seconds, peer, peer / seconds


def ngrams():
    texts = [post["text"] for post in posts("train")]

    def ours():
        column = pa.array(texts)
        found = words.split(column)
        vectors = Vocabulary.learn(found, np.ones(len(texts)), TextOptions(3)).vectors(found)
        assert (vectors.shape[1], vectors.nnz) == (3_168_269, 7_844_390)

    print_table(
        HEADER,
        [beside("1- to 3-grams", ours, lambda: TfidfVectorizer(ngram_range=(1, 3)).fit_transform(texts), 1)],
    )


def readers():
    random, (images, digits) = np.random.default_rng(0), mnist()
    adult = gzip.decompress((data_folder() / "adult/adult.data.gz").read_bytes()).replace(b", ", b",").strip()
    makers = {
        "floats.csv": lambda path: np.savetxt(path, random.normal(size=(300_000, 30)), "%.6f", ","),
        "pixels.csv": lambda path: np.savetxt(path, (images[:20_000] * 255).round(), "%d", ","),
        "adult-20-times.csv": lambda path: path.write_bytes(b"\n".join([adult] * 20)),
        "mnist.libsvm": lambda path: dump_svmlight_file(images[:20_000], digits[:20_000], str(path)),
        "w8a-10-times.libsvm": lambda path: path.write_bytes(
            gzip.decompress((data_folder() / "libsvm/w8a.gz").read_bytes()) * 10
        ),
    }

    def row(path):
        makers[path.name](path)
        peer = csv.read_csv if path.suffix == ".csv" else load_svmlight_file
        name = f"{path.name}, {path.stat().st_size // 10**6} MB"
        return beside(
            name, lambda: read(Files.uploaded(path, path.name, ReadOptions(), Limits())), lambda: peer(path)
        )

    with tempfile.TemporaryDirectory() as folder:
        print_table(HEADER, (row(Path(folder, name)) for name in makers))


def technical(part):
    rows = posts(part)
    labels = [post["group"].startswith(("sci.", "comp.", "misc.forsale")) for post in rows]
    return files.jsonl({"text": [post["text"] for post in rows], "technical": labels})


def newsgroups():
    training = technical("train")
    with server() as api:

        def row(name, file, test, spec):
            seconds, job = timed(lambda: run_job(api, spec | {"dataset_id": api.upload(file)["id"]}))
            model = api.model_of(job)
            assert model["converged"]
            held = f"{model['validation']['error_rate']:.2%}" if model["validation"] else ""
            return name, seconds, held, f"{api.evaluate(model, api.upload(test))['error_rate']:.2%}"

        two = {"target": "technical", "penalty": "l1"}
        given = two | {"text": {"ngrams": 3, "weighting": "binary"}, "lambda": 2e-6}
        cases = [
            ("warm-up", training, technical("test"), given),
            ("binary, `l1`, lambda 2e-6", training, technical("test"), given),
            ("tf-idf, `l1`, `auto`", training, technical("test"), two | {"text": {"ngrams": 3}}),
            (
                "tf-idf, `l2`, `auto`",
                training,
                technical("test"),
                {"target": "technical", "text": {"ngrams": 3}},
            ),
        ]
        print_table(
            ["model", "upload and fit, s", "held-out error", "later posts"], (row(*each) for each in cases)
        )


def genome():
    """300 entries a row among 30 million columns, of which 20 common ones decide the label."""
    random, rows = np.random.default_rng(0), 100_000
    planted = random.choice(30_000_000, 20, replace=False)
    columns = random.integers(30_000_000, size=(rows, 300), dtype=np.int32)
    held = random.random((rows, 20)) < 0.2
    columns[:, :20] = np.where(held, planted, columns[:, :20])
    features = sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), np.arange(rows + 1) * 300), (rows, 30_000_000)
    )
    labels = held @ np.tile([2.0, -2.0], 10) + random.logistic(size=rows) > 0
    with watched_worker() as (api, peak):
        spec = {"dataset_id": upload(api, features, labels), "penalty": "l1", "lambda": 1e-4}
        seconds, job = timed(lambda: run_job(api, spec))
        found = {each["column"] for each in api.items(f"/models/{job['model_id']}/coefficients")}
        assert api.model_of(job)["converged"]
        return (
            "genome",
            seconds,
            round(peak()),
            f"{len(found & set(planted))} of 20 planted, in {len(found)} chosen",
        )


def larger_than_memory():
    random = np.random.default_rng(0)
    features = random.standard_normal((WORKER_BYTES // 1000, 1000), np.float32)
    planted = random.normal(size=1000) / 10
    labels = features @ planted.astype(np.float32) + random.logistic(size=len(features)) > 0
    with watched_worker(["prlimit", f"--data={WORKER_BYTES}"], {"RISKMIN_MAX_UPLOAD_BYTES": str(2**32)}) as (
        api,
        peak,
    ):
        spec = {"dataset_id": upload(api, features, labels), "C": 1, "epsilon": "statistical"}
        seconds, job = timed(lambda: run_job(api, spec))
        assert api.model_of(job)["converged"]
        match = np.corrcoef(api.arrays(f"/models/{job['model_id']}/weights")["coef"][:, 0], planted)[0, 1]
        return (
            "3 GB, with 750 MB to allocate",
            seconds,
            round(peak()),
            f"correlation {match:.4f} with the planted weights",
        )


if __name__ == "__main__":
    chosen = [
        part
        for part in (ngrams, readers, newsgroups, genome, larger_than_memory)
        if part.__name__ in sys.argv or len(sys.argv) == 1
    ]
    for part in chosen:
        if result := part():
            print_table(["data", "s", "worker's peak, MB", "result"], [result])
