import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.dashboard import Dashboard
from tests.support.needs import needs

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 120_000


@pytest.fixture(scope="module")
def browser():
    needs("chromium", "axe-core")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        # The whole browser would spend a second on each window's own controls.
        yield playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"), args=QUIET)


@pytest.fixture
def user(browser):
    """With storage of its own, so that no key is remembered from another test."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        dashboard = Dashboard(context.new_page())
        yield dashboard
        assert not dashboard.faults
