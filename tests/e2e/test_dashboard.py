"""The dashboard, in Chromium. With RISKMIN_SCREENSHOTS set to a folder, each page is saved there."""

import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import backends, files
from tests.support.main_job import endless
from tests.support.processes import run, wait_until
from tests.support.server import environment, serve, serve_without_worker

MARKUP = "<img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PAINTED = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((red, at) => at % 4 == 0 && red == 0x1f && data[at + 2] == 0xbf) }"""
# A chart takes its new width in the frame after the window does.
TWO_FRAMES = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
PASTE = """(input, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text", text);
    input.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true})) }"""


@pytest.fixture(scope="module")
def browser():
    chromium = backends.program("chromium")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """With storage of its own, so that no key is remembered from another test."""
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.faults = []
        page.on("console", lambda message: message.type == "error" and page.faults.append(message.text))
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: page.faults.append(str(fault)))
        yield page


def look(page, name):
    for width in (375, 1200):
        page.set_viewport_size({"width": width, "height": 640})
        page.evaluate(TWO_FRAMES)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("RISKMIN_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)


@pytest.fixture
def empty_api(tmp_path):
    with serve(tmp_path) as api:
        yield api


def test_from_an_empty_server_to_a_prediction(page, empty_api):
    assert "default-src 'self'" in page.goto(str(empty_api.base_url)).headers["content-security-policy"]
    expect(page.get_by_text("Nothing is uploaded yet")).to_be_visible()
    look(page, "empty")
    page.get_by_role("button", name="Train on the example").press("Enter")
    page.get_by_role("link", name="Open the model").click()
    expect(page.get_by_text("Held-out error against λ")).to_be_visible()
    look(page, "model")

    page.get_by_role("link", name="Datasets").click()
    columns = {
        MARKUP: [row % 2 + row / 99 for row in range(40)],
        "it's": ["a", "b", "b", "a"] * 10,
        "y": ["no", "=1+1"] * 20,
    }
    upload = {"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": files.csv(columns)[1]}
    page.locator("[name=file]").set_input_files(upload)
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    page.get_by_text("Options").click()
    page.locator("[name=loss]").select_option("hinge")
    assert "newton" not in page.locator("[name=solver] option").all_inner_texts()
    look(page, "dataset")
    page.get_by_role("button", name="Train", exact=True).click()
    page.get_by_role("link", name="Open the model").click()
    page.reload()
    page.get_by_label(MARKUP).fill("1.2")
    page.get_by_label("it's").fill("a")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_text("Prediction: =1+1")).to_be_visible()
    look(page, "prediction")
    reply = run(["bash", "-c", page.locator("pre").inner_text()], env=environment({"no_proxy": "127.0.0.1"}))
    assert json.loads(reply)["predictions"] == ["=1+1"]
    assert not page.locator("img").count() and not page.faults


def test_the_best_model_is_found_and_shows_what_was_tried(page, embedded_api):
    dataset = embedded_api.upload(files.table(x=range(40), y=[row // 20 for row in range(40)]))
    page.goto(f"{embedded_api.base_url}/#/datasets/{dataset['id']}")
    page.get_by_text("Options").click()
    page.locator("[name=model]").select_option("auto")
    page.get_by_label("auto.families").fill("linear")
    page.get_by_label("auto.blend").fill("false")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.get_by_role("cell", name="linear, robust scale")).to_be_visible(timeout=120_000)
    page.get_by_role("link", name="Open the model").click()
    expect(page.get_by_role("heading", name="Leaderboard")).to_be_visible()
    expect(page.get_by_role("cell", name="100.0%")).to_be_visible()
    look(page, "leaderboard")


def test_a_row_is_read_as_it_was_meant_or_refused(page, embedded_api):
    def opened(content, **spec):
        model = embedded_api.train({"dataset_id": embedded_api.upload(content)["id"], "C": 1} | spec)
        page.goto(f"{embedded_api.base_url}/#/models/{model['id']}")
        expect(page.locator("pre")).to_contain_text(model["id"])
        return page.locator("input").first

    first = opened(files.csv({"y": [0, 1] * 9, "a": [1, 9] * 9, "b": [3, 4, 5] * 6}), target="y")
    first.evaluate(PASTE, "0\t35\t0.9\r\n")
    expect(page.locator("pre")).to_contain_text('{"a":35,"b":0.9}')
    first.fill("70,5")
    page.get_by_role("button", name="Predict").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text('"70,5" is not a finite number')
    expect(page.get_by_role("button", name="Predict")).to_be_focused()
    first.fill("70.5")
    expect(page.get_by_role("alert")).to_have_count(0)

    opened(("rows.svm", b"1 1:2\n-1 3:2\n" * 9)).fill("1 3:2.5")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_text("Prediction: -1")).to_be_visible()


def test_a_coefficient_of_a_pair_of_classes_names_both(page, embedded_api):
    dataset = embedded_api.upload(files.table(size=list(range(9)), y=[*"aaabbbccc"]))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "multiclass": "ovo", "C": 1})
    page.goto(f"{embedded_api.base_url}/#/models/{model['id']}")
    for pair in ("b against a", "c against a", "c against b"):
        expect(page.get_by_role("cell", name=f"size → {pair}")).to_be_visible()


def test_live_curves_comparing_and_cancelling(page, embedded_api):
    spec = {"dataset_id": "example", "target": "diagnosis", "lambda": 1e-3}
    done = [embedded_api.train(spec | {"solver": solver})["job_id"] for solver in ("nesterov", "saga")]
    running = embedded_api.submit(endless(embedded_api))
    page.goto(f"{embedded_api.base_url}/#/jobs/{running['id']}")
    expect(page.get_by_text("duality gap")).to_be_visible()
    for index in (0, 1):
        wait_until(lambda index=index: page.locator("canvas").nth(index).evaluate(PAINTED), "a curve")
    look(page, "running")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".status")).to_have_text("cancelled")

    page.get_by_role("link", name="Jobs").click()
    for id in done:
        page.locator(f"[value={id}]").check()
    look(page, "jobs")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("link", name="Open the model")).to_have_count(2)
    look(page, "comparison")
    page.goto(f"{embedded_api.base_url}/#/jobs/{done[0]}")
    expect(page.get_by_role("link", name="Open the model")).to_have_count(1)
    look(page, "job")
    page.get_by_role("link", name="Models").click()
    expect(page.get_by_text("Duality gap", exact=True)).to_be_visible()
    look(page, "models")
    assert not page.faults


def test_a_key_is_asked_for(page, tmp_path):
    with serve_without_worker(tmp_path, {"RISKMIN_API_KEYS": "right"}) as api:
        page.goto(f"{api.base_url}/#/models/absent")
        for key, shown in (("wrong", "not known"), ("right", "There is no model")):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text(shown)
            look(page, f"key-{key}")
