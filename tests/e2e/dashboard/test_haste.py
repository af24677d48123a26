"""A user who presses twice, skips a button, or does not wait."""

from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support import files
from tests.support.tables import customers, stored, trained


@pytest.fixture(scope="module")
def models(embedded_api):
    return [trained(embedded_api, customers(60), C=each)["id"] for each in (1, 2, 3)]


def test_train_applies_the_corrections(user, embedded_api):
    columns = {"zip": [10115, 20095] * 10, "size": [3, -999, 4, 5] * 5, "y": ["no", "yes"] * 10}
    user.open(embedded_api, f"datasets/{embedded_api.upload(files.csv(columns))['id']}")
    user.page.get_by_label("Type of zip").select_option("category")
    user.unfold("Correct the header")
    user.field("missing_values").fill("-999")
    user.field("model").select_option("linear")
    user.field("positive").fill("maybe")
    before = embedded_api.items("/datasets")
    user.press("Train")
    user.shows("class is called")
    assert embedded_api.items("/datasets") == before
    user.field("positive").fill("")
    user.press("Train")
    model = embedded_api.model_of({"id": user.id("jobs")})
    assert model["inputs"][0] == {"name": "zip", "type": "category"}
    assert embedded_api.items(f"/datasets/{model['dataset_id']}/rows")[1]["size"] is None
    user.page.go_back()
    assert user.id("datasets") == model["dataset_id"]
    user.allow("422")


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


@pytest.mark.parametrize("presses_again", [False, True])
def test_the_file_that_was_chosen_last_is_scored(user, embedded_api, models, presses_again):
    held = []
    user.open(embedded_api, f"models/{models[0]}/data")
    user.page.route("**/datasets", lambda route: held.append(route), times=1)
    user.choose("file", ("first.csv", customers(30).to_csv(index=False).encode()))
    with user.page.expect_request("**/datasets"):
        user.press("Evaluate")
    user.choose("file", ("second.csv", customers(40).to_csv(index=False).encode()))
    if presses_again:
        user.press("Evaluate")
        user.shows("of 40 rows")
    held[0].continue_()
    user.shows("It is stored" if presses_again else "of 40 rows")
    user.lacks("of 30 rows")
    assert len(user.downloaded("Download the answers").splitlines()) == 41


def test_two_presses_at_once_start_one_job(user, embedded_api):
    dataset = stored(embedded_api, customers(60))
    user.open(embedded_api, f"datasets/{dataset['id']}")
    user.field("model").select_option("linear")
    user.page.get_by_role("button", name="Train", exact=True).evaluate("it => (it.click(), it.click())")
    user.follow("Open the model")
    assert len(embedded_api.items("/jobs", dataset_id=dataset["id"])) == 1
