"""What all screens share: dead links, failed loads, the wording of refusals, and the keyboard's place."""

import re

import pytest
from playwright.sync_api import expect

from riskmin.service.data.messages import show
from tests.support import CHECKOUT, files

TABLE = files.csv({"x": [row % 2 + row / 30 for row in range(40)], "y": ["no", "yes"] * 20})


@pytest.fixture(scope="module")
def model(embedded_api):
    return embedded_api.train({"dataset_id": embedded_api.upload(TABLE)["id"], "target": "y", "lambda": 0.1})


def title(user):
    return user.page.get_by_role("heading", level=1)


def test_a_link_to_nothing_says_so_and_leads_to_the_list(user, embedded_api):
    user.allow("404")
    for kind, noun in (("datasets", "dataset"), ("jobs", "job"), ("models", "model"), ("aliases", "alias")):
        user.open(embedded_api, f"{kind}/gone")
        expect(title(user)).to_have_text(f"There is no such {noun}")
        expect(user.page).to_have_title(f"There is no such {noun} · riskmin")
        user.follow(f"See the {kind}")
        expect(user.page.locator("header [aria-current]")).to_have_text(kind.title())
        user.lacks("There is no such")
        expect(user.page.locator("main")).to_be_focused()
    user.page.go_back()
    user.shows("“gone” has been deleted")
    user.look("missing")
    for address in ("constructor", "models/a b", "key/1", "jobs/1/2/3"):
        user.open(embedded_api, address)
        expect(title(user)).to_have_text("There is no such page")
        user.follow("See the datasets")
        user.lacks("There is no such")


def test_an_alias_that_was_missing_is_shown_once_it_is_made(user, embedded_api, model):
    user.allow("404")
    user.open(embedded_api, "aliases/made-later")
    user.follow("See the aliases")
    embedded_api.put("/aliases/made-later", json={"model_id": model["id"]}).raise_for_status()
    expect(title(user)).to_have_text("Aliases")
    user.page.go_back()
    expect(title(user)).to_have_text("made-later")


def test_the_pages_work_under_a_path_prefix(user, embedded_api, model):
    root, strays = f"{embedded_api.base_url}/under/here/", []

    def proxy(route):
        if not route.request.url.startswith(root):
            strays.append(route.request.url)
        route.continue_(url=route.request.url.replace("/under/here/", "/"))

    user.page.route("**", proxy)
    user.page.goto(root)
    user.choose("file", TABLE)
    user.press("Upload")
    user.shows("40 rows")
    for path in ("jobs", f"jobs/{model['job_id']}", "aliases", "models", f"models/{model['id']}"):
        user.page.goto(f"{root}#/{path}")
        user.lacks("Loading…")
    for tab in ("Evidence", "Try it", "New data", "Deploy"):
        user.follow(tab)
        user.lacks("Loading…")
    user.shows(f"{root}predict")
    links = user.page.locator("a").evaluate_all("links => links.map(({href}) => href)")
    assert not strays and all(link.startswith(root) for link in links)


def test_a_failed_load_can_be_tried_again(user, embedded_api, model):
    with user.failing("**/capabilities", status=500):
        user.open(embedded_api, f"models/{model['id']}")
        expect(title(user)).to_have_text("This page could not be loaded")
        user.shows("The server answered 500.")
        user.look("failed-load")
    user.press("Try again")
    expect(user.page.get_by_role("link", name="Try it")).to_be_visible()
    expect(title(user)).to_have_count(1)
    expect(user.page.locator("main")).to_be_focused()


def test_a_list_that_fails_keeps_its_title_and_the_keyboards_place(user, embedded_api, model):
    with user.failing("**/models?*", status=500):
        user.open(embedded_api, "models")
        user.shows("Try again")
        expect(title(user)).to_have_text("Models")
    user.press("Try again")
    expect(user.page.locator(":focus table")).to_contain_text(model["id"][-6:])


def test_a_dialog_shows_its_failure_once_and_gives_the_focus_back(user, embedded_api):
    dataset = embedded_api.upload(TABLE)["id"]
    user.open(embedded_api, f"datasets/{dataset}")
    user.press("Delete")
    with user.failing(f"**/datasets/{dataset}", "DELETE", 500):
        user.press("Delete the dataset")
        expect(user.page.get_by_role("dialog").get_by_role("alert")).to_have_text("The server answered 500.")
    user.look("refused-deletion")
    user.page.keyboard.press("Escape")
    expect(user.page.get_by_role("button", name="Delete", exact=True)).to_be_focused()
    user.page.keyboard.press("Enter")
    expect(user.page.get_by_role("button", name="Keep it")).to_be_focused()
    user.lacks("The server answered 500.")


def test_a_refusal_leaves_out_its_advice_about_routes(user, embedded_api):
    user.allow("422")
    dataset = embedded_api.upload(TABLE)["id"]
    with user.page.expect_response(f"**/datasets/{dataset}/labels*"):  # the last that the page asks of it
        user.open(embedded_api, f"datasets/{dataset}")
    embedded_api.delete(f"/datasets/{dataset}").raise_for_status()
    detail = embedded_api.post("/train", json={"dataset_id": dataset, "target": "y"}).json()["detail"]
    cause, advice = detail.split(" GET ")
    assert advice == "/datasets lists them."
    user.press("Train")
    expect(user.page.get_by_role("alert")).to_have_text(cause)


def worded(user, api, messages):
    user.open(api, "key")
    word = """async (messages) => {
        const {nameFields, worded} = await importModule("core/wording.js");
        nameFields({most_time: "Limit", skip: "Skip", "a.b": "AB"});
        return messages.map((message) => worded(message).join("|"));
    }"""
    return user.page.evaluate(word, messages)


def test_fields_are_called_by_their_labels_and_users_text_is_left_alone(user, embedded_api):
    changed = {
        "Time ran out. Raise most_time.": "Time ran out. Raise “Limit”.",
        "skip: or skip it. Set `skip`, `other` or a.b.": "“Skip”: or skip it. Set “Skip”, |other| or “AB”.",
        "'Hm. GET /a' is no number. GET /b lists them. Mend it.": "'Hm. GET /a' is no number. Mend it.",
        'Make it tags (`types` {"a (b)": "tags"}), or not.': "Make it tags, or not.",
        "Ask for error_rate, not 'error_rate'.": "Ask for error rate, not 'error_rate'.",
    }
    theirs = ["most_time", "a `skip` b", "x (`y`)", 'say "0". GET /a', "$& $1", "long " * 99 + "most_time"]
    unchanged = [
        *(f'Column {show(text)} is not "log_loss".' for text in theirs),
        "The model's column 'most_time' is in a.b.c, “error_rate” and s3://bucket/most_time/log_loss.",
        "Only POST /predict does that.",
    ]
    assert worded(user, embedded_api, [*changed, *unchanged]) == [*changed.values(), *unchanged]


def test_a_very_long_message_is_worded_too(user, embedded_api):
    """A search that went back over such a message from each of its characters would take hours."""
    runs = [" '", " \\'", '\\"', "“", " (`x`", "a.", "a_", "a", ". ", " "]
    user.open(embedded_api, "key")
    ends = """async (runs) => {
        const {worded} = await importModule("core/wording.js");
        return runs.map((run) => worded(`${run.repeat(500_000)}A error_rate`).at(-1).slice(-10));
    }"""
    assert user.page.evaluate(ends, runs) == ["error rate"] * len(runs)


def test_each_term_that_the_page_rewords_is_still_a_name_in_the_service():
    terms = re.findall(r'^  \["(\w+)", ', (CHECKOUT / "service/web/core/wording.js").read_text(), re.M)
    paths = [path for folder in ("service", "solvers") for path in (CHECKOUT / folder).rglob("*.py")]
    code = "".join(path.read_text() for path in paths)
    marked = {term for term in terms if f"`{term}`" in code or ("_" in term and term in code)}
    assert terms and marked == set(terms)


def test_the_walk_by_tab_finds_each_kind_of_fault(user):
    user.page.set_content(
        """<p><input type="date"><input type="radio" name="r"><input type="radio" name="r"></p>
        <p><button tabindex="-1">skipped</button><button style="outline: none">unmarked</button></p>
        <p dir="rtl"><button>right</button><button>left</button></p>"""
    )
    faults = [(fault, markup.split(">")[1].split("<")[0]) for fault, markup in user.faults_of_tabbing()]
    assert faults == [
        ("the focus cannot be seen", "unmarked"),
        ("out of reading order", "left"),
        ("not reached", "skipped"),
    ]
