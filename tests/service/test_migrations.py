import subprocess
import sys

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.store import tables
from service.store.database import connect
from tests.support.server import environment


def test_processes_that_migrate_at_once_make_exactly_the_declared_tables(settings):
    command = [sys.executable, "-P", "-m", "riskmin", "migrate", "--data-dir", settings.data_dir]
    processes = [subprocess.Popen(command, env=environment()) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    with connect(settings).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
