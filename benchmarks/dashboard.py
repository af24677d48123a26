"""How long the dashboard's pages take with many jobs, columns and classes: python -m benchmarks.dashboard"""

import shutil

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.harness import describe_machine, print_table, server, timed
from riskmin.service.backend import Backend
from riskmin.service.settings import Settings
from tests.support import files

JOBS, COLUMNS, CLASSES = 5000, 2000, 1000


def filled(api):
    """A model of a wide table, and one of many classes. Their jobs are the newest."""
    random = np.random.default_rng(0)
    table = {f"c{at}": random.normal(size=200).round(3).tolist() for at in range(COLUMNS)} | {
        "y": [0, 1] * 100
    }
    wide = {
        "dataset_id": api.upload(files.csv(table))["id"],
        "target": "y",
        "C": 1,
        "validation": {"folds": 2},
    }
    jobs = Backend(Settings(data_dir=api.data_dir)).jobs
    for number in range(JOBS):
        jobs.cancel(jobs.submit(wide | {"name": f"job {number}." if number else "the oldest"}))
    labels = np.arange(4 * CLASSES) % CLASSES
    rows = random.normal(size=(CLASSES, 8))[labels] + 0.2 * random.normal(size=(len(labels), 8))
    many = {"dataset_id": api.upload(files.npz(X=rows, y=labels))["id"], "C": 1, "epsilon": 0.1}
    return api.train(wide), api.train(many | {"validation": {"fraction": 0.25}})


def steps(page, url, wide, many):
    """Each is what the user does, and a text that shows that it is done. A page is loaded afresh."""

    def opening(path):
        return lambda: (page.goto("about:blank"), page.goto(f"{url}/#/{path}"))

    def pressing(name):
        return page.get_by_role("button", name=name, exact=True).click

    yield f"open the list of {JOBS:,} jobs", opening("jobs"), f"job {JOBS - 1}."
    yield "find the oldest job", lambda: page.get_by_label("Search").fill("oldest"), "the oldest"
    yield f"open a table of {COLUMNS:,} columns", opening(f"datasets/{wide['dataset_id']}"), "0 missing"
    yield "open its model's form for one row", opening(f"models/{wide['id']}/try"), "Paste a row"
    yield "predict a row, and say why", pressing("Predict"), "Contribution"
    yield f"open a model of {CLASSES:,} classes", opening(f"models/{many['id']}"), "Most taken for"
    yield "open the list of models, with that one", opening("models"), many["id"][-6:]


def main():
    describe_machine()
    with server() as api, sync_playwright() as playwright:
        models = filled(api)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell")).new_page()

        def seconds(act, text):
            shows = "text => document.body?.textContent.includes(text)"
            return timed(lambda: (act(), page.wait_for_function(shows, arg=text)))[0]

        rows = [(name, seconds(*step)) for name, *step in steps(page, api.base_url, *models)]
        print_table(["step", "seconds"], rows)


if __name__ == "__main__":
    main()
