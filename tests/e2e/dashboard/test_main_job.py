"""From a first file to a model in service."""

import json
import sys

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


def test_the_example_in_the_docs_leads_to_a_model(user, embedded_api):
    user.page.goto(f"{embedded_api.base_url}/docs")
    user.page.locator(".opblock-summary-control", has_text="/train").click()
    expect(user.page.locator("[data-param-name=wait] input")).to_have_value("120")
    user.page.get_by_role("button", name="Execute").click()
    expect(user.page.locator(".live-responses-table")).to_contain_text('"model_id": "model_')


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
        user.unfold("Options", "Which kind of model?")
        for family in ("Linear", "Forest"):
            page.get_by_role("checkbox", name=family, exact=True).press("Space")
        user.press("Train")
        user.shows("Candidates")
        user.follow("Open the model")
        user.shows("Why this model was chosen")
        user.shows("leave it out with “Columns to leave out”")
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
            ("Check drift", "steady"),
            ("Measure what matters", "Harm"),
        ):
            user.press(button)
            user.shows(shown)
            user.look(button.split()[0].lower())

        user.unfold("How to read it")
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
        user.look("deploy")
        user.follow("Evidence")
        assert b"<h1>" in user.downloaded("Save the report")
        page.close()
