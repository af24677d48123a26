import subprocess
import sys
import time

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, insert

from riskmin.service.backend import Backend
from riskmin.service.jobs.sweeper import sweep
from riskmin.service.schemas.datasets import Import
from riskmin.service.store import tables
from riskmin.service.store.database import connect
from riskmin.service.store.migrate import migrate
from tests.support import backends
from tests.support.needs import needs
from tests.support.server import environment


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(settings, request):
    if request.param == "postgresql":
        needs("postgresql")
        settings.database_url = backends.new_database(request.getfixturevalue("postgres"))
    return settings


def test_processes_that_migrate_at_once_make_exactly_the_declared_tables(settings):
    needs("time")
    variables = environment({"RISKMIN_DATABASE_URL": settings.database_url or ""})
    arguments = [sys.executable, "-P", "-m", "riskmin", "migrate", "--data-dir", settings.data_dir]
    processes = [subprocess.Popen(arguments, env=variables) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    with connect(settings).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_imports_become_jobs_and_jobs_stay_as_they_were(settings):
    backend, config, old, now = Backend(settings), Config(), MetaData(), time.time()
    description = {"name": "K\u00f6ln", "uri": "s3://a/b", "bytes_total": 2**41}
    imports = [
        {"status": "succeeded", "bytes_done": 2**41, "dataset_id": "dataset_1", "error": None},
        {"status": "failed", "bytes_done": 5, "dataset_id": None, "error": {"code": "a", "message": "B."}},
        {"status": "cancelled", "bytes_done": 0, "dataset_id": None, "error": None},
        {"status": "running", "bytes_done": 7, "dataset_id": None, "error": None},
    ]
    imports = [each | {"id": f"import_{at}", "created_at": now - 99 + at} for at, each in enumerate(imports)]
    job = {"dataset_id": "any", "spec": {"C": 1}, "attempts": 0, "claims": 0, "last_seq": 0, "created_at": 1}
    config.set_main_option("script_location", "riskmin.migrations:")
    with backend.engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0006")
        old.reflect(connection)
        connection.execute(
            insert(old.tables["imports"]).values(description=description, lease_until=now - 9), imports
        )
        connection.execute(
            insert(old.tables["jobs"]).values(job),
            [
                {"id": "job_1", "status": "succeeded", "model_id": "model_1"},
                {"id": "job_2", "status": "queued", "model_id": None},
            ],
        )
        connection.execute(insert(old.tables["progress"]).values(job_id="job_1", seq=1, figures={"risk": 1}))
    migrate(backend.engine)

    found = backend.imports.page(10).items
    assert list(map(Import.model_validate, found)) == [
        Import(**each, **description) for each in imports[::-1]
    ]
    assert [(each["id"], each["model_id"]) for each in backend.jobs.page(10).items] == [
        ("job_2", None),
        ("job_1", "model_1"),
    ]
    assert backend.jobs.progress("job_1", 10).items == [{"seq": 1, "risk": 1}]
    assert backend.jobs.claim("job_2", 60) == ("job_2", 1, "train", {"C": 1})
    sweep(backend, idle=False)
    assert backend.imports.get("import_3")["error"]["code"] == "import_lost"
    newest = backend.imports.begin("x", "file:///x", 1, 60).job_id
    assert [each["id"] for each in backend.imports.page(10).items] == [
        newest,
        *(each["id"] for each in found),
    ]
    backend.engine.dispose()


def test_earlier_jobs_learn_whether_their_models_converged(settings):
    backend, config, old = Backend(settings), Config(), MetaData()
    job = {"dataset_id": "d", "spec": {}, "status": "succeeded", "attempts": 1, "claims": 1, "last_seq": 0}
    model = {"dataset_id": "d", "blob_key": "k", "metrics": {}, "created_at": 1}
    config.set_main_option("script_location", "riskmin.migrations:")
    with backend.engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0008")
        old.reflect(connection)
        for id in "abc":
            connection.execute(insert(old.tables["jobs"]).values(id=id, created_at=1, **job))
        for id, converged in [("a", True), ("b", False)]:
            own = {"id": id, "job_id": id, "description": {"name": "\0", "converged": converged}}
            connection.execute(insert(old.tables["models"]).values(model | own))
    migrate(backend.engine)
    assert [backend.jobs.get(id)["converged"] for id in "abc"] == [True, False, None]
    backend.engine.dispose()


def test_earlier_moves_of_an_alias_get_their_reasons(settings):
    backend, config, old = Backend(settings), Config(), MetaData()
    model = {"id": "m", "job_id": "j", "dataset_id": "d", "blob_key": "k", "description": {}, "metrics": {}}
    moves = [("a", None), ("b", None), ("a", 1), ("a", 3), ("a", 1), ("a", None), ("b", 2), ("a", 6)]
    config.set_main_option("script_location", "riskmin.migrations:")
    with backend.engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0007")
        old.reflect(connection)
        connection.execute(insert(old.tables["models"]).values(created_at=1, **model))
        for name in "ab":
            connection.execute(insert(old.tables["aliases"]).values(id=name, model_id="m", created_at=1))
        for name, back_to in moves:
            move = {"alias": name, "model_id": "m", "back_to": back_to, "at": 1}
            connection.execute(insert(old.tables["alias_moves"]).values(move))
    migrate(backend.engine)
    a, b = ([each["reason"] for each in backend.aliases.history(name, 9, None).items[::-1]] for name in "ab")
    assert a == ["request"] * 3 + ["rollback"] * 2 + ["request"] and b == ["request"] * 2
    backend.engine.dispose()
