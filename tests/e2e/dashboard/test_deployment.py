"""A model's tab "Deploy"."""

import json
import os

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import files, pictures
from tests.support.dashboard import MARKUP
from tests.support.needs import needs
from tests.support.processes import run


@pytest.fixture(scope="module")
def models(embedded_api):
    """The second lacks a column and probabilities, so it cannot take the first one's place."""
    x = np.sin(range(60))
    columns = {"it's": x.tolist(), "__proto__": np.cos(range(60)).tolist(), MARKUP: ["a", "b"] * 30}
    dataset = embedded_api.upload(files.csv(columns | {"y": np.where(x > 0, "up", "down")}))
    spec = {"dataset_id": dataset["id"], "target": "y", "C": 1}
    return embedded_api.train(spec), embedded_api.train(spec | {"ignore": [MARKUP], "loss": "hinge"})


def snippet(user, language):
    return user.page.get_by_role("group", name=language, exact=True)


def answers(user, capsys):
    """What each snippet prints, as it is copied."""
    needs("curl")
    exec(snippet(user, "Python").text_content(), {})
    reply = run(["sh", "-c", snippet(user, "curl").text_content()], env=os.environ | {"no_proxy": "*"})
    return json.loads(reply), capsys.readouterr().out


def test_snippets_call_the_alias_and_work(user, embedded_api, models, capsys):
    model, _ = models
    user.open(embedded_api, f"models/{model['id']}/deploy")
    expect(snippet(user, "curl")).to_contain_text(model["id"])
    user.field("alias").fill("deployed")
    user.page.reload()
    with user.slow("**/aliases/deployed", "PUT") as moves:
        user.double_click("Point it here")
        user.shows("Working…")
    user.shows("deployed points here")
    assert len(moves) == 1
    user.look("deploy")

    for language in ("curl", "Python"):
        expect(snippet(user, language)).to_contain_text('"deployed"')
    wanted = embedded_api.predict(model, instances=[{"it's": 0, "__proto__": 1, MARKUP: "a"}])
    reply, printed = answers(user, capsys)
    assert reply["scores"] == wanted["scores"] and wanted["predictions"][0] in printed
    user.page.get_by_label("Call it by").select_option(model["id"])
    expect(snippet(user, "Python")).to_contain_text(model["id"])
    user.follow("deployed")
    assert user.id("aliases") == "deployed"
    user.lacks("Call it from a program")
    user.page.go_back()
    expect(snippet(user, "curl")).to_contain_text('"deployed"')


def test_snippets_send_a_pictures_file(user, embedded_api, capsys, tmp_path, monkeypatch):
    patches = pictures.patches(8)
    dataset = embedded_api.upload(("patches.zip", pictures.zipped(patches)), image_size="4,4")
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1})
    name, content = patches.popitem()
    (tmp_path / "picture.jpg").write_bytes(content)
    monkeypatch.chdir(tmp_path)
    user.open(embedded_api, f"models/{model['id']}/deploy")
    reply, printed = answers(user, capsys)
    assert reply["predictions"] == [name.split("/")[-2]] and reply["predictions"][0] in printed
    user.follow("How good it is")
    user.shows("It reads pictures")


def test_an_incompatible_model_is_told_and_needs_a_second_press(user, embedded_api, models):
    old, new = models
    embedded_api.put("/aliases/guarded", json={"model_id": old["id"]}).raise_for_status()
    user.allow("409")
    user.open(embedded_api, f"models/{new['id']}/deploy")
    user.field("alias").fill("guarded")
    user.shows(f"guarded currently points to model {old['id'][-6:]}")
    user.press("Point it here")
    alert = user.page.locator("form .warning")
    for text in ("Not moved: programs that call guarded", MARKUP, "Only the old model has probabilities"):
        expect(alert).to_contain_text(text)
    assert not any(word in alert.inner_text() for word in ("`", "require_compatible", "instances"))
    assert embedded_api.read("/aliases/guarded")["model_id"] == old["id"]
    user.look("deploy-incompatible")
    user.press("Move it all the same")
    user.shows("The alias was moved")
    user.shows("guarded points here")
    assert embedded_api.read("/aliases/guarded")["model_id"] == new["id"]

    user.press("Delete")
    user.press("Delete the model")
    expect(user.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("guarded")


def test_a_bad_name_a_failing_move_and_downloads(user, embedded_api, models):
    user.allow("422")
    user.open(embedded_api, f"models/{models[0]['id']}/deploy")
    for name, cause in (("a/b", "only letters, digits"), ("model_1", 'start with "model_"')):
        user.field("alias").fill(name)
        user.press("Point it here")
        user.shows(cause)
        expect(user.field("alias")).to_be_focused()
    user.field("alias").fill("unreached")
    with user.failing("**/aliases/unreached"):
        user.press("Point it here")
        user.shows("The server does not answer")
    expect(user.field("alias")).to_have_value("unreached")
    assert all(user.downloaded(each).startswith(b"PK") for each in ("Bundle", "Weights", "Certificate"))
