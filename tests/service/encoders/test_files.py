"""Installing an encoder, from a mock hub on loopback or from a folder."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import close_session, constants, hf_hub_url

from riskmin.service.encoders import files, graph
from riskmin.service.encoders.catalogue import ENCODERS, WEIGHTS, File
from riskmin.service.encoders.locks import turn
from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Cancelled
from riskmin.solvers.core.run import Run
from tests.support.processes import free_port

CONTENT = bytes(range(256)) * 4096
TOY = ENCODERS["minilm"]._replace(files=(File(WEIGHTS, len(CONTENT), hashlib.sha256(CONTENT).hexdigest()),))


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self)
        status, length, content = self.server.reply
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    settings = {"RISKMIN_ENCODER_DIR": str(tmp_path), "RISKMIN_ENCODER_DOWNLOADS": "true"}
    for name, value in (settings | {"no_proxy": "127.0.0.1", "HF_TOKEN": "secret"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(graph, "converted", lambda *_: b"a graph")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    close_session()
    with ThreadingHTTPServer(("127.0.0.1", free_port()), Hub) as server:
        server.asked, server.reply = [], (200, len(CONTENT), CONTENT)
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        assert hf_hub_url(TOY.repository, WEIGHTS).startswith(url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def refused(cause, source=None):
    with pytest.raises(files.Unavailable, match=cause):
        files.install(TOY, source)
    assert not files.is_installed(TOY) and not list(files.folder_of(TOY).iterdir())


def installs():
    return (files.install(TOY) / WEIGHTS).read_bytes() == CONTENT and files.is_installed(TOY)


def test_workers_that_fetch_at_once_download_the_pinned_file_once(hub):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: installs(), range(4)))
    (request,) = hub.asked
    assert request.path == f"/{TOY.repository}/resolve/{TOY.revision}/{WEIGHTS}"
    assert "secret" not in str(request.headers)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, len(CONTENT), CONTENT[:1000]), "cut short"),
        ((200, len(CONTENT), CONTENT[::-1]), "altered"),
        ((200, 2 * len(CONTENT), 2 * CONTENT), "altered"),
        ((403, 0, b""), "answers with 403"),
    ],
    ids=["cut", "altered", "longer", "refused"],
)
def test_a_bad_download_leaves_nothing_and_the_next_one_works(hub, reply, cause):
    good, hub.reply = hub.reply, reply
    refused(cause)
    hub.reply = good
    assert installs()


def test_a_full_disk_is_named(hub):
    files.folder_of(TOY).mkdir()
    (files.folder_of(TOY) / "draft").symlink_to("/dev/full")
    refused("No space left")
    assert installs()


@pytest.mark.parametrize("name", [WEIGHTS, files.GRAPH])
def test_a_damaged_file_is_replaced(hub, name):
    path = files.install(TOY) / name
    whole = path.read_bytes()
    path.write_bytes(whole[::-1])
    assert installs() and path.read_bytes() == whole


def test_a_download_and_the_wait_for_one_can_be_cancelled(hub, tmp_path):
    with threads.checked_by(Run(cancelled=lambda: bool(hub.asked)).check), pytest.raises(Cancelled):
        files.install(TOY)
    assert not list(files.folder_of(TOY).iterdir())
    patience = iter([False, False, True])
    with (
        turn(tmp_path / "minilm.lock"),
        threads.checked_by(Run(cancelled=patience.__next__).check),
        pytest.raises(Cancelled),
    ):
        files.install(TOY)
    assert len(hub.asked) == 1 and installs()


def test_without_a_hub_the_error_says_what_to_do(hub):
    hub.shutdown()
    hub.server_close()
    refused("cannot be reached.*riskmin encoders add minilm --folder")


@pytest.mark.parametrize("proxy", ["socks://user:secret@127.0.0.1:9", "http://127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_named(hub, monkeypatch, proxy):
    monkeypatch.setenv("all_proxy", proxy)
    refused("^(?!.*secret).*a proxy.*riskmin encoders add")


def test_without_downloads_only_a_true_copy_is_taken(hub, tmp_path, monkeypatch):
    def source(name):
        return (tmp_path / name).open("rb")

    monkeypatch.setenv("RISKMIN_ENCODER_DOWNLOADS", "false")
    refused("RISKMIN_ENCODER_DOWNLOADS")
    refused("could not be read", source)
    (tmp_path / WEIGHTS).write_bytes(CONTENT[::-1])
    refused("altered", source)
    assert not files.can_be_had(TOY)
    (tmp_path / WEIGHTS).write_bytes(CONTENT)
    files.install(TOY, source)
    assert installs() and files.can_be_had(TOY) and not hub.asked


def test_a_server_lists_them_and_an_ordinary_test_sees_none(embedded_api):
    listed = embedded_api.read("/capabilities")["encoders"]
    assert {each["name"]: each["installed"] for each in listed} == dict.fromkeys(ENCODERS, False)
    assert not any(map(files.can_be_had, ENCODERS.values()))
