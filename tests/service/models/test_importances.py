"""Importances by shuffling equal those from scoring a table whose column was really shuffled."""

import numpy as np
import pytest

from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.data.options import ReadOptions
from riskmin.service.models.prediction import score
from riskmin.service.models.shuffled_importances import shuffled_importances
from riskmin.service.schemas.importances import ImportancesRequest
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import TrainingJob, run_job
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.linear.model import LinearModel
from tests.support.needs import needs
from tests.support.tables import customers


@pytest.fixture
def table(backend, tmp_path):
    def stored(frame):
        frame.to_csv(path := tmp_path / "table.csv", index=False)
        options = ReadOptions(types={"note": "text"} if "note" in frame else None)
        return backend.datasets.load(
            backend.datasets.add(read(Files.uploaded(path, path.name, options, backend.limits)), "table")
        )

    return stored


def fit(backend, dataset, **fields):
    spec = Spec(dataset_id="table", target="y", **fields)
    return run_job(TrainingJob(spec, lambda _: dataset, backend.limits, lambda _: None), Run())[0]


@pytest.mark.parametrize("has_text", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "spec",
    [{"C": 1}, {"C": 1, "scale": "robust"}, {"C": 1, "scale": "unit_rows"}, {"model": "forest"}],
    ids=str,
)
def test_they_are_those_of_a_shuffled_table(backend, table, spec, has_text):
    needs("time")
    frame = customers(200).assign(spend=lambda rows: rows["spend"].round() - 50)
    frame.loc[::9, "noise"] = np.nan
    if has_text:
        frame["note"] = "it is " + frame["y"].where(frame["spend"] % 3 == 0, "not known")
    trained, order = fit(backend, table(frame), **spec), np.random.default_rng(1).permutation(200)

    def log_loss(rows):
        probabilities = trained.model.probabilities(score(trained, table(rows))[0])
        return -np.log(probabilities[np.arange(200), frame["y"].map(trained.classes.index)]).mean()

    found = shuffled_importances(trained, table(frame), ImportancesRequest(dataset_id="table", repeats=1))
    assert {each["column"]: each["importance"] for each in found} == pytest.approx(
        {
            name: log_loss(frame.assign(**{name: frame[name].to_numpy()[order]})) - log_loss(frame)
            for name in frame.columns.drop("y")
        }
    )


def test_a_linear_model_reads_and_scores_no_more_often_for_more_shuffles(backend, table, monkeypatch):
    dataset = table(customers(100))
    trained, calls = fit(backend, dataset, C=1), []
    for owner, name in (TableFeatures, "read_dataset"), (LinearModel, "scores"):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, method=method: calls.append(1) or method(*given))
    shuffled_importances(trained, dataset, ImportancesRequest(dataset_id="table", repeats=20))
    assert 0 < len(calls) < 10
