"""Throwaway Redis, PostgreSQL and S3 servers. They need the programs installed, but no system service."""

import os
import shutil
import signal
import tempfile
import textwrap
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.processes import background, free_port, run, succeeds


class Server:
    """It can be stopped, and started again at the same address."""

    def __init__(self, url, launch):
        self.url, self._launch, self._stack = url, launch, ExitStack()

    def start(self):
        self.process = self._stack.enter_context(self._launch())

    def stop(self, *_):
        self._stack.close()

    def __enter__(self):
        self.start()
        return self

    __exit__ = stop


@contextmanager
def redis_server(*options):
    port = str(free_port())
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", *options]
    ping = ["redis-cli", "-h", "127.0.0.1", "-p", port, "ping"]
    with tempfile.TemporaryDirectory(prefix="riskmin-redis-") as folder:
        launch = partial(background, command, Path(folder, "log"), ready=lambda: succeeds(ping), cwd=folder)
        with Server(f"redis://127.0.0.1:{port}/0", launch) as server:
            yield server


@contextmanager
def postgres_server():
    """With an empty database. Its user and its name are both `riskmin`."""
    port = str(free_port())
    address = ["-h", "127.0.0.1", "-p", port]
    with tempfile.TemporaryDirectory(prefix="riskmin-postgres-") as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        run(["initdb", "-D", "data", "-U", "riskmin", "-A", "trust", "-E", "UTF8", "--no-sync"], **options)
        launch = partial(
            background,
            ["postgres", "-D", "data", *address, "-k", ""],
            Path(folder, "log"),
            ready=lambda: succeeds(["pg_isready", *address, "-U", "riskmin", "-d", "postgres"]),
            stop=signal.SIGINT,  # on SIGTERM it would wait for its clients
            **options,
        )
        with Server(f"postgresql+psycopg://riskmin@127.0.0.1:{port}/riskmin", launch) as server:
            run(["createdb", *address, "-U", "riskmin", "riskmin"])
            yield server


def new_database(server):
    """The address of another empty database on a `postgres_server`, which is quicker than another server."""
    name = f"riskmin_{uuid4().hex}"
    run(["createdb", "--maintenance-db", server.url.replace("+psycopg", ""), name])
    return f"{server.url.removesuffix('/riskmin')}/{name}"


@contextmanager
def pgbouncer(url):
    """Yield the same database's address through a pool, where each transaction may get another session."""
    server_port, port = urlsplit(url).port, free_port()
    configuration = f"""
        [databases]
        * = host=127.0.0.1 port={server_port} user=riskmin
        [pgbouncer]
        listen_addr = 127.0.0.1
        listen_port = {port}
        unix_socket_dir =
        auth_type = any
        pool_mode = transaction
        default_pool_size = 2
    """
    command = ["pgbouncer", *(["--user", "nobody"] if os.geteuid() == 0 else []), "pool.ini"]
    is_ready = ["pg_isready", "-h", "127.0.0.1", "-p", str(port), "-U", "riskmin"]
    with tempfile.TemporaryDirectory(prefix="riskmin-pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "pool.ini").write_text(textwrap.dedent(configuration))
        with background(command, Path(folder, "log"), lambda: succeeds(is_ready), signal.SIGKILL, cwd=folder):
            yield url.replace(f":{server_port}/", f":{port}/")


@contextmanager
def redis_and_postgres():
    """Yield the settings that point riskmin at a new Redis and a new PostgreSQL."""
    with redis_server() as broker, postgres_server() as database:
        yield {"RISKMIN_BROKER_URL": broker.url, "RISKMIN_DATABASE_URL": database.url}


@contextmanager
def bucket():
    """Likewise, for an empty bucket on SeaweedFS; and that server."""
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    address = f"http://127.0.0.1:{ports['s3.port']}"
    options = ["-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false"]
    options += [
        "-master.raftHashicorp",
        "-master.electionTimeout=1s",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=20",
    ]

    keys = {"AWS_ACCESS_KEY_ID": "test-id", "AWS_SECRET_ACCESS_KEY": "test-secret"}
    # For SeaweedFS these keys are an administrator's, whose first write makes the bucket.
    own = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | keys

    def takes_files():
        config = keys | {"AWS_ENDPOINT_URL": address}
        store = S3Store(
            "riskmin", config=config, client_options={"allow_http": True}, retry_config={"max_retries": 0}
        )
        with suppress(BaseError, OSError):
            return store.put("probe", b"x")

    with tempfile.TemporaryDirectory(prefix="riskmin-s3-") as folder:
        command = [
            "weed",
            "server",
            f"-dir={folder}",
            *options,
            *(f"-{k}={v}" for k, v in ports.items()),
        ]
        log = Path(folder, "log")
        launch = partial(background, command, log, takes_files, signal.SIGKILL, cwd=folder, env=own)
        with Server(address, launch) as server:
            yield keys | {"RISKMIN_STORAGE_URL": "s3://riskmin/a/b", "AWS_ENDPOINT_URL": address}, server
