"""The stream of a job's events. The test decides when the job starts or ends, so nothing races."""

from itertools import islice

import pytest

from tests.support.api import events_of, expect


def cancel(api, job):
    expect(api.post(f"/jobs/{job['id']}/cancel"))


def test_a_stream_opened_before_the_job_starts_has_its_progress_and_then_one_end(api, spec, running_job):
    job = api.submit(spec)
    with api.stream("GET", f"/jobs/{job['id']}/events") as reply:
        assert api.read(f"/jobs/{job['id']}")["status"] == "queued"
        cancel(api, running_job)
        live = list(events_of(reply))
    *progress, end = live
    assert {event.name for event in progress} == {"progress"}
    assert (end.name, end.data) == ("end", api.finish(job))

    history = [event.data for event in progress]
    numbers = [entry["seq"] for entry in history]
    assert [int(event.id) for event in progress] == numbers == list(range(1, len(numbers) + 1))
    assert api.items(f"/jobs/{job['id']}/progress", limit=1) == history
    assert end.data["progress"] == history[-1]
    assert list(api.events(job)) == live


def test_a_finished_jobs_stream_resumes_after_any_event(api, model):
    job = {"id": model["job_id"]}
    events = list(api.events(job))
    assert len(events) > 2
    for seen, event in enumerate(events[:-1], start=1):
        resumed = api.events(job, headers={"Last-Event-ID": event.id})
        assert [later.data for later in resumed] == [later.data for later in events[seen:]]


def test_a_resumed_stream_brings_new_events_while_the_job_runs(api, running_job):
    path = f"/jobs/{running_job['id']}"
    # A stream that held its events back would time out here, as this job never ends by itself.
    with api.stream("GET", f"{path}/events", headers={"Last-Event-ID": "1"}, timeout=60) as reply:
        events = events_of(reply)
        seen = [next(events)]
        stored = api.read(path)["progress"]["seq"]
        seen += islice(events, stored + 1)
        assert [event.data["seq"] for event in seen] == list(range(2, stored + 4))
        assert [event.data["stage"] for event in seen].count("fit") >= 3
        assert api.read(path)["status"] == "running"

        cancel(api, running_job)
        *_, end = events
    assert (end.name, end.data["status"]) == ("end", "cancelled")


@pytest.mark.parametrize(
    ("loss", "penalty"), [("logistic", "l2"), ("squared_hinge", "l1"), ("hinge", "l2")], ids=str
)
def test_no_event_claims_a_bound_above_a_real_objective(api, spec, loss, penalty):
    job = api.submit(spec | {"loss": loss, "penalty": penalty, "epsilon": 1e-8})
    fits = [event.data for event in api.events(job) if event.data.get("stage") == "fit"]
    metrics = api.model_of(job)["metrics"]
    assert len(fits) >= 2
    assert (fits[-1]["objective"], fits[-1]["duality_gap"]) == (metrics["objective"], metrics["duality_gap"])
    assert metrics["epsilon_reached"] <= 1e-8
    for fit in fits:
        if fit["duality_gap"] is not None:
            assert fit["objective"] - fit["duality_gap"] <= metrics["objective"]
