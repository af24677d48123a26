"""Where XGBoost cannot load, as on a Mac without libomp."""

import sys

import numpy as np
import pytest

from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import TrainingJob, plan_job, run_job, work_for
from riskmin.solvers.core.run import Run, WorkKey
from riskmin.solvers.families.registry import FAMILIES

VALUES = np.random.default_rng(0).normal(size=(80, 3))
DATASET = MatrixDataset(VALUES, 1 * (VALUES[:, 0] > 0), False, [])
AUTO = {"model": "auto", "auto": {"families": ["linear", "boosting"]}, "validation": {"folds": 2}}
UNLOADABLE = "raise ValueError('\\nXGBoost Library (libxgboost.dylib) could not be loaded.\\nLikely causes:')"


def job(spec):
    return TrainingJob(
        Spec.model_validate({"dataset_id": "x"} | spec), lambda _: DATASET, Limits(), lambda _: None
    )


def planned(spec):
    return plan_job(*job(spec)[:3])


@pytest.fixture
def replace_xgboost(monkeypatch, tmp_path):
    def replace(source):
        (tmp_path / "xgboost.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        for name in ("xgboost", "riskmin.solvers.families.trees.boosting.library"):
            monkeypatch.delitem(sys.modules, name)

    assert FAMILIES["boosting"].missing_library() is None
    return replace


def test_auto_goes_on_and_says_what_to_install(replace_xgboost, monkeypatch):
    replace_xgboost(UNLOADABLE)
    trained, description, _ = run_job(job(AUTO), Run())
    assert {entry["spec"]["model"] for entry in trained.leaderboard} == {"linear"}
    (said,) = [each["message"] for each in description["warnings"] if each["code"] == "family_left_out"]
    assert "libxgboost.dylib" in said and "brew install libomp" in said
    monkeypatch.undo()
    assert "boosting" in [each.name for each in planned(AUTO).candidates]


@pytest.mark.parametrize(
    "spec",
    [
        {"model": "boosting"},
        {"model": "auto", "auto": {"families": ["boosting"]}},
        {"search": {"model": ["linear", "boosting"]}},
    ],
)
@pytest.mark.parametrize(("source", "cause"), [(UNLOADABLE, "dylib"), ("__version__ = '1.7.6'", "is 1.7.6")])
def test_a_spec_that_needs_it_is_refused(replace_xgboost, spec, source, cause):
    replace_xgboost(source)
    with pytest.raises(InvalidInput, match=f"{cause}.*brew install libomp"):
        planned(spec)


def test_a_stored_model_still_predicts(replace_xgboost, tmp_path):
    trained = run_job(job({"model": "boosting", "boosting": {"rounds": 3}}), Run())[0]
    trained.save(tmp_path / "model")
    replace_xgboost(UNLOADABLE)
    stored = type(trained).load(tmp_path / "model")
    assert np.array_equal(stored.model.scores(VALUES), trained.model.scores(VALUES))


def test_a_helper_without_it_does_not_try_another_candidate_in_its_place(replace_xgboost):
    spec = AUTO | {"auto": {}}
    keys = {each.name: each.key for each in planned(spec).screened().candidates}
    replace_xgboost(UNLOADABLE)
    others = [key for name, key in keys.items() if "boosting" not in name]
    assert work_for(WorkKey("candidates", others), job(spec), Run()).tasks == len(others)
    with pytest.raises(KeyError):
        work_for(WorkKey("candidates", [keys["boosting"]]), job(spec), Run())
