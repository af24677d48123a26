"""The job state machine, on a real SQLite file."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import insert, update

from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.jobs.attempt import attempt
from riskmin.service.store import tables
from riskmin.service.store.jobs import IDEMPOTENCY_SECONDS, MAX_ATTEMPTS
from riskmin.service.store.ledger import Draft

LONG, EXPIRED = 1000, -1


@pytest.fixture
def jobs(backend):
    return backend.jobs


@pytest.fixture
def draft(backend):
    def draft(id):
        backend.ledger.publish(f"models/{id}", lambda folder: None)
        row = insert(tables.models).values(job_id=id, dataset_id="any", description={}, metrics={})
        return Draft(id, f"models/{id}", row)

    return draft


def test_of_many_claims_at_once_one_wins(jobs, stored_spec):
    id = jobs.submit(stored_spec)
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda _: jobs.claim(id, LONG), range(8)))
    assert sum(claim is not None for claim in claims) == jobs.get(id)["attempts"] == 1


def test_a_cancelled_job_never_starts(jobs, stored_spec):
    id = jobs.submit(stored_spec)
    jobs.cancel(id)
    assert jobs.claim(id, LONG) is None
    assert (jobs.get(id)["status"], jobs.get(id)["started_at"]) == ("cancelled", None)


@pytest.mark.parametrize("loss", ["cancelled", "expired", "handed back", "succeeded"])
def test_a_claim_that_is_lost_changes_nothing(backend, jobs, stored_spec, loss, draft):
    id = jobs.submit(stored_spec)
    stale = jobs.claim(id, EXPIRED)
    if loss == "cancelled":
        jobs.cancel(id)
    elif loss == "succeeded":
        assert jobs.succeed(stale, draft("first"))
    else:
        assert jobs.recover_expired() == [id] if loss == "expired" else jobs.hand_back(stale)
        assert jobs.claim(id, LONG)
    before = jobs.get(id), backend.models.page(10)

    assert not jobs.renew(stale, LONG, [{"risk": 1}])
    assert not jobs.succeed(stale, draft("late"), [{"risk": 1}])
    assert not jobs.fail(stale, "late", "Too late.")
    assert not jobs.hand_back(stale)
    assert (jobs.get(id), backend.models.page(10)) == before
    assert jobs.progress(id, 10).items == []


def test_a_finished_job_cannot_be_cancelled(jobs, stored_spec, draft):
    id = jobs.submit(stored_spec)
    jobs.succeed(jobs.claim(id, LONG), draft("model"))
    jobs.cancel(id)
    assert (jobs.get(id)["status"], jobs.get(id)["model_id"]) == ("succeeded", "model")


def test_a_renewed_lease_is_left_alone(jobs, stored_spec):
    assert jobs.renew(jobs.claim(jobs.submit(stored_spec), EXPIRED), LONG)
    assert jobs.recover_expired() == []


def test_attempts_are_capped_and_handing_back_uses_none(backend, jobs, stored_spec):
    id = jobs.submit(stored_spec)
    for _ in range(MAX_ATTEMPTS + 1):
        assert jobs.hand_back(jobs.claim(id, LONG))
    for _ in range(MAX_ATTEMPTS):
        assert jobs.claim(id, EXPIRED)
        jobs.recover_expired()
    job = jobs.get(id)
    assert (job["status"], job["error"]["code"], job["attempts"]) == ("failed", "worker_lost", MAX_ATTEMPTS)
    backend.datasets.delete(stored_spec["dataset_id"])


def test_progress_is_numbered_on_across_attempts(jobs, stored_spec, draft):
    id = jobs.submit(stored_spec)
    jobs.renew(jobs.claim(id, LONG), EXPIRED, [{"risk": 3}, {"risk": 2}])
    jobs.recover_expired()
    jobs.succeed(jobs.claim(id, LONG), draft("model"), [{"risk": 1}])
    assert jobs.progress(id, 2) == ([{"seq": 1, "risk": 3}, {"seq": 2, "risk": 2}], 2)
    assert jobs.progress(id, 2, after=2) == ([{"seq": 3, "risk": 1}], None)
    assert jobs.get(id)["progress"] == {"seq": 3, "risk": 1}


def test_an_unfinished_job_holds_itself_and_its_dataset(backend, jobs, stored_spec):
    id = jobs.submit(stored_spec)
    for delete, held in [(jobs.delete, id), (backend.datasets.delete, stored_spec["dataset_id"])]:
        with pytest.raises(Conflict):
            delete(held)
    jobs.cancel(id)
    jobs.delete(id)
    backend.datasets.delete(stored_spec["dataset_id"])
    with pytest.raises(InvalidInput, match="deleted"):
        jobs.submit(stored_spec)
    assert jobs.page(10).items == []


def test_an_idempotency_key_makes_one_job_for_a_day(backend, jobs, stored_spec):
    with ThreadPoolExecutor(8) as pool:
        (id,) = set(pool.map(lambda _: jobs.submit(stored_spec, "key"), range(8)))
    with pytest.raises(InvalidInput, match="another body"):
        jobs.submit(stored_spec | {"seed": 1}, "key")

    with backend.engine.begin() as connection:
        a_day_earlier = tables.jobs.c.created_at - IDEMPOTENCY_SECONDS - 1
        connection.execute(update(tables.jobs).values(created_at=a_day_earlier))
    assert jobs.submit(stored_spec, "key") != id


def test_an_attempt_that_lost_its_claim_leaves_no_model(backend, jobs, stored_spec, settings):
    claim = jobs.claim(jobs.submit(stored_spec), LONG)
    jobs.cancel(claim.job_id)
    attempt(backend, claim)
    assert backend.models.page(10).items == list(settings.data_dir.glob("models/*")) == []


def test_an_attempt_that_raises_fails_the_job_with_the_reason(backend, jobs, stored_spec):
    id = jobs.submit(stored_spec | {"target": "absent"})
    attempt(backend, jobs.claim(id, LONG))
    assert (jobs.get(id)["status"], jobs.get(id)["error"]["code"]) == ("failed", "unknown_column")
