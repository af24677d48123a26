"""Publishing to a real Redis: over TLS, beside another Celery application, and through a failover."""

import pytest
from kombu import pools
from pydantic import ValidationError

from riskmin.service.queue import QUEUE, Queue, celery_app
from riskmin.service.settings import Settings
from tests.support import backends
from tests.support.needs import needs
from tests.support.processes import free_port, run
from tests.support.proxy import Proxy


def command(server, *words):
    return run(["redis-cli", "-u", server.url, *words]).strip()


@pytest.fixture(autouse=True)
def no_shared_connections():
    """kombu has one pool for each address in a process, whatever the TLS options."""
    pools.reset()


@pytest.fixture(scope="module")
def redis(certificates):
    needs("redis")
    port = str(free_port())
    files = ["--tls-cert-file", certificates / "server.crt", "--tls-key-file", certificates / "server.key"]
    with backends.redis_server("--tls-port", port, "--tls-auth-clients", "no", *files) as server:
        server.tls_port = port
        yield server


@pytest.mark.parametrize(
    ("host", "query", "accepted"),
    [
        ("127.0.0.1", "", False),
        ("127.0.0.1", "?ssl_ca_certs={}/ca.crt", True),
        ("127.0.0.1", "?ssl_ca_certs={}/stranger.crt", False),
        ("127.0.0.1", "?ssl_check_hostname=false", False),
        ("127.0.0.1", "?ssl_cert_reqs=none", True),
        ("localhost", "?ssl_ca_certs={}/ca.crt", False),
        ("localhost", "?ssl_ca_certs={}/ca.crt&ssl_check_hostname=false", True),
    ],
)
def test_the_certificate_is_verified_unless_the_url_says_not_to(redis, certificates, host, query, accepted):
    queue = Queue(Settings(broker_url=f"rediss://{host}:{redis.tls_port}/0{query.format(certificates)}"))
    assert queue.reachable() == queue.publish("job_1") == accepted


def test_the_systems_authorities_are_trusted(redis, certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "ca.crt"))
    assert Queue(Settings(broker_url=f"rediss://127.0.0.1:{redis.tls_port}/0")).reachable()


def test_a_misspelt_opt_out_is_refused():
    with pytest.raises(ValidationError, match="required, optional or none"):
        Settings(broker_url="rediss://127.0.0.1/0?ssl_cert_reqs=false")


@pytest.mark.parametrize("name", ["BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "CONFIG_MODULE"])
def test_celerys_own_variables_are_ignored(redis, monkeypatch, name):
    command(redis, "flushall")
    monkeypatch.setenv(f"CELERY_{name}", redis.url.removesuffix("/0") + "/1")
    assert celery_app(Settings(broker_url=redis.url)).connection_for_read().virtual_host == "0"
    queue = Queue(Settings(broker_url=redis.url))
    assert queue.reachable() and queue.publish("job_1")
    assert command(redis, "llen", QUEUE) == "1" and "db1" not in command(redis, "info", "keyspace")


def test_after_a_failover_messages_go_to_the_new_primary(redis):
    command(redis, "flushall")
    with backends.redis_server() as old, Proxy(old.url) as address:
        queue = Queue(Settings(broker_url=address.url))
        assert queue.publish("job_1")
        address.server_port = int(command(redis, "config", "get", "port").split()[1])
        command(old, "replicaof", "127.0.0.1", str(address.server_port))
        assert [queue.publish("job_2"), queue.publish("job_2")] == [False, True]
    assert command(redis, "llen", QUEUE) == "1"
