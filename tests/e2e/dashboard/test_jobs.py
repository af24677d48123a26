"""Watching and comparing jobs."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.support import files
from tests.support.cluster import cluster
from tests.support.dashboard import MARKUP, Dashboard
from tests.support.main_job import endless
from tests.support.processes import wait_until

EXAMPLE = {"dataset_id": "example", "target": "diagnosis"}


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
    user.open(embedded_api, "jobs")
    spec = endless(embedded_api)
    jobs = [embedded_api.submit(spec | {"name": f"tab {number} {MARKUP}"}) for number in range(8)]
    tabs = [Dashboard(user.page.context.new_page()) for _ in jobs]
    for tab, job in zip(tabs, jobs, strict=True):
        tab.open(embedded_api, f"jobs/{job['id']}")
        tab.shows("duality gap" if tab is tabs[0] else "Waiting for a worker")
    tabs[0].look("running")
    tabs[-1].press("Cancel")
    expect(user.page.get_by_role("row", name="tab 7")).to_contain_text("cancelled")
    user.page.get_by_label("Status").select_option("running")
    expect(user.page.locator("tbody tr")).to_contain_text(["tab 0"])
    user.lacks("tab 7")
    assert not any(tab.faults for tab in tabs)


def test_no_proof_or_success_is_claimed_without_one(user, embedded_api):
    for spec in ({"model": "forest", "forest": {"trees": 20}}, {"model": "mlp", "max_epochs": 3}):
        user.open(embedded_api, f"jobs/{embedded_api.train(EXAMPLE | spec)['job_id']}")
        user.shows(f"· {spec['model']}")
        user.shows("The error rate")
        user.lacks(re.compile("proved|proof|bound|gap|optimum"))
    short = embedded_api.train(EXAMPLE | {"lambda": 1e-5, "solver": "gradient", "max_epochs": 2})
    for path in ("jobs", f"jobs/{short['job_id']}", "models", f"models/{short['id']}"):
        user.open(embedded_api, path)
        user.shows("stopped short")
        user.look(f"short-{path.split('_')[0].replace('/', '-')}")


def test_comparing(user, embedded_api):
    spec = EXAMPLE | {"lambda": 1e-3, "validation": {}, "name": "compared"}
    other = {"dataset_id": embedded_api.upload(files.table(x=range(20), y=[0, 1] * 10))["id"], "target": "y"}
    changes = [{"solver": "nesterov"}, {"solver": "saga"}, {"lambda": 0.1}, other]
    jobs = [embedded_api.train(spec | each)["job_id"] for each in changes]
    user.open(embedded_api, f"jobs/{jobs[0]}")
    user.shows("proved lower bound")
    user.look("job")
    user.follow("Jobs")
    user.page.get_by_label("Search").fill("COMPARED linear")
    expect(user.page.locator("tbody tr")).to_have_count(4)
    for id in jobs:
        user.page.locator(f"[value={id}]").press("Space")
    user.press("Compare 4 ticked")
    user.shows("not all judged on the same rows")
    assert [each.locator("tr").count() for each in user.page.locator("main .stacked tbody").all()] == [3, 1]
    legend = user.page.locator(".u-legend").first.inner_text()
    assert [id[-6:] in legend for id in jobs] == [True, True, False, False]
    user.look("comparison")


def test_a_server_that_goes_away(user, tmp_path):
    with cluster(tmp_path, {}) as site:
        job = site.api.submit(endless(site.api))
        user.open(site.api, f"jobs/{job['id']}")
        status = user.page.get_by_role("status")
        expect(status).to_have_text("running")
        site.kill("api")
        expect(status).to_have_text("out of touch")
        site.start("api")
        wait_until(site.api.is_alive, "the server")
        expect(status).to_have_text("running")
        user.press("Cancel")
        expect(status).to_have_text("cancelled")
        user.lacks("Out of touch")
        user.page.close()
    user.allow("ERR_")
