"""A model's page."""

import numpy as np
from playwright.sync_api import expect

from tests.support import files
from tests.support.dashboard import MARKUP


def test_a_chosen_threshold_stays_with_a_rare_first_label(user, embedded_api):
    dataset = embedded_api.upload(files.table(x=np.sin(range(60)), y=["fraud", "ok", "ok"] * 20))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "C": 1, "validation": {}})
    user.open(embedded_api, f"models/{model['id']}")
    user.page.get_by_label("Threshold").press("Home")
    user.press("Train again with this threshold")
    user.press("Train")
    user.follow("Open the model")
    user.shows("Reliability")
    second = embedded_api.read(f"/models/{user.id('models')}")
    assert second["positive"] == "fraud" and second["threshold"] is not None


def test_from_the_example_to_a_threshold_an_alias_and_deleting(user, embedded_api):
    user.open(embedded_api)
    user.press("Train on the example")
    user.follow("Open the model")
    for text in ("Clearly better than guessing", "Held-out error against λ", "ROC", "Reliability", "radius"):
        user.shows(text)
    model = embedded_api.read(f"/models/{user.id('models')}")
    figure = user.page.locator(".figures div", has_text="missed").locator("dd")
    expect(figure).to_have_text(str(model["validation"]["confusion"][1][0]))
    user.look("model")
    user.page.get_by_label("Threshold").press("Home")
    expect(figure).to_have_text("0")
    user.press("Train again with this threshold")
    user.press("Train")
    user.follow("Open the model")
    user.shows("More mistakes than guessing")
    second = user.id("models")

    for id in (model["id"], second):
        user.open(embedded_api, f"models/{id}/deploy")
        user.shows(f"Model {id[-6:]}")
        user.field("alias").fill("dashboard")
        user.press("Point it here")
        user.shows("dashboard points here")
    assert all(user.downloaded(each).startswith(b"PK") for each in ("Weights", "Certificate"))
    bundle = user.downloaded("Bundle")
    user.follow("dashboard")
    user.press("Roll back")
    expect(user.page.locator("tbody tr")).to_have_count(3)
    user.look("alias")
    user.follow("Aliases")
    expect(user.page.get_by_role("row", name="dashboard")).to_contain_text(model["id"][-6:])
    user.look("aliases")
    assert embedded_api.read("/aliases/dashboard")["model_id"] == model["id"]
    user.open(embedded_api, f"models/{second}")
    user.shows("Its job")
    user.press("Delete")
    user.press("Delete the model")
    user.choose("file", ("model.riskmin", bundle))
    user.press("Import")
    user.shows("its bundle's claims")
    assert embedded_api.get(f"/models/{second}").status_code == 404


def test_a_matrix_of_many_classes(user, embedded_api):
    labels = np.arange(150) % 15
    dataset = embedded_api.upload(
        files.npz(X=np.eye(15)[labels] * np.linspace(0.9, 1.1, 150)[:, None], y=labels)
    )
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1, "multiclass": "ovo", "validation": {}})
    user.open(embedded_api, f"models/{model['id']}")
    user.shows("1–10 of 15")  # noqa: RUF001
    user.shows(" against ")
    user.look("classes")
    user.follow("Try it")
    user.field("row").fill("1 7:1")
    user.press("Predict")
    user.shows("Prediction: 7")


def test_a_model_of_tags(user, embedded_api):
    columns = {"x": [row % 3 + row / 999 for row in range(60)], "y": ["", MARKUP, f"{MARKUP}|late"] * 20}
    user.open(embedded_api, f"datasets/{embedded_api.upload(files.csv(columns))['id']}")
    user.page.get_by_label("Type of y").select_option("tags")
    user.field("model").select_option("linear")
    user.press("Train")
    user.follow("Open the model")
    for text in ("micro F1", "Mistakes by tag", "A tag is given", "x → late"):
        user.shows(text)
    user.look("tags")
    user.follow("Try it")
    for value, answer in (("0", "no tags"), ("2", f"{MARKUP}, late")):
        user.field("x").fill(value)
        user.press("Predict")
        user.shows(f"Prediction: {answer}")
    user.shows("Contribution")
    user.look("tags-prediction")
    user.follow("New data")
    user.choose("file", files.csv(columns))
    user.press("Evaluate")
    user.shows("Mistakes by tag")
