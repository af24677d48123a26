"""A browser must never run the modules of two releases together."""

import os
import re

from fastapi import FastAPI
from fastapi.testclient import TestClient

from riskmin.service.api import dashboard
from tests.support import CHECKOUT


def test_a_cached_module_is_used_only_while_its_content_is_the_same(tmp_path, monkeypatch):
    def release(text):
        (tmp_path / "app.js").write_text(text)
        os.utime(tmp_path / "app.js", (1, 1))

    monkeypatch.setattr(dashboard, "_FILES", tmp_path)
    dashboard.install(app := FastAPI())
    browser = TestClient(app)
    release("old")
    headers = browser.get("/static/app.js").headers
    assert headers["cache-control"] == "no-cache"
    cached = {"If-None-Match": headers["etag"], "If-Modified-Since": headers["last-modified"]}
    assert browser.get("/static/app.js", headers=cached).status_code == 304
    release("new")
    assert browser.get("/static/app.js", headers=cached).text == "new"


def test_no_module_is_loaded_later_than_the_page():
    modules = list((CHECKOUT / "service/web").rglob("*.js"))
    assert modules and not [path for path in modules if re.search(r"\bimport\(", path.read_text())]
