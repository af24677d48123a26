"""What was written against a release, or stored by it, must keep working."""

import json
import re
import sys
from collections import defaultdict
from shutil import unpack_archive

import numpy as np
import pytest

from riskmin import offline
from riskmin.commands import summary
from riskmin.service.api.bodies import self_contained
from tests.support import WDBC
from tests.support.api import expect, problem
from tests.support.effects import rebuilt
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.record_release import RELEASES, flags
from tests.support.server import environment, serve, serve_without_worker

FIRST = RELEASES / "0b8fab8"
FAMILIES = {
    "0b8fab8": {"linear", "kernel", "mlp", "forest"},
    "e4fc101": {"linear", "kernel", "mlp", "cnn", "forest", "boosting", "auto"},
}
PROSE = ("description", "summary", "examples")
OLD_PROGRAM = """
import pathlib, sys
import pandas
from riskmin import client

assert pathlib.Path(client.__file__).is_relative_to(pathlib.Path.cwd())
frame, events = pandas.read_csv(sys.argv[2]), []
with client.Client(sys.argv[1]) as service:
    dataset = service.upload(frame)
    model = service.train(events.append, dataset_id=dataset["id"], target="diagnosis", lambda_=0.001)
    assert events[-1]["duality_gap"] == model.info["metrics"]["duality_gap"]
    forest = service.fit(frame.iloc[:, :30].to_numpy(), frame.diagnosis, model="forest", forest={"trees": 9})
    print((model.predict(frame) != frame.diagnosis).mean())
    print((forest.predict(frame.iloc[:, :30].to_numpy()) != frame.diagnosis).mean())
    try:
        service.train(dataset_id=dataset["id"], target="diagnosis", model="forest", C=1)
    except client.RiskminError as error:
        print(error.status, error.code)
"""


@pytest.fixture(
    params=sorted(path.parent for path in RELEASES.glob("*/openapi.json")), ids=lambda path: path.name
)
def release(request):
    return request.param


def lost(old, new, path=""):
    """Where `new` lacks or changes something that `old` has. It may have more."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            if name not in PROSE or path.endswith("/properties"):
                yield from lost(value, new[name], f"{path}/{name}") if name in new else [f"{path}/{name}"]
    elif isinstance(old, list) and isinstance(new, list):
        yield from (f"{path}: {each}" for each in old if all(any(lost(each, other)) for other in new))
        if "/requestBody/" in path and path.endswith("/required") and set(new) - set(old):
            yield path
    elif old != new:
        yield f"{path}: {old} is now {new}"


def widen_image_shape(schemas):
    """It may now be left out, or have a third number."""
    if image := schemas.get("Image"):
        del image["required"]
        shape = image["properties"]["shape"] | {"maxItems": 3}
        image["properties"]["shape"] = {"title": shape.pop("title"), "anyOf": [shape]}


def widen_the_first_schema(old):
    del old["components"]["schemas"]["Upload"]["required"]  # only `file`, for which `source` may now stand
    widen_image_shape(old["components"]["schemas"])
    for operation in (each for path in old["paths"].values() for each in path.values()):
        for body in operation.get("requestBody", {}).get("content", {}).values():
            if "$defs" in body["schema"]:  # to which its references did not lead
                widen_image_shape(body["schema"]["$defs"])
                body["schema"] = self_contained(body["schema"])


def change_the_defaults(old):
    """Each has its upgrade step in the changelog."""

    def fields(path, method):
        return old["paths"][path][method]["requestBody"]["content"]["application/json"]["schema"][
            "properties"
        ]

    fields("/aliases/{name}", "put")["require_compatible"]["default"] = True
    for spec in (fields("/train", "post"), old["components"]["schemas"]["Spec"]["properties"]):
        spec["weight_counts"] = {"anyOf": [{"type": "boolean"}], "default": "auto"}


def test_the_schema_has_all_that_it_had(release, embedded_api):
    text = (release / "openapi.json").read_text()
    # Two bodies had one name, and so were known by their modules.
    text = text.replace("service__schemas__datasets__Import", "Import")
    old = json.loads(text.replace("service__api__transfer__Import", "BundleUpload"))
    if bundle := old["components"]["schemas"].get("BundleUpload"):
        del bundle["title"]
    del old["info"]
    if release == FIRST:
        widen_the_first_schema(old)
    else:
        change_the_defaults(old)
    move = old["paths"]["/aliases/{name}"]["put"]["requestBody"]["content"]["application/json"]["schema"]
    del move["required"]  # only `model_id`, which may now be left out to change the log alone
    named = move["properties"]["model_id"]
    move["properties"]["model_id"] = {"title": named.pop("title"), "anyOf": [named]}
    figures = old["components"]["schemas"]["Evaluation"]["properties"]
    interval = figures["error_interval"]  # which may now be null
    figures["error_interval"] = {"title": interval.pop("title"), "anyOf": [interval]}
    assert not list(lost(old, embedded_api.read("/openapi.json")))


def test_every_reference_in_the_schema_leads_somewhere(embedded_api):
    reply = embedded_api.get("/openapi.json")
    known = {f"#/components/schemas/{name}" for name in reply.json()["components"]["schemas"]}
    references = set(re.findall(r'"\$ref":\s*"([^"]*)"', reply.text))
    assert references and references <= known


def test_the_commands_have_their_flags(release):
    needs("time")
    for command, old in json.loads((release / "flags.json").read_text()).items():
        assert set(old) <= set(flags()[command]), command


def test_its_client_works(release, embedded_api, tmp_path):
    needs("time")
    unpack_archive(release / "client.tar.xz", tmp_path)
    command = [sys.executable, "-c", OLD_PROGRAM, str(embedded_api.base_url), WDBC]
    linear, forest, refusal = run(command, cwd=tmp_path, env=environment()).splitlines()
    assert float(linear) < 0.02 and float(forest) < 0.05 and refusal == "422 unsupported"


def test_a_model_from_the_last_releases_server_is_summarised(embedded_api):
    schemas = json.loads((RELEASES / "e4fc101/openapi.json").read_text())["components"]["schemas"]

    def as_released(record, schema):
        return {name: record[name] for name in schemas[schema]["properties"]}

    model = embedded_api.train({"dataset_id": "example", "target": "diagnosis", "search": {"C": [1, 2]}})
    tried = embedded_api.items(f"/models/{model['id']}/leaderboard")
    family = {"compares": False, "out_of_bag": False}
    old = as_released(model, "Model"), family, [as_released(each, "LeaderboardEntry") for each in tried]
    assert list(summary.lines(*old)) == list(summary.lines(model, family, tried))


def with_floors(expected, floors):
    """A forest that is trained today never gives a class less than its floor. Its trees are the same."""
    probabilities = floors + (1 - floors.sum()) * np.array(expected["probabilities"])
    scores = np.diff(probabilities) if len(floors) == 2 else probabilities
    return expected | {"probabilities": probabilities.tolist(), "scores": scores}


def recorded_answers(bundle):
    return json.loads(bundle.with_name("recorded.json").read_text())[bundle.stem]


def check_answers(found, expected, tolerance=1e-6):
    assert found["predictions"] == expected["predictions"]
    assert np.allclose(found["scores"], expected["scores"], rtol=tolerance, atol=tolerance)
    assert (found["probabilities"] is None) == (expected["probabilities"] is None)
    assert np.allclose(found["probabilities"] or 0, expected["probabilities"] or 0, atol=tolerance)


@pytest.mark.parametrize(
    "archive", sorted(RELEASES.glob("*/store*.tar.xz")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_its_models_and_queued_jobs_give_the_recorded_predictions(archive, tmp_path):
    needs("time")
    unpack_archive(archive, tmp_path)
    recorded = json.loads((tmp_path / "recorded.json").read_text())
    queued = {} if "without-jobs" in archive.name else json.loads((tmp_path / "queued.json").read_text())
    release = archive.parent
    with serve(tmp_path) as api:
        families = {api.read(f"/models/{alias}")["spec"]["model"] for alias in recorded}
        assert families == FAMILIES[release.name]
        for alias, expected in recorded.items():
            model = api.read(f"/models/{alias}")
            check_answers(api.predict(model, dataset_id=model["dataset_id"]), expected)
            tested = api.evaluate(model, {"id": model["dataset_id"]})
            commonest = max(map(sum, tested["confusion"])) / tested["rows"]
            assert tested["baseline_error_rate"] == pytest.approx(1 - commonest)
            assert (tested["log_loss"] is None) == (expected["probabilities"] is None)
            check_its_records(api, alias, model)
            if release == FIRST:
                check_what_came_later(api, alias, model)
            else:
                kept = recorded_answers(release / "bundles" / f"{alias}.riskmin")
                check_answers(api.predict(model, instances=kept["instances"]), kept)
            assert list(api.events({"id": model["job_id"]}))[-1].data["model_id"] == model["id"]
        for alias, job in queued.items():
            # Another processor rounds otherwise, and so may stop at another point within epsilon.
            model, expected = api.model_of({"id": job}), recorded[alias]
            if release == FIRST and model["spec"]["model"] == "forest":
                expected = with_floors(expected, api.arrays(f"/models/{model['id']}/weights")["floors"])
            elif (
                model["spec"]["model"] == "forest"
            ):  # its label drifts, so today its trees draw spans of time
                assert model["split"]["by"] == "time"
                model = api.train(api.read(f"/jobs/{job}")["spec"] | {"validation": {"split": "rows"}})
            check_answers(api.predict(model, dataset_id=model["dataset_id"]), expected, 1e-2)
        assert api.train(api.read("/models/table")["spec"])["converged"]


def check_its_records(api, alias, model):
    assert model["dataset_name"] == api.read(f"/datasets/{model['dataset_id']}")["name"]
    assert [move["model_id"] for move in api.items(f"/aliases/{alias}/history")] == [model["id"]]
    assert model["spec"]["positive"] == model["positive"]
    assert api.read(f"/jobs/{model['job_id']}")["converged"] is model["converged"]
    assert {each["name"] for each in model["inputs"]} <= {*api.read(f"/models/{alias}/layout")["columns"]}
    assert alias in [each["name"] for each in api.items("/aliases", search=model["id"])]
    rows = api.items(f"/datasets/{model['dataset_id']}/rows")
    exported = offline.load(api.get(f"/models/{alias}/export").content)
    assert exported.answers(rows) == api.predict(model, instances=rows)
    if model["spec"]["model"] == "linear" and all(each["type"] != "text" for each in model["inputs"]):
        cells = [each if model["inputs"] else _by_index(each) for each in rows[:20]]
        sign = -1 if model["positive"] == model["classes"][0] else 1
        found = sign * rebuilt(api.read(f"/models/{alias}/effects", limit=1000), cells)
        np.testing.assert_allclose(found, exported.answers(rows[:20])["scores"], rtol=0, atol=1e-9)


def _by_index(row):
    return defaultdict(float, zip(row["indices"], row["values"], strict=True))


def check_what_came_later(api, alias, model):
    """With the help of the model's dataset."""
    path, body = f"/models/{alias}", {"dataset_id": model["dataset_id"]}
    assert model["positive"] == (model["classes"][1] if len(model["classes"]) == 2 else None)
    drift = expect(api.post(f"{path}/drift", json=body))
    assert max(each["psi"] for each in [drift["predictions"], *drift["columns"]]) < 0.01
    assert expect(api.post(f"{path}/importances", json=body | {"repeats": 1}))["items"][0]["importance"] > 0
    assert "earlier release" in problem(api.get(f"{path}/curves"), 409)
    cause = "earlier release" if model["validation"] else "No rows were held out"
    assert cause in problem(api.get(f"{path}/held_out"), 409)
    if model["spec"]["multiclass"] != "ovo" or len(model["classes"]) == 2:
        reply = api.predict(model, **body, explain=1000, explain_from="average", top_k=1)
        assert max(abs(each["remainder"]) for each in reply["explanations"]) < 1e-4
        assert [top["class"] for (top,) in reply["top"]] == reply["predictions"]


def test_without_its_dataset_a_model_says_what_it_cannot_do(tmp_path):
    needs("time")
    unpack_archive(FIRST / "store-without-jobs.tar.xz", tmp_path)
    with serve_without_worker(tmp_path) as api:
        model = api.read("/models/table")
        rows = api.items(f"/datasets/{model['dataset_id']}/rows")
        copy = api.upload(("rows.json", json.dumps(rows).encode()), like=model["id"])
        expect(api.delete(f"/datasets/{model['dataset_id']}"), 204)
        body = {"model_id": "table", "dataset_id": copy["id"], "explain": 2}
        from_zero = expect(api.post("/predict", json=body | {"explain_from": "zero"}))
        assert expect(api.post("/predict", json=body))["explanations"] == from_zero["explanations"]
        assert "Train it again" in problem(api.post("/predict", json=body | {"explain_from": "average"}), 409)
        assert "Train it again" in problem(
            api.post("/models/table/drift", json={"dataset_id": copy["id"]}), 409
        )
        assert api.evaluate(model, copy, min_probability=0.6)["coverage"] > 0.5


@pytest.mark.parametrize(
    "path", sorted(RELEASES.rglob("*.riskmin")), ids=lambda path: str(path.relative_to(RELEASES))
)
def test_a_recorded_bundle_gives_its_answers(path):
    needs("time")
    expected = recorded_answers(path)
    check_answers(offline.load(path).answers(expected["instances"]), expected)
