"""An alias's page."""

from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support.tables import customers, trained


@pytest.fixture(scope="module")
def models(embedded_api):
    return [trained(embedded_api, customers(60), C=each)["id"] for each in (1, 2, 3)]


def test_roll_back_undoes_only_the_model_that_is_shown(user, embedded_api, models):
    path = f"/aliases/{uuid4().hex}"
    for id in models:
        embedded_api.put(path, json={"model_id": id})
    user.open(embedded_api, path[1:])
    rows, button = user.page.locator("tbody tr"), user.page.get_by_role("button", name="Roll back")
    button.click()
    expect(rows).to_have_count(4)
    user.lacks("Working…")
    button.hover()
    user.page.mouse.down(click_count=2)  # a double click's second half, on a server that was quicker
    user.page.mouse.up(click_count=2)
    user.lacks("Working…")
    assert embedded_api.read(path)["model_id"] == models[1]

    user.page.route("**/history", lambda route: None)
    embedded_api.put(path, json={"model_id": models[2]})
    user.press("Roll back")
    user.shows("not to the model to be undone")
    assert embedded_api.read(path)["model_id"] == models[2]
    user.allow("409")
