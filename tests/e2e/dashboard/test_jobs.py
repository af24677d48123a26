"""The list of jobs, searching lists, and watching a job."""

import re
import signal

import numpy as np
from playwright.sync_api import expect

from tests.support import files
from tests.support.cluster import cluster
from tests.support.dashboard import MARKUP, Dashboard
from tests.support.main_job import endless
from tests.support.processes import wait_until

EXAMPLE = {"dataset_id": "example", "target": "diagnosis"}
NETWORK = {"model": "mlp", "max_epochs": 3}


def test_epsilon_and_the_clock_move_while_lambda_is_chosen(user, embedded_api):
    rows = np.random.default_rng(0).normal(size=(2000, 50)) * np.geomspace(1, 1000, 50)
    dataset = embedded_api.upload(files.npz(X=rows, y=rows[:, 0] > 0))
    spec = {"dataset_id": dataset["id"], "solver": "gradient", "max_epochs": 10**9}  # which is very slow here
    job = embedded_api.submit(spec | {"validation": {"folds": 20}})
    user.open(embedded_api, f"jobs/{job['id']}")
    user.shows(re.compile(r"λ is .*, and up to \d+ more follow"))
    user.shows(re.compile(r"Fold \d+ of 20"))
    for name in ("time", "ε", "ε"):
        figure = user.page.locator(".figures div", has_text=name).locator("dd")
        expect(figure).not_to_have_text(figure.inner_text())
    user.look("choosing")


def test_many_tabs_and_a_list_that_stays_current(user, embedded_api):
    """There are more tabs than a browser has connections."""
    user.open(embedded_api, "jobs")
    spec = endless(embedded_api)
    jobs = [embedded_api.submit(spec | {"name": f"tab {number} {MARKUP}"}) for number in range(7)]
    tabs = [Dashboard(user.page.context.new_page()) for _ in jobs]
    for tab, job in zip(tabs, jobs, strict=True):
        tab.open(embedded_api, f"jobs/{job['id']}")
        tab.shows("duality gap" if tab is tabs[0] else "Waiting for a worker")
    tabs[-1].press("Cancel")
    expect(user.page.get_by_role("row", name="tab 6")).to_contain_text("cancelled")
    user.page.get_by_label("Status").select_option("running")
    expect(user.page.locator("tbody tr")).to_contain_text(["tab 0"])
    user.lacks("tab 6")
    assert not any(tab.faults for tab in tabs)


def test_no_proof_is_claimed_without_one(user, embedded_api):
    for spec, rows in [({"model": "forest", "forest": {"trees": 20}}, "out-of-bag"), (NETWORK, "training")]:
        user.open(embedded_api, f"jobs/{embedded_api.train(EXAMPLE | spec)['job_id']}")
        user.shows(f"The error rate on {rows} rows")
        user.lacks(re.compile("proved|proof|bound|gap|optimum"))


def test_a_training_error_is_shown_only_if_it_is_that_of_the_models_answers(user, embedded_api):
    spec = EXAMPLE | {"lambda": 0.1, "validation": {}}
    plain, wary = embedded_api.train(spec), embedded_api.train(spec | {"threshold": 0.01})
    user.open(embedded_api, f"jobs/{plain['job_id']}")
    user.shows(f"training error{plain['metrics']['error_rate']:.1%}")
    user.open(embedded_api, f"jobs/{wary['job_id']}")
    held = wary["validation"]
    user.shows("held-out error{:.1%}{:.1%} to {:.1%}".format(held["error_rate"], *held["error_interval"]))
    user.lacks("training error")


def test_a_job_that_stopped_short_says_so_even_when_its_model_is_deleted(user, embedded_api):
    short = embedded_api.train(EXAMPLE | {"lambda": 1e-5, "solver": "gradient", "max_epochs": 2})
    for path in ("models", f"models/{short['id']}", f"jobs/{short['job_id']}"):
        user.open(embedded_api, path)
        user.shows(short["job_id" if path.startswith("jobs") else "id"][-6:])
        user.shows("stopped short")
    user.unfold("The curves as figures")
    last = user.page.get_by_role("group", name="Points of the curves").locator("tr").last
    expect(last).to_contain_text(f"{short['metrics']['objective']:.6g}")
    user.look("job")
    embedded_api.delete(f"/models/{short['id']}")
    user.open(embedded_api, "jobs")
    line = user.page.get_by_role("row", name=short["job_id"][-6:])
    expect(line).to_contain_text("stopped shortmodel deleted")
    line.get_by_role("link").press("Enter")
    user.shows("Its model has been deleted")
    expect(user.page.get_by_role("status")).to_have_text("stopped short")
    expect(user.page.locator(".u-legend")).to_contain_text([re.compile("lower bound.*risk"), "duality gap"])
    user.press("Delete")
    user.double_click("Delete the job")
    expect(user.page.get_by_role("heading", level=1)).to_have_text("Jobs")
    assert embedded_api.get(f"/jobs/{short['job_id']}").status_code == 404


def test_a_list_is_turned_page_by_page_and_keeps_its_place(user, embedded_api):
    spec = EXAMPLE | {"C": 1, "metadata": {"batch": "paged"}}
    ids = [embedded_api.submit(spec)["id"] for _ in range(26)]
    user.open(embedded_api, "jobs")
    user.page.get_by_label("Search").fill("batch=paged")
    lines = user.page.locator("tbody tr")
    expect(lines).to_have_count(25)
    user.press("Older")
    expect(lines).to_contain_text([ids[0][-6:]])
    user.page.reload()
    expect(lines).to_have_count(1)
    user.press("Newer")
    expect(lines).to_have_count(25)


def test_a_search_finds_each_title_that_a_list_shows(user, embedded_api):
    table = embedded_api.upload(files.table(x=range(20), y=[0, 1] * 10), name="Köln, Q1 & 50%.csv")
    matrix = embedded_api.upload(files.npz(X=np.eye(4), y=np.array([0, 1, 0, 1])), name="unnamed.npz")
    model = embedded_api.train({"dataset_id": table["id"], "target": "y", "C": 1, "name": " "})
    embedded_api.train({"dataset_id": matrix["id"], "C": 1})
    for alias, of in [("searched", model), ("passed-over", embedded_api.train(EXAMPLE | {"C": 1}))]:
        embedded_api.put(f"/aliases/{alias}", json={"model_id": of["id"]}).raise_for_status()
    titles = ["y of Köln, Q1 & 50%.csv", "labels of unnamed.npz"]
    wanted = {
        "datasets": [table["name"]],
        "jobs": titles,
        "models": titles,
        "aliases": ["searched", titles[0]],
    }
    for path, own in wanted.items():
        user.open(embedded_api, path)
        for title in own:
            search = user.page.get_by_role("group", name=path, exact=True)
            expect(search).to_be_visible()
            user.page.get_by_label("Search").fill("nothing has these words")
            user.shows("Nothing matches")
            user.page.get_by_label("Search").fill(title)
            expect(search.locator("tbody tr")).to_have_count(1)
            expect(search.get_by_role("link", name=title, exact=True)).to_be_visible()


def test_auto_counts_its_candidates_and_says_why_some_are_dropped(user, embedded_api):
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    dataset = embedded_api.upload(files.table(a=a, b=b, y=1 * (a * b > 0)))
    spec = {"dataset_id": dataset["id"], "target": "y", "model": "auto", "validation": {"folds": 3}}
    id = embedded_api.train(spec | {"auto": {"families": ["linear", "kernel"], "blend": False}})["job_id"]
    job, events = embedded_api.read(f"/jobs/{id}"), embedded_api.items(f"/jobs/{id}/progress")
    tried = [event for event in events if event["stage"] == "tried"]
    dropped = [event for event in events if event["stage"] == "dropped"]
    assert dropped
    count = len(tried) + len(dropped)
    # The job is shown as it was when its first candidate had been judged.
    midway = job | {"status": "running", "progress": tried[0], "model_id": None, "finished_at": None}
    user.page.route(f"**/jobs/{id}", lambda route: route.fulfill(json=midway))
    so_far = {"items": events[: tried[0]["seq"]], "next": None}
    user.page.route(f"**/jobs/{id}/progress?*", lambda route: route.fulfill(json=so_far), times=1)
    user.open(embedded_api, f"jobs/{id}")
    user.shows(f"{count} in all: 1 judged, 0 dropped, {count - 1} to go")
    expect(user.page.get_by_role("progressbar")).to_have_attribute("max", str(count))
    user.page.unroute(f"**/jobs/{id}")
    user.shows(f"{count} in all: {len(tried)} judged, {len(dropped)} dropped.")
    user.shows(f"{dropped[0]['candidate']}The first of its family did poorly")
    ranked = sorted(tried, key=lambda event: event["risk"])
    assert ranked != tried
    expect(user.page.locator("tbody td:first-child")).to_have_text([each["candidate"] for each in ranked])
    expect(user.page.get_by_role("img", name="held-out log loss against seconds")).to_be_visible()
    user.look("job-auto")


def test_a_server_that_goes_away_and_a_job_that_starts_again(user, tmp_path):
    user.allow("ERR_")
    with cluster(tmp_path, {}) as site:
        job = site.api.submit(endless(site.api))
        user.open(site.api, f"jobs/{job['id']}")
        status = user.page.get_by_role("status")
        user.shows("duality gap")
        site.kill("api")
        expect(status).to_have_text("out of touch")
        user.press("Cancel")
        user.shows("does not answer")
        site.start("api")
        wait_until(site.api.is_alive, "the server")
        expect(status).to_have_text("running")
        expect(user.page.get_by_role("alert")).to_have_count(0)
        user.lacks("interrupted")
        site.kill("worker", signal.SIGTERM)
        user.shows("waits to start again")
        site.start("worker")
        user.shows("This job was interrupted, and started again")
        user.double_click("Cancel")
        expect(status).to_have_text("cancelled")
        user.page.reload()
        user.shows("This job was interrupted, and started again")
        user.page.close()
