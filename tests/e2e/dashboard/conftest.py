import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.dashboard import Dashboard
from tests.support.needs import needs

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 120_000


@pytest.fixture(scope="module")
def window():
    """Its tabs share the cache of the dashboard's files, which take longer to load than many a test does."""
    needs("chromium", "axe-core")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        # The whole browser would spend a second on each window's own controls.
        program = shutil.which("chromium-headless-shell")
        context = playwright.chromium.launch(executable_path=program, args=QUIET).new_context()
        context.set_default_timeout(PATIENCE)
        yield context


@pytest.fixture
def user(window):
    """A new tab has storage of its own, so no key is remembered from another test."""
    dashboard = Dashboard(window.new_page())
    yield dashboard
    for tab in window.pages:
        tab.close()
    assert not dashboard.faults
