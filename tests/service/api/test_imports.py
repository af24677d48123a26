"""Files by address, through the API, the client and the command line."""

import json
import signal
import threading
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from sqlalchemy import insert

from riskmin.client import Client, RiskminError
from riskmin.service.backend import Backend
from riskmin.service.jobs import importing
from riskmin.service.jobs.lease import Lease
from riskmin.service.jobs.sweeper import sweep
from riskmin.service.settings import Settings
from riskmin.service.store import tables
from riskmin.service.store.ledger import Draft
from riskmin.service.store.migrate import migrate
from tests.support import WDBC, backends, pictures
from tests.support.api import Api, expect, problem
from tests.support.main_job import endless
from tests.support.needs import needs
from tests.support.processes import background, free_port, run, wait_until
from tests.support.proxy import Proxy
from tests.support.server import SCRIPTS, environment, serve

needs("time")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    header, *lines = WDBC.read_text().splitlines(keepends=True)
    (root / "wdbc").mkdir()
    for at, some in enumerate((lines[:300], lines[300:])):
        (root / f"wdbc/{at}.csv").write_text("".join([header, *some]))
    return root


@pytest.fixture(scope="module")
def server(root, tmp_path_factory):
    settings = {"RISKMIN_IMPORT_ROOTS": root.as_uri(), "RISKMIN_MAX_UNPACKED_BYTES": "20000"}
    with serve(tmp_path_factory.mktemp("server"), settings) as api:
        yield api


def post(api, path="/datasets", **fields):
    return api.post(path, files={name: (None, value) for name, value in fields.items()})


def start_endless(api, root):
    """The path of an import that is reading. Its file is one hole, which takes no room."""
    if not (file := root / "endless.npy").exists():
        np.lib.format.open_memmap(file, "w+", np.uint8, (2**20, 2**18))
    path = post(api, "/imports", uri=file.as_uri()).headers["Location"]
    wait_until(lambda: api.read(path)["bytes_done"], "the import to read")
    return path


def test_a_plain_post_gives_the_dataset_whatever_the_upload_limits(server, embedded_api, root):
    found = expect(post(server, uri=f"{root.as_uri()}/wdbc/"), 201)
    wanted = embedded_api.upload(WDBC)
    assert (found["name"], found["columns"]) == ("wdbc", wanted["columns"])
    assert server.items(f"/datasets/{found['id']}/rows") == embedded_api.items(
        f"/datasets/{wanted['id']}/rows"
    )


@pytest.mark.parametrize("path", ["/datasets", "/imports"])
def test_refusals(server, embedded_api, root, path):
    inside, outside = f"{root.as_uri()}/wdbc", WDBC.as_uri()
    assert "RISKMIN_IMPORT_ROOTS" in problem(post(embedded_api, path, uri=inside), 403)
    assert problem(post(server, path, uri=outside), 403) == problem(
        post(server, path, uri=f"{outside}x"), 403
    )
    assert "labels_uri" in problem(post(server, path, uri=inside, labels_uri=outside), 403)
    problem(post(server, path, uri=f"{inside}x"), 404)
    problem(post(server, path, uri=inside, source="example"))


def test_pictures_by_address(server, root):
    np.save(root / "images.npy", np.ones((3, 4, 5)))
    array = expect(post(server, uri=f"{root.as_uri()}/images.npy"), 201)
    files = pictures.patches(3)
    (root / "p.zip").write_bytes(pictures.zipped(files))
    (root / "p.csv").write_text("".join(f"{name},{at}\n" for at, name in enumerate(files)))
    fields = {"uri": f"{root.as_uri()}/p.zip", "labels_uri": f"{root.as_uri()}/p.csv", "like": array["id"]}
    found = expect(post(server, **fields), 201)
    assert (array["image_shape"], found["image_shape"]) == ([4, 5], [4, 5, 1])
    rows = server.items(f"/datasets/{found['id']}/rows")
    assert [(row["label"], row["file"]) for row in rows] == list(enumerate(files))


def test_the_files_beside_a_bed_are_found(server, root):
    (root / "g.bed").write_bytes(bytes([0x6C, 0x1B, 1, 0b11_10_00_00, 0b00_10_11_11]))
    (root / "g.fam").write_text("".join(f"f p{at} 0 0 1 {1 + at // 2}\n" for at in range(4)))
    (root / "g.bim").write_text("1 rs1 0 10 A G\n1 rs2 0 20 C T\n")
    found = expect(post(server, uri=f"{root.as_uri()}/g.bed"), 201)
    stored = Backend(Settings(data_dir=server.data_dir)).datasets.load(found["id"])
    assert (found["rows"], found["width"], stored.labels.tolist()) == (4, 2, [1, 1, 2, 2])
    assert stored.variants.names.to_pylist() == ["rs1", "rs2"]

    (root / "g.bim").unlink()
    (root / "g.bim").symlink_to(WDBC)
    problem(post(server, uri=f"{root.as_uri()}/g.bed"), 403)


def test_the_client_outlasts_a_broken_connection(server, root):
    np.save(root / "x.npy", np.eye(3))
    (root / "y.txt").write_text("a\nb\na\n")
    states, broken = [], threading.Event()

    def break_once(sent):
        if sent.startswith(b"GET /imports/") and not broken.is_set():
            broken.set()
            return b"broken\r\n\r\n"
        return None

    with Proxy(str(server.base_url)) as proxy, Client(proxy.url, trust_env=False) as client:
        proxy.answer = break_once
        found = client.upload(f"{root.as_uri()}/x.npy", f"{root.as_uri()}/y.txt", states.append)
        with pytest.raises(RiskminError, match="labels") as caught:
            client.upload(uri=f"{root.as_uri()}/wdbc", labels_uri=f"{root.as_uri()}/y.txt")
    assert broken.is_set() and (found["rows"], found["warnings"], caught.value.code) == (3, [], "bad_option")
    assert states[-1]["bytes_done"] == states[-1]["bytes_total"] == (root / "x.npy").stat().st_size


def test_imports_take_turns_and_can_be_cancelled_or_hung_up_on(server, root):
    uri, reading, waiting = f"{root.as_uri()}/wdbc", [start_endless(server, root) for _ in range(2)], []
    try:
        with pytest.raises(httpx.ReadTimeout):
            fields = {"uri": (None, uri), "name": (None, "hung up")}
            server.post("/datasets", files=fields, timeout=httpx.Timeout(60, read=0.2))
        while (reply := post(server, "/imports", uri=uri, name="unwanted")).is_success:
            waiting.append(reply.headers["Location"])
            assert len(waiting) < 40
        assert "turn" in problem(reply, 429)
        for path in waiting:
            assert expect(server.post(f"{path}/cancel"))["status"] == "cancelled"
        wait_until(lambda: post(server, "/imports", uri=uri).is_success, "the cancelled imports to make room")
    finally:
        for path in reading:
            server.post(f"{path}/cancel")
    wait_until(lambda: server.items("/datasets", name="hung up"), "the dataset that nobody waits for")
    wait_until(lambda: not any(server.data_dir.rglob("scratch/*")), "the imports to clear up")
    assert not server.items("/datasets", name="unwanted") + server.items("/datasets", name="endless")


def test_an_import_waits_for_no_worker_and_is_not_among_the_jobs(root, tmp_path):
    with serve(tmp_path, {"RISKMIN_IMPORT_ROOTS": root.as_uri()}) as server:
        job = server.submit(endless(server))
        assert any(event.data.get("stage") == "fit" for event in server.events(job))
        before = figures_of_jobs(server)
        started = expect(post(server, "/imports", uri=f"{root.as_uri()}/wdbc"), 202)
        assert wait_until(lambda: server.read(f"/imports/{started['id']}")["dataset_id"], "the import to end")
        assert figures_of_jobs(server) == before and server.read(f"/jobs/{job['id']}")["status"] == "running"
        assert started["id"] not in [each["id"] for each in server.items("/jobs")]
        assert job["id"] not in [each["id"] for each in server.items("/imports")]
        assert "GET /jobs" in problem(server.post(f"/jobs/{started['id']}/cancel"), 404)
        assert "GET /imports" in problem(server.post(f"/imports/{job['id']}/cancel"), 404)


def figures_of_jobs(api):
    return [line for line in api.get("/metrics").text.splitlines() if line.startswith("riskmin_job")]


def test_all_bytes_are_reported_before_the_storing_begins():
    lease = Lease("import", lambda events: True)  # whose next heartbeat never comes

    def draft(report):
        for done in (1, 2, 3, 3):
            report(done)
        assert lease.unsaved == [{"bytes_done": 1}, {"bytes_done": 3}]

    importing.run(None, None, lease, SimpleNamespace(size=3, draft=draft))


def test_an_import_is_lost_with_its_process(server, root, tmp_path):
    port = free_port()
    command = [SCRIPTS / "riskmin", "serve", "--port", str(port), "--workers", "0"]
    settings = {"RISKMIN_IMPORT_ROOTS": str(root), "RISKMIN_LEASE_SECONDS": "3"}
    settings = environment(settings | {"RISKMIN_DATA_DIR": str(server.data_dir)})
    with (
        Api(f"http://127.0.0.1:{port}") as other,
        background(command, tmp_path / "log", other.is_alive, signal.SIGKILL, env=settings),
    ):
        path = start_endless(other, root)
        assert server.read(path)["status"] == "running"
    assert wait_until(lambda: server.read(path)["error"], "the lease to end")["code"] == "import_lost"


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_an_import_that_is_cancelled_or_lost_cannot_succeed(settings, database, request):
    if database == "postgresql":
        needs("postgresql")
        settings.database_url = backends.new_database(request.getfixturevalue("postgres"))
    backend = Backend(settings)
    migrate(backend.engine)
    imports = backend.imports
    claims = alive, _ = [imports.begin("x", "file:///x", 2**41, lease_seconds) for lease_seconds in (600, -1)]
    assert imports.renew(alive, 600, [{"bytes_done": 2**40}])
    assert imports.get(alive.job_id)["bytes_done"] == 2**40
    imports.cancel(alive.job_id)
    sweep(backend, idle=True)
    draft = Draft("dataset", "datasets/dataset", insert(tables.datasets))
    assert not any(imports.succeed(each, draft) for each in claims)
    assert [each["status"] for each in imports.page(5).items] == ["failed", "cancelled"]
    backend.engine.dispose()


def test_commands_take_an_address(server, root):
    settings = environment({"RISKMIN_URL": str(server.base_url), "no_proxy": "127.0.0.1"})
    uri, riskmin = f"{root.as_uri()}/wdbc", SCRIPTS / "riskmin"
    model = json.loads(
        run([riskmin, "train", uri, "--target", "diagnosis", "--C", "1", "--json"], env=settings)
    )
    assert len(run([riskmin, "predict", model["id"], uri], env=settings).splitlines()) == 570
