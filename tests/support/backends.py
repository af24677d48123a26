"""Throwaway Redis and PostgreSQL servers. They need the programs installed, but no system service."""

import os
import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import background, free_port, run, succeeds


class NotInstalled(Exception):
    """A program that a server needs is missing."""


def program(name):
    # Debian keeps PostgreSQL's server programs off the path.
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), *os.get_exec_path()]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not found:
        raise NotInstalled(f"{name} is not installed")
    return found


@contextmanager
def redis():
    """Yield the URL of an empty Redis."""
    port = str(free_port())
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    ping = [program("redis-cli"), "-h", "127.0.0.1", "-p", port, "ping"]
    with (
        tempfile.TemporaryDirectory(prefix="riskmin-redis-") as folder,
        background(command, Path(folder, "log"), ready=lambda: succeeds(ping), cwd=folder),
    ):
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def postgres():
    """Yield the URL of an empty database. Its user and its name are both `riskmin`."""
    initdb, server, createdb, is_ready = map(program, ["initdb", "postgres", "createdb", "pg_isready"])
    port = str(free_port())
    address = ["-h", "127.0.0.1", "-p", port]
    with tempfile.TemporaryDirectory(prefix="riskmin-postgres-") as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        run([initdb, "-D", "data", "-U", "riskmin", "-A", "trust", "-E", "UTF8", "--no-sync"], **options)
        with background(
            [server, "-D", "data", *address, "-k", ""],
            Path(folder, "log"),
            ready=lambda: succeeds([is_ready, *address, "-U", "riskmin", "-d", "postgres"]),
            stop=signal.SIGINT,  # on SIGTERM it would wait for its clients
            **options,
        ):
            run([createdb, *address, "-U", "riskmin", "riskmin"])
            yield f"postgresql+psycopg://riskmin@127.0.0.1:{port}/riskmin"


@contextmanager
def external_parts():
    """Yield the settings that point riskmin at a new Redis and a new PostgreSQL."""
    with redis() as broker, postgres() as database:
        yield {"RISKMIN_BROKER_URL": broker, "RISKMIN_DATABASE_URL": database}
