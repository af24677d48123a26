"""Using a model on a file."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support import files
from tests.support.dashboard import MARKUP
from tests.support.tables import customers, stored, trained

UPLOADS = "**/datasets"


@pytest.fixture(scope="module")
def model(embedded_api):
    return trained(embedded_api, customers(300), C=1)


@pytest.fixture
def user(user, embedded_api, model):
    user.open(embedded_api, f"models/{model['id']}/data")
    return user


def choose(user, frame, name="new.csv"):
    user.choose("file", (name, frame.to_csv(index=False).encode()))


def reply_to(user, button, route):
    with user.page.expect_response(f"**/{route}") as reply:
        user.press(button)
    return reply.value.json()


@pytest.mark.parametrize("presses_again", [False, True])
def test_the_file_that_was_chosen_last_is_scored(user, presses_again):
    downloads = []
    user.page.on("download", lambda each: downloads.append(each))
    choose(user, customers(30), "first.csv")
    with user.page.expect_download() as download, user.slow(UPLOADS):
        with user.page.expect_request(UPLOADS):
            user.press("Download the answers")
        with user.page.expect_request(UPLOADS):
            choose(user, customers(40), "second.csv")
        if presses_again:
            user.field("file").dispatch_event("input")  # after which a press counts
            user.press("Download the answers")
    assert len(pd.read_csv(download.value.path())) == 40
    assert reply_to(user, "Evaluate", "evaluate")["rows"] == 40
    user.shows("40 rows")
    assert len(downloads) == 1


def test_options_that_were_set_during_the_upload_apply(user, embedded_api, model):
    frame = customers(20, seed=1).assign(**{"id, new": range(20)})
    choose(user, frame)
    user.unfold("Options")
    with user.page.expect_download() as download, user.slow(UPLOADS):
        with user.page.expect_request(UPLOADS):
            user.press("Download the answers")
        user.field("keep").fill('"id, new"')
        user.field("threshold").fill("0.05")
        user.field("explain").press("Space")
    answers = pd.read_csv(download.value.path())
    rows = {"instances": frame.to_dict("records"), "positive": "gone"}
    wanted = embedded_api.predict(model, threshold=0.05, **rows)["predictions"]
    assert answers["prediction"].tolist() == wanted != embedded_api.predict(model, **rows)["predictions"]
    assert answers["id, new"].tolist() == list(range(20)) and "contribution_3" in answers


def test_failures_double_clicks_and_a_reload_store_the_file_once(user, embedded_api):
    user.press("Evaluate")
    user.shows("Choose a file or a stored dataset")
    choose(user, customers(25), "only-once.csv")
    with user.failing(UPLOADS, status=503):
        user.press("Evaluate")
        user.shows("503")
    with user.failing("**/evaluate"):
        user.press("Evaluate")
        user.shows("does not answer")
    user.double_click("Evaluate")
    user.shows("25 rows")
    user.page.reload()
    (dataset,) = embedded_api.items("/datasets", name="only-once")
    expect(user.field("dataset_id")).to_have_value(dataset["id"])
    assert len(pd.read_csv(io.BytesIO(user.downloaded("Download the answers")))) == 25


def test_labels_that_are_spelt_otherwise_can_be_matched(user, embedded_api, model):
    frame = customers(50, seed=2)
    spellings = [
        {"gone": "GONE", "stays": [MARKUP, "__proto__"][at % 2]}[y] for at, y in enumerate(frame["y"])
    ]
    choose(user, frame.assign(y=spellings))
    user.press("Evaluate")
    expect(user.page.get_by_label("“GONE” means").locator(":checked")).to_have_text("gone")
    user.lacks("label_map")
    user.look("label-match")
    for label in (MARKUP, "__proto__"):
        user.page.get_by_label(f"“{label}” means").select_option("stays")
    user.follow("Try it")
    user.page.go_back()

    plain = stored(embedded_api, frame)
    assert (
        reply_to(user, "Evaluate", "evaluate")["confusion"]
        == embedded_api.evaluate(model, plain)["confusion"]
    )
    user.shows("50 rows")
    user.look("new-data-evaluated")
    assert reply_to(user, "Measure what matters", "importances")["items"][0]["column"] == "spend"
    expect(user.page.get_by_role("row").nth(1)).to_contain_text("spend")

    choose(user, frame)
    user.lacks("“GONE” means")
    choose(user, frame.drop(columns="y"))
    user.press("Evaluate")
    user.shows('This needs the true labels, but the dataset has no column "y"')
    user.allow("422")


def test_tags_that_are_spelt_otherwise_can_be_matched(user, embedded_api):
    def table(tag):
        return files.jsonl({"x": [row % 2 + row / 999 for row in range(20)], "y": [["a"], [tag]] * 10})

    model = embedded_api.train(
        {"dataset_id": embedded_api.upload(table("late"))["id"], "target": "y", "C": 9}
    )
    user.open(embedded_api, f"models/{model['id']}/data")
    expect(user.page.get_by_role("link", name="New data")).to_have_attribute(
        "href", f"#/models/{model['id']}/data"
    )
    user.choose("file", table("overdue"))
    assert reply_to(user, "Evaluate", "evaluate")["error_rate"] == 0.5
    user.page.get_by_label("“overdue” means").select_option("late")
    assert reply_to(user, "Evaluate", "evaluate")["error_rate"] == 0


def test_a_copy_of_a_model_is_not_praised_for_its_training_rows(user, embedded_api, model):
    bundle = embedded_api.get(f"/models/{model['id']}/export").content
    copy = embedded_api.post("/models", files={"file": ("model.riskmin", bundle)}).json()
    user.open(embedded_api, f"models/{copy['id']}/data")
    user.shows(f"Model {copy['id'][-6:]}")
    user.field("dataset_id").select_option(model["dataset_id"])
    assert reply_to(user, "Evaluate", "evaluate")["seen_rows"] is None
    user.shows("It was trained on some or all of these rows")
    user.lacks("95% intervals")


def test_drift_allows_for_chance(user):
    unchanged = customers(100, seed=3)
    choose(user, unchanged)
    assert max(each["psi"] for each in reply_to(user, "Check drift", "drift")["columns"]) > 0.1
    user.shows("No column has moved beyond chance")
    expect(user.page.get_by_role("row").nth(1)).to_contain_text("within chance")

    choose(user, unchanged.assign(spend=unchanged["spend"] + 20))
    user.lacks("No column has moved")
    user.press("Check drift")
    user.shows("1 of 3 columns has moved")
    expect(user.page.get_by_role("row").filter(has_text="moved far")).to_contain_text("spend")
    user.look("drift")
