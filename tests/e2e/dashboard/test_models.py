"""Judging a model, and using it."""

import json
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.conftest import new_setup
from tests.support import files
from tests.support.dashboard import MARKUP
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.server import environment, serve

TABLE = {
    MARKUP: [row % 2 + row / 99 for row in range(60)],
    "it's": ["a", MARKUP, MARKUP, "a"] * 15,
    "y": [MARKUP, "=1+1"] * 30,
}


def test_the_whole_job_on_redis_and_postgresql_with_keys(user, tmp_path, request):
    needs("curl")
    file, page = (f"{MARKUP}.csv", files.csv(TABLE)[1]), user.page
    with (
        new_setup("redis+postgres", request) as settings,
        serve(tmp_path, settings | {"RISKMIN_API_KEYS": "right,second"}) as api,
    ):
        user.open(api)
        for key, shown in (("wrong", "not known"), ("right", "Nothing is uploaded yet")):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            user.shows(shown)
            user.look(f"key-{key}")
        user.allow("401")
        user.choose("file", file)
        user.press("Upload")
        user.unfold("Options", "The model")
        user.field("auto.families").fill("linear, forest")
        user.press("Train")
        user.shows("What was tried")
        user.follow("Open the model")
        user.shows("Leaderboard")
        expect(page.locator(".bars td").first).to_have_text(MARKUP)
        user.look("best")
        model = user.id("models")

        user.follow("Try it")
        assert page.locator("datalist option").first.evaluate("option => option.value") == MARKUP
        page.get_by_label(MARKUP).fill("1.4")
        user.press("Predict")
        user.shows("Prediction: =1+1")
        user.shows("Contribution")
        user.look("prediction")

        user.follow("New data")
        user.choose("file", file)
        answers = user.downloaded("Download the answers").decode().splitlines()
        assert len(answers) == 61 and answers[2].startswith('"\'=1+1"')
        for button, shown in (
            ("Evaluate", "of 60 rows"),
            ("Check drift", "calm"),
            ("Measure what matters", "Harm"),
        ):
            user.press(button)
            user.shows(shown)
            user.look(button.split()[0].lower())

        user.unfold("Options")
        user.field("missing_values").fill("a")
        user.press("Check drift")
        expect(page.get_by_role("row", name="it's")).to_contain_text("50.0%")

        user.follow("Key")
        page.get_by_label("API key").fill("second")
        with page.expect_request(lambda sent: sent.headers.get("authorization") == "Bearer second"):
            page.keyboard.press("Enter")
            user.open(api, f"models/{model}/deploy")
        assert user.downloaded("Bundle").startswith(b"PK") and b"probabilities" in user.downloaded("ONNX")
        shell = environment({"no_proxy": "127.0.0.1", "RISKMIN_API_KEY": "right"})
        curl, python = page.locator("pre").all_inner_texts()
        assert json.loads(run(["bash", "-c", curl], env=shell))["predictions"] == [MARKUP]
        assert MARKUP in run([sys.executable, "-c", python], env=shell)
        assert b"<h1>" in user.downloaded("Save its report")
        user.look("deploy")
        page.close()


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


@pytest.mark.parametrize(
    ("dialect", "row"),
    [
        ({"delimiter": " "}, '1.5  "Bonn, ""old""" NA'),
        ({}, 'no,1.5,"Bonn, ""old""",NA'),
        ({"delimiter": ";", "decimal": ","}, '1,5;"Bonn, ""old""";NA'),
        ({"delimiter": ";", "decimal": ","}, 'no\t1,5\tBonn, "old"\t\r\n'),
    ],
)
def test_a_pasted_row_is_read_as_the_file_was(user, embedded_api, dialect, row):
    towns = ['Bonn, "old"', "Ulm", "Ulm"] * 6
    table = {"y": ["no", "yes"] * 9, "a": [1.25, 9.5] * 9, "town": towns, "b": [3, 4, 5] * 6}
    dataset = embedded_api.upload(files.csv(table, **dialect), **dialect)
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "C": 1})
    user.open(embedded_api, f"models/{model['id']}/try")
    user.page.get_by_label("Paste a row").fill("1,2\n3,4")
    user.shows("more than one line")
    user.page.get_by_label("Paste a row").fill(row)
    with user.page.expect_response("**/predict") as reply:
        user.press("Predict")
    assert (
        reply.value.json()["scores"]
        == embedded_api.predict(model, instances=[[1.5, towns[0], None]])["scores"]
    )
    user.shows("Prediction: no")
    user.field("a").fill("much")
    user.lacks("Prediction:")
    user.press("Predict")
    expect(user.page.locator(".field:has([name=a]) [role=alert]")).to_contain_text('"much"')
    user.allow("422")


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
