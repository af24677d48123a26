"""Trying a model on one row."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import files, pictures
from tests.support.dashboard import MARKUP
from tests.support.tables import customers, stored

TOWN = 'Bonn, "old"'


@pytest.fixture(scope="module")
def try_out(embedded_api):
    """Trains on the customers, opens the model's page, and gives the model."""
    dataset = stored(embedded_api, customers(600))

    def opened(user, **spec):
        model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "C": 1} | spec)
        user.open(embedded_api, f"models/{model['id']}/try")
        return model

    return opened


def predicted(user, pasted=None):
    if pasted is not None:
        user.page.get_by_label("Paste a row").fill(pasted)
    with user.page.expect_response(
        lambda it: it.url.endswith("/predict") and "top_k" in it.request.post_data
    ) as reply:
        user.press("Predict")
    return reply.value.json()


def spend_for(api, model, probability):
    """At which a customer is about so likely to be gone."""
    spends = np.arange(20, 100, 0.25).tolist()
    reply = api.predict(model, instances=[[spend, "a", 0.5] for spend in spends])
    return spends[np.abs(np.array(reply["probabilities"])[:, 0] - probability).argmin()]


def imported(api, model):
    bundle = api.get(f"/models/{model['id']}/export").content
    assert api.delete(f"/datasets/{model['dataset_id']}").is_success
    return api.post("/models", files={"file": ("model.zip", bundle)}).json()


@pytest.mark.parametrize(
    ("dialect", "rows"),
    [
        ({"delimiter": " "}, ['1.5  "Bonn, ""old""" NA']),
        ({}, ['no,7,1.5,"Bonn, ""old""",NA', '7,1.5,"Bonn, ""old""",']),
        ({"delimiter": ";", "decimal": ","}, ['1,5;"Bonn, ""old""";NA', f"no\t7\t1,5\t{TOWN}\t\r\n"]),
    ],
)
def test_a_pasted_row_is_read_as_the_file_was_even_by_an_imported_model(user, embedded_api, dialect, rows):
    table = {"y": ["no", "yes"] * 9, "id": range(18), "a": [1.25, 9.5] * 9}
    table |= {"town": [TOWN, "Ulm", "Ulm"] * 6, "b": [3, 4, 5] * 6}
    dataset = embedded_api.upload(files.csv(table, **dialect), **dialect)
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "ignore": ["id"], "C": 1})
    wanted = embedded_api.predict(model, instances=[[1.5, TOWN, None]])["scores"]

    def check(model):
        user.open(embedded_api, f"models/{model['id']}/try")
        expect(user.page.get_by_label("town", exact=True)).to_be_empty()
        for row in rows:
            assert predicted(user, row)["scores"] == wanted
            user.shows("Prediction: no")

    check(model)
    check(imported(embedded_api, model))


def test_awkward_columns_refusals_and_a_reload(user, embedded_api):
    names = ["__proto__", "querySelectorAll", MARKUP]
    table = {name: [1.25, 9.5] * 6 for name in names} | {"v": [[1, 2], [3, 5]] * 6, "y": [0, 1] * 6}
    model = embedded_api.train(
        {"dataset_id": embedded_api.upload(files.jsonl(table))["id"], "target": "y", "C": 1}
    )
    user.open(embedded_api, f"models/{model['id']}/try")
    user.page.get_by_label("Paste a row").fill("1,2\n3,4")
    user.shows("more than one line")
    user.press("Fill in the first training row")
    field, vector = (user.page.get_by_label(name, exact=True) for name in ("querySelectorAll", "v"))
    expect(vector).to_have_value("1, 2")
    vector.fill("4, NA")
    field.fill("much")
    user.press("Predict")
    expect(field).to_be_focused()
    expect(user.page.get_by_role("alert")).to_contain_text('"much"')
    user.lacks("instances")
    field.fill("3")
    user.page.reload()
    with user.failing("**/predict"):
        user.press("Predict")
        user.shows("does not answer")
    wanted = embedded_api.predict(model, instances=[[1.25, 3, 1.25, [4, None]]])
    assert predicted(user)["scores"] == wanted["scores"]
    user.shows("Contribution")
    user.look("trial")

    field.fill("4")
    user.lacks("Prediction:")
    with user.slow("**/predict"):
        user.press("Predict")
        user.shows("Working…")
        field.fill("5")
    user.lacks("Working…")
    user.lacks("Prediction:")
    user.allow("422")


def test_a_threshold_is_shown(user, embedded_api, try_out):
    model = try_out(user, threshold={"recall": 0.9})
    spend = spend_for(embedded_api, model, (model["threshold"] + 0.5) / 2)
    gone = predicted(user, f"{spend},a,0.5")["probabilities"][0][0]
    user.shows(f"Prediction: gone, with probability {gone:.1%}")
    user.shows("“stays” is likelier, but a threshold decides")
    user.shows(f"threshold of {model['threshold']:.1%}, and here it is {gone:.1%}")
    user.shows("The model aims at 90% recall.")
    predicted(user, "20,a,0.5")
    user.shows("Prediction: stays")
    user.lacks("is likelier")


def test_a_threshold_on_scores_is_shown(user, try_out):
    try_out(user, loss="hinge", threshold=-50.0, positive="gone")
    ((score,),) = predicted(user, "31,a,0.5")["scores"]
    user.shows(f"“gone” when its score is above the threshold of -50, and here it is {-score:.3g}")


def test_costs_are_shown(user, embedded_api, try_out):
    model = try_out(user, costs={"gone": {"stays": 20}})
    assert predicted(user, f"{spend_for(embedded_api, model, 0.2)},a,0.5")["predictions"] == ["gone"]
    user.shows("“stays” is likelier, but costs decide")
    user.shows("Answering “stays” for “gone” costs 20.")


def test_an_unsure_answer_says_how_sure_it_had_to_be(user, embedded_api, try_out):
    model = try_out(user, guarantee={"error_rate": 0.12})
    reply = predicted(user, f"{spend_for(embedded_api, model, 0.48)},a,0.5")
    user.shows("Prediction: none, as the model is unsure")
    user.shows(
        f"at least {model['guarantee']['cutoff']:.1%}. Here “stays” has {reply['probabilities'][0][1]:.1%}"
    )


def test_a_set_of_classes_is_shown(user, embedded_api, try_out):
    model = try_out(user, guarantee={"sets": 0.97})
    predicted(user, f"{spend_for(embedded_api, model, 0.5)},a,0.5")
    user.shows("Its set of plausible classes: gone, stays.")
    predicted(user, "20,a,0.5")
    user.shows("Its set of plausible classes: stays.")


def test_tags_and_their_threshold_are_shown(user, embedded_api):
    table = {"x": [row % 3 + row / 999 for row in range(30)], "y": [[], [MARKUP], [MARKUP, "late"]] * 10}
    spec = {"target": "y", "C": 9, "threshold": 0.4}
    model = embedded_api.train({"dataset_id": embedded_api.upload(files.jsonl(table))["id"]} | spec)
    user.open(embedded_api, f"models/{model['id']}/try")
    for value, answer in (("0", "no tags"), ("2", f"{MARKUP}, late")):
        user.page.get_by_label("x", exact=True).fill(value)
        predicted(user)
        user.shows(f"Prediction: {answer}")
    user.shows("above the threshold of 40.0%")


def test_a_row_of_a_matrix(user, embedded_api):
    dataset = embedded_api.upload(files.npz(X=np.eye(4), y=[0, 1, 0, 1]))
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1})
    wanted = embedded_api.predict(model, instances=[[1, 0, 0, 0]])["scores"][0]
    user.open(embedded_api, f"models/{model['id']}/try")
    user.press("Fill in the first training row")
    assert predicted(user)["scores"][0] == pytest.approx(wanted)
    user.field("row").fill("1, 0 0 0")
    assert predicted(user)["scores"][0] == pytest.approx(wanted)
    for row, cause in (("1 0", "This row has 2 values"), ("0:1 2", "not an index and a value")):
        user.field("row").fill(row)
        user.press("Predict")
        user.shows(cause)
    user.allow("422")


def test_the_words_of_a_text_are_told_from_those_it_lacks(user, embedded_api):
    table = {"note": [f"{['a dull film', 'a fine read'][row % 2]} n{row}" for row in range(20)]}
    dataset = embedded_api.upload(files.csv(table | {"y": ["no", "yes"] * 10}), types='{"note": "text"}')
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "C": 1})
    user.open(embedded_api, f"models/{model['id']}/try")
    user.page.get_by_label("note", exact=True).fill("dull, really")
    user.lacks("Paste a row")
    predicted(user)
    user.shows("note: dull")
    user.shows("note: words it lacks")


def test_a_picture(user, embedded_api):
    patches = pictures.patches(8)
    dataset = embedded_api.upload(("patches.zip", pictures.zipped(patches)), image_size="4,4")
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1})
    name, content = next(iter(patches.items()))
    user.open(embedded_api, f"models/{model['id']}/try")
    user.choose("picture", ("one.png", content))
    user.press("Predict")
    user.shows(f"Prediction: {name.split('/')[-2]}")
    expect(user.page.get_by_role("img", name="The pixels that counted most")).to_be_visible()
    user.look("trial-picture")
