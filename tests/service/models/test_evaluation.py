"""An Evaluation's intervals, its figures for many classes, and its groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import metrics

from riskmin import offline
from riskmin.commands import summary
from riskmin.service.models.intervals import Sample, area_of
from riskmin.service.schemas.evaluation import Evaluation
from riskmin.solvers.core.metrics import one_against_rest
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.split import SHUFFLE, Split
from tests.support import files
from tests.support.api import problem
from tests.support.tables import customers, stored, trained

INTERVALS = ("error_interval", "log_loss_interval", "auc_interval")


def sample_of(scores, labels, cases=None, split=SHUFFLE, widening=1.0):
    cases, likely = np.ones(len(labels), int) if cases is None else cases, special.expit(scores)
    rows = HeldOut(scores[:, None], labels, cases, cases, scores, split)
    return Sample(
        Predictions(rows, 1 * (scores > 0), np.column_stack([1 - likely, likely])), labels, widening
    )


def auc_interval(sample):
    return sample.auc_interval(area_of(sample.predictions, False))


def delong(scores, labels):
    """From every pair of a positive and a negative."""
    wins = (1 + np.sign(scores[labels == 1, None] - scores[labels == 0])) / 2
    variance = sum(each.var(ddof=1) / len(each) for each in (wins.mean(axis=0), wins.mean(axis=1)))
    return np.clip(stats.norm.interval(0.95, wins.mean(), np.sqrt(variance)), 0, 1)


@pytest.mark.parametrize(("rows", "shift"), [(200, 1), (24, 1.5)])
def test_the_aucs_interval_is_delongs_with_ties_and_counts(rows, shift):
    random = np.random.default_rng(0)
    labels, cases = np.arange(rows) % 2, random.integers(1, 4, rows)
    scores = (random.normal(size=rows) + shift * labels).round()
    expected = delong(scores.repeat(cases), labels.repeat(cases))
    assert auc_interval(sample_of(scores, labels, cases)) == pytest.approx(expected)


@pytest.mark.parametrize("positives", [1, 10])
def test_a_perfect_ranking_of_few_rows_proves_little(positives):
    labels = 1 * (np.arange(100) < positives)
    sample = sample_of(20.0 * labels - 10, labels)
    wilson = stats.binomtest(positives, positives).proportion_ci(method="wilson")
    assert auc_interval(sample) == pytest.approx(wilson)
    assert sample.log_loss_interval()[1] > 0.1  # one row in a hundred may be wrong, at a loss of 10


def test_intervals_count_units_and_widen():
    random = np.random.default_rng(0)
    labels, units = np.arange(400) % 2, np.arange(400).repeat(5)
    scores = random.normal(size=400) + labels - 0.5
    once, copied = sample_of(scores, labels), sample_of(scores[units], labels[units], split=Split(units))
    for interval in (auc_interval, Sample.log_loss_interval):
        width = np.ptp(interval(once))
        assert interval(copied) == pytest.approx(interval(once), abs=0.003)
        assert 1.41 < np.ptp(interval(once._replace(widening=2))) / width < 1.6
    losses = np.logaddexp(0, scores * (1 - 2 * labels))
    plain = stats.ttest_1samp(losses, 0).confidence_interval()
    assert once.log_loss_interval() == pytest.approx(plain, abs=0.01)


def test_the_mean_area_and_its_slopes_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    labels, cases = random.choice([0, 2, 3], 40), random.integers(1, 4, 40)
    support = (random.normal(size=(40, 4)) + np.eye(4)[labels]).round()

    def mean(weights):
        areas = [
            metrics.roc_auc_score(labels == at, support[:, at], sample_weight=weights) for at in (0, 2, 3)
        ]
        return np.mean(areas)

    area, slopes = one_against_rest(support, labels, cases)
    assert area == pytest.approx(mean(cases))
    moved = [mean(cases + 1e-6 * cases.sum() * row) for row in np.eye(40)[:6]]
    assert slopes[:6] == pytest.approx((np.array(moved) - area) / 1e-6, abs=1e-4)


@pytest.fixture(scope="module")
def model(embedded_api):
    return trained(embedded_api, customers(300), C=1, validation={"folds": 2})


@pytest.fixture(scope="module")
def later():
    rows = np.arange(242)
    return customers(242, 1).assign(
        site=np.array(["north", "south", None])[rows % 3],
        member=rows % 2 == 0,
        visits=rows % 4,
        branch=2**60 + rows % 2,
        debt=rows * (rows > 220),
        day=pd.date_range("2024-01-01", periods=242).strftime("%Y-%m-%d"),
        name=[f"person {row}" for row in rows],
    )


@pytest.fixture(scope="module")
def dataset(embedded_api, later):
    return stored(embedded_api, later)


def test_a_group_is_the_evaluation_of_its_rows(embedded_api, model, later, dataset):
    found = embedded_api.evaluate(model, dataset, by="site")
    assert [each["value"] for each in found["groups"]] == ["north", "south", None]
    for group, own in zip(found["groups"], (later[at::3] for at in range(3)), strict=True):
        rows = stored(embedded_api, own)
        alone = embedded_api.evaluate(model, rows)
        assert alone.keys() - group.keys() == {"seen_rows", "unlabelled_rows", "warnings"}
        for name in ("rows", "error_rate", "log_loss", "auc", "macro_f1", "recall", *INTERVALS):
            assert group[name] == pytest.approx(alone[name]), name
        is_flagged = np.array(embedded_api.predict(model, dataset_id=rows["id"])["predictions"]) == "gone"
        assert group["positive_rate"] == pytest.approx(is_flagged.mean())
        assert group["false_positive_rate"] == pytest.approx(is_flagged[own["y"] == "stays"].mean())
    bundle = offline.load(embedded_api.get(f"/models/{model['id']}/export").content)
    assert bundle.evaluate(later, by="site")["groups"] == found["groups"]
    assert list(summary.by_group(found["groups"], "site"))[3].split()[:2] == ["(missing)", "80"]


def test_each_type_of_column_makes_groups(embedded_api, model, later, dataset):
    def sizes(by):
        return {
            each["value"]: each["rows"] for each in embedded_api.evaluate(model, dataset, by=by)["groups"]
        }

    quarters = later["spend"].groupby(pd.qcut(later["spend"], 4), observed=True)
    assert sizes("spend") == {f"{own.min():g} to {own.max():g}": len(own) for _, own in quarters}
    assert sizes("member") == {False: 121, True: 121}
    assert sizes("visits") == {0: 61, 1: 61, 2: 60, 3: 60}
    assert sizes("branch") == {str(2**60): 121, str(2**60 + 1): 121}
    assert sizes("debt") == {0: 221, "221 to 241": 21}
    assert next(iter(sizes("day").items())) == ("2024-01-01 to 2024-03-01", 61)
    assert sizes("y") == later["y"].value_counts().to_dict()
    for by, cause in [("name", "the limit is 100"), ("sight", "no column")]:
        body = {"dataset_id": dataset["id"], "by": by}
        assert cause in problem(embedded_api.post(f"/models/{model['id']}/evaluate", json=body))


def test_a_group_without_answers_is_still_listed(embedded_api, model, dataset):
    groups = embedded_api.evaluate(model, dataset, by="spend", min_probability=0.985)["groups"]
    assert groups[0]["coverage"] > 0
    assert [groups[2][name] for name in ("rows", "coverage", "error_rate")] == [0, 0, None]


def test_only_new_rows_get_intervals(embedded_api, model):
    assert all(model["validation"][name] for name in INTERVALS)
    seen = embedded_api.evaluate(model, {"id": model["dataset_id"]}, by="plan")
    assert not any(each[name] for each in (seen, *seen["groups"]) for name in INTERVALS)


def test_an_earlier_description_lacks_the_new_figures(model):
    new = {"log_loss_interval", "auc_interval", "macro_f1", "balanced_accuracy"}
    old = Evaluation(**{name: value for name, value in model["validation"].items() if name not in new})
    assert old.model_dump(include=new) == dict.fromkeys(new)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_many_classes_agree_with_scikit_learn(embedded_api):
    def frame(classes, seed):
        labels, random = np.arange(330) % classes, np.random.default_rng(seed)
        return pd.DataFrame(
            {"x": labels + random.normal(size=330), "n": random.integers(0, 3, 330), "y": labels}
        )

    model, new = trained(embedded_api, frame(22, 0), C=1, weight="n", weight_counts=True), frame(15, 1)
    dataset = stored(embedded_api, new)
    found = embedded_api.evaluate(model, dataset, by="y")
    reply = embedded_api.predict(model, dataset_id=dataset["id"])
    truth, answers, likely = (
        np.array(each).repeat(new["n"], axis=0)
        for each in (new["y"], reply["predictions"], reply["probabilities"])
    )
    areas = [metrics.roc_auc_score(truth == at, likely[:, at]) for at in range(15)]
    assert found["auc"] == pytest.approx(np.mean(areas))
    assert found["auc_interval"][0] < found["auc"] < found["auc_interval"][1]
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(truth, answers, average="macro"))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, answers))
    assert [1 - each["error_rate"] for each in found["groups"]] == pytest.approx(found["recall"][:15])
    assert not any(each["confusion"] or each["recall"] for each in found["groups"])
    assert "0.5000" in "".join(summary.beside_baseline(found, model["classes"], ""))


def test_a_row_is_in_the_group_of_each_of_its_tags(embedded_api):
    def table(seed):
        values = np.random.default_rng(seed).normal(size=(60, 2))
        own = [[tag for tag, value in zip("ab", row, strict=True) if value > 0] for row in values]
        columns = {"u": values[:, 0].tolist(), "v": values.tolist(), "y": own}
        return embedded_api.upload(files.parquet(columns))

    model, new = embedded_api.train({"dataset_id": table(0)["id"], "target": "y", "C": 1}), table(1)
    found = embedded_api.evaluate(model, new, by="y")
    assert [each["value"] for each in found["groups"]] == ["a", "b", None]
    assert [each["rows"] for each in found["groups"][:2]] == found["support"]
    assert found["log_loss_interval"][0] < found["log_loss"] < found["log_loss_interval"][1]
    body = {"dataset_id": new["id"], "by": "v"}
    assert "vector" in problem(embedded_api.post(f"/models/{model['id']}/evaluate", json=body))
