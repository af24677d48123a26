"""What a retraining learns from and holds back, and when it moves the alias."""

import numpy as np
import pytest

from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.jobs import retraining
from riskmin.service.jobs.lease import Lease
from riskmin.service.models.comparison import compare
from tests.support.callers import callers
from tests.support.retraining import Live, finished, stored


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def live(backend, random):
    """Its callers have changed, and 600 of them are in its log."""
    live = Live(backend, stored(backend, *callers(random, 200)), C=1)
    live.log(*callers(random, 600, shift=1, first=1000))
    return live


def column(backend, dataset_id, name):
    return backend.datasets.load(dataset_id).text(name).to_pylist()


def test_the_latest_rows_are_held_back_and_nothing_is_doubled(backend, live, random):
    rows, labels, _ = callers(random, 400, shift=1, first=5000)
    live.log(rows, labels)
    job = live.retrain()
    held = backend.datasets.load(job["held_dataset_id"])
    assert held.numbers("age").tolist() == [row["age"] for row in rows[-250:]]
    assert backend.datasets.get(job["dataset_id"])["rows"] == 200 + 750
    models = [(id, backend.models.load(id)[0]) for id in (live.first["model_id"], job["model_id"])]
    assert job["comparison"] == compare(models, held) and job["promoted"] and live.model_id == job["model_id"]

    again = live.retrain()  # for which only those that were held back are new
    assert backend.datasets.get(again["dataset_id"])["rows"] == 200 + 875
    assert (again["comparison"]["rows"], again["comparison"]["seen_rows"]) == (125, 0)


def test_the_spec_is_the_one_asked_for_though_its_job_and_data_are_gone(backend, random):
    live = Live(backend, stored(backend, *callers(random, 100)), search={"C": [0.1, 1]})
    backend.jobs.delete(live.first["id"])
    backend.datasets.delete(live.first["dataset_id"])
    with pytest.raises(Conflict, match=r"there are 0.*dataset_ids"):
        live.submit()
    rows, labels, _ = callers(random, 200, shift=1, first=1000)
    by_label = np.argsort(labels)
    job = live.retrain(dataset_ids=[stored(backend, [rows[at] for at in by_label], sorted(labels))])
    model = backend.models.get(job["model_id"])
    assert model["candidates"] == 2 and model["parent_id"] == live.first["model_id"] and job["promoted"]
    assert "data_gone" in [each["code"] for each in model["warnings"]]
    assert set(column(backend, job["held_dataset_id"], "left")) == {"yes", "no"}


def test_groups_stay_whole(backend, random):
    def in_shops(count, shift, first):
        rows, labels, _ = callers(random, count, shift, first)
        return [row | {"shop": f"s{first + at % 40}"} for at, row in enumerate(rows)], labels

    live = Live(backend, stored(backend, *in_shops(200, 0, 0)), C=1, validation={"group": "shop"})
    live.log(*in_shops(400, 1, 1000))
    job = live.retrain()
    trained, held = (set(column(backend, job[name], "shop")) for name in ("dataset_id", "held_dataset_id"))
    assert held == {f"s{1020 + at}" for at in range(20)} and len(trained - held) == len(trained) == 60
    assert job["promoted"]


def test_too_few_new_rows_are_refused_and_nothing_is_stored(backend, random):
    rows, labels, _ = callers(random, 100)
    live = Live(backend, stored(backend, rows, labels), C=1)
    live.log(rows, labels)
    live.log(*callers(random, 39, first=1000))
    with pytest.raises(Conflict, match="there are 39"):
        live.submit()
    assert len(backend.datasets.page(9).items) == 1


@pytest.mark.parametrize("cause", ["not_asked", "alias_moved", "made_again", "incompatible_model"])
def test_a_better_model_is_stored_but_not_always_promoted(backend, live, random, cause):
    first = live.model_id
    if cause == "incompatible_model":
        live.log(callers(random, 20, shift=-3, first=5000)[0], ["moved"] * 20)
        live.log(*callers(random, 300, shift=1, first=6000))
    id = live.submit(promote=cause != "not_asked")
    if cause == "alias_moved":
        other = finished(backend, backend.jobs.submit(live.first["spec"]))["model_id"]
        backend.aliases.move(live.name, first, other)
        backend.aliases.roll_back(live.name)
    elif cause == "made_again":
        backend.aliases.delete(live.name)
        backend.aliases.move(live.name, None, first)
    job = finished(backend, id)
    assert job["comparison"]["models"][1]["verdict"] == "better" and backend.models.get(job["model_id"])
    assert job["not_promoted"]["code"] == cause.replace("made_again", "alias_moved")
    assert job["promoted"] is False and live.model_id == first


def test_a_job_that_is_cancelled_at_the_last_moment_promotes_nothing(backend, live):
    claim = backend.jobs.claim(live.submit(), 60)
    draft = retraining.run(backend, claim, Lease(claim.job_id, lambda _: True))
    backend.jobs.cancel(claim.job_id)
    assert not backend.jobs.succeed(claim, draft) and live.model_id == live.first["model_id"]


def test_rows_that_equal_old_ones_by_chance_are_held_back_like_any_other(backend, random):
    def surveys(count, first):
        answers = random.choice(["u", "v"], (count, 13)).tolist()
        rows = [dict(zip("abcdefghijklm", each, strict=True)) for each in answers]
        return [row | {"id": f"c{first + at}"} for at, row in enumerate(rows)], [row["a"] for row in rows]

    live = Live(backend, stored(backend, *surveys(2000, 0)), C=1)
    live.log(*(logged := surveys(600, 5000)))
    held = backend.jobs.get(live.submit())["held_dataset_id"]
    assert column(backend, held, "id") == [row["id"] for row in logged[0][-250:]]


def test_its_own_tables_are_not_taken_again(backend, live):
    with pytest.raises(InvalidInput, match="an earlier retraining made"):
        live.submit(dataset_ids=[backend.jobs.get(live.submit())["dataset_id"]])


def test_a_validation_dataset_that_it_learns_from_judges_no_longer(backend, random):
    first, other = (stored(backend, *callers(random, 100, first=at)) for at in (0, 1000))
    live = Live(backend, first, C=1, validation={"dataset_id": other})
    assert backend.jobs.get(live.submit(dataset_ids=[other]))["spec"]["validation"]["dataset_id"] is None


def test_the_new_model_warns_of_logged_values_that_were_not_read(backend, live, random):
    rows, labels, _ = callers(random, 4, first=5000)
    live.log([row | {"age": age} for row, age in zip(rows, ["old", "NA", None, [1]], strict=True)], labels)
    warnings = backend.models.get(live.retrain()["model_id"])["warnings"]
    (said,) = (each["message"] for each in warnings if each["code"] == "unreadable_values")
    assert "2 logged values" in said and "age" in said
