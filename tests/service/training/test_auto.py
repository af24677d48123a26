"""`model: "auto"`, as its users see it."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import log_loss

from riskmin.service.data.options import Limits
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import TrainingJob, run_job
from riskmin.solvers.compute import clock
from riskmin.solvers.core.run import Run
from tests.support import exports
from tests.support.api import codes, expect, problem
from tests.support.files import libsvm, npz, table
from tests.support.needs import needs

QUICK = {"validation": {"folds": 3}}


def columns(rows, seed):
    """The label follows an interaction, a category and a hole, which no one family finds best."""
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, rows))
    colour, is_missing = random.choice(["red", "green", "blue"], rows), random.random(rows) < 0.2
    signal = 3 * np.sign(a * b) * (colour != "red") + c + 2 * is_missing
    labels = np.where(signal + random.logistic(size=rows) > 0, "yes", "no")
    holed = ["" if hole else value for hole, value in zip(is_missing, c, strict=True)]
    return {"a": a, "b": b, "c": holed, "colour": colour, "y": labels}


@pytest.fixture(scope="module")
def spec(embedded_api):
    dataset = embedded_api.upload(table(**columns(500, 0)))
    return {"dataset_id": dataset["id"], "target": "y", "model": "auto"} | QUICK


@pytest.fixture(scope="module")
def model(embedded_api, spec):
    return embedded_api.train(spec)


@pytest.fixture(scope="module")
def board(embedded_api, model):
    return embedded_api.items(f"/models/{model['id']}/leaderboard")


def test_the_blend_is_good_on_new_rows_and_says_how_good(embedded_api, model, board):
    needs("time")
    new = columns(3000, 1)
    dataset = embedded_api.upload(table(**new))
    answers, tested = (
        embedded_api.predict(model, dataset_id=dataset["id"]),
        embedded_api.evaluate(model, dataset),
    )
    assert tested["log_loss"] == pytest.approx(log_loss(new["y"], answers["probabilities"]))
    linear = next(entry for entry in board if entry["spec"]["model"] == "linear")
    assert tested["log_loss"] < 0.85 * linear["log_loss"]
    assert model["validation"]["log_loss"] == pytest.approx(tested["log_loss"], abs=0.06)
    assert model["validation"]["rows"] == 500 and model["converged"] and not model["warnings"]
    assert f"{linear['log_loss']:.4g}" in model["solver_reason"]
    assert max(board, key=lambda entry: entry["weight"])["candidate"] in model["solver_reason"]

    row = {
        name: values[0] if name == "colour" else float(values[0] or "nan")
        for name, values in new.items()
        if name != "y"
    }
    row["c"] = None if np.isnan(row["c"]) else row["c"]
    alone = embedded_api.predict(model, instances=[row])
    assert alone["probabilities"][0] == pytest.approx(answers["probabilities"][0])
    assert "powers" in embedded_api.arrays(f"/models/{model['id']}/weights")
    problem(embedded_api.get(f"/models/{model['id']}/certificate"), 409)


def test_the_leaderboard_is_in_order_and_its_specs_give_its_figures(embedded_api, model, board):
    needs("time")
    losses = [entry["log_loss"] for entry in board]
    assert losses == sorted(losses) and sum(entry["weight"] for entry in board) == pytest.approx(1)
    assert model["candidates"] == len(board) and model["spec"]["validation"]["metric"] == "log_loss"
    assert (model["spec"]["model"], model["spec"]["scale"]) == ("auto", "auto")
    by_family = {entry["spec"]["model"]: entry for entry in board}
    assert by_family.keys() == {"linear", "additive", "kernel", "mlp", "forest", "boosting"}
    assert by_family["forest"]["spec"]["forest"]["splits"] == "random"
    for entry in by_family.values():
        held = embedded_api.train(entry["spec"])["validation"]
        assert held["log_loss"] == pytest.approx(entry["log_loss"], 2e-3), entry["candidate"]


def test_progress_counts_the_fits_and_tells_of_each_candidate(embedded_api, model, board):
    events = embedded_api.items(f"/jobs/{model['job_id']}/progress")
    tried = {event["candidate"]: event["risk"] for event in events if event["stage"] == "tried"}
    assert tried == {entry["candidate"]: entry["log_loss"] for entry in board}
    done = [event["done"] for event in events if event["candidate"]]
    assert done == sorted(done) and done[-1] == events[-1]["total"] == 4 * len(board)
    assert (events[-1]["stage"], events[-1]["risk"]) == ("fit", model["metrics"]["risk"])
    assert not any(event["duality_gap"] for event in events)


def test_without_a_blend_the_winner_keeps_its_certificate(embedded_api, wdbc_spec):
    needs("time")
    options = {"families": ["linear", "boosting"], "blend": False}
    model = embedded_api.train(wdbc_spec | QUICK | {"model": "auto", "auto": options})
    first, *others = embedded_api.items(f"/models/{model['id']}/leaderboard")
    assert model["spec"] == first["spec"] and model["spec"]["model"] == "linear"
    assert first["weight"] == 1 and {entry["spec"]["model"] for entry in others} == {"linear", "boosting"}
    assert (
        embedded_api.arrays(f"/models/{model['id']}/certificate")["duality_gap"]
        == model["metrics"]["duality_gap"]
    )


def test_on_noise_it_claims_nothing(embedded_api):
    needs("time")
    random = np.random.default_rng(0)
    dataset = embedded_api.upload(npz(X=random.normal(size=(300, 8)), y=random.integers(3, size=300)))
    options = {"families": ["linear", "kernel", "boosting"]}
    held = embedded_api.train({"dataset_id": dataset["id"], "model": "auto", "auto": options} | QUICK)[
        "validation"
    ]
    assert held["log_loss"] == pytest.approx(held["baseline_log_loss"], abs=0.015)


def test_class_weights_tilt_it_unless_it_is_calibrated(embedded_api, spec):
    needs("time")
    spec = spec | {"class_weight": {"no": 8}, "auto": {"families": ["boosting"]}}
    share = np.mean(columns(500, 0)["y"] == "no")
    tilted, calibrated = (
        np.mean(
            embedded_api.predict(embedded_api.train(each), dataset_id=spec["dataset_id"])["probabilities"], 0
        )[0]
        for each in (spec, spec | {"calibrate": True})
    )
    assert tilted > share + 0.1 and calibrated == pytest.approx(share, abs=0.04)


def test_it_takes_a_text_beside_other_columns(embedded_api):
    needs("time")
    random = np.random.default_rng(0)
    praised, size = random.random(300) < 0.5, random.normal(size=300)
    texts = [
        f"the film number{row % 40} was {'great' if each else 'dull'}" for row, each in enumerate(praised)
    ]
    dataset = embedded_api.upload(
        table(note=texts, size=size, y=1 * (praised ^ (size > 0))), types='{"note": "text"}'
    )
    options = {"families": ["linear", "boosting"]}
    model = embedded_api.train(
        {"dataset_id": dataset["id"], "target": "y", "model": "auto", "auto": options} | QUICK
    )
    rows = [["so great", 1.0], ["so great", -1.0], ["dull", 1.0], ["dull", -1.0]]
    assert embedded_api.predict(model, instances=rows)["predictions"] == [0, 1, 1, 0]


def test_it_takes_a_sparse_matrix_and_a_validation_dataset(embedded_api):
    random = np.random.default_rng(0)
    values = 1.0 * (random.random((500, 60)) < 0.1)
    labels = 1 * values[:, :5].any(axis=1)
    training, held = (embedded_api.upload(libsvm(values[part], labels[part])) for part in np.s_[:350, 350:])
    spec = {
        "dataset_id": training["id"],
        "model": "auto",
        "validation": {"dataset_id": held["id"], "metric": "auc"},
    }
    model = embedded_api.train(spec | {"auto": {"families": ["linear", "forest"]}})
    assert model["validation"]["rows"] == 150 and embedded_api.evaluate(model, held)["auc"] > 0.99


@pytest.mark.parametrize(("rows", "seconds"), [(2, 3600), (5, 3600), (200, 1e-6)])
def test_with_next_to_no_rows_or_time_there_is_still_a_model(embedded_api, rows, seconds):
    needs("time")
    dataset = embedded_api.upload(table(x=np.arange(rows), y=1 * (np.arange(rows) >= rows / 2)))
    spec = {"dataset_id": dataset["id"], "target": "y", "model": "auto", "max_seconds": seconds}
    model = embedded_api.train(spec | {"auto": {"families": ["linear", "boosting"]}})
    assert ("search_cut_short" in codes(model)) == (rows != 5)
    assert sum(embedded_api.predict(model, instances=[[0]])["probabilities"][0]) == pytest.approx(1)
    entries = embedded_api.items(f"/models/{model['id']}/leaderboard")
    assert sum(entry["weight"] for entry in entries) == pytest.approx(1)
    stages = {end["candidate"]: end["stage"] for end in embedded_api.candidates({"id": model["job_id"]})}
    assert {stages[entry["candidate"]] for entry in entries if entry["weight"]} == {"tried"}


def test_each_candidate_ends_as_tried_or_dropped_and_has_figures_or_a_reason(embedded_api):
    """No straight line parts the classes, so the later linear candidate is dropped."""
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    spec = {"dataset_id": embedded_api.upload(table(a=a, b=b, y=1 * (a * b > 0)))["id"], "target": "y"}
    spec |= {"model": "auto", "auto": {"families": ["linear", "kernel"], "blend": False}} | QUICK
    for change, reason in [({}, "family did poorly"), ({"max_seconds": 1e-6}, "time")]:
        ends = embedded_api.candidates({"id": embedded_api.train(spec | change)["job_id"]})
        assert any(reason in (event["reason"] or "") for event in ends)


def test_it_is_cancelled(embedded_api, spec):
    job = embedded_api.submit(spec | {"validation": {"folds": 100}})
    assert any(event.data.get("candidate") for event in embedded_api.events(job))
    assert expect(embedded_api.post(f"/jobs/{job['id']}/cancel"))["status"] == "cancelled"
    assert embedded_api.train(spec | {"model": "linear", "C": 1})["converged"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"auto": {"families": ["trees"]}}, "not one of linear, additive, kernel"),
        ({"auto": {"families": ["auto"]}}, "auto.families"),
        ({"auto": {"families": []}}, "auto.families"),
        ({"C": 1}, "C means nothing for model auto"),
        ({"forest": {"trees": 5}}, "forest means nothing for model auto"),
        ({"search": {"seed": [1, 2]}}, "makes its own search"),
        ({"model": "linear", "auto": {}}, 'set model to "auto"'),
        (
            {"model": "boosting", "boosting": {"monotone": {"d": 1}}},
            "boosting.monotone: the dataset has no column",
        ),
        ({"model": "boosting", "boosting": {"monotone": {"colour": 1}}}, "numbers or dates"),
        ({"model": "boosting", "boosting": {"monotone": {"a": 2}}}, "boosting.monotone"),
        ({"model": "boosting", "ignore": ["a"], "boosting": {"monotone": {"a": 1}}}, "must be a feature"),
    ],
)
def test_what_cannot_be_is_refused(embedded_api, spec, change, named):
    assert named in problem(embedded_api.post("/train", json=spec | change))


def test_monotone_finds_its_column_by_name(embedded_api, spec):
    options = {"monotone": {"c": -1}, "rounds": 30}
    model = embedded_api.train(spec | {"model": "boosting", "ignore": ["a"], "boosting": options})
    rows = [{"b": b, "c": c, "colour": "red"} for b in (-1, 1) for c in (-2, 0, 2)]
    assert np.diff(np.reshape(embedded_api.predict(model, instances=rows)["scores"], (2, 3))).max() <= 0


def test_counts_give_the_figures_of_their_cases(embedded_api):
    needs("time")
    dataset = embedded_api.upload(table(x=["u", "u", "v", "v"], n=[900, 100, 200, 800], y=[1, 0, 1, 0]))
    spec = {"dataset_id": dataset["id"], "target": "y", "weight": "n", "weight_counts": True, "model": "auto"}
    model = embedded_api.train(spec | {"auto": {"families": ["linear", "boosting"]}})
    probabilities = np.array([[0.1, 0.9], [0.8, 0.2]])
    assert model["validation"]["log_loss"] == pytest.approx(
        -np.sum(probabilities * np.log(probabilities)) / 2, abs=0.003
    )
    np.testing.assert_allclose(
        embedded_api.predict(model, instances=[["u"], ["v"]])["probabilities"], probabilities, atol=0.01
    )


def on_a_machine(monkeypatch, tick, **spec):
    """Each look at the clock finds so many more seconds gone."""
    start, looks = clock.now(), itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: start + tick * next(looks))
        dataset = exports.dataset_of(table(**columns(200, 0)))
        spec = Spec.model_validate({"dataset_id": "x", "target": "y", "model": "auto"} | QUICK | spec)
        return run_job(TrainingJob(spec, lambda _: dataset, Limits(), lambda _: None), Run())


def test_a_busy_machine_gives_an_idle_ones_model(monkeypatch):
    needs("time")
    options = {"auto": {"families": ["linear", "kernel", "boosting"]}}
    idle, busy = (on_a_machine(monkeypatch, tick, **options) for tick in (1e-7, 0.01))
    assert (
        busy.metrics["solve_seconds"] > 60
        and busy.description["validation"] == idle.description["validation"]
    )
    assert busy.description["solver_reason"] == idle.description["solver_reason"]


@pytest.mark.parametrize("seconds", [1.0, 3.0, 5.0, 8.0, 15.0])
def test_at_a_deadline_each_candidate_has_figures_or_a_reason(monkeypatch, seconds):
    options = {"auto": {"families": ["kernel", "forest"]}, "max_seconds": seconds}
    trained, description, _ = on_a_machine(monkeypatch, 0.01, **options)
    assert {entry["spec"]["model"] for entry in trained.leaderboard} == {"kernel", "forest"}
    assert all((entry["log_loss"] is None) == bool(entry["stopped"]) for entry in trained.leaderboard)
    assert any(entry["stopped"] for entry in trained.leaderboard) and "search_cut_short" in codes(description)
    said = " ".join(warning["message"] for warning in description["warnings"])
    assert description.get("validation") or "figures come from" not in said
