"""An alias's log, its outcomes, and its health over time."""

import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import numpy as np
import pytest
from playwright.sync_api import expect

from riskmin.service.settings import Settings
from riskmin.service.store.database import connect
from tests.support import files
from tests.support.callers import as_file, callers
from tests.support.dashboard import MARKUP
from tests.support.live import Live
from tests.support.logs import age

VALIDATED = {"C": 1, "validation": {"folds": 3, "split": "rows"}}


@pytest.fixture(scope="module")
def model(embedded_api):
    """Its classes are the numbers 0 and 1."""
    rows, labels, _ = callers(np.random.default_rng(0), 500)
    dataset = embedded_api.upload(as_file(rows, as_numbers(labels)))
    return embedded_api.train({"dataset_id": dataset["id"], "target": "left"} | VALIDATED)


@pytest.fixture
def live(embedded_api, model):
    return Live(embedded_api, model, key="id")


def as_numbers(labels):
    return [int(label == "yes") for label in labels]


def ask(live, count, shift=0, first=0, labelled=0):
    rows, labels, _ = callers(np.random.default_rng(first + 1), count, shift, first)
    ids = live.ask(rows)["ids"]
    if labelled:
        live.tell(*zip(ids[:labelled], as_numbers(labels), strict=False))
    return rows


def let_days_pass(live, days):
    live.rows(limit=1000)  # which waits until they are all stored
    engine = connect(
        Settings(data_dir=live.api.data_dir, database_url=None, broker_url=None, storage_url=None)
    )
    age(engine, days)
    engine.dispose()


def column(user, table, number):
    return user.page.get_by_role("group", name=table).locator(f"tbody td:nth-child({number})")


def test_the_log_is_turned_on_and_off_and_loses_no_row_unasked(user, embedded_api, model):
    api, name = embedded_api, uuid4().hex
    path = f"/aliases/{name}"
    api.put(path, json={"model_id": model["id"]})
    user.open(api, f"aliases/{name}/outcomes")
    user.follow("Set up the log")
    for setting, text in {"key": "id", "days": "400", "share": "7,5"}.items():
        user.field(f"log.{setting}").fill(text)
    user.page.reload()
    user.press("Turn the log on")
    user.shows("Give a number above 0")
    expect(user.field("log.share")).to_be_focused()
    user.field("log.share").fill("7")
    with user.failing(f"**{path}", "PUT"):
        user.press("Turn the log on")
        user.shows("does not answer")
    user.double_click("Turn the log on")
    user.shows("It keeps 7% of rows, for 400 days")
    settings = {"key": "id", "days": 400, "share": 0.07}
    assert api.read(path)["log"] == settings

    user.press("Turn it off")
    user.shows("The log is off")
    assert "log" not in api.read(path)
    user.page.reload()
    expect(user.field("log.days")).to_have_value("400")
    user.field("log.days").fill("30")
    user.press("Turn the log on")
    user.shows("Rows older than 30 days would be erased")
    assert api.read(path)["stopped_log"] == settings
    user.press("Erase them and save")
    user.shows("Saved")
    assert api.read(path)["log"] == settings | {"days": 30}


def test_rows_are_browsed_found_labelled_and_erased(user, live):
    rows = ask(live, 20)
    live.ask([rows[0] | {"id": MARKUP, "__proto__": "x" * 300, "note": {"a": [1, None]}}])
    logged = live.rows()[::-1]
    ids = [row["id"] for row in logged]
    user.open(live.api, f"aliases/{live.name}/log")
    expect(column(user, "Logged rows", 1)).to_have_text(ids[:15])
    expect(column(user, "Logged rows", 3)).to_have_text([str(row["answer"]) for row in logged[:15]])
    user.look("alias-log")
    with user.slow("**/log?*"):
        user.press("Older")
        expect(column(user, "Logged rows", 1)).to_have_count(0)
    user.page.reload()
    expect(column(user, "Logged rows", 1)).to_have_text(ids[15:])
    user.press("Newer")

    user.press(MARKUP)
    expect(column(user, "What was sent", 1)).to_have_text([*rows[0], "__proto__", "note"])
    user.shows("a: 1, missing")
    user.field("label").select_option(label="0")
    user.press("Save the outcome")
    expect(column(user, "Logged rows", 4)).to_have_text(["0"])
    assert repr(live.rows(id=MARKUP)[0]["label"]) == "0"
    user.look("alias-logged-row")
    user.press("Remove the outcome")
    expect(column(user, "Logged rows", 4)).to_have_text(["not known"])

    user.press("Erase this id")
    user.press("Keep them")
    assert len(live.rows()) == 21
    user.press("Erase this id")
    user.double_click("Erase")
    user.shows("No row has the id")
    assert live.column("id")[::-1] == ids[1:]
    user.field("id").fill(" c7 ")
    user.press("Find")
    expect(column(user, "Logged rows", 1)).to_have_text(["c7"])

    user.press("Show all rows")
    user.press("Erase all rows")
    user.press("Erase")
    user.shows("No rows.")
    assert live.rows() == []


def test_a_dataset_is_made_of_some_days(user, live):
    ask(live, 5)
    let_days_pass(live, 10)
    ask(live, 3, first=100)
    today = datetime.now(UTC).date()
    user.open(live.api, f"aliases/{live.name}/log")
    user.field("until").fill(str(today - timedelta(20)))
    user.allow("422")
    user.press("Make a dataset")
    user.shows("The log has no rows in that time")
    user.field("until").fill(str(today - timedelta(5)))
    user.double_click("Make a dataset")
    id = user.id("datasets")
    made = live.api.items("/datasets", name=live.name)
    assert [(each["id"], each["rows"]) for each in made] == [(id, 5)]


def test_outcomes_come_from_two_chosen_columns_or_one_by_one(user, live):
    ask(live, 4)
    table = {"id": [1, 2, 3, 4], MARKUP: ["c0", "c1", "c2", "gone"], "truth": ["1", "0", "", "1"]}
    user.open(live.api, f"aliases/{live.name}/outcomes")
    user.choose("file", files.csv(table))
    user.double_click("Read the file")
    expect(user.field("key")).to_have_value("id")
    user.field("key").select_option(MARKUP)
    user.press("Send the outcomes")
    user.shows("Choose the column of labels")
    user.field("target").select_option("truth")
    user.page.reload()
    expect(user.field("target")).to_have_value("truth")
    with user.failing("**/outcomes", status=503):
        user.press("Send the outcomes")
        user.shows("503")
    assert live.column("label") == [None] * 4
    user.press("Send the outcomes")
    user.shows("2 of 3 outcomes matched")
    user.shows("lack of a label: 1 row")
    user.look("alias-outcomes")

    user.field("id").fill("c9")
    user.field("label").select_option(label="1")
    user.press("Save the outcome")
    user.shows("The log has no row with this id")
    user.field("id").fill("c3")
    user.press("Save the outcome")
    user.shows("is saved")
    assert live.column("label") == [1, 0, None, 1]


def test_health_tells_each_period_as_the_monitor_does(user, live, model):
    api = live.api
    user.open(api, f"aliases/{live.name}")
    user.shows("No rows yet")
    ask(live, 300)
    user.press("Refresh")
    user.shows("the errors are not known yet")
    let_days_pass(live, 8)
    ask(live, 300, first=1000, labelled=200)
    user.press("Refresh")
    user.shows("No alarm")
    let_days_pass(live, 2)
    ask(live, 300, shift=1, first=2000, labelled=250)
    let_days_pass(live, 2)
    ask(live, 200, shift=1, first=3000)
    with user.failing("**/monitor?*", status=500):
        user.press("Refresh")
        user.shows("500")
    user.press("Try again")

    periods = api.items(f"{live.path}/monitor")
    figures, verdict = periods[1]["evaluation"], user.page.locator(".verdict")
    error, (low, high) = figures["error_rate"], figures["error_interval"]
    promised = model["validation"]["error_rate"]
    expect(verdict).to_contain_text("More errors than on held-out rows")
    expect(verdict).to_contain_text(
        f"wrong on {error:.1%} of 250 answers (95% interval {low:.1%} to {high:.1%})"
    )
    expect(verdict).to_contain_text(f"against {promised:.1%} on held-out rows")
    expect(verdict).to_contain_text("In 200 rows, “spend” moved")
    table = "Figures by period"
    days = [datetime.fromisoformat(each["start"]) for each in periods]
    expect(column(user, table, 1)).to_have_text([f"{day:%b} {day.day}, {day.year}" for day in days])
    expect(column(user, table, 2)).to_have_text(
        ["driftin “spend”", "more errorsdriftin “spend”", "none", "none"]
    )
    expect(column(user, table, 3)).to_have_text(["200", "300", "300", "300"])
    expect(column(user, table, 4)).to_have_text(["0", "250", "200", "0"])
    expect(column(user, table, 8).first).to_have_text(f"{model['id'][-6:]}held-out error {promised:.1%}")
    expect(column(user, table, 6).nth(1)).to_contain_text(f"{figures['auc']:.3f}")
    user.look("alias-health")

    let_days_pass(live, 2)
    user.press("Refresh")
    user.shows("last logged rows are from")
    ask(live, 5, first=4000, labelled=5)  # too few to call the alarms off
    user.press("Refresh")
    expect(column(user, table, 3).first).to_have_text("5")
    expect(verdict).to_contain_text(re.compile("More errors.*of 250 answers.*In 200 rows, “spend”"))

    with user.slow("**/monitor?*"):
        user.field("period").select_option("week")
        expect(column(user, table, 3)).to_have_count(0)
    user.page.reload()
    for span, name in {
        "week": "week of %b %-d, %Y",
        "month": "%B %Y",
        "hour": "%b %-d, %Y, %-I:00 %p",
    }.items():
        if span != "week":
            user.field("period").select_option(span)
        periods = api.items(f"{live.path}/monitor", period=span)
        starts = [datetime.fromisoformat(each["start"]).strftime(name) for each in periods]
        expect(column(user, table, 1)).to_have_text(starts)
        expect(column(user, table, 3)).to_have_text([f"{each['rows']:,}" for each in periods])

    asked = []
    user.page.on("request", lambda request: asked.append(request.url))
    live.put(log=False)
    user.shows("The log is off")
    assert not [url for url in asked if "/monitor" in url]  # the alias is polled, and the monitor is not


def test_a_new_model_is_not_blamed_for_the_errors_of_the_old(user, live, model):
    ask(live, 300, shift=1, labelled=300)
    user.open(live.api, f"aliases/{live.name}")
    user.shows("More errors than on held-out rows")
    live.put(model_id=live.api.train(model["spec"])["id"])
    user.shows("The live model has no logged rows yet")
    ask(live, 200, first=1000, labelled=150)
    user.press("Refresh")
    expect(user.page.locator(".verdict")).to_contain_text(
        re.compile("^No alarm.*of 150 answers.*In 200 rows")
    )
    expect(column(user, "Figures by period", 2).last).to_contain_text("more errors")


def test_tags_and_the_rows_of_a_deleted_model_of_a_matrix(user, embedded_api):
    api, sizes = embedded_api, np.linspace(-1, 1, 40).round(2).tolist()
    lines = "".join(f"{int(size > 0)} 0:{size}\n" for size in sizes)
    matrix = api.train(
        {"dataset_id": api.upload(("rows.svm", lines.encode()))["id"], "loss": "hinge", "C": 1}
    )
    table = files.csv({"size": sizes, "topics": [f"{MARKUP}|b" if size > 0 else "c" for size in sizes]})
    dataset = api.upload(table, types='{"topics": "tags"}')
    tags = api.train({"dataset_id": dataset["id"], "target": "topics", "C": 1})
    live = Live(api, matrix, key="id")
    live.tell(
        *((id, 1) for id in live.ask([{"indices": [0], "values": [9 + each]} for each in sizes])["ids"])
    )
    user.open(api, f"aliases/{live.name}")
    user.shows("column 0 moved")
    user.follow("Log")
    user.shows("column 0: 10")

    live.put(model_id=tags["id"], require_compatible=False)
    api.delete(f"/models/{matrix['id']}").raise_for_status()
    live.ask([{"id": id, "size": 1} for id in "xyz"])
    user.follow("Outcomes")
    user.choose("file", files.csv({"id": ["x", "y"], "topics": ["b|c", ""]}))
    user.press("Read the file")
    user.shows("Nothing is sent yet")
    assert live.column("label")[-3:] == [None] * 3  # though both columns have the names that are expected
    user.field("empty").press("Space")
    user.press("Send the outcomes")
    user.shows("2 of 2 outcomes matched")
    user.field("id").fill("z")
    user.page.get_by_label(MARKUP).press("Space")
    user.press("Save the outcome")
    user.shows("is saved")
    user.look("alias-tags")
    assert live.column("label")[-3:] == [["b", "c"], [], [MARKUP]]
    user.follow("Health")
    user.shows(f"{matrix['id'][-6:]}deleted")
    user.shows("Micro F1")
