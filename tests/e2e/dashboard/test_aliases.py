"""The list of aliases, and moving, rolling back, retraining and deleting one."""

from uuid import uuid4

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.callers import as_file, callers
from tests.support.dashboard import MARKUP
from tests.support.live import Live
from tests.support.tables import customers, trained


@pytest.fixture(scope="module")
def models(embedded_api):
    return [trained(embedded_api, customers(60), C=each, name=MARKUP)["id"] for each in (1, 2, 3)]


@pytest.fixture(scope="module")
def first(embedded_api):
    dataset = embedded_api.upload(as_file(*callers(np.random.default_rng(0), 200)[:2]))
    return embedded_api.train({"dataset_id": dataset["id"], "target": "left", "C": 1})


def alias_through(api, ids, name=None):
    name = name or uuid4().hex
    for id in ids:
        api.put(f"/aliases/{name}", json={"model_id": id}).raise_for_status()
    return name


def history(api, name):
    return [move["model_id"] for move in api.items(f"/aliases/{name}/history")][::-1]


def test_any_legal_name_is_listed_opened_and_deleted(user, embedded_api, models):
    api, longest = embedded_api, f"0.A_b-{uuid4().hex}".ljust(100, ".")
    for name in ("history", "constructor", longest):
        alias_through(api, models[:1], name)
        user.open(api, "aliases")
        user.follow(name)
        expect(user.page.locator("h1")).to_have_text(name)
        user.shows(f"Alias for {MARKUP}")
        user.shows("Its health is not known")
    user.look("alias-without-log")
    user.page.go_back()
    expect(user.page.locator("tbody tr").first).to_contain_text(models[0][-6:])
    user.look("aliases")

    user.follow(longest)
    user.press("Delete")
    with user.failing(f"**/aliases/{longest}", "DELETE", 500):
        user.press("Delete the alias")
        user.shows("500")
    user.allow("404")
    user.double_click("Delete the alias")
    expect(user.page.locator("h1")).to_have_text("Aliases")
    assert api.get(f"/aliases/{longest}").status_code == 404
    user.page.go_back()
    user.shows("no such alias")
    for name in ("history", "constructor"):
        api.delete(f"/aliases/{name}")


def test_a_double_click_on_roll_back_goes_back_one_model(user, embedded_api, models):
    api, (a, b, c) = embedded_api, models
    name = alias_through(api, models)
    user.open(api, f"aliases/{name}/history")
    with user.slow("**/rollback?*") as held:
        user.double_click(f"Roll back to {b[-6:]}")
        user.shows("Working…")
        user.press(f"Roll back to {b[-6:]}")
    user.shows(f"was moved to model {b[-6:]}")
    assert [each.request.url.split("undo=")[1] for each in held] == [c]

    user.page.get_by_role("button", name=f"Roll back to {a[-6:]}").hover()
    user.page.mouse.down(click_count=2)  # a double click's second half, on a server that was quicker
    user.page.mouse.up(click_count=2)
    expect(user.page.locator("tbody tr").first).to_contain_text("Rolled back")
    user.look("alias-history")
    assert history(api, name) == [a, b, c, b]

    user.page.reload()
    user.press(f"Roll back to {a[-6:]}")
    user.shows("no earlier model")
    assert history(api, name) == [a, b, c, b, a]


def test_a_rollback_leaves_somebody_elses_move_alone(user, embedded_api, models):
    api, (a, b, c) = embedded_api, models
    name = alias_through(api, [a, b])
    user.open(api, f"aliases/{name}/history")
    user.allow("409")
    with user.slow("**/rollback?*"):
        user.press(f"Roll back to {a[-6:]}")
        user.shows("Working…")
        alias_through(api, [c], name)
    user.shows(f"Nothing was rolled back: the alias had already been moved away from model {b[-6:]}")
    user.shows(f"Roll back to {b[-6:]}")
    assert history(api, name) == [a, b, c]


def test_a_move_that_would_misread_callers_needs_a_second_yes(user, embedded_api, models):
    api, (a, b, _) = embedded_api, models
    other = trained(api, customers(60).rename(columns={"spend": MARKUP}), C=1)["id"]
    name = alias_through(api, [a])
    user.open(api, f"aliases/{name}/history")
    user.press("Move the alias")
    user.shows("Choose a model first")
    user.field("model_id").select_option(other)
    user.page.reload()
    expect(user.field("model_id")).to_have_value(other)
    user.allow("409")
    user.press("Move the alias")
    user.shows(f'needs inputs that the old did not: "{MARKUP}"')
    user.lacks("require_compatible")
    user.lacks("instances")
    user.look("alias-refused-move")
    assert history(api, name) == [a]
    user.press("Move it all the same")
    user.shows(f"was moved to model {other[-6:]}")

    user.field("model_id").select_option(b)
    user.press("Move the alias")
    user.press("Move it all the same")
    user.shows(f"Roll back to {other[-6:]}")
    assert history(api, name) == [a, other, b]
    api.delete(f"/models/{other}").raise_for_status()
    user.page.reload()
    user.shows(f"The model before, {other[-6:]}, has been deleted")
    user.lacks("Roll back to")


def test_retraining_from_the_log_starts_once_and_promotes(user, embedded_api, first):
    api, live = embedded_api, Live(embedded_api, first, key="id")
    user.open(api, f"aliases/{live.name}/retraining")
    user.allow("409")
    user.field("promote").press("Space")
    user.press("Retrain")
    user.shows("Retraining needs 40 labelled rows")
    user.lacks("dataset_ids")

    rows, labels, _ = callers(np.random.default_rng(1), 600, shift=1, first=1000)
    live.tell(*zip(live.ask(rows)["ids"], labels, strict=True))

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    user.allow("ERR_FAILED")
    user.page.route("**/retrain", lose_the_reply, times=1)
    with user.slow("**/jobs?alias=*"):
        user.press("Retrain")
        user.shows("does not answer")
        with user.page.expect_response("**/retrain"):
            user.double_click("Retrain")
    user.shows("Promoted.")
    (job,) = api.items("/jobs", alias=live.name)
    user.shows(f"same {job['comparison']['rows']} rows")
    expect(user.page.locator(".title").first).to_contain_text(job["model_id"][-6:])
    user.look("alias-promoted")
    user.follow("Move or roll back")
    user.shows(f"Change in log loss: −{-job['comparison']['models'][1]['difference']['value']:.2g} (")
    user.follow("a retraining")
    assert user.id("jobs") == job["id"]


def test_a_failed_retraining_gives_its_cause(user, embedded_api):
    api, random = embedded_api, np.random.default_rng(0)
    rows, _, truth = callers(random, 300)
    clean = api.upload(as_file(rows, np.where(truth > 0.5, "yes", "no")))
    model = api.train({"dataset_id": clean["id"], "target": "left", "C": 1, "guarantee": {"error_rate": 0.1}})
    noise = api.upload(as_file(callers(random, 1500, first=1000)[0], random.choice(["no", "yes"], 1500)))
    user.open(api, f"aliases/{alias_through(api, [model['id']])}/retraining")
    user.unfold("Learn from more rows too")
    user.field("dataset_id").select_option(noise["id"])
    user.press("Retrain")
    user.shows("cannot show an error rate")
    user.shows("It did not move the alias")


def test_retraining_on_more_rows_says_why_it_did_not_promote(user, embedded_api, first):
    api, random, name = embedded_api, np.random.default_rng(0), alias_through(embedded_api, [first["id"]])
    calm = api.upload(as_file(*callers(random, 80, first=1000)[:2]), name=MARKUP)
    calm_job = api.post(f"/aliases/{name}/retrain?wait=300", json={"dataset_ids": [calm["id"]]}).json()
    assert calm_job["not_promoted"]["code"] == "not_better"
    user.open(api, f"aliases/{name}/retraining")
    user.shows("Not promoted.")
    promotion = user.page.get_by_role("button", name="Move the alias to the new model")
    expect(promotion).to_have_count(0)

    user.unfold("Learn from more rows too")
    user.choose("file", as_file(*callers(random, 600, shift=1, first=2000)[:2]))
    user.press("Retrain")
    expect(user.page.get_by_role("group", name="Retrainings").locator("tbody td:nth-child(2)")).to_have_text(
        ["Not promotedit was better, but no move was asked for", "Not promotedit was not clearly better"]
    )
    job = api.items("/jobs", alias=name)[0]
    sources = api.read(f"/models/{job['model_id']}")["dataset_origin"]["sources"]
    assert sources == [first["dataset_id"], user.field("dataset_id").input_value()]
    expect(promotion).to_be_visible()
    assert history(api, name) == [first["id"]]
    promotion.press("Enter")
    user.shows("The alias was moved to")
    assert history(api, name) == [first["id"], job["model_id"]]
