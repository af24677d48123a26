"""The form that starts a job."""

import numpy as np
from playwright.sync_api import expect

from tests.support import files, pictures
from tests.support.dashboard import MARKUP
from tests.support.tables import customers, stored


def test_the_form_keeps_its_picks_and_shows_a_refusal_once(user, embedded_api):
    columns = {name: list(range(40)) for name in (MARKUP, "b", "c")} | {"y": ["no", "yes"] * 20}
    dataset = embedded_api.upload(files.csv(columns), name=MARKUP)
    user.open(embedded_api, f"datasets/{dataset['id']}")
    expect(user.field("model")).to_have_value("auto")
    user.look("dataset")
    user.unfold("Columns to leave out", "Options", "The model", "Rows and features")
    for name in (MARKUP, "c"):
        user.page.get_by_role("checkbox", name=name, exact=True).press("Space")
    user.field("model").select_option("linear")
    user.field("loss").select_option("hinge")
    assert "newton" not in user.field("solver").locator("option").all_inner_texts()
    for name, wrong, enter in (("weight_counts", "true", "select_option"), ("lambda", "0,5", "fill")):
        getattr(user.field(name), enter)(wrong)
        user.press("Train")
        expect(user.page.locator(f".field:has([name={name}]) [role=alert]")).to_be_visible()
        assert "`" not in user.page.get_by_role("alert").inner_text()  # which also fails if there are two
        user.look("options")
        getattr(user.field(name), enter)("")
    user.field("positive").fill("no")
    user.press("Train")
    spec = embedded_api.read(f"/jobs/{user.id('jobs')}")["spec"]
    assert (spec["ignore"], spec["lambda"], spec["positive"]) == ([MARKUP, "c"], None, "no")

    user.page.go_back()
    user.shows("2 picked")
    expect(user.field("loss")).to_have_value("hinge")
    user.press("Reset the form")
    user.page.go_forward()
    user.press("Train again with changes")
    user.field("lambda").fill("0.5")
    user.press("Train")
    assert embedded_api.read(f"/jobs/{user.id('jobs')}")["spec"] == spec | {"lambda": 0.5}
    user.allow("422")


def test_pictures(user, embedded_api):
    dataset = embedded_api.upload(("colours.zip", pictures.zipped(pictures.patches(30))), image_size="8,8")
    user.open(embedded_api, f"datasets/{dataset['id']}")
    expect(user.page.locator("figure")).to_have_count(8)
    user.look("pictures")
    user.open(embedded_api, f"models/{embedded_api.train({'dataset_id': dataset['id'], 'C': 1})['id']}/try")
    user.choose("picture", ("new.png", pictures.saved(pictures.patch_of("red", np.random.default_rng(5)))))
    user.press("Predict")
    user.shows("Prediction: red")
    expect(user.page.get_by_role("img", name="The pixels that counted most")).to_be_visible()
    user.look("picture")


def test_two_presses_at_once_start_one_job(user, embedded_api):
    dataset = stored(embedded_api, customers(60))
    user.open(embedded_api, f"datasets/{dataset['id']}")
    user.field("model").select_option("linear")
    user.page.get_by_role("button", name="Train", exact=True).evaluate("it => (it.click(), it.click())")
    user.follow("Open the model")
    assert len(embedded_api.items("/jobs", dataset_id=dataset["id"])) == 1
