import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests.support.api import problem
from tests.support.files import gzipped, idx, libsvm, npy, npz, sparse_npz, table
from tests.support.needs import needs
from tests.support.server import serve_without_worker

random = np.random.default_rng(0)
X = random.integers(4, size=(60, 6))
Y = (X @ random.normal(size=6) + random.normal(size=60) > X.mean()).astype(int)
Y[:2] = 0, 1

FORMATS = {
    "csv": [table(**dict(zip("abcdef", X.T, strict=True)), y=Y)],
    "libsvm": [libsvm(X, Y)],
    "idx": [idx(X.reshape(60, 2, 3)), idx(Y)],
    "npy": [npy(X.astype(float)), npy(Y)],
    "npz": [npz(X=X.astype(float), y=Y)],
    "sparse npz": [sparse_npz(X.astype(float)), npy(Y)],
}

BAD_FILES = {
    "an extra field": ([("t.csv", b"a,y\n1,p\n2,q\n3,p,9\n")], "line 4"),
    "a repeated index": ([("t.libsvm", b"1 1:1\n0 2:1\n1 2:1 2:3\n")], "line 3"),
    "a word for a value": ([("t.libsvm", b"1 1:1\n0 2:abc\n")], "line 2"),
    "a giant index": ([("t.libsvm", b"0 1:1\n1 2147483648:1\n")], "line 2"),
    "an empty file": ([("t.csv", b"")], "empty"),
    "half a gzip": ([("t.csv.gz", gzipped(FORMATS["csv"][0])[1][:80])], "gzip"),
    "too few labels": ([npy(X), npy(Y[:-1])], "59"),
    "pickled objects": ([npy(X.astype(object)), npy(Y)], "object"),
}


@pytest.mark.parametrize("pack", [lambda file: file, gzipped], ids=["plain", "gzip"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_model(api, name, pack):
    needs("time")
    dataset = api.upload(*map(pack, FORMATS[name]))
    assert (dataset["kind"], dataset["rows"]) == ("table" if name == "csv" else "matrix", 60)

    target = {"target": "y"} if name == "csv" else {}
    model = api.train({"dataset_id": dataset["id"], "C": 1, "scale": "none", "epsilon": 1e-10} | target)
    reply = api.predict(model, dataset_id=dataset["id"])
    peer = LogisticRegression(C=1, solver="newton-cholesky", tol=1e-12).fit(X, Y)
    assert reply["classes"] == [0, 1]
    assert np.ravel(reply["scores"]) == pytest.approx(peer.decision_function(X), abs=1e-3)


def test_a_table_reports_its_columns(api):
    file = table(size=[1.5, "NA", 2.5], colour=["red", "blue", "red"], y=[0, 1, 0])
    dataset = api.upload(file, name="Größen <b>")
    assert dataset["name"] == "Größen <b>"
    assert dataset["columns"] == [
        {"name": "size", "type": "number", "missing": 1},
        {"name": "colour", "type": "category", "missing": 0},
        {"name": "y", "type": "number", "missing": 0},
    ]
    assert api.read(f"/datasets/{dataset['id']}") == dataset == api.read("/datasets")["items"][0]


def test_reading_options_reach_the_reader(api):
    file = ("report.txt", "Tabelle 1\n1,5;ä\n-;ö\n2,5;ä\n".encode("cp1252"))
    options = {"encoding": "cp1252", "delimiter": ";", "decimal": ",", "missing_values": "-"}
    dataset = api.upload(file, format="csv", header="false", skip_rows="1", **options)
    assert dataset["rows"] == 3
    assert dataset["columns"][0] == {"name": "column_1", "type": "number", "missing": 1}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(api, name):
    files, cause = BAD_FILES[name]
    before = api.items("/datasets")
    reply = api.post_dataset(*files)
    assert reply.is_client_error
    assert cause in problem(reply, reply.status_code).lower()
    assert api.items("/datasets") == before


def test_refused_and_deleted_files_leave_nothing_on_disk(empty_setup, tmp_path):
    needs("time")

    def stored():
        files = (path for path in (tmp_path / "data").rglob("*") if path.is_file())
        return {path for path in files if not path.name.endswith(("-wal", "-shm"))}

    with serve_without_worker(tmp_path, empty_setup | {"RISKMIN_MAX_UPLOAD_BYTES": "100000"}) as api:
        before = stored()
        for files, _ in BAD_FILES.values():
            assert api.post_dataset(*files).is_client_error
        problem(api.post_dataset(table(a=range(30_000), y=range(30_000))), 413)
        assert stored() == before

        dataset = api.upload(*FORMATS["csv"])
        assert stored() > before
        api.delete(f"/datasets/{dataset['id']}").raise_for_status()
        assert stored() == before


def test_a_matrix_without_labels_can_be_predicted_but_not_trained_on(api):
    needs("time")
    unlabelled = api.upload(idx(X))
    assert "labels" in problem(api.post("/train", json={"dataset_id": unlabelled["id"]}))
    model = api.train({"dataset_id": api.upload(idx(X), idx(Y))["id"], "lambda": 0.01})
    assert len(api.predict(model, dataset_id=unlabelled["id"])["predictions"]) == len(X)


@pytest.mark.parametrize("is_gzipped", [False, True])
def test_a_file_that_is_spooled_to_disk_is_read_from_there(embedded_api, is_gzipped):
    values = np.random.default_rng(0).random((70_000, 2))
    text = "a,b\r\n" + "".join(f"{a!r},{b!r}\r\n" for a, b in values.tolist())
    file = gzipped(("t.csv", text.encode())) if is_gzipped else ("t.csv", text.encode())
    assert len(file[1]) > 2**20
    dataset = embedded_api.upload(file)
    last = embedded_api.read(f"/datasets/{dataset['id']}/rows", cursor=len(values) - 1)["items"]
    assert last == [dict(zip("ab", values[-1].tolist(), strict=True))]


def test_labels_are_counted_in_the_order_of_the_classes(embedded_api):
    file = table(grade=[10, 9, "NA", 10], word=["b", "a", "NA", "b"], none=["NA"] * 4, x=[1, 2, 3, 4])
    path = f"/datasets/{embedded_api.upload(file)['id']}/labels"
    for target, (first, second) in (("grade", (9, 10)), ("word", "ab")):
        expected = [{"label": first, "rows": 1}, {"label": second, "rows": 2}]
        assert embedded_api.items(path, target=target, limit=1) == expected
    assert embedded_api.items(path, target="none") == []
    for params in ({}, {"target": "other"}):
        assert embedded_api.get(path, params=params).status_code == 422

    matrix = embedded_api.upload(libsvm(X, Y))
    counts = [{"label": label, "rows": int((label == Y).sum())} for label in (0, 1)]
    assert embedded_api.items(f"/datasets/{matrix['id']}/labels") == counts
    assert embedded_api.items(f"/datasets/{embedded_api.upload(npy(X))['id']}/labels") == []


def test_every_type_of_column_has_labels_but_a_vector(embedded_api):
    columns = {
        "date": ["2024-01-02", "NA"],
        "tags": ["a|b", ""],
        "text": ["a b", "NA"],
        "boolean": ["true", "NA"],
    }
    file = table(**columns, vector=["[1 2]", "[3 4]"])
    types = json.dumps({name: name for name in (*columns, "vector")})
    path = f"/datasets/{embedded_api.upload(file, types=types)['id']}/labels"
    for name, label in (("date", "2024-01-02"), ("tags", "a|b"), ("text", "a b"), ("boolean", True)):
        assert {"label": label, "rows": 1} in embedded_api.items(path, target=name)
    assert embedded_api.get(path, params={"target": "vector"}).status_code == 422


def test_a_page_of_long_labels_is_shorter(embedded_api):
    texts = [f"{at} {'word ' * 20_000}end" for at in range(10, 70)]
    path = f"/datasets/{embedded_api.upload(table(text=texts, x=range(60)))['id']}/labels"
    assert len(embedded_api.get(path, params={"target": "text"}).content) < 2**22 + 10_000
    assert [each["label"] for each in embedded_api.items(path, target="text")] == texts
