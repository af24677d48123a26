from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.support import WDBC
from tests.support.api import expect, problem
from tests.support.main_job import read_wdbc
from tests.support.needs import needs


def test_train_points_to_its_job(api, spec):
    reply = api.post("/train", json=spec)
    job = api.finish(expect(reply, 202))
    assert api.read(reply.headers["Location"]) == job
    assert (job["status"], job["attempts"], job["error"]) == ("succeeded", 1, None)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]


def test_wait_holds_the_reply_until_the_job_ends(api, spec):
    job = expect(api.post("/train", json=spec, params={"wait": 300}), 202)
    assert job["status"] == "succeeded"


def test_wait_gives_up_without_harming_the_job(api, running_job):
    needs("time")
    path = f"/jobs/{running_job['id']}"
    assert api.read(path, wait=1)["status"] == "running"
    assert "wait" in problem(api.get(path, params={"wait": 301}))


@pytest.mark.parametrize(("budget", "amount"), [("max_epochs", 1), ("max_seconds", 0.2)])
def test_a_spent_budget_leaves_a_usable_model(api, endless_spec, budget, amount):
    model = api.train(endless_spec | {budget: amount})
    assert (model["converged"], model["stop_reason"]) == (False, budget)
    assert model["metrics"]["duality_gap"] > 0
    assert len(api.predict(model, dataset_id=model["dataset_id"])["predictions"]) == 2000


def test_an_idempotency_key_makes_one_job(api, spec):
    headers = {"Idempotency-Key": str(uuid4())}
    before = {job["id"] for job in api.items("/jobs")}
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: api.post("/train", json=spec, headers=headers), range(4)))
    assert len({expect(reply, 202)["id"] for reply in replies}) == 1
    assert "Idempotency-Key" in problem(api.post("/train", json=spec | {"lambda": 1}, headers=headers))
    assert {job["id"] for job in api.items("/jobs")} == before | {replies[0].json()["id"]}
    assert api.finish(replies[0].json())["attempts"] == 1


def test_lists_are_paged_newest_first(api, spec):
    datasets = [api.upload(WDBC)["id"] for _ in range(3)]
    models = [api.train(spec) for _ in range(3)]
    made = {
        "/datasets": datasets,
        "/jobs": [model["job_id"] for model in models],
        "/models": [model["id"] for model in models],
    }
    for path, ids in made.items():
        assert len(api.read(path, limit=2)["items"]) == 2
        listed = [item["id"] for item in api.items(path, limit=2)]
        assert listed[:3] == ids[::-1]
        assert listed == [item["id"] for item in api.items(path)]
        assert len(listed) == len(set(listed))
        assert "cursor" in problem(api.get(path, params={"cursor": "nonsense"}))


def test_a_job_cancelled_in_the_queue_never_starts(api, spec, running_job):
    queued = api.submit(spec)
    assert expect(api.post(f"/jobs/{queued['id']}/cancel"))["status"] == "cancelled"
    expect(api.post(f"/jobs/{running_job['id']}/cancel"))
    api.train(spec)  # so the worker is past the cancelled job's message

    job = api.finish(queued)
    assert (job["status"], job["started_at"], job["attempts"]) == ("cancelled", None, 0)
    assert [event.name for event in api.events(job)] == ["end"]


def test_cancelling_a_running_job_frees_its_worker(api, spec, running_job):
    assert api.read(f"/jobs/{running_job['id']}")["status"] == "running"
    expect(api.post(f"/jobs/{running_job['id']}/cancel"))
    job = api.finish(running_job)
    assert (job["status"], job["model_id"]) == ("cancelled", None)
    assert api.train(spec)["converged"]


def test_a_late_cancel_changes_nothing(api, model):
    before = api.read(f"/jobs/{model['job_id']}")
    assert expect(api.post(f"/jobs/{model['job_id']}/cancel")) == before


def test_a_model_outlives_its_dataset_and_its_job(api, spec):
    dataset = api.upload(WDBC)
    model = api.train(spec | {"dataset_id": dataset["id"]})
    instances = read_wdbc()[1][:5].tolist()
    expected = api.predict(api.train(spec), instances=instances)["scores"]

    for path in (f"/datasets/{dataset['id']}", f"/jobs/{model['job_id']}"):
        expect(api.delete(path), 204)
        problem(api.get(path), 404)
    assert api.predict(model, instances=instances)["scores"] == expected
    assert api.read(f"/models/{model['id']}")["metrics"] == model["metrics"]

    expect(api.delete(f"/models/{model['id']}"), 204)
    problem(api.get(f"/models/{model['id']}"), 404)
    problem(api.post("/predict", json={"model_id": model["id"], "instances": instances}), 404)


@pytest.mark.parametrize(
    "route",
    [
        "GET /datasets/absent",
        "DELETE /datasets/absent",
        "GET /jobs/absent",
        "DELETE /jobs/absent",
        "GET /jobs/absent/events",
        "GET /jobs/absent/progress",
        "POST /jobs/absent/cancel",
        "GET /models/absent",
        "DELETE /models/absent",
        "GET /models/absent/coefficients",
        "GET /models/absent/weights",
        "GET /models/absent/certificate",
    ],
)
def test_an_unknown_id_is_not_found(api, route):
    assert "absent" in problem(api.request(*route.split()), 404)
