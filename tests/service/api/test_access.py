"""Keys, origins, the cap on the queue, metrics, and replies that keep to the schema."""

import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import CHECKOUT, WDBC
from tests.support.api import expect, problem
from tests.support.main_job import endless
from tests.support.needs import needs
from tests.support.server import ONE_THREAD, SCRIPTS, environment, serve

needs("time")

FULL, NARROW = ({"Authorization": f"Bearer {key}"} for key in ("second-key", "app-key"))


def test_keys_guard_every_route(tmp_path):
    with serve(
        tmp_path, {"RISKMIN_API_KEYS": "first-key, second-key", "RISKMIN_PREDICT_KEYS": "app-key"}
    ) as api:
        schema = api.read("/openapi.json")
        assert schema["security"] == [{"key": []}] and api.get("/docs").is_success
        for path, operations in schema["paths"].items():
            for method in operations if not path.startswith(("/health", "/ready", "/v2")) else ():
                for headers in ({}, {"Authorization": "Bearer first"}, {"Authorization": "Basic first-key"}):
                    assert "key" in problem(api.request(method, path, headers=headers), 401)
                assert path == "/predict" or "only" in problem(api.request(method, path, headers=NARROW), 403)

        api.headers.update(FULL)
        model = api.train({"dataset_id": "example", "target": "diagnosis", "C": 1})
        expect(api.put("/aliases/live", json={"model_id": model["id"]}))
        api.headers.update(NARROW)
        assert api.predict({"id": "live"}, instances=[[1] * 30])["model_id"] == model["id"]
        problem(api.post("/predict", json={"model_id": "live", "dataset_id": "example"}), 403)
    assert "-key" not in (tmp_path / "server.log").read_text()


@pytest.mark.parametrize(
    ("arguments", "settings", "said"),
    [
        (["--host", "0.0.0.0"], {}, "--allow-no-key"),
        ([], {"RISKMIN_PREDICT_KEYS": "hidden"}, "RISKMIN_API_KEYS"),
        ([], {"RISKMIN_API_KEYS": " , "}, "lists nothing"),
    ],
)
def test_an_unguarded_start_is_refused(tmp_path, arguments, settings, said):
    command = [SCRIPTS / "riskmin", "serve", *arguments]
    done = subprocess.run(
        command, env=environment(settings), cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1 and said in done.stderr and "hidden" not in done.stderr


def test_without_keys_another_origin_can_neither_drive_nor_read(embedded_api):
    api = embedded_api
    for origin in ("http://elsewhere.test", "null", "http://127.0.0.1:1"):
        reply = api.post("/datasets", files={"file": WDBC.read_bytes()}, headers={"Origin": origin})
        assert "origin" in problem(reply, 403) and "access-control-allow-origin" not in reply.headers
    assert "RISKMIN_ALLOWED_HOSTS" in problem(api.get("/models", headers={"Host": "rebound.test:8000"}), 403)
    expect(api.get("/models", headers={"Host": "localhost:8000", "Origin": "http://localhost:8000"}))


def test_a_full_queue_answers_429_and_shows_in_the_metrics(tmp_path):
    with serve(tmp_path, {"RISKMIN_MAX_QUEUED_JOBS": "1"}) as api:
        spec = {"dataset_id": "example", "target": "diagnosis"}
        api.train(spec | {"C": 1})
        running = api.submit(endless(api))
        next(api.events(running))
        api.submit(spec)
        refused = api.post("/train", json=spec)
        assert "limit" in problem(refused, 429) and int(refused.headers["Retry-After"]) > 0
        families = text_string_to_metric_families(api.get("/metrics").text)
        values = {
            (each.name, *each.labels.values()): each.value for family in families for each in family.samples
        }
        assert values["riskmin_queue_depth",] == values["riskmin_job_run_seconds_count",] == 1
        assert values["riskmin_request_seconds_count", "train", "202"] == 3


def test_schemathesis_finds_no_fault(tmp_path):
    with serve(tmp_path, ONE_THREAD) as api:
        api.train({"dataset_id": "example", "target": "diagnosis", "C": 1})
        checks = (
            "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        )
        command = [
            SCRIPTS / "schemathesis",
            "run",
            str(api.base_url.join("/openapi.json")),
            "--checks",
            checks,
        ]
        options = [
            "--max-examples",
            "15",
            "--seed",
            "0",
            "--request-timeout",
            "130",  # an example waits for its job
            "--phases",
            "examples,fuzzing",
            "--exclude-method",
            "DELETE",
        ]
        local = environment({"no_proxy": "127.0.0.1"})
        text_files = {"SCHEMATHESIS_HOOKS": str(CHECKOUT / "tests/support/schemathesis_hooks.py")}
        forms = ["--mode", "positive", "--include-path-regex", "^/(datasets|imports|models)$"]
        for extra, hooks in (
            (options, text_files),
            ([*options, *forms], {}),
            ([*options[:-2], "--include-method", "DELETE"], {}),
        ):
            done = subprocess.run(
                [*command, *extra],
                cwd=tmp_path,
                env=local | hooks,
                capture_output=True,
                text=True,
                timeout=400,
            )
            assert done.returncode == 0, done.stdout[-6000:]
