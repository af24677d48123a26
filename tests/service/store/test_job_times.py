"""Prometheus takes any fall in a histogram for a restart, and would count its jobs again."""

from alembic import command
from alembic.config import Config
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import insert

from riskmin.service.api import metrics
from riskmin.service.backend import Backend
from riskmin.service.store import tables
from riskmin.service.store.migrate import migrate

LONG = 1000


def histograms(backend):
    families = text_string_to_metric_families(generate_latest(metrics.StoredFigures(backend)).decode())
    return {
        (sample.name.removeprefix("riskmin_job_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
        if family.type == "histogram"
    }


def test_they_never_fall(backend, stored_spec):
    jobs, seen = backend.jobs, [histograms(backend)]

    def then(result):
        seen.append(histograms(backend))
        assert all(seen[-1][name] >= value for name, value in seen[-2].items())
        return result

    failed, cancelled, never_started = (jobs.submit(stored_spec) for _ in range(3))
    then(jobs.hand_back(then(jobs.claim(failed, LONG))))
    then(jobs.fail(then(jobs.claim(failed, LONG)), "any", "Any."))
    then(jobs.claim(cancelled, LONG))
    for id in (failed, cancelled, never_started):
        then(jobs.cancel(id))
        then(jobs.delete(id))
    assert seen[-1]["wait_seconds_count",] == seen[-1]["run_seconds_count",] == 2


def test_an_upgrade_carries_over_the_stored_jobs(settings):
    backend, config = Backend(settings), Config()
    config.set_main_option("script_location", "riskmin.migrations:")
    times = [(100, 100.25, 102.25), (100, 101, 5101), (100, None, 103), (100, 110, None)]
    with backend.engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0002")
        for id, (created, started, finished) in enumerate(times):
            row = {"id": str(id), "dataset_id": "any", "status": "any", "spec": {}}
            row |= {"created_at": created, "started_at": started, "finished_at": finished}
            connection.execute(insert(tables.jobs).values(attempts=1, claims=1, last_seq=0, **row))
    migrate(backend.engine)
    found = histograms(backend)
    assert [found["wait_seconds_bucket", le] for le in ("0.1", "0.3", "1.0", "3.0", "10.0")] == [
        0,
        1,
        2,
        2,
        3,
    ]
    assert [found["run_seconds_bucket", le] for le in ("1.0", "3.0", "3600.0", "+Inf")] == [0, 1, 1, 2]
    assert (found["wait_seconds_sum",], found["run_seconds_sum",]) == (11.25, 5002)
