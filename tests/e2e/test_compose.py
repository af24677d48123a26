"""The compose file, as far as it can be checked without a Docker engine."""

import json
import os
import re
from contextlib import ExitStack
from graphlib import TopologicalSorter
from urllib.parse import urlsplit

import pytest

from riskmin.service.settings import Settings
from tests.support import CHECKOUT, backends
from tests.support.api import Api
from tests.support.main_job import run_main_job
from tests.support.needs import needs
from tests.support.processes import background, free_port, run, succeeds, wait_until
from tests.support.server import SCRIPTS, environment


def resolved(*flags, **variables):
    needs("docker-compose")
    command = ["docker-compose", *flags, "--profile", "cluster", "config", "--format", "json"]
    settings = {"PORT": "", "DEEP": "", "IMPORT_FOLDER": ""} | variables
    return json.loads(run(command, cwd=CHECKOUT, env=environment(settings)))


@pytest.fixture(scope="module")
def config():
    return resolved(RISKMIN_DASK_ADDRESS="tcp://scheduler:8786")


@pytest.fixture(scope="module")
def services(config):
    return config["services"]


def test_only_the_api_is_published_and_only_on_loopback(services):
    published = [
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    ]
    assert published == [("api", "127.0.0.1", "8000")]


def test_only_the_workers_can_reach_dask(config, services):
    assert config["networks"]["dask"]["internal"]
    on_it = {name: set(each["networks"]) for name, each in services.items() if "dask" in each["networks"]}
    assert on_it == {"scheduler": {"dask"}, "dask-worker": {"dask", "bucket"}, "worker": {"dask", "default"}}
    assert [name for name, each in services.items() if "bucket" in each["networks"]] == ["dask-worker"]
    assert {name for name, each in services.items() if "profiles" in each} == {"scheduler", "dask-worker"}


def test_state_is_kept_in_named_volumes(services):
    for name in services.keys() - {"scheduler"}:
        assert {volume["type"] for volume in services[name]["volumes"]} == {"volume"}
    assert (
        services["api"]["volumes"][:1] == services["worker"]["volumes"] == services["dask-worker"]["volumes"]
    )
    assert services["api"]["volumes"][0]["target"] == services["api"]["environment"]["RISKMIN_DATA_DIR"]


@pytest.mark.parametrize("others", [[], ["s3://bucket/exports"]])
def test_a_folder_to_import_from_is_mounted_and_allowed(tmp_path, others):
    api = resolved(IMPORT_FOLDER=str(tmp_path), RISKMIN_IMPORT_ROOTS=",".join(others))["services"]["api"]
    (mount,) = (volume for volume in api["volumes"] if volume["source"] == str(tmp_path))
    roots = Settings(import_roots=api["environment"]["RISKMIN_IMPORT_ROOTS"]).import_roots
    assert mount["read_only"] and roots == [f"file://{mount['target']}", *others]


def test_all_that_read_a_bucket_get_its_variables():
    given = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "eu-west-1"}
    services = resolved(RISKMIN_STORAGE_URL="s3://bucket", **given)["services"]
    for name in ("api", "worker", "dask-worker"):
        variables = services[name]["environment"]
        assert {
            key: variables[key] for key in variables if "AWS" in key and variables[key] is not None
        } == given
        assert name == "dask-worker" or variables["RISKMIN_STORAGE_URL"] == "s3://bucket"


def test_the_workers_can_have_pytorch_and_the_gpus():
    with_cards = resolved("-f", "docker-compose.yml", "-f", "docker-compose.gpu.yml")["services"]
    for services in (resolved(DEEP="1")["services"], with_cards):
        assert services["api"]["build"]["args"] == services["worker"]["build"]["args"] == {"DEEP": "1"}
    assert with_cards["worker"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == [
        "gpu"
    ]


def test_the_services_own_commands_run_the_main_job(services, tmp_path):
    needs("postgresql", "redis")
    port, dask_port = free_port(), free_port()
    with ExitStack() as stack:
        redis_port = urlsplit(stack.enter_context(backends.redis_server()).url).port
        postgres_port = urlsplit(stack.enter_context(backends.postgres_server()).url).port
        local = {
            "redis:6379": f"127.0.0.1:{redis_port}",
            "postgres:5432": f"127.0.0.1:{postgres_port}",
            "scheduler:8786": f"127.0.0.1:{dask_port}",
            "8786": str(dask_port),
            "6379": str(redis_port),
            "5432": str(postgres_port),
            "0.0.0.0": "127.0.0.1",
            "8000": str(port),
            "/data": str(tmp_path / "data"),
        }
        path = {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"}

        def localise(text):
            return re.sub("|".join(map(re.escape, local)), lambda match: local[match[0]], text)

        def healthy(name):
            kind, *check = services[name]["healthcheck"]["test"]
            assert kind == "CMD"
            return succeeds(list(map(localise, check)), env=environment(path))

        def start(name):
            command = list(map(localise, services[name]["command"]))
            variables = services[name].get("environment", {})
            settings = {key: localise(value) for key, value in variables.items() if value is not None}
            options = {"cwd": tmp_path, "env": environment(settings | path)}
            if name == "migrate":
                run(command, **options)
            else:
                stack.enter_context(background(command, tmp_path / f"{name}.log", **options))

        assert healthy("redis") and healthy("postgres") and not healthy("api")
        order = {name: service.get("depends_on", {}) for name, service in services.items()}
        for name in TopologicalSorter(order).static_order():
            if "build" in services[name]:
                start(name)
        start("worker")  # as with --scale worker=2
        wait_until(lambda: healthy("api"), f"the API's health check; see {tmp_path}")
        wait_until(lambda: "Registered to" in (tmp_path / "dask-worker.log").read_text(), "Dask's worker")
        with Api(f"http://127.0.0.1:{port}") as api:
            spec = run_main_job(api)["spec"] | {"distributed": True}
            assert api.train(spec)["cluster"] == {"workers": 1, "shards": 1}

    assert not healthy("redis") and not healthy("postgres")


def test_nothing_stops_workers_from_being_scaled(services):
    assert not {"container_name", "ports"} & services["worker"].keys()


def test_the_files_that_the_image_copies_reach_the_build():
    copied = set(re.findall(r"(?m)^COPY (\S+)", (CHECKOUT / "Dockerfile").read_text())) - {"."}
    let_through = set(re.findall(r"(?m)^!(.*)", (CHECKOUT / ".dockerignore").read_text()))
    assert copied and copied <= let_through
