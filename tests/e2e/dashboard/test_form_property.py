"""Whatever the form displays is the spec that is trained."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from riskmin.service.schemas.spec import FAMILY_OPTIONS, Spec
from tests.support import files
from tests.support.dashboard import MARKUP
from tests.support.server import serve_without_worker
from tests.support.training_form import FIELDS, LISTS, TRIED, controls, displayed_spec, element

ROWS = range(240)
TABLE = {
    "__proto__": [row % 7 + 1 for row in ROWS],
    "a, b": [row * 37 % 101 / 4 for row in ROWS],
    "day": [f"2024-{1 + row % 12:02}-{1 + row % 28:02}" for row in ROWS],
    "words": [f"some words about thing {row}" for row in ROWS],
    "topics": ["a|b", "b", "a|c", "c"] * 60,
    "grade": [1, 2, 3] * 80,
    "y": [MARKUP, "constructor"] * 120,
}
CLASSES = {name: sorted(set(cells)) for name, cells in TABLE.items()}
TARGETS = ["y", "grade", "topics"]
FRACTIONS = ("Learning rate", "Columns tried at a split", "Share of lasso", "Momentum", "Tolerance")
# What an empty box says that the server will take, though the spec leaves it open.
IMPLIED = {"guarantee": {"confidence": 0.95}, "kernel": {"degree": 3, "coef0": 0}}
ENDED = "() => location.hash.includes('jobs') || document.querySelector('[role=alert]')"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serve_without_worker(tmp_path_factory.mktemp("form")) as api:
        yield api


def meaning(spec):
    """With every default filled in, so that a default that is displayed equals one that is not sent."""
    spec = {name: value for name, value in spec.items() if value is not None}
    if spec["model"] in FAMILY_OPTIONS:
        spec.setdefault(spec["model"], {})
    if spec.get("penalty") == "elastic_net":
        spec.setdefault("l1_ratio", 0.5)
    fields = Spec.model_validate(spec).model_dump(exclude_none=True)
    return fields | {name: own | fields[name] for name, own in IMPLIED.items() if name in fields}


def texts_for(label):
    own = label.removesuffix(TRIED)
    texts = (
        ["2 3", "2 4"] if FIELDS.get(own) in LISTS else ["0.25", "0.7"] if own in FRACTIONS else ["2", "3"]
    )
    if label.endswith(TRIED):
        return [texts[0], ", ".join(texts)]
    return ["7", "57.1", "80", ""] if "%" in label else [*texts, ""]


def edit(page, control, draw):
    if control["options"]:
        options = TARGETS if control["label"] == "Column to predict" else control["options"]
        options = [each for each in options if "cnn" not in each]  # which is for pictures
        element(page, control).select_option(label=draw(st.sampled_from(options)))
    elif isinstance(control["shows"], bool):
        element(page, control).press("Space")
    else:
        element(page, control).fill(draw(st.sampled_from(texts_for(control["label"]))))


def step(user, draw):
    page, shown = user.page, controls(user.page)
    some = {
        "any": [each for each in shown if not any(word in each["label"] for word in ("cnn", "tags"))],
        "box": [each for each in shown if isinstance(each["shows"], str) and not each["options"]],
        "list": [each for each in shown if each["options"]],
        "way": [
            each
            for each in shown
            if each["label"] in ("How to answer", "Weights of the classes", "Guarantee")
        ],
        "target": shown[:1],
        "family": [each for each in shown if each["label"] == "Model" and each["options"]],
    }
    action = draw(st.sampled_from([*some, "any", "box", "list", "list", "line", "reload"]))
    if action == "reload":
        page.reload()
        wait_until_loaded(user, shown[0]["shows"])
        assert controls(page) == shown
    elif action == "line":
        buttons = page.get_by_role("button", name="Add a line")
        buttons.nth(draw(st.integers(0, buttons.count() - 1))).press("Enter")
        fresh = [each for each in controls(page) if each["line"] and not each["shows"]]
        for control in fresh:
            edit(page, control | {"options": control["options"] and control["options"][1:]}, draw)
    else:
        edit(page, draw(st.sampled_from(some[action])), draw)
        wait_until_loaded(user, controls(page)[0]["shows"])


def wait_until_loaded(user, target):
    """The target's classes and the list of datasets come after the form."""
    user.shows("any number of tags" if target == "topics" else f"It has {len(CLASSES[target])} classes")
    expect(user.page.locator(".field", has_text="Dataset to judge on", has_not_text="·")).to_have_count(0)


def mend(page, draw):
    """What the page itself has refused, since it is empty or repeated."""
    refused = page.locator(":is(.field, fieldset):has(> [role=alert])")
    if refused.get_by_role("button", name="Remove").count():
        refused.get_by_role("button", name="Remove").last.press("Enter")
    elif refused.locator("select").count():
        refused.locator("select").select_option(index=1)
    elif refused.get_by_role("checkbox").count():
        refused.get_by_role("checkbox").last.press("Space")
    else:
        refused.locator("input").fill(texts_for(refused.locator("label").inner_text())[0])
    expect(page.get_by_role("alert")).to_have_count(0)


def test_what_is_displayed_is_what_is_trained(user, api):
    types = '{"topics": "tags", "words": "text"}'
    ids, page, posted, accepted = (
        [api.upload(files.csv(TABLE), types=types)["id"] for _ in "ab"],
        user.page,
        [],
        [],
    )
    page.on("request", lambda sent: sent.url.endswith("/train") and posted.append(sent.post_data_json))
    user.allow("422|409")
    user.open(api)

    @settings(
        max_examples=8,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def check(data):
        page.evaluate(
            "id => { sessionStorage.clear(); history.replaceState(null, '', `#/datasets/${id}`); }", ids[0]
        )
        page.reload()
        wait_until_loaded(user, "y")
        for _ in range(14):
            step(user, data.draw)
        posted.clear()
        for _ in range(30):
            shown = controls(page)
            user.press("Train")
            page.wait_for_function(ENDED)
            if posted:
                break
            mend(page, data.draw)
        (sent,) = posted
        expected = displayed_spec(shown, CLASSES, ids) | {"dataset_id": ids[0]}
        # The defaults of how rows are held out are displayed even where none need be.
        is_open = any(each["shows"] == "As the model needs" for each in shown)
        if is_open and {"split": "auto", "metric": "risk"}.items() >= expected["validation"].items():
            del expected["validation"]
        assert meaning(sent) == meaning(expected)
        if "jobs" in page.url:
            accepted.append(api.read(f"/jobs/{user.id('jobs')}")["spec"])
            assert meaning(accepted[-1]) == meaning(expected)

    check()
    assert len({spec["model"] for spec in accepted}) > 1
