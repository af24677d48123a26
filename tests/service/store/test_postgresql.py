"""Connections to a real PostgreSQL, directly and through PgBouncer."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from riskmin.service.backend import Backend
from riskmin.service.jobs import helping
from riskmin.service.jobs.attempt import attempt
from riskmin.service.settings import Settings
from riskmin.service.store import postgresql
from riskmin.service.store.jobs import MAX_OUTAGES
from riskmin.service.store.migrate import migrate
from riskmin.solvers.core.errors import Cancelled
from riskmin.solvers.core.run import Run, Work, WorkKey
from riskmin.workers.worker import Worker
from tests.support import backends
from tests.support.needs import needs
from tests.support.processes import wait_until
from tests.support.proxy import Proxy

IDLE_LIMIT = "idle_in_transaction_session_timeout"
LONG = 1000


@pytest.fixture(scope="module")
def url(postgres):
    return backends.new_database(postgres)


@pytest.fixture
def settings(tmp_path, url):
    """For the fixtures `backend` and `stored_spec`."""
    return Settings(data_dir=tmp_path, database_url=url, broker_url=None, storage_url=None)


@pytest.fixture
def backend_at(settings):
    with ExitStack() as stack:

        def opened(url):
            backend = Backend(settings.model_copy(update={"database_url": url}))
            stack.callback(backend.engine.dispose)
            return backend

        yield opened


def ask(backend, query):
    with backend.engine.begin() as connection:
        result = connection.execute(text(query))
        return result.scalar() if result.returns_rows else None


def test_the_urls_own_options_are_kept(backend_at, url):
    backend = backend_at(f"{url}?options=-c%20search_path%3Dmine&connect_timeout=7")
    assert (ask(backend, "SHOW search_path"), ask(backend, f"SHOW {IDLE_LIMIT}")) == ("mine", "10s")
    with backend.engine.connect() as connection:
        assert connection.connection.driver_connection.info.get_parameters()["connect_timeout"] == "7"
    assert ask(backend_at(f"{url}?options=-c%20{IDLE_LIMIT}%3D1min"), f"SHOW {IDLE_LIMIT}") == "1min"


def test_a_job_runs_through_pgbouncer(backend_at, url, stored_spec):
    needs("pgbouncer")
    with backends.pgbouncer(url) as pooled:
        backend = backend_at(pooled)
        migrate(backend.engine)
        id = backend.jobs.submit(stored_spec | {"C": 1})
        attempt(backend, backend.jobs.claim(id, LONG))
        with ThreadPoolExecutor(4) as pool:  # often enough that psycopg would prepare the query
            assert set(pool.map(lambda _: backend.jobs.get(id)["status"], range(60))) == {"succeeded"}
        assert ask(backend, f"SHOW {IDLE_LIMIT}") == "10s"


def test_a_transaction_that_idled_too_long_is_a_lost_connection(backend):
    with pytest.raises(OperationalError) as caught, backend.engine.begin() as connection:
        session = connection.scalar(text("SELECT pg_backend_pid()"))
        connection.execute(text(f"SET LOCAL {IDLE_LIMIT} = '20ms'"))
        wait_until(
            lambda: not ask(backend, f"SELECT 1 FROM pg_stat_activity WHERE pid = {session}"), "its end"
        )
        connection.execute(text("SELECT 1"))
    assert caught.value.connection_invalidated and ask(backend, "SELECT 1") == 1


def test_a_server_that_has_become_read_only_is_left(backend):
    ask(backend, "SET default_transaction_read_only = on")
    with pytest.raises(OperationalError):
        backend.workers.check_out("worker_1")
    backend.workers.check_out("worker_1")


def test_a_silent_connection_is_given_up_and_replaced(backend_at, url, monkeypatch):
    with Proxy(url) as proxy:
        backend = backend_at(proxy.url)
        with pytest.raises(OperationalError), backend.engine.connect() as connection:
            monkeypatch.setattr(postgresql, "ANSWER_SECONDS", 0.1)
            proxy.go_silent()
            connection.execute(text("SELECT 1"))
        monkeypatch.undo()
        assert ask(backend, "SELECT 1") == 1


def test_a_migration_may_wait_longer_than_a_query(backend, monkeypatch):
    monkeypatch.setattr(postgresql, "ANSWER_SECONDS", 0.5)
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '0.7s'"
    with ThreadPoolExecutor(1) as pool:
        with backend.engine.begin() as connection:
            connection.execute(text("LOCK TABLE alembic_version"))
            migration = pool.submit(migrate, backend.engine)
            wait_until(lambda: migration.done() or ask(backend, waiting), "the migration to wait")
        migration.result()


def test_a_job_whose_result_the_database_refuses_is_not_run_for_ever(
    backend, settings, stored_spec, monkeypatch
):
    ask(
        backend,
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN RAISE program_limit_exceeded; END';"
        "CREATE TRIGGER refuse BEFORE INSERT ON models EXECUTE FUNCTION refuse()",
    )
    monkeypatch.setattr("riskmin.workers.worker._RETRY_SECONDS", 0)
    id, worker, statuses = backend.jobs.submit(stored_spec | {"C": 1}), Worker(settings), []
    for _ in range(MAX_OUTAGES):
        with pytest.raises(OperationalError):
            worker._take(id)
        statuses.append(backend.jobs.get(id)["status"])
    ask(backend, "DROP FUNCTION refuse CASCADE")
    assert statuses == ["queued"] * (MAX_OUTAGES - 1) + ["failed"]
    assert backend.jobs.get(id)["error"]["code"] == "database_failed"


def test_more_tasks_than_a_query_can_list_are_shared(backend, stored_spec):
    """As many as `ovo` has with 400 classes."""
    needs("time")
    pairs, helped = 400 * 399 // 2, []

    def own(part):
        yield {"square": np.array(part**2)}

    def helpers(part):
        helped.append(part)
        if len(helped) > 1000:
            raise Cancelled
        yield from own(part)

    def owners(part):
        if part == 0:
            batch = backend.tasks.open_batch(claim.job_id)
            with pytest.raises(Cancelled):
                helping.help_with(Work(helping.key_of(batch), pairs, 1, helpers), backend, batch, "helper")
            backend.tasks.renew(batch, "helper", 0.0)
        yield from own(part)

    claim = backend.jobs.claim(backend.jobs.submit(stored_spec), LONG)
    for worker in ("owner", "helper"):
        backend.workers.check_in(worker, LONG, None)
    (results,) = helping.as_owner(backend, claim)(Work(WorkKey("subproblems"), pairs, 1, owners), Run())
    assert helped and [int(result["square"]) for result in results] == [part**2 for part in range(pairs)]


def test_more_jobs_than_a_query_can_list_are_watched(backend, stored_spec):
    needs("time")
    id = backend.jobs.submit(stored_spec)
    assert backend.jobs.states([*map(str, range(70_000)), id]) == {id: ("queued", 0)}
