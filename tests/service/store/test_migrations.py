import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from riskmin.service.store import tables
from riskmin.service.store.database import connect
from tests.support import backends
from tests.support.needs import needs
from tests.support.server import environment


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_processes_that_migrate_at_once_make_exactly_the_declared_tables(settings, database, request):
    if database == "postgresql":
        needs("postgresql")
        settings.database_url = backends.new_database(request.getfixturevalue("postgres"))
    variables = environment({"RISKMIN_DATABASE_URL": settings.database_url or ""})
    command = [sys.executable, "-P", "-m", "riskmin", "migrate", "--data-dir", settings.data_dir]
    processes = [subprocess.Popen(command, env=variables) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    with connect(settings).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
