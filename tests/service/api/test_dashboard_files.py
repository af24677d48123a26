"""A browser must never run the modules of two releases together."""

import re

from fastapi import FastAPI
from fastapi.testclient import TestClient

from riskmin.service.api import dashboard
from tests.support import CHECKOUT


def test_a_change_to_any_file_gives_all_of_them_new_addresses(tmp_path, monkeypatch):
    def release(text):
        (tmp_path / "other.js").write_text(text)
        dashboard.install(app := FastAPI())
        page = (server := TestClient(app)).get("/")
        assert page.headers["cache-control"] == "no-cache"
        return server, re.search('src="(.*)app.js"', page.text)[1]

    monkeypatch.setattr(dashboard, "_FOLDER", tmp_path)
    (tmp_path / "index.html").write_text('<script src="static/app.js"></script>')
    (tmp_path / "app.js").write_text("unchanged")
    (old, old_folder), (new, new_folder) = release("old"), release("new")
    assert release("new")[1] == new_folder != old_folder
    assert old.get(f"{old_folder}other.js").text == "old"
    reply = new.get(f"{new_folder}other.js")
    assert reply.text == "new" and "immutable" in reply.headers["cache-control"]
    for server, folder in (old, new_folder), (new, old_folder):
        refusal = server.get(f"{folder}app.js")
        assert refusal.status_code == 404 and "max-age" not in refusal.headers.get("cache-control", "")


def test_no_module_is_loaded_later_than_the_page():
    modules = list((CHECKOUT / "service/web").rglob("*.js"))
    assert modules and not [path for path in modules if re.search(r"\bimport\(", path.read_text())]
