"""Whatever the family, a job of very many classes is refused, or stays within the memory that it may use."""

import tracemalloc

import numpy as np
import pytest

from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import TrainingJob, plan_job, run_job
from riskmin.solvers.core.run import Run
from tests.support import exports, files

MLP = {"model": "mlp", "mlp": {"hidden": [8]}, "max_epochs": 1}


def job(classes, rows, change, job_bytes):
    values = np.random.default_rng(0).normal(size=(rows, 3))
    dataset = exports.dataset_of(files.npz(X=values, y=np.arange(rows) % classes))
    spec = Spec.model_validate({"dataset_id": "only"} | change)
    return TrainingJob(spec, lambda _: dataset, Limits(job_bytes=job_bytes), lambda _: lambda _, make: make())


@pytest.mark.parametrize(
    "change",
    [
        {},
        MLP,
        {"model": "forest"},
        {"model": "boosting"},
        {"model": "kernel"},
        {"model": "additive"},
        {"model": "auto"},
        {"multiclass": "ovo"},
    ],
    ids=str,
)
def test_7000_rows_in_7000_classes_are_refused_at_once(change):
    with pytest.raises(InvalidInput, match="This job needs about"):
        plan_job(*job(7000, 7000, change, 3 * 10**9 if change == MLP else 6 * 10**9)[:3])


@pytest.mark.parametrize(
    ("classes", "rows", "change"),
    [
        (300, 300, {"max_epochs": 20}),
        (600, 600, {"model": "forest", "forest": {"trees": 5}}),
        (200, 1000, MLP | {"validation": {"folds": 2}}),
        (60, 180, {"model": "kernel", "C": 1, "validation": {"folds": 3}}),
    ],
    ids=str,
)
def test_a_job_is_refused_less_memory_than_it_takes(classes, rows, change):
    run_job(job(3, 30, change, 10**9), Run())  # which imports what it needs
    tracemalloc.start()
    try:
        run_job(job(classes, rows, change, 10**9), Run())
        taken = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    with pytest.raises(InvalidInput, match="This job needs about"):
        plan_job(*job(classes, rows, change, taken)[:3])


@pytest.mark.parametrize(
    "change", [{}, {"model": "forest"}, {"model": "auto"}, {"multiclass": "ovo"}], ids=str
)
def test_what_a_refusal_says_would_fit_does(change):
    advised = {
        "model linear": {"model": "linear", "multiclass": "auto"},
        "multiclass ovr": {"multiclass": "ovr"},
        "validation.fraction 0.2": {"validation": {"fraction": 0.2}},
    }
    followed = 0
    for megabytes in (8, 16, 32, 64):
        try:
            plan_job(*job(50, 2000, change, megabytes * 10**6)[:3])
        except InvalidInput as error:
            for fields in (fields for advice, fields in advised.items() if advice in error.message):
                followed += bool(plan_job(*job(50, 2000, change | fields, megabytes * 10**6)[:3]))
    assert followed or change == {"model": "forest"}  # which needs less than any of those


def test_an_additive_model_needs_room_for_each_level_of_each_class():
    def planned(levels):
        rows = (f"a{at % levels},b{(at + 1) // 2 % levels},class {at % 100}\n" for at in range(2000))
        dataset = exports.dataset_of(("table.csv", "".join(["a,b,y\n", *rows]).encode()))
        spec = Spec.model_validate({"dataset_id": "only", "target": "y", "model": "additive", "C": 1})
        return plan_job(spec, lambda _: dataset, Limits(job_bytes=5 * 10**7))

    planned(7)
    with pytest.raises(InvalidInput, match="This job needs about"):
        planned(997)


def test_a_plan_that_only_checks_refuses_what_a_whole_one_does():
    def outcome(job_bytes, only_checks):
        try:
            return bool(plan_job(*job(50, 2000, {}, job_bytes)[:3], only_checks=only_checks))
        except InvalidInput as error:
            return error.message

    limits = [int(each) for each in np.geomspace(1e6, 1e9, 16)]
    whole = [outcome(each, only_checks=False) for each in limits]
    assert [outcome(each, only_checks=True) for each in limits] == whole
    assert whole[0] is not True and whole[-1] is True
