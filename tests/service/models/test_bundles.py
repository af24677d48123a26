"""Exporting a model, importing it into an empty server, and using it without one."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from riskmin import offline
from riskmin.client import RiskminError
from tests.support import files
from tests.support.api import expect, problem
from tests.support.fuzz_bundles import SEEDS, zipped
from tests.support.needs import needs
from tests.support.server import serve_without_worker
from tests.support.tables import FAMILIES, customers

RULES = {
    "hinge": {"calibrate": True, "costs": {"0": {"1": 4}}},
    "forest": {"positive": 0, "threshold": {"recall": 0.8}},
}


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    with serve_without_worker(
        tmp_path_factory.mktemp("empty"), {"RISKMIN_MAX_UNPACKED_BYTES": "30000000"}
    ) as api:
        yield api


def table(seed):
    frame = customers(300, seed).assign(
        day=pd.date_range("2024-01-01", periods=300), y=lambda rows: 1 * (rows["y"] == "gone")
    )
    frame.loc[::7, "spend"], frame.loc[::11, "plan"], frame.loc[5, "plan"] = np.nan, None, f"only in {seed}"
    return "table.csv", frame.to_csv(index=False).encode()


def matrix(seed, density, width):
    random = np.random.default_rng(seed)
    values = random.normal(size=(200, width)) * (random.random((200, width)) < density)
    return files.libsvm(values, 1 * (values[:, ::2].sum(axis=1) > 0))


DATA = {
    "table": table,
    "dense": lambda seed: matrix(seed, 1, 6),
    "sparse": lambda seed: matrix(seed, 0.05, 120),
}


def imported(api, content, **fields):
    return api.post("/models", files={"file": ("model.riskmin", content)}, data=fields)


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_bundle_answers_exactly_as_the_original(embedded_api, empty, family, data):
    needs("time")
    api, later = embedded_api, DATA[data](1)
    spec = {"dataset_id": api.upload(DATA[data](0))["id"]} | ({"target": "y"} if data == "table" else {})
    model = api.train(spec | FAMILIES[family] | RULES.get(family, {}))
    content = api.get(f"/models/{model['id']}/export").raise_for_status().content
    copy, local = expect(imported(empty, content), 201), offline.load(content)
    assert local.info == model and empty.get(f"/models/{copy['id']}/export").content == content
    assert copy == model | {"id": copy["id"], "created_at": copy["created_at"], "imported_from": model["id"]}

    here, there = api.upload(later, like=model["id"]), empty.upload(later, like=copy["id"])
    body = {
        "instances": api.read(f"/datasets/{here['id']}/rows", limit=9)["items"],
        "explain": 3,
        "explain_from": "average",
    }
    expected = api.predict(model, **body)
    assert empty.predict(copy, **body) == expected | {"model_id": copy["id"]}
    assert local.answers(body.pop("instances"), **body) == expected
    as_csv = api.post(
        "/predict", json={"model_id": model["id"], "dataset_id": here["id"]}, headers={"Accept": "text/csv"}
    )
    assert b"".join(piece for piece, _ in local.answers_as_csv(io.BytesIO(later[1]))) == as_csv.content
    for route in ("evaluate", "drift"):
        expected = expect(api.post(f"/models/{model['id']}/{route}", json={"dataset_id": here["id"]}))
        expected |= {"seen_rows": None} if route == "evaluate" else {}  # a bundle does not know them
        assert (
            expect(empty.post(f"/models/{copy['id']}/{route}", json={"dataset_id": there["id"]})) == expected
        )
        assert getattr(local, route)(io.BytesIO(later[1])) == expected


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def test_it_holds_no_certificate_and_is_a_model_like_any_other(api, model):
    content = api.get(f"/models/{model['id']}/export").content
    assert api.get(f"/models/{model['id']}/export?format=bundle").content == content
    assert not [name for name in members_of(content) if "proof" in name or "dual" in name or "labels" in name]
    first, second = (expect(imported(api, content, name=name), 201) for name in ("", "copy"))
    assert (first["name"], second["name"]) == (None, "copy")
    assert "server that trained it" in problem(api.get(f"/models/{first['id']}/certificate"), 409)
    assert api.items(f"/models/{first['id']}/coefficients") == api.items(
        f"/models/{model['id']}/coefficients"
    )
    expect(api.delete(f"/models/{first['id']}"), 204)
    assert api.items("/models")[0] == second


def with_array(name, change):
    return lambda members: members | {name: files.npy(change(np.load(io.BytesIO(members[name]))))[1]}


def with_fields(name, **fields):
    return lambda members: members | {name: json.dumps(json.loads(members[name]) | fields)}


@pytest.mark.parametrize(
    ("seed", "change", "said"),
    [
        ("forest", with_array("scorer/children.npy", lambda links: links * 0), "children do not form trees"),
        (
            "forest",
            with_array("scorer/children.npy", lambda links: links + 10**6),
            "children has a value out",
        ),
        ("forest", with_array("scorer/columns.npy", lambda columns: -1 - columns), "columns has a value out"),
        (
            "boosting",
            with_array("profile.npz/average_leaf_shares.npy", lambda shares: shares[1:]),
            "wrong shape",
        ),
        (
            "sparse-svm",
            with_array("scorer/indices.npy", lambda indices: indices + 200),
            "vectors has a value out",
        ),
        ("table", with_array("encoder/text-0/children.npy", lambda starts: starts[::-1]), "children"),
        ("table", with_array("scorer/coef.npy", lambda coef: coef * np.nan), "coef has a value out"),
        ("table", with_array("scorer/coef.npy", lambda coef: coef.astype(object)), "no plain array"),
        ("table", with_fields("bundle.json", version=99), "later release"),
        ("table", with_fields("model.json", version=99), "later release"),
        ("table", with_fields("model.json", classes=["a", "b", "c"]), "damaged"),
        ("table", lambda members: members | {"../outside.json": "{}"}, "a file that no model has"),
        ("table", lambda members: {"X.npy": members["scorer/coef.npy"]}, "not a bundle"),
    ],
)
def test_a_damaged_bundle_is_refused_with_its_cause(empty, seed, change, said):
    needs("time")
    (path,) = (each for each in SEEDS if each.match(f"format-1/{seed}.riskmin"))
    content, before = zipped(change(members_of(path.read_bytes()))), empty.items("/models")
    assert said in problem(imported(empty, content)) and empty.items("/models") == before
    with pytest.raises(RiskminError, match=said):
        offline.load(content)


def test_other_files_are_refused_before_they_are_unpacked(empty):
    content = SEEDS[0].read_bytes()
    assert "cut short" in problem(imported(empty, content[:-100]))
    assert "not a bundle" in problem(imported(empty, b"x,y\n1,2\n"))
    bomb = io.BytesIO(content)
    with zipfile.ZipFile(bomb, "a", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("scorer/zeros.npy", bytes(40_000_000))
    assert "30000000" in problem(imported(empty, bomb.getvalue()), 413)
