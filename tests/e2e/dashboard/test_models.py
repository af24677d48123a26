"""A model's tab "How good it is", and the list of models."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import files
from tests.support.api import codes
from tests.support.dashboard import MARKUP
from tests.support.record_release import RELEASES

ROWS = 600


def share(value):
    return f"{value:.1%}"


def figure(user, name):
    return user.page.locator(".figures div", has=user.page.get_by_text(name, exact=True)).locator("dd")


def card(user, title):
    return user.page.locator(".card", has=user.page.get_by_role("heading", name=title, exact=True))


def verdict(user, api, model):
    user.open(api, f"models/{model['id']}")
    user.shows(f"Model {model['id'][-6:]}")
    return user.page.locator(".verdict h2")


def imported(api, bundle):
    return api.post("/models", files={"file": ("model.riskmin", bundle)}).json()


def trained_from_the_form(user, api):
    user.press("Train")
    user.follow("Open the model")
    return api.read(f"/models/{user.id('models')}")


def payments(seed):
    """A tenth of the rows are fraud, which `x` hints at. That label sorts first."""
    random = np.random.default_rng(seed)
    is_fraud = random.permutation(ROWS) < ROWS // 10
    x, noise = random.normal(size=(2, ROWS))
    return files.table(x=x + 1.4 * is_fraud, noise=noise, y=np.where(is_fraud, "fraud", "ok"))


@pytest.fixture(scope="module")
def rare(embedded_api):
    dataset = embedded_api.upload(payments(seed=0))
    return {"dataset_id": dataset["id"], "target": "y", "C": 1, "validation": {}}


@pytest.fixture(scope="module")
def rare_model(embedded_api, rare):
    return embedded_api.train(rare)


def test_a_rare_class_leads_with_ranking_and_on_to_a_threshold(user, embedded_api, rare_model):
    held, curves = rare_model["validation"], embedded_api.read(f"/models/{rare_model['id']}/curves")
    assert held["error_interval"][1] > held["baseline_error_rate"]
    expect(verdict(user, embedded_api, rare_model)).to_contain_text("It ranks well: “fraud” rows")
    expect(figure(user, "AUC")).to_contain_text("{:.3f} to {:.3f}".format(*held["auc_interval"]))
    user.shows(f"It finds {held['confusion'][0][0]} of the 60 “fraud” rows")
    expect(user.page.locator(".verdict + .card h2")).to_have_text("Choose a threshold")
    point = next(each for each in curves["thresholds"] if each["recall"] >= 0.9)
    row = user.page.get_by_role("group", name="Some thresholds").get_by_role("row").nth(4)
    alarms = round(540 * point["false_positive_rate"])
    cells = [f"{point['threshold']:.4g}", "90.0%", share(point["precision"]), "6", str(alarms)]
    expect(row.get_by_role("cell")).to_have_text(cells)
    user.look("model-rare")

    slider = user.page.get_by_role("slider")
    slider.press("Home")
    expect(figure(user, "false alarms")).to_have_text("540")
    point = next(each for each in curves["thresholds"] if each["recall"] > 0.75)
    slider.fill(str(curves["thresholds"][::-1].index(point)))
    user.page.reload()
    expect(figure(user, "recall")).to_have_text(share(point["recall"]))
    user.press("Train again for this recall")
    second = trained_from_the_form(user, embedded_api)
    assert (second["positive"], second["validation"]["recall"][0]) == ("fraud", point["recall"])
    user.shows(f"Finds {share(point['recall'])} of the “fraud” rows")
    user.shows(
        f"more mistakes than guessing does, but it aims at {second['spec']['threshold']['recall']:.2%}"
    )


def test_a_rare_class_leads_with_ranking_where_a_release_kept_no_interval(user, embedded_api, rare_model):
    old = rare_model | {"validation": rare_model["validation"] | {"auc_interval": None}}
    user.page.route(f"**/models/{old['id']}", lambda route: route.fulfill(json=old))
    title = f"It ranks “fraud” rows with an AUC of {old['validation']['auc']:.3f}"
    expect(verdict(user, embedded_api, old)).to_have_text(title)


def test_a_goal_of_precision_replaces_costs(user, embedded_api, rare):
    model = embedded_api.train(rare | {"costs": {"fraud": {"ok": 5}}})
    (found, missed), (alarms, _) = model["validation"]["confusion"]
    expect(verdict(user, embedded_api, model)).to_have_text(
        f"Its answers cost {(5 * missed + alarms) / ROWS:.3g} a row"
    )
    user.shows("cheapest in training costs 0.5.")
    user.shows("takes the place of its costs")
    goal = 10_000 * found // (found + alarms) / 10_000
    user.press("Train again for this precision")
    second = trained_from_the_form(user, embedded_api)
    assert (second["spec"]["threshold"]["precision"], second["spec"]["costs"]) == (goal, None)
    user.shows(f"{share(second['validation']['precision'][0])} of its “fraud” answers are right")
    user.shows("new rows may fall short")


def test_a_verdict_leads_with_what_was_asked_for(user, embedded_api, rare):
    def f1(held):
        return 2 / (1 / held["recall"][0] + 1 / held["precision"][0])

    cases = [
        ({"class_weight": "balanced"}, lambda held: f"Finds {share(np.mean(held['recall']))} of each class"),
        ({"class_weight": {"fraud": 4}}, lambda held: f"Finds {share(held['recall'][0])} of the “fraud”"),
        ({"threshold": "f1"}, lambda held: f"An F1 of {f1(held):.3f} for “fraud”"),
        ({"threshold": 0.25, "positive": "fraud"}, lambda _: "rows, at a threshold of 0.25"),
    ]
    for fields, title in cases:
        model = embedded_api.train(rare | fields)
        expect(verdict(user, embedded_api, model)).to_contain_text(title(model["validation"]))


def test_a_verdict_claims_no_more_than_its_interval(user, embedded_api, rare):
    noise = embedded_api.train(rare | {"ignore": ["x"]})
    expect(verdict(user, embedded_api, noise)).to_have_text("No sign that it beats guessing")
    user.shows("x: You left it out.")
    user.lacks("choose a threshold below")

    random = np.random.default_rng(1)
    is_fraud = random.permutation(150) < 15
    few = files.table(x=random.normal(size=150) + 0.75 * is_fraud, y=np.where(is_fraud, "fraud", "ok"))
    unsure = embedded_api.train(rare | {"dataset_id": embedded_api.upload(few)["id"], "C": 0.01})
    assert unsure["validation"]["auc_interval"][0] < 0.7 < unsure["validation"]["auc"]
    expect(verdict(user, embedded_api, unsure)).to_have_text("It ranks “fraud” rows better than chance")
    assert "one_class_predicted" in codes(unsure)
    user.shows("train with a goal of recall.")
    user.lacks("{")


@pytest.mark.parametrize(
    ("guarantee", "promise", "outcome"),
    [
        (
            {"error_rate": 0.08},
            "At most 8% of its answers are wrong, with 95% confidence",
            lambda found: f"Answers {share(found['coverage'])} of the rows, and {share(found['error_rate'])}",
        ),
        (
            {"recall": 0.7, "confidence": 0.9},
            "Finds at least 70% of the “fraud” rows, with 90% confidence",
            lambda found: f"Finds {share(found['recall'][0])} of the “fraud” rows",
        ),
        (
            {"sets": 0.975},
            "On average, at least 97.5% of its sets hold the true class",
            lambda found: f"{share(found['set_coverage'])} of its sets hold the true class",
        ),
    ],
    ids=["error_rate", "recall", "sets"],
)
def test_a_guarantee_leads_and_new_rows_show_its_outcome(
    user, embedded_api, rare, guarantee, promise, outcome
):
    model = embedded_api.train(rare | {"guarantee": guarantee | {"fraction": 0.5}})
    title = verdict(user, embedded_api, model)
    expect(title).to_have_text(promise)
    for name in ("statement", "assumes", "rows"):
        expect(card(user, "What is guaranteed")).to_contain_text(str(model["guarantee"][name]))
    later = embedded_api.upload(payments(seed=2))
    user.follow("New data")
    user.field("dataset_id").select_option(later["id"])
    user.press("Evaluate")
    expect(title).to_contain_text(outcome(embedded_api.evaluate(model, later)))


def test_groups_and_left_out_columns_are_told(user, embedded_api):
    random = np.random.default_rng(0)
    patient = random.permutation(240) // 4
    is_ill = random.random(60) < 0.5
    columns = {
        "patient_id": [f"p{each}" for each in patient],
        MARKUP: [f"visit {each}" for each in range(240)],
        **{name: random.normal(size=60)[patient] + random.normal(0, 0.01, 240) for name in "abcdef"},
        "x": (is_ill + random.normal(size=60))[patient] + random.normal(0, 0.01, 240),
        "y": np.where(is_ill, "ill", "well")[patient],
    }
    spec = {"dataset_id": embedded_api.upload(files.table(**columns))["id"], "target": "y", "C": 1}
    model = embedded_api.train(spec | {"validation": {}})
    verdict(user, embedded_api, model)
    user.shows('Column "patient_id" has an identifier\'s name')
    user.shows(f"would have claimed about {share(model['split']['shuffled_error_rate'])}")
    expect(user.page.locator(".left-out li")).to_contain_text(
        ["patient_id: It names the groups", f"{MARKUP}: It has another value in each row"]
    )
    user.shows("You can ask to keep it.")
    user.shows("It was trained without a guarantee")
    bound = float(figure(user, "proved lower bound").inner_text())
    assert 0 <= model["metrics"]["objective"] - model["metrics"]["duality_gap"] - bound < 1e-6
    user.look("model-groups")


@pytest.mark.parametrize(
    ("counts", "rows", "told"),
    [(False, "20", "Each row counts once, whatever its “n”"), (True, "60", "as often as its “n” says")],
)
def test_weights_and_a_split_in_time_are_told(user, embedded_api, counts, rows, told):
    x = np.random.default_rng(0).normal(size=100)
    table = files.table(day=np.arange(100), n=np.full(100, 3), x=x, y=x + np.sin(range(100)) > 0)
    spec = {"target": "y", "C": 1, "weight": "n", "weight_counts": counts, "validation": {"time": "day"}}
    verdict(user, embedded_api, embedded_api.train(spec | {"dataset_id": embedded_api.upload(table)["id"]}))
    for text in (told, f"About 20% were held out: {rows} rows", 'The latest by "day" were held out'):
        user.shows(text)
    expect(user.page.locator(".left-out b")).to_have_text(["day", "n"])


def test_a_model_without_held_out_rows_leads_to_some(user, embedded_api, rare):
    model = embedded_api.train(rare | {"validation": None})
    expect(verdict(user, embedded_api, model)).to_have_text("Not yet judged")
    user.press("Train again with held-out rows")
    assert trained_from_the_form(user, embedded_api)["validation"]["rows"] == ROWS


def test_auto_says_why_and_offers_the_simpler_model(user, embedded_api, rare):
    spec = {"model": "auto", "auto": {"families": ["linear", "kernel"]}, "C": None}
    model = embedded_api.train(rare | spec)
    offer = model["simple_model"]
    verdict(user, embedded_api, model)
    choice = card(user, "Why this model was chosen")
    expect(choice).to_contain_text(model["solver_reason"].split(". ")[0])
    expect(choice).to_contain_text(", is as good" if offer["ties"] else "may be as good")
    expect(choice).not_to_contain_text("simple_model")
    user.unfold("The candidates")
    expect(choice.locator("tbody tr")).to_have_count(model["candidates"])
    user.look("model-auto")
    user.press("Train the simpler model")
    simpler = trained_from_the_form(user, embedded_api)
    assert (simpler["spec"]["model"], simpler["lambda"]) == ("linear", offer["spec"]["lambda"])


def test_a_kernel_model_ranks_its_columns_or_says_why_not(user, embedded_api):
    x, noise, error = np.random.default_rng(0).normal(0, [[1], [1], [0.3]], (3, 150))
    dataset = embedded_api.upload(files.table(noise=noise, x=x, y=abs(x) + error > 0.7))
    spec = {"dataset_id": dataset["id"], "target": "y", "model": "kernel", "C": 1, "validation": {}}
    model = embedded_api.train(spec)
    expect(verdict(user, embedded_api, model)).to_have_text("Clearly better than guessing")
    expect(card(user, "What matters").locator("td:first-child")).to_have_text(["x", "noise"])

    bundle = embedded_api.get(f"/models/{model['id']}/export").content
    embedded_api.delete(f"/datasets/{dataset['id']}").raise_for_status()
    user.press("Delete")
    user.press("Delete the model")
    user.choose("file", ("model.riskmin", bundle))
    user.press("Import")
    user.shows("have not been checked here")
    user.shows("Its training rows are not on this server")
    user.shows("Its certificate stays on the server that trained it")
    user.lacks("Train again")
    user.look("model-imported")
    assert embedded_api.get(f"/models/{model['id']}").status_code == 404


def test_a_blend_from_a_release_claims_only_what_is_known(user, embedded_api):
    model = imported(embedded_api, (RELEASES / "e4fc101/bundles/numbered-blend.riskmin").read_bytes())
    assert model["solver"] == "blend"
    verdict(user, embedded_api, model)
    user.shows("did not look for copies, groups or an order in time")
    expect(card(user, "What matters")).to_contain_text("Its training rows are not on this server")
    expect(card(user, "Why this model was chosen")).not_to_contain_text("simpler")


def test_many_columns_are_shuffled_only_on_request(user, embedded_api):
    values = np.random.default_rng(0).normal(size=(80, 70)) * np.where(np.arange(70) == 7, 20, 1)
    dataset = embedded_api.upload(files.npz(X=values, y=values[:, 7] > 0))
    model = embedded_api.train({"dataset_id": dataset["id"], "model": "kernel", "C": 1, "scale": "none"})
    with user.slow("**/importances") as asked:
        verdict(user, embedded_api, model)
        user.shows("With 70 columns")
        assert not asked
        user.press("Rank the columns")
        expect(card(user, "What matters")).to_contain_text("Loading…")
    expect(card(user, "What matters").locator("td").first).to_have_text("column 7")


def test_a_part_that_fails_leaves_the_others(user, embedded_api, rare_model):
    with user.failing("**/curves", status=500):
        expect(verdict(user, embedded_api, rare_model)).to_contain_text("It ranks well")
        expect(card(user, "Thresholds and probabilities")).to_contain_text("The server answered 500")
    user.press("Try again")
    expect(user.page.get_by_role("slider")).to_be_visible()


def test_many_classes(user, embedded_api):
    labels = np.arange(150) % 15
    values = np.eye(15)[np.minimum(labels, 13)] * np.linspace(0.9, 1.1, 150)[:, None]
    dataset = embedded_api.upload(files.npz(X=values, y=labels))
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1, "multiclass": "ovo", "validation": {}})
    right = share(np.trace(model["validation"]["confusion"]) / 150)
    expect(verdict(user, embedded_api, model)).to_have_text(f"Right on {right} of the rows, among 15 classes")
    user.shows("1–10 of 15")  # noqa: RUF001
    user.shows(" against ")
    user.look("model-classes")
    user.follow("Try it")
    user.press("Fill in the first training row")
    user.press("Predict")
    user.shows("Pairs won")


def test_tags(user, embedded_api):
    x = np.arange(90) % 3 + np.random.default_rng(0).normal(0, 0.5, 90)
    columns = {"x": x.tolist(), "y": ["", MARKUP, f"{MARKUP}|late"] * 30}
    dataset = embedded_api.upload(files.csv(columns), types='{"y": "tags"}')
    spec = {"dataset_id": dataset["id"], "target": "y", "C": 1, "validation": {}}
    model = embedded_api.train(spec)
    expect(verdict(user, embedded_api, model)).to_contain_text(f"F1 of {model['validation']['micro_f1']:.3f}")
    for text in ("Mistakes by tag", "A tag is given", "x → late"):
        user.shows(text)
    user.look("model-tags")

    model = embedded_api.train(spec | {"threshold": {"precision": 0.9}})
    rows = embedded_api.items(f"/models/{model['id']}/held_out")
    given = [tag in row["label"] for row in rows for tag in row["prediction"]]
    title = f"{share(np.mean(given))} of the tags that it gives are right"
    expect(verdict(user, embedded_api, model)).to_have_text(title)
    user.shows(f"It finds {sum(given)} of 90 true tags")


def test_the_list_shows_held_out_figures_and_compares_families(user, embedded_api, rare, rare_model):
    forest = embedded_api.train(rare | {"model": "forest", "C": None, "forest": {"trees": 10}})
    eager = embedded_api.train(rare | {"threshold": {"recall": 0.9}})
    user.open(embedded_api, "models")
    user.page.get_by_label("Dataset").select_option(rare["dataset_id"])
    expect(user.page.get_by_role("row", name=eager["id"][-6:])).to_contain_text("aims at 90% recall")
    for model in (rare_model, forest):
        row, held = user.page.get_by_role("row", name=model["id"][-6:]), model["validation"]
        expect(row).to_contain_text(" to ".join(map(share, held["error_interval"])))
        expect(row).to_contain_text(f"{held['auc']:.3f}")
        row.get_by_role("checkbox").press("Space")
    user.look("models")
    user.press("Compare 2 ticked")
    assert user.id("compare") == f"{rare_model['id']},{forest['id']}"
