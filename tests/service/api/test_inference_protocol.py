"""The routes under /v2, through NVIDIA's client and by hand."""

import gzip
import json
import random
import struct

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support import files
from tests.support.api import expect, problem
from tests.support.needs import needs
from tests.support.server import serve

needs("time")

FULL, NARROW = ({"Authorization": f"Bearer {key}"} for key in ("full-key", "app-key"))
MOST_BYTES, MOST_ROWS = 100_000, 500
JSON_LENGTH = "Inference-Header-Content-Length"
X = np.random.default_rng(0).integers(0, 9, (200, 3)).astype(np.float32)

# The same three rows, for /predict and for /v2.
INSTANCES = [
    [1.5, "red", "2024-01-05", "a fine day", True, [0.5, 1], 3],
    [None, None, None, None, None, None, None],
    [7, "grün", "2024-02-10T10:30:07", "rain again", False, [None, 2], 1],
]
ARRAYS = {
    "size": np.array([[1.5], [np.nan], [7]]),
    "colour": np.array([["red"], [""], ["grün"]], object),
    "day": np.array([[19727], [np.nan], [19763 + (10.5 * 3600 + 7) / 86400]]),
    "note": np.array([["a fine day"], [""], ["rain again"]], object),
    "member": np.array([["true"], [""], ["false"]], object),
    "place": np.array([[0.5, 1], [np.nan, np.nan], [np.nan, 2]]),
    "scores_": np.array([[3], [np.nan], [1]]),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {
        "RISKMIN_API_KEYS": "full-key",
        "RISKMIN_PREDICT_KEYS": "app-key",
        "RISKMIN_MAX_JSON_BYTES": str(MOST_BYTES),
        "RISKMIN_MAX_INSTANCES": str(MOST_ROWS),
    }
    with serve(tmp_path_factory.mktemp("v2"), settings) as api:
        api.headers.update(FULL)
        yield api


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.base_url.port}") as client:
        yield client


@pytest.fixture(scope="module")
def table(server):
    chance, rows = random.Random(0), range(120)
    columns = {
        "size": [chance.uniform(0, 9) for _ in rows],
        "colour": [chance.choice(["red", "grün", None]) for _ in rows],
        "day": [f"2024-0{chance.randint(1, 3)}-{chance.randint(10, 28)}" for _ in rows],
        "note": [chance.choice(["a fine day", "rain again", "fine rain"]) for _ in rows],
        "member": [chance.random() < 0.5 for _ in rows],
        "place": [[chance.random(), chance.uniform(0, 3)] for _ in rows],
        "scores": [chance.uniform(0, 4) for _ in rows],
    }
    columns["y"] = ["groß" if size > 4 else "small" for size in columns["size"]]
    dataset = server.upload(files.jsonl(columns), types=json.dumps({"note": "text", "place": "vector"}))
    model = server.train({"dataset_id": dataset["id"], "target": "y", "lambda": 0.01})
    expect(server.put("/aliases/live", json={"model_id": model["id"]}))
    return model


def trained_on_matrix(server, labels, **spec):
    dataset = server.upload(files.npz(X=X, y=labels))
    return server.train({"dataset_id": dataset["id"], "lambda": 0.01, **spec})


@pytest.fixture(scope="module")
def matrix(server):
    return trained_on_matrix(server, (X[:, 0] // 3).astype(int))


def infer(client, name, arrays, binary=True, **options):
    inputs = [
        triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array, binary
        )
        for name, array in arrays.items()
    ]
    return client.infer(name, inputs, headers=dict(NARROW), **options)


def check_same(result, expected):
    labels = [
        each.decode() if isinstance(each, bytes) else each for each in result.as_numpy("label").tolist()
    ]
    assert labels == expected["predictions"]
    for name in ("scores", "probabilities"):
        np.testing.assert_array_equal(result.as_numpy(name), expected[name])


def refusal(reply, status=400):
    body = expect(reply, status)
    assert reply.headers["content-type"] == "application/json" and list(body) == ["error"]
    return body["error"]


def tensor(**changes):
    return {"name": "X", "shape": [1, 3], "datatype": "FP32", "data": [1, 2, 3]} | changes


def post(server, model, inputs, binary=None, **fields):
    head = json.dumps({"inputs": inputs, **fields}).encode()
    headers = {} if binary is None else {JSON_LENGTH: str(len(head))}
    return server.post(f"/v2/models/{model['id']}/infer", content=head + (binary or b""), headers=headers)


def test_health_and_metadata(client, table, matrix):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata(NARROW)["extensions"] == ["binary_tensor_data"]
    assert client.is_model_ready("live", headers=NARROW) and not client.is_model_ready("no", headers=NARROW)
    metadata = client.get_model_metadata("live", headers=NARROW)
    assert metadata["name"] == "live"
    assert [tuple(each.values()) for each in metadata["inputs"] + metadata["outputs"]] == [
        *((name, np_to_triton_dtype(each.dtype), [-1, each.shape[1]]) for name, each in ARRAYS.items()),
        ("label", "BYTES", [-1]),
        ("scores", "FP64", [-1, 1]),
        ("probabilities", "FP64", [-1, 2]),
    ]
    assert client.get_model_metadata(matrix["id"], headers=NARROW)["inputs"] == [
        {"name": "X", "datatype": "FP32", "shape": [-1, 3]}
    ]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("by_alias", [True, False])
def test_every_column_type_gives_the_answers_of_predict(server, client, table, binary, by_alias):
    name = "live" if by_alias else table["id"]
    in_json = [triton.InferRequestedOutput(each, False) for each in ("probabilities", "label", "scores")]
    result = infer(client, name, ARRAYS, binary, outputs=None if binary else in_json, request_id="7")
    check_same(result, server.predict(table, instances=INSTANCES))
    reply = result.get_response()
    assert (reply["id"], reply["model_name"], reply["model_version"]) == ("7", name, table["id"])
    assert json.loads(reply["parameters"]["classes"]) == table["classes"]
    assert all(("data" in each) != binary for each in reply["outputs"])


def test_binary_and_json_tensors_mix_in_any_order(server, client, table):
    inputs = [
        triton.InferInput(name, list(each.shape), np_to_triton_dtype(each.dtype)).set_data_from_numpy(
            each, at % 3 > 0
        )
        for at, (name, each) in enumerate(reversed(ARRAYS.items()))
    ]
    wanted = {"scores": True, "probabilities": False, "label": True}
    outputs = [triton.InferRequestedOutput(*each) for each in wanted.items()]
    result = client.infer("live", inputs, outputs=outputs, headers=dict(NARROW))
    check_same(result, server.predict(table, instances=INSTANCES))


@pytest.mark.parametrize("binary", [True, False])
def test_other_datatypes_and_shapes(server, client, table, matrix, binary):
    expected = server.predict(matrix, instances=X.tolist())
    for dtype in (np.uint8, np.int16, np.uint64, np.float16, np.float32, np.float64):
        check_same(infer(client, matrix["id"], {"X": X.astype(dtype)}, binary), expected)
    first = server.predict(matrix, instances=X[:1].tolist())
    check_same(infer(client, matrix["id"], {"X": X[0]}, binary), first)
    assert infer(client, matrix["id"], {"X": X[:0]}, binary).as_numpy("probabilities").shape == (0, 3)
    empty = {name: each[:0] for name, each in ARRAYS.items()}
    assert infer(client, "live", empty, binary).as_numpy("label").shape == (0,)
    flat = {name: each[0] for name, each in ARRAYS.items()} | {"member": np.array([True])}
    flat["day"] = flat["day"].astype(np.int32)
    check_same(infer(client, "live", flat, binary), server.predict(table, instances=INSTANCES[:1]))


def test_nested_data_and_bfloat16(server, matrix):
    plain = expect(post(server, matrix, [tensor()]))
    assert expect(post(server, matrix, [tensor(data=[[1, 2, 3]])])) == plain
    short = tensor(datatype="BF16", data=None, parameters={"binary_data_size": 6})
    assert expect(post(server, matrix, [short], struct.pack("<3H", 0x3F80, 0x4000, 0x4040))) == plain


@pytest.mark.parametrize(
    ("labels", "rule", "datatype"),
    [
        (X[:, 0] > 4, {"threshold": 0.95}, "BOOL"),
        ((X[:, 0] > 4) + 1, {"costs": {"2": {"1": 50}}}, "INT64"),
    ],
)
def test_the_stored_rule_decides_unless_the_request_has_one(server, client, labels, rule, datatype):
    model = trained_on_matrix(server, labels, **rule)
    stored, halfway = (server.predict(model, instances=X.tolist(), **own) for own in ({}, {"threshold": 0.5}))
    assert stored["predictions"] != halfway["predictions"]
    result = infer(client, model["id"], {"X": X})
    assert result.get_output("label")["datatype"] == datatype
    check_same(result, stored)
    check_same(infer(client, model["id"], {"X": X}, parameters={"threshold": 0.5}), halfway)


def test_a_model_without_probabilities_has_no_such_output(server):
    model = trained_on_matrix(server, X[:, 0] > 4, loss="hinge")
    assert [each["name"] for each in expect(post(server, model, [tensor()]))["outputs"]] == [
        "label",
        "scores",
    ]
    assert '"label", "scores"' in refusal(
        post(server, model, [tensor()], outputs=[{"name": "probabilities"}])
    )


def test_a_label_beyond_int64_has_no_binary_form(server):
    model = trained_on_matrix(server, (X[:, 0] < 4) * np.uint64(2**63))
    assert expect(post(server, model, [tensor()]))["outputs"][0]["data"] == [2**63]
    assert "as JSON" in refusal(post(server, model, [tensor()], parameters={"binary_data_output": True}), 409)


def test_versions(client, table, matrix):
    for version in client.get_model_metadata("live", headers=NARROW)["versions"]:
        assert client.is_model_ready("live", version, NARROW)
        assert client.get_model_metadata("live", version, NARROW)["name"] == "live"
        assert (
            infer(client, "live", ARRAYS, model_version=version).get_response()["model_version"]
            == table["id"]
        )
    assert not client.is_model_ready("live", "2", NARROW)
    with pytest.raises(InferenceServerException, match=f"404.*now stands for {table['id']}"):
        infer(client, "live", ARRAYS, model_version=matrix["id"])


def test_warnings_are_passed_on_and_answers_are_counted(server, client, table):
    def counted():
        families = text_string_to_metric_families(server.get("/metrics").text)
        samples = [each for family in families for each in family.samples]
        return sum(each.value for each in samples if each.labels.get("model") == table["id"])

    before = counted()
    result = infer(client, "live", ARRAYS | {"colour": np.array(["red", "teal", ""], object)})
    warning, gaps = json.loads(result.get_response()["parameters"]["warnings"])
    assert warning["code"] == "unseen_category" and "teal" in warning["message"]
    assert gaps["code"] == "missing_input" and gaps["rows"]["size"] == 1
    assert counted() == before + 3


@pytest.mark.parametrize("packing", ["gzip", "deflate"])
def test_a_compressed_request(server, client, matrix, packing):
    result = infer(client, matrix["id"], {"X": X}, request_compression_algorithm=packing)
    check_same(result, server.predict(matrix, instances=X.tolist()))


def test_keys_guard_all_but_health(server, table):
    for path in ("/v2", "/v2/models/live", "/v2/models/live/ready", "/v2/models/live/infer", "/v2/health"):
        reply = server.request(
            "POST" if "infer" in path else "GET", path, headers={"Authorization": "Bearer x"}
        )
        assert "key" in refusal(reply, 401) and reply.headers["WWW-Authenticate"] == "Bearer"
    for path in ("/v2x", "/models/live"):
        assert "only" in problem(server.get(path, headers=NARROW), 403)


def test_a_page_from_elsewhere_cannot_post(embedded_api):
    path, body = "/v2/models/live/infer", json.dumps({"inputs": []})
    assert "origin" in refusal(embedded_api.post(path, content=body, headers={"Origin": "null"}), 403)
    for kind in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data; boundary=x"):
        assert "Content-Type" in refusal(
            embedded_api.post(path, content=body, headers={"Content-Type": kind}), 415
        )


def test_limits_and_unknown_routes(server, matrix):
    path, long = f"/v2/models/{matrix['id']}/infer", b" " * (MOST_BYTES + 1)
    for content, headers in (
        (long, {}),
        (iter([long]), {}),
        (gzip.compress(long), {"Content-Encoding": "gzip"}),
    ):
        assert "RISKMIN_MAX_JSON_BYTES" in refusal(server.post(path, content=content, headers=headers), 413)
    many = json.dumps({"inputs": [tensor(shape=[2**63, 3])]}).encode()
    for content in (many, iter([many])):
        assert f"{MOST_ROWS} instances" in refusal(server.post(path, content=content), 413)
    assert "nothing" in refusal(post(server, {"id": "nothing"}, [tensor()]), 404)
    assert "no route" in refusal(server.get("/v2/repository/index"), 404)
    assert "no route" in refusal(server.get(path), 405)


def sized(size, **changes):
    return tensor(data=None, parameters={"binary_data_size": size}, **changes)


@pytest.mark.parametrize(
    ("inputs", "fields", "said"),
    [
        ([], {}, 'lacks the inputs "X"'),
        ([tensor(), tensor()], {}, "twice"),
        ([tensor(name="Z")], {}, 'which are "X"'),
        ([tensor(shape=[3, 1])], {}, "takes [-1, 3]"),
        ([tensor(shape=[6], data=[1] * 6)], {}, "takes [-1, 3]"),
        ([tensor(shape=[-1, 3])], {}, "inputs.0.shape.0"),
        ([tensor(data=[1, 2])], {}, "has 2 elements"),
        ([tensor(shape=[2, 3], data=[[1, 2], [3, 4], [5, 6]])], {}, "nested"),
        ([tensor(data=[1, "2", 3])], {}, '"2", which is no FP32'),
        ([tensor(data=[1, True, 3])], {}, "true, which is no FP32"),
        ([tensor(data=[1, 2.5, 3], datatype="INT32")], {}, "2.5, which is no INT32"),
        ([tensor(data=[1, 256, 3], datatype="UINT8")], {}, "256, which is no UINT8"),
        ([tensor(data=[1, 10**400, 3])], {}, "not a finite number"),
        ([tensor(data=[1, np.nan, 3])], {}, "NaN is not a finite number"),
        ([tensor(data=["1", "2", "3"], datatype="BYTES")], {}, "takes numbers"),
        ([tensor(datatype="fp32")], {}, "inputs.0.datatype"),
        ([tensor(data=None)], {}, "exactly one"),
        ([sized(12)], {}, "0 bytes are left"),
        ([sized(-1)], {"binary": bytes(12)}, "binary_data_size -1"),
        ([sized(8)], {"binary": bytes(8)}, "takes 12"),
        ([sized(12)], {"binary": bytes(13)}, "belong to no input"),
        ([tensor()], {"outputs": [{"name": "label"}] * 2}, "twice"),
        (
            [tensor()],
            {"outputs": [{"name": "scores", "parameters": {"classification": 2}}]},
            "classification",
        ),
        ([tensor()], {"parameters": {"binary_data_output": "no"}}, "true or false"),
        ([tensor()], {"parameters": {"min_probability": 0.9}}, "only /predict"),
        ([tensor()], {"parameters": {"threshold": "high"}}, "threshold"),
    ],
)
def test_a_bad_request_is_told_its_fault(server, matrix, inputs, fields, said):
    assert said in refusal(post(server, matrix, inputs, **fields))


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"day": np.array([1.7e9, 0, 0])}, "days since 1970"),
        ({"size": np.array([np.inf, 0, 0])}, "not a finite number"),
        ({"size": np.zeros(2)}, 'has 3 rows, and "size" has 2'),
        ({"note": np.zeros(3)}, "not a string"),
        ({"note": np.array([b"a", b"\xff", b"c"], object)}, "not UTF-8 in its element 1"),
    ],
)
def test_a_bad_column_is_told_its_fault(client, table, arrays, said):
    with pytest.raises(InferenceServerException, match=f"400.*{said}"):
        infer(client, "live", ARRAYS | arrays)


@pytest.mark.parametrize("binary", [True, False])
def test_no_damaged_request_breaks_the_server(server, table, binary):
    inputs = [
        triton.InferInput(name, list(each.shape), np_to_triton_dtype(each.dtype)).set_data_from_numpy(
            each, binary
        )
        for name, each in ARRAYS.items()
    ]
    whole, length = triton.InferenceServerClient.generate_request_body(inputs)
    chance, statuses = random.Random(0), set()
    for _ in range(300):
        content, at = bytearray(whole), chance.randrange(len(whole))
        content[at] = chance.choice(b'\0\xff\x7f019-e."[]{},')
        headers = {
            JSON_LENGTH: chance.choice([str(length or len(whole))] * 20 + ["-1", "x", "9" * 5000, "0"])
        }
        headers |= chance.choice([{}] * 20 + [{"Content-Encoding": "gzip"}])
        reply = server.post("/v2/models/live/infer", content=bytes(content), headers=headers)
        assert reply.is_success or refusal(reply), content
        statuses.add(reply.status_code)
    assert statuses == {200, 400}
