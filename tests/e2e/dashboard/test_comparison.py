"""Comparing jobs and models."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import api as replies
from tests.support import files
from tests.support.dashboard import MARKUP
from tests.support.main_job import endless


def rows(count, seed, name, labels=("no", "yes")):
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, count))
    y = np.array(labels)[1 * (a + b * b + noise / 2 > 1)]
    return name, files.table(a=a, b=b, site=random.integers(40, size=count), z=1 * (b > 0), y=y)[1]


@pytest.fixture(scope="module")
def spec(embedded_api):
    dataset = embedded_api.upload(rows(300, 0, "compared.csv"))
    return {"dataset_id": dataset["id"], "target": "y", "validation": {}}


@pytest.fixture(scope="module")
def linear(embedded_api, spec):
    return embedded_api.train(spec | {"lambda": 1e-3})


@pytest.fixture(scope="module")
def forest(embedded_api, spec):
    return embedded_api.train(spec | {"model": "forest", "forest": {"trees": 20}, "validation": None})


def compare(user, api, *ids):
    user.open(api, f"compare/{','.join(ids)}")


def ranked(user):
    return user.page.get_by_role("group", name="Ranking").locator("tbody th > a")


def test_ticked_jobs_are_named_by_what_differs_in_table_and_legend(user, embedded_api, spec):
    spec = spec | {"lambda": 1e-3, "metadata": {"race": "solvers"}}
    changes = [{"solver": "nesterov"}, {"solver": "saga"}, {"lambda": 0.1}, {"lambda": 0.1}]
    models = [embedded_api.train(spec | each) for each in changes]
    jobs = [model["job_id"] for model in models]
    names = ["linear, solver nesterov, λ 0.001", "linear, solver saga, λ 0.001"]
    names += [f"linear, λ 0.1 · {id[-6:]}" for id in jobs[2:]]
    user.open(embedded_api, "jobs")
    user.page.get_by_label("Search").fill("race=solvers")
    expect(user.page.locator("tbody tr")).to_have_count(4)
    user.press("Compare the ticked")
    user.shows("Tick from 2 to 8 jobs")
    for id in jobs:
        user.page.locator(f"[value={id}]").press("Space")
    user.look("jobs-ticked")
    user.double_click("Compare 4 ticked")
    user.shows("Predicting y, on the same 300 held-out rows of compared.csv")
    for name, model in zip(names, models, strict=True):
        link = user.page.get_by_role("link", name=name, exact=True)
        expect(link).to_have_attribute("href", f"#/models/{model['id']}")
    expect(user.page.locator(".u-legend")).to_have_text(["".join(names[:2])] * 2 + ["".join(names[2:])] * 2)
    user.unfold("Every setting that differs")
    expect(user.page.get_by_role("row", name=re.compile("^λ")).locator("td")).to_have_text(
        ["λ", "0.001", "0.001", "0.1", "0.1"]
    )
    user.look("comparison")
    user.page.go_back()
    expect(user.page.locator("input:checked")).to_have_count(4)
    user.press("Untick all")
    expect(user.page.locator("input:checked")).to_have_count(0)


def test_a_forest_and_linear_jobs_on_many_rows_are_in_one_ranking(user, embedded_api):
    spec = {"dataset_id": embedded_api.upload(rows(20_100, 1, "long.csv"))["id"], "target": "y"}
    changes = {
        "linear": {"C": 1, "validation": {}},
        "linear, without a": {"C": 1, "validation": {}, "ignore": ["a"]},
        "forest": {"model": "forest", "forest": {"trees": 20, "max_depth": 5, "min_leaf": 20}},
    }
    models = {name: embedded_api.train(spec | change) for name, change in changes.items()}
    held = {name: model["validation"] for name, model in models.items()}
    assert held["linear"]["rows"] < 5000 < held["forest"]["rows"]
    compare(user, embedded_api, *(model["job_id"] for model in models.values()))
    expect(ranked(user)).to_have_text(sorted(held, key=lambda name: held[name]["error_rate"]))
    expect(user.page.get_by_role("group", name="Ranking")).to_have_count(1)
    user.shows("These figures come from different rows")
    own, (low, high) = held["forest"], held["forest"]["error_interval"]
    line = user.page.get_by_role("row", name="out of bag")
    expect(line).to_contain_text(f"{own['error_rate']:.1%} ({low:.1%} to {high:.1%})")
    expect(line).to_contain_text(f"{own['rows']:,}")
    user.page.get_by_label("Rank by").select_option("auc")
    user.page.reload()
    expect(user.page.get_by_label("Rank by")).to_have_value("auc")
    expect(ranked(user)).to_have_text(sorted(held, key=lambda name: -held[name]["auc"]))


def test_each_heading_names_the_rows_and_unlike_figures_are_kept_apart(user, embedded_api, spec, linear):
    judge = embedded_api.upload(rows(90, 2, "judge.csv"))
    spec = spec | {"lambda": 1e-3}
    judged = [
        embedded_api.train(spec | {"validation": {"dataset_id": judge["id"]}, "seed": n}) for n in (0, 1)
    ]
    compare(user, embedded_api, linear["id"], *(model["id"] for model in judged))
    headings = user.page.get_by_role("heading", name="Predicting")
    expect(headings).to_have_text(
        [
            "Predicting y, on 300 held-out rows of compared.csv",
            "Predicting y, on the same 90 rows of judge.csv",
        ]
    )
    user.shows("they were judged on different data")
    user.shows("linear, validated on judge.csv, seed 1")
    embedded_api.delete(f"/datasets/{judge['id']}")
    user.page.reload()
    expect(headings.last).to_contain_text("90 rows of a dataset that is not stored here")

    compare(user, embedded_api, linear["id"], embedded_api.train(spec | {"target": "z"})["id"])
    user.shows("they predict different things")
    expect(ranked(user)).to_have_text(["linear, predicting y", "linear, predicting z"])
    user.lacks("Test them")

    compare(
        user, embedded_api, linear["id"], embedded_api.train(spec | {"validation": {"group": "site"}})["id"]
    )
    user.shows("held out in different ways")
    user.shows("linear, grouped by site")


def test_entries_that_run_fail_or_are_gone_or_imported(user, embedded_api, spec, linear):
    bundle = embedded_api.get(f"/models/{linear['id']}/export").content
    imported = replies.expect(embedded_api.post("/models", files={"file": ("m.riskmin", bundle)}), 201)
    failed = embedded_api.finish(embedded_api.submit(spec | {"max_risk": 1e-9, "name": MARKUP}))
    assert failed["status"] == "failed"
    deleted = embedded_api.train(spec | {"lambda": 0.5})
    embedded_api.delete(f"/models/{deleted['id']}")
    running, queued = embedded_api.submit(endless(embedded_api)), embedded_api.submit(spec | {"C": 3})
    jobs = [linear["job_id"], failed["id"], deleted["job_id"], running["id"], queued["id"]]
    with user.failing("**/models?*", status=503):
        compare(user, embedded_api, linear["id"], imported["id"], *jobs, "model_0123456789")
        user.shows("Out of touch")
    expect(ranked(user)).to_have_text([f"linear, trained on compared.csv{end}" for end in ("", ", imported")])
    user.shows("figures from its bundle")
    expect(user.page.locator(".remarked li")).to_contain_text(
        [f"{MARKUP}: linear", "Its model has been deleted", "running", "queued", "It has been deleted"]
    )
    expect(user.page.locator(".remarked li").first).to_contain_text("failed")
    user.shows("on the risk was not met")
    assert "max_risk" in failed["error"]["message"]
    user.lacks("max_risk")
    user.look("comparison-unranked")
    embedded_api.post(f"/jobs/{running['id']}/cancel")
    user.shows("It was cancelled")
    expect(ranked(user)).to_have_count(3)


def test_the_paired_test_on_a_new_file(user, embedded_api, linear, forest):
    old, new = rows(300, 0, "compared.csv")[1], rows(400, 3, "new.csv")[1]
    mixed = new + b"\n" * (not new.endswith(b"\n")) + b"\n".join(old.splitlines()[1:101])
    compare(user, embedded_api, linear["id"], forest["id"])
    user.press("Test them")
    user.shows("a file or a stored dataset first")
    user.choose("file", ("mixed.csv", mixed))
    with user.slow("**/comparisons") as held:
        with user.page.expect_request("**/comparisons") as sent:
            user.double_click("Test them")
        user.shows("Working…")
    user.shows("“forest” is clearly better than “linear”")
    assert len(held) == 1 == len(embedded_api.items("/datasets", name="mixed.csv"))
    user.shows("the same 400 rows of mixed.csv. That leaves out 100 rows whose values or group")
    reply = replies.expect(embedded_api.post("/comparisons", json=sent.value.post_data_json))
    difference = reply["models"][1]["difference"]
    expected = "{:.2g} ({:.2g} to {:.2g})".format(difference["value"], *difference["interval"])
    user.shows(expected.replace("-", "−"))
    user.look("comparison-paired")

    user.page.get_by_role("group", name="Differences").get_by_role("link", name="forest").press("Enter")
    assert user.id("models") == forest["id"]
    user.page.go_back()
    user.page.reload()
    user.shows("“forest” is clearly better than “linear”")

    user.field("reference").select_option(label="forest")
    user.lacks("is clearly better than")
    user.field("metric").select_option("error_rate")
    with user.failing("**/comparisons"):
        user.press("Test them")
        user.shows("does not answer")
    user.press("Test them")
    user.shows("“linear” is clearly worse than “forest”")
    user.shows("Difference in error rate")

    user.allow(422)
    user.field("dataset_id").select_option(linear["dataset_id"])
    user.press("Test them")
    user.shows("No row is left to compare on")


def test_labels_that_are_spelt_otherwise_are_matched(user, embedded_api, linear, forest):
    user.allow(422)
    compare(user, embedded_api, linear["id"], forest["id"])
    user.choose("file", rows(200, 4, "spelt.csv", ("stay", "go")))
    user.press("Test them")
    user.page.get_by_label("“stay” means").select_option(label="no")
    user.page.get_by_label("“go” means").select_option(label="yes")
    user.press("Test them")
    user.shows("the same 200 rows of spelt.csv")


def test_a_retraining_job_shows_its_comparison_and_whether_it_moved_the_alias(user, embedded_api, spec):
    live = embedded_api.train(spec | {"lambda": 1e-3})
    embedded_api.put("/aliases/outgrown", json={"model_id": live["id"]}).raise_for_status()
    flipped = embedded_api.upload(rows(2000, 5, "flipped.csv", ("yes", "no")))
    for promote, outcome in [
        (False, "was not asked to move the alias"),
        (True, "moved the alias outgrown to"),
    ]:
        body = {"dataset_ids": [flipped["id"]], "promote": promote}
        job = replies.expect(embedded_api.post("/aliases/outgrown/retrain?wait=300", json=body), 202)
        user.open(embedded_api, f"jobs/{job['id']}")
        user.shows(outcome)
        user.shows("“New model” is clearly better than “Old model”")
        user.shows(f"the same {job['comparison']['rows']} rows")
    user.look("job-retraining")
