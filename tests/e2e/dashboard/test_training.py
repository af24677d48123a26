"""The form that starts a job."""

import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support import files, pictures
from tests.support.dashboard import MARKUP
from tests.support.tables import customers, stored

AGAIN = """async (spec) => {
  const { trainAgain } = await importModule("training/spec.js");
  trainAgain(JSON.parse(spec), await (await fetch("capabilities")).json());
}"""


@pytest.fixture(scope="module")
def table(embedded_api):
    frame = customers(400).assign(shop=[f"s{row % 40}" for row in range(400)], week=np.arange(400) // 10)
    frame = frame.assign(note=[f"a few words on case {row}" for row in range(400)])
    return stored(
        embedded_api, frame[["spend", "plan", "shop", "week", "note", "y"]], types='{"note": "text"}'
    )


def control(user, label):
    return user.page.get_by_label(label, exact=True).and_(user.page.locator(":not([type=checkbox])"))


def fill(user, values):
    """By the words that are displayed."""
    for label, text in values.items():
        is_list = control(user, label).evaluate("it => Boolean(it.options)")
        control(user, label).select_option(label=text) if is_list else control(user, label).fill(text)


def submitted(user, api):
    """The spec of the job that Train starts, which is not left to run."""
    user.press("Train")
    return api.post(f"/jobs/{user.id('jobs')}/cancel").json()["spec"]


def test_recall_weights_and_a_search_need_no_json(user, embedded_api, table):
    user.open(embedded_api, f"datasets/{table['id']}")
    user.shows("It has 2 classes")
    expect(user.page.locator(".training :is(input, select, button):visible")).to_have_count(2)
    user.look("dataset")
    user.unfold("Options", "Which columns", "Which mistakes", "How are rows", "Which kind", "Try several")
    user.page.get_by_role("checkbox", name="note").first.press("Space")
    control(user, "Class of interest").select_option("gone")
    fill(user, {"How to answer": "Reach a recall", "Class weights": "Use my weights"})
    control(user, "Weight").first.fill("3")
    fill(user, {"Group column": "shop", "Model": "Linear"})
    user.page.get_by_role("checkbox", name="C", exact=True).press("Space")
    fill(user, {"C: values to try": "0.1, 10"})
    user.look("options")
    user.press("Train")
    model = embedded_api.model_of(job := embedded_api.read(f"/jobs/{user.id('jobs')}"))
    assert job["spec"]["threshold"]["recall"] == 0.9 and job["spec"]["search"] == {"C": [0.1, 10]}
    assert model["spec"]["class_weight"] == {"gone": 3, "stays": 1}
    assert (model["positive"], model["split"]["column"]) == ("gone", "shop")
    assert model["validation"]["recall"][model["classes"].index("gone")] >= 0.85

    user.page.go_back()
    expect(control(user, "Recall, in %")).to_have_value("90")
    user.press("Reset the options")
    user.lacks(" set)")
    user.page.go_forward()
    user.press("Train again with changes")
    assert submitted(user, embedded_api) == job["spec"]


def test_a_refusal_is_beside_its_control_and_in_its_words(user, embedded_api, table):
    user.open(embedded_api, f"datasets/{table['id']}")
    user.unfold("Options", "Must anything", "Which kind")
    fill(user, {"Model": "Linear"})
    user.unfold("How is it fitted")
    fill(user, {"Loss": "Hinge (SVM)", "Guarantee": "A lowest recall"})
    assert "newton" not in control(user, "Solver").locator("option").all_inner_texts()
    user.allow("422")
    for text, label, words in (
        ("99,9", "Lowest recall, in %", "with a point"),
        ("100", "Lowest recall, in %", "at most 99.9999"),
        ("99.9", "Guarantee", "set aside a larger share."),
    ):
        fill(user, {"Lowest recall, in %": text})
        user.unfold("Options")  # which folds it away
        user.press("Train")
        expect(control(user, label)).to_be_focused()
        expect(user.page.locator(".field", has=control(user, label)).get_by_role("alert")).to_contain_text(
            words
        )
        expect(user.page.get_by_role("alert")).to_have_count(1)
    user.look("refusal")

    fill(user, {"Guarantee": "None"})
    user.unfold("Try several")
    user.page.get_by_role("checkbox", name="Momentum").press("Space")
    fill(user, {"Momentum: values to try": "0.5"})
    user.press("Train")
    search = user.page.get_by_role("group", name="Settings to vary")
    expect(search.get_by_role("alert")).to_contain_text("Search, with “Momentum” 0.5")


def test_what_does_not_apply_is_hidden_and_not_sent(user, embedded_api, table):
    user.open(embedded_api, f"datasets/{table['id']}")
    user.unfold("Options", "Which mistakes", "Which kind")
    fill(user, {"Model": "Boosting", "Rounds": "7", "How to answer": "Reach a precision"})
    user.press("Add a column")
    expect(control(user, "Column")).to_be_focused()
    fill(user, {"Column": "spend", "As it rises": "“gone” gets likelier"})
    user.look("monotone")
    fill(user, {"Column to predict": "plan"})
    user.shows("It has 3 classes")
    user.lacks("monotone")
    spec = submitted(user, embedded_api)
    assert (spec["threshold"], spec["boosting"]["monotone"], spec["boosting"]["rounds"]) == (None, None, 7)

    user.page.go_back()
    fill(user, {"Column to predict": "y"})
    spec = submitted(user, embedded_api)
    assert (spec["threshold"]["precision"], spec["boosting"]["monotone"]) == (0.9, {"spend": -1})


def test_a_column_of_tags_as_the_target(user, embedded_api):
    dataset = embedded_api.upload(files.csv({"x": list(range(40)), "y": ["a|b", "b", "c|a", "c"] * 10}))
    user.open(embedded_api, f"datasets/{dataset['id']}")
    user.unfold("Options", "Which kind")
    fill(user, {"Model": "Forest"})
    user.page.get_by_role("checkbox", name="A cell may list several tags").press("Space")
    expect(control(user, "Type of y")).to_have_value("tags")
    assert control(user, "Model").locator("option").all_inner_texts() == [
        "Linear",
        "Kernel",
        "Automatic (auto)",
    ]
    user.lacks("guaranteed")
    fill(user, {"Model": "Linear"})
    user.press("Train")
    model = embedded_api.model_of({"id": user.id("jobs")})
    assert model["tags"] and model["classes"] == ["a", "b", "c"]


STORED = [
    {"costs": {"gone": {"stays": 50, "gone": -1.5}}, "guarantee": {"sets": 0.57, "fraction": 0.07}, "C": 1},
    {"penalty": "none", "reference": {"plan": "b"}, "metadata": {"__proto__": MARKUP, "a.b": ""}, "seed": 3},
    {
        "model": "additive",
        "additive": {"pairs": [["spend", "plan"]], "monotone": {"week": -1}},
        "use": ["shop"],
    },
    {"model": "mlp", "mlp": {"members": 2}, "search": {"mlp.hidden": [[8], [4, 4]], "solver": ["adam"]}},
    {"loss": "hinge", "C": 1, "threshold": -0.5, "positive": "stays"},
    {"model": "kernel", "kernel": {"landmarks": 9}, "loss": "logistic", "text": {"characters": [2, 3]}},
    {
        "search": {"class_weight": [None, "balanced", {"gone": 2}], "intercept": [True, False]},
        "threshold": 0.3,
        "positive": "gone",
    },
    {
        "model": "auto",
        "auto": {"families": ["linear", "forest"], "blend": False},
        "encoder": "none",
        "validation": None,
        "text": {},
    },
    {
        "model": "forest",
        "validation": {"time": "week", "fraction": 0.3},
        "class_weight": "balanced",
        "name": "é",
    },
]


def test_train_again_loses_nothing(user, embedded_api, table):
    user.open(embedded_api)
    for own in STORED:
        job = embedded_api.submit({"dataset_id": table["id"], "target": "y", "validation": {}} | own)
        embedded_api.post(f"/jobs/{job['id']}/cancel")
        user.page.evaluate(AGAIN, json.dumps(job["spec"]))
        user.shows("It has 2 classes")
        assert not any(mark in user.page.locator(".training").inner_text() for mark in "{[")
        assert submitted(user, embedded_api) == job["spec"]


@pytest.fixture(scope="module")
def labelled(embedded_api):
    """Every target follows `x`. As numbers 2 comes before 10, and as categories after it."""
    random = np.random.default_rng(0)
    x = random.normal(size=300).round(2)
    noisy = x + random.normal(size=300) / 2
    columns = {"x": x, "grade": np.digitize(noisy, [-0.5, 0.5]), "sold": noisy > 0}
    return stored(embedded_api, pd.DataFrame(columns | {"size": np.where(noisy > 0, 10, 2)}))


def open_options(user, api, dataset, target, classes):
    user.open(api, f"datasets/{dataset['id']}")
    user.unfold("Options", "Which kind", "Which columns", "Which mistakes", "Must anything")
    fill(user, {"Column to predict": target, "Model": "Linear"})
    user.shows(f"It has {classes} classes")
    for name in {"grade", "sold", "size"} - {target}:
        user.page.get_by_role("checkbox", name=name, exact=True).press("Space")


def trained(user, api):
    user.press("Train")
    return api.model_of({"id": user.id("jobs")})


def answers(api, model, *values):
    return api.predict(model, instances=[{"x": value} for value in values])["predictions"]


@pytest.mark.parametrize("target, classes, dearest", [("grade", 3, 0), ("sold", 2, False)])
def test_a_costly_class_is_answered_more_and_a_stated_strength_is_judged(
    user, embedded_api, labelled, target, classes, dearest
):
    open_options(user, embedded_api, labelled, target, classes)
    user.unfold("How is it fitted")
    fill(user, {"How to answer": "Minimise my costs", "Strength of the penalty": "C", "C": "1"})
    expect(control(user, "Cost")).to_have_count(classes * (classes - 1))
    for line in range(classes - 1):  # those of the first class
        control(user, "Cost").nth(line).fill("200")
    model = trained(user, embedded_api)
    assert answers(embedded_api, model, 0.3) == [dearest]
    assert model["validation"]["rows"] == 300


def test_a_monotone_column_acts_as_it_was_worded(user, embedded_api, labelled):
    def rise_of(label, model):
        reply = embedded_api.predict(model, instances=[{"x": -2}, {"x": 2}])
        low, high = (row[model["classes"].index(label)] for row in reply["probabilities"])
        return high - low

    open_options(user, embedded_api, labelled, "size", 2)
    fill(user, {"Model": "Additive"})
    control(user, "Class of interest").select_option("2")
    user.page.get_by_role("group", name="monotone").get_by_role("button").press("Enter")
    fill(user, {"Column": "x", "As it rises": "“10” gets likelier"})
    model = trained(user, embedded_api)
    assert model["positive"] == 2 and rise_of(10, model) > 0.8

    user.page.go_back()
    control(user, "Type of size").select_option("category")
    user.press("Train")
    user.shows("The classes have changed")
    fill(user, {"As it rises": "“10” gets likelier"})
    assert rise_of("10", trained(user, embedded_api)) > 0.8


def test_the_form_works_without_the_classes(user, embedded_api, table):
    with user.failing("**/labels?*", status=500):
        user.open(embedded_api, f"datasets/{table['id']}")
        user.unfold("Options", "Which mistakes")
        fill(user, {"Class of interest": "stays"})
        assert submitted(user, embedded_api)["positive"] == "stays"


def test_pictures(user, embedded_api):
    dataset = embedded_api.upload(("colours.zip", pictures.zipped(pictures.patches(30))), image_size="8,8")
    user.open(embedded_api, f"datasets/{dataset['id']}")
    expect(user.page.locator("figure")).to_have_count(8)
    user.unfold("Options", "How are values")
    expect(control(user, "Encoder").locator("option")).to_contain_text(["Try those", "dinov2", "None"])
    user.look("pictures")
    user.page.get_by_role("checkbox", name="Treat each row").press("Space")
    expect(control(user, "Height and width")).to_have_attribute("placeholder", "8 8 3")
    spec = submitted(user, embedded_api)
    assert spec["image"] and spec["target"] is None


def test_a_network_for_pictures_asks_a_table_for_their_size(user, embedded_api, table):
    user.open(embedded_api, f"datasets/{table['id']}")
    user.unfold("Options", "Which kind", "How are values")
    user.lacks("Height and width")
    fill(user, {"Model": "Convolutional network (cnn)"})
    expect(control(user, "Height and width")).to_be_visible()


def test_a_lost_answer_and_many_presses_start_one_job(user, embedded_api):
    dataset = stored(embedded_api, customers(60))
    user.open(embedded_api, f"datasets/{dataset['id']}")
    user.allow("ERR_FAILED")
    user.page.route("**/train", lambda route: (route.fetch(), route.abort()), times=1)
    user.press("Train")
    user.shows("does not answer")
    with user.slow("**/train"):
        user.double_click("Train")
        user.shows("Working")
        user.press("Train")
    embedded_api.post(f"/jobs/{user.id('jobs')}/cancel")
    assert len(embedded_api.items("/jobs", dataset_id=dataset["id"])) == 1


def test_a_setting_that_the_page_does_not_know_gets_a_control(user, embedded_api, table):
    capabilities = embedded_api.read("/capabilities")
    capabilities["spec"]["properties"]["forest"]["anyOf"][0]["properties"]["leaf_bonus"] = {"type": "number"}
    user.page.route("**/capabilities", lambda route: route.fulfill(json=capabilities))
    user.open(embedded_api, f"datasets/{table['id']}")
    user.unfold("Options", "Which kind")
    fill(user, {"Model": "Forest", "leaf bonus": "1.5"})
    with user.failing("**/train"), user.page.expect_request("**/train") as sent:
        user.press("Train")
        user.shows("does not answer")
    assert sent.value.post_data_json["forest"] == {"leaf_bonus": 1.5}
