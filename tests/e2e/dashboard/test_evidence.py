"""A model's tab of evidence."""

import re
from datetime import date, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import files
from tests.support.dashboard import MARKUP
from tests.support.server import serve_without_worker

ROWS = 240
SLIP = 17  # the row whose label is planted wrong


def customers(seed, labels=("no", "yes")):
    """A ratio for `__proto__` is close to 1, and the level "rare" has one class only."""
    random = np.random.default_rng(seed)
    age, income = random.integers(20, 70, ROWS), random.integers(0, 100_000, ROWS)
    plan = random.choice(["basic", "basic", "constructor", MARKUP], ROWS)
    leaves = (age - 45) / 8 + (income - 50_000) / 40_000 + (plan == MARKUP) > random.logistic(size=ROWS)
    plan[:4], leaves[:4] = "rare", False
    age[SLIP], income[SLIP], plan[SLIP], leaves[SLIP] = 90, 99_999, MARKUP, False
    return {
        "age": [each if at % 40 != 9 else "" for at, each in enumerate(age)],
        "__proto__": income,
        MARKUP: plan,
        "left": np.array(labels)[leaves.astype(int)],
    }


@pytest.fixture(scope="module")
def training(embedded_api):
    return embedded_api.upload(files.table(**customers(0)), name="training")


@pytest.fixture(scope="module")
def later(embedded_api):
    return embedded_api.upload(files.table(**customers(1)), name="later")


def train(api, dataset, **spec):
    return api.train({"dataset_id": dataset["id"], "target": "left", "positive": "yes"} | spec)


@pytest.fixture(scope="module")
def regression(embedded_api, training):
    return train(embedded_api, training, penalty="none")


@pytest.fixture(scope="module")
def forest(embedded_api, training):
    spec = {"model": "forest", "forest": {"trees": 30, "min_leaf": 5}, "validation": {"folds": 3}}
    return train(embedded_api, training, **spec)


def open_evidence(user, api, model):
    user.open(api, f"models/{model['id']}/evidence")
    user.shows(model["id"][-6:])
    user.shows("Odds ratios")


def table(user, label):
    """The texts of its cells, once it has some."""
    rows = user.page.get_by_label(label, exact=True).locator("tbody tr")
    expect(rows.first).to_be_attached()
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))")


def numbers(text):
    return [float(each) for each in re.findall(r"-?[\d.]+(?:e-?\d+)?", text)]


def rounded(expected):
    return pytest.approx(expected, rel=6e-3, abs=1e-9)


def effects_shown(user, column):
    return {value: float(effect) for value, effect in table(user, f"Effect of {column}")}


def effects_given(reply, column, score=None):
    (item,) = (each for each in reply["items"] if each["columns"] == [column])
    names = ["(missing)" if each is None else str(each).removesuffix(".0") for each in item["values"]]
    effects = [each if score is None else each[score] for each in item["effect"]]
    return rounded(dict(zip(names, effects, strict=True)))


def choose_dataset(user, dataset):
    user.field("dataset_id").select_option(dataset["id"])
    user.shows(f"In use: {dataset['name']}")


def group_by(user, column):
    user.page.get_by_label("Groups by", exact=True).select_option(column)


def test_a_regression_shows_its_effects_and_a_forest_plot(user, embedded_api, regression):
    path = f"/models/{regression['id']}"
    with user.failing("**/models/model_*/odds_ratios*", status=500):
        open_evidence(user, embedded_api, regression)
        user.shows("Try again")
    user.press("Try again")
    effects, odds = embedded_api.read(f"{path}/effects"), embedded_api.read(f"{path}/odds_ratios")
    for column in ("age", "__proto__", MARKUP):
        assert effects_shown(user, column) == effects_given(effects, column)
    user.shows("doubles the odds of “yes”")
    user.shows("those sizes mean nothing")

    rows = table(user, "Odds ratios")
    assert [bool(each["withheld"]) for each in odds["items"]] == [False] * 4 + [True]
    for (name, _, figures, _), item in zip(rows[:4], odds["items"], strict=False):
        assert name.endswith("against basic" if item["level"] else "for one unit more")
        shown = re.findall(r"[\d.]+", figures)
        decimals = len(shown[0].split(".")[1])
        assert shown == [f"{each:.{decimals}f}" for each in (item["odds_ratio"], *item["interval"])]
        assert len({"1." + "0" * decimals, *shown}) == 4  # a ratio of 1.00002 must not become 1
    assert "rare" in rows[4][0] and "Withheld" in rows[4][2] and "separated" in rows[4][2]
    user.shows("Merge rare levels")

    plot = user.page.get_by_label("Odds ratios", exact=True).locator("tbody")
    places = [numbers(each.get_attribute("cx"))[0] for each in plot.locator("circle").all()]
    places += numbers(plot.locator("[stroke-dasharray]").first.get_attribute("x1"))
    logs = np.log([each["odds_ratio"] for each in odds["items"][:4]] + [1])
    assert np.corrcoef(places, logs)[0, 1] == pytest.approx(1)
    user.shows("No rows were held out")
    user.look("evidence-regression")


def test_signs_follow_the_class_of_interest_when_it_sorts_first(user, embedded_api):
    random = np.random.default_rng(0)
    days = [date(2024, 1, 1) + timedelta(at % 28) for at in range(ROWS)]
    is_bad = np.array([day.weekday() == 6 for day in days]) * 4 - 2 > random.logistic(size=ROWS)
    table_file = files.table(day=days, size=random.normal(size=ROWS), left=np.where(is_bad, "bad", "good"))
    spec = {"positive": "bad", "penalty": "none", "calendar": True}
    open_evidence(user, embedded_api, train(embedded_api, embedded_api.upload(table_file), **spec))
    user.shows("multiplies the odds of bad against good")
    effects = effects_shown(user, "day (weekday)")
    assert list(effects)[:2] == ["Monday", "Tuesday"] and effects["Sunday"] - effects["Monday"] > 2
    (sunday,) = (row for row in table(user, "Odds ratios") if "Sundayagainst" in row[0])
    assert numbers(sunday[2])[1] > 1


def test_an_additive_model_has_dates_pairs_and_a_choice_of_class(user, embedded_api):
    columns = customers(0)
    columns["joined"] = [date(2020, 1, 1) + timedelta(3 * int(at)) for at in np.argsort(columns["__proto__"])]
    columns["left"] = np.where(columns["left"] == "no", 1, np.where(columns["__proto__"] > 60_000, 2, 3))
    spec = {"model": "additive", "additive": {"pairs": [[MARKUP, "age"]]}, "lambda": 0.01, "positive": None}
    model = train(embedded_api, embedded_api.upload(files.table(**columns)), calendar=False, **spec)
    effects = embedded_api.read(f"/models/{model['id']}/effects")
    open_evidence(user, embedded_api, model)
    user.page.get_by_label("For the class").select_option(label="3")
    user.shows("the score for 3")
    assert effects_shown(user, MARKUP) == effects_given(effects, MARKUP, 2)
    (days,) = (each for each in effects["items"] if each["columns"] == ["joined"])
    assert table(user, "Effect of joined")[0][0] == str(date(1970, 1, 1) + timedelta(days["values"][0]))
    (pair,) = (each for each in effects["items"] if len(each["columns"]) == 2)
    shown = np.array([row[1:] for row in table(user, "Effect of " + " with ".join(pair["columns"]))], float)
    given = np.array(pair["effect"])[..., 2]
    assert shown == pytest.approx(given, abs=np.abs(given).max() / 200)  # three digits of the largest
    user.look("evidence-additive")


def test_a_forest_is_measured_only_when_asked_and_once(user, embedded_api, forest, later):
    with user.slow("**/models/model_*/effects*") as held:
        open_evidence(user, embedded_api, forest)
        choose_dataset(user, later)
        assert not held
        user.double_click("Measure the effects")
        user.shows("Working…")
    user.shows(f"Measured on {ROWS} rows of later")
    assert len(held) == 1
    reply = embedded_api.post(f"/models/{forest['id']}/effects", json={"dataset_id": later["id"]}).json()
    for column in ("age", MARKUP):
        assert effects_shown(user, column) == effects_given(reply, column)
    user.look("evidence-forest")

    user.field("columns").select_option("age")
    user.page.get_by_label("Together with").select_option(MARKUP)
    with user.failing("**/effects"):
        user.press("Measure the effects")
        user.shows("does not answer")
    user.press("Measure the effects")
    assert len(table(user, f"Effect of age with {MARKUP}")) == 11
    user.field("dataset_id").select_option("")
    user.lacks("Measured on")


def test_a_model_without_odds_ratios_leads_to_one_that_has_them(user, embedded_api, forest):
    open_evidence(user, embedded_api, forest)
    user.shows("They need a logistic regression")
    user.press("Train a model with odds ratios")
    user.press("Train")
    user.follow("Open the model")
    user.follow("Evidence")
    user.shows("multiplies the odds of yes against no")


def test_wrong_labels_come_with_their_lines_and_values(user, embedded_api):
    columns = customers(0)
    name, content = files.table(**columns)
    dataset = embedded_api.upload((name, content.replace(b"\n", b"\n\n", 1)))
    model = train(embedded_api, dataset, C=1, validation={"folds": 3})
    path = f"/models/{model['id']}/held_out?worst=true"
    worst = embedded_api.get(path).json()["items"]
    open_evidence(user, embedded_api, model)
    user.shows("age 90")
    line, label, answer, values = table(user, "The likeliest wrong labels")[0]
    assert line == f"Line {SLIP + 3}" and label.startswith("no") and answer.startswith("yes")
    assert numbers(label) == pytest.approx([100 * worst[0]["probability"]], rel=0.06)
    assert "__proto__ 99999" in values and f"{MARKUP} {MARKUP}" in values
    user.press("Show more rows")
    user.shows(f"__proto__ {columns['__proto__'][worst[19]['row']]}")
    lines = [row[0] for row in table(user, "The likeliest wrong labels")]
    assert lines == [f"Line {each['line']}" for each in worst[:20]]
    whole = embedded_api.get(path, headers={"Accept": "text/csv"}).content
    assert user.downloaded("Save the whole list as CSV") == whole

    embedded_api.delete(f"/datasets/{dataset['id']}").raise_for_status()
    user.page.reload()
    user.shows("their values cannot be shown")
    user.shows("upload its data and train a logistic regression")
    assert table(user, "The likeliest wrong labels")[0][0] == line
    user.press("Choose a dataset")
    expect(user.field("file")).to_be_focused()


def test_subgroups_say_whether_their_rows_were_trained_on(user, embedded_api, regression, later):
    open_evidence(user, embedded_api, regression)
    user.press("Compare the groups")
    user.shows("Choose the column")
    group_by(user, MARKUP)
    user.press("Compare the groups")
    user.shows(f"The model was trained on {ROWS} of these rows")

    # The answer about the training rows comes after another dataset was chosen.
    with user.slow("**/evaluate"):
        user.press("Compare the groups")
        user.shows("Working…")
        choose_dataset(user, later)
    user.lacks("Working…")
    user.lacks("Dashed line:")

    user.follow("Try it")
    user.page.go_back()
    user.page.reload()
    user.shows("In use: later")
    user.press("Compare the groups")
    groups = embedded_api.evaluate(regression, later, by=MARKUP)["groups"]
    for (name, _, figures, size, *_), group in zip(table(user, "Subgroups"), groups, strict=True):
        assert name == group["value"] and int(size) == (customers(1)[MARKUP] == name).sum()
        given = 100 * np.array([group["error_rate"], *group["error_interval"]])
        assert numbers(figures) == pytest.approx(given, abs=0.051)
    user.lacks("flatter")
    user.page.get_by_label("Figure to draw").select_option(label="AUC")
    user.shows("it lacks a class")
    assert numbers(table(user, "Subgroups")[0][2]) == rounded([groups[0]["auc"], *groups[0]["auc_interval"]])
    user.look("evidence-subgroups")


def test_a_new_file_with_other_spellings_is_matched(user, embedded_api, regression, later):
    user.allow("42[02]|400")
    open_evidence(user, embedded_api, regression)
    user.choose("file", ("other.csv", files.table(**customers(1, ("stayed", "went")))[1]))
    user.press("Upload")
    user.shows("In use: other.csv")
    group_by(user, "age")
    user.press("Compare the groups")
    for label, meaning in (("stayed", "no"), ("went", "yes")):
        user.page.get_by_label(f"“{label}” means").select_option(label=meaning)
    user.press("Compare the groups")
    rows, groups = table(user, "Subgroups"), embedded_api.evaluate(regression, later, by="age")["groups"]
    assert [row[0] for row in rows] == [each["value"] or "(missing)" for each in groups]
    errors = [100 * each["error_rate"] for each in groups]
    assert [numbers(row[2])[0] for row in rows] == pytest.approx(errors, abs=0.051)
    user.press("Open the report")
    user.shows("The report needs labels that are spelt as in training")
    assert len(user.page.context.pages) == 1


def test_the_report_opens_with_the_chosen_dataset_and_subgroups(user, embedded_api, regression, later):
    open_evidence(user, embedded_api, regression)
    choose_dataset(user, later)
    user.page.get_by_label("With subgroups by").select_option(MARKUP)
    with user.page.expect_popup() as report:
        user.press("Open the report")
    expect(report.value.locator("body")).to_contain_text(f"The rows of later, by {MARKUP}")


def test_with_a_key_the_report_of_an_imported_model_is_saved(user, embedded_api, forest, tmp_path):
    user.allow("401")
    with serve_without_worker(tmp_path, {"RISKMIN_API_KEYS": "right"}) as api:
        api.headers["Authorization"] = "Bearer right"
        bundle = embedded_api.get(f"/models/{forest['id']}/export").content
        model = api.post("/models", files={"file": ("model.zip", bundle)}).raise_for_status().json()
        user.open(api, f"models/{model['id']}/evidence")
        user.page.get_by_label("API key").fill("right")
        user.page.keyboard.press("Enter")
        user.shows("a bundle holds none of its rows")
        user.lacks("Open the report")
        assert b"__proto__" in user.downloaded("Save the report")


def test_a_wide_matrix_loads_its_effects_on_request(user, embedded_api):
    random = np.random.default_rng(0)
    features = random.choice([1, 2], size=(40, 1100))
    labels = np.arange(40) % 2
    features[:, 1050] = 1 + labels
    dataset = embedded_api.upload(files.npz(X=features, y=labels))
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1, "validation": {"folds": 2}})
    with user.slow("**/models/model_*/effects*") as held:
        open_evidence(user, embedded_api, model)
        user.shows("no named columns")
        assert not held
    user.press("Draw the effects")
    user.shows("of 1,100")
    expect(user.page.locator(".panels h3").first).to_have_text("column 1050")
    (worst,) = embedded_api.read(f"/models/{model['id']}/held_out", worst=True, limit=1)["items"]
    user.lacks("Loading…")
    place, _, _, values = table(user, "The likeliest wrong labels")[0]
    assert place == f"Row {worst['row']} (from 0)" and values.startswith(f"0: {features[worst['row'], 0]}")


def test_a_doubtful_picture_is_drawn(user, embedded_api):
    pictures = np.random.default_rng(0).integers(0, 256, (30, 4, 6), np.uint8)
    dataset = embedded_api.upload(files.npz(X=pictures, y=np.arange(30) % 2))
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1, "validation": {"folds": 2}})
    (worst,) = embedded_api.read(f"/models/{model['id']}/held_out", worst=True, limit=1)["items"]
    open_evidence(user, embedded_api, model)
    user.lacks("Loading…")
    canvas = user.page.get_by_label("The likeliest wrong labels").locator("canvas").first
    reds = canvas.evaluate("it => [...it.getContext('2d').getImageData(0, 0, 6, 4).data]")[::4]
    assert np.corrcoef(reds, pictures[worst["row"]].ravel())[0, 1] > 0.999
    user.shows("this model reads pictures")
    user.shows("no columns to draw a curve along")
