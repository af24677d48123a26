"""`positive`, thresholds, costs, abstaining and curves, beside scikit-learn."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from tests.support.api import codes, problem
from tests.support.needs import needs
from tests.support.tables import FAMILIES, customers, stored, trained

LATER = customers(1200, seed=1)
IS_GONE = (LATER["y"] == "gone").to_numpy()


@pytest.fixture(scope="module")
def api(embedded_api):
    return embedded_api


@pytest.fixture(scope="module")
def later(api):
    return stored(api, LATER)


@pytest.fixture(scope="module")
def spec(api, later):
    """Its held-out rows are `later`, so that a test can score them too."""
    training = stored(api, customers())
    return {"dataset_id": training["id"], "target": "y", "validation": {"dataset_id": later["id"]}}


@pytest.fixture(scope="module")
def model(api, spec):
    return api.train(spec | {"positive": "gone"})


@pytest.fixture(scope="module")
def three(api):
    frame = customers().assign(y=lambda rows: np.where(rows["spend"] < 42, "low", rows["y"]))
    return {"dataset_id": stored(api, frame)["id"], "target": "y", "C": 1}


def support(api, model, later):
    """For `gone`."""
    reply = api.predict(model, dataset_id=later["id"])
    return np.array(reply["probabilities"] or -np.array(reply["scores"]))[:, 0]


def test_figures_are_about_the_positive_class(api, spec, model, later):
    plain, gone = api.train(spec | {"positive": "stays"}), support(api, model, later)
    assert (plain["positive"], model["positive"], model["classes"]) == ("stays", "gone", ["gone", "stays"])
    assert not codes(plain) and not codes(model)
    assert (
        api.predict(plain, dataset_id=later["id"])["scores"]
        == api.predict(model, dataset_id=later["id"])["scores"]
    )
    for figures in (
        model["validation"],
        api.evaluate(model, later),
        api.evaluate(plain, later, positive="gone"),
    ):
        assert figures["positive"] == "gone"
        assert figures["average_precision"] == pytest.approx(metrics.average_precision_score(IS_GONE, gone))
        assert figures["auc"] == pytest.approx(metrics.roc_auc_score(IS_GONE, gone))
    assert plain["validation"]["average_precision"] == pytest.approx(
        metrics.average_precision_score(~IS_GONE, -gone)
    )


def test_a_search_ranks_by_the_positive_class(api, spec):
    validation = spec["validation"] | {"metric": "average_precision"}
    model = api.train(spec | {"positive": "gone", "validation": validation, "search": {"C": [1e-4, 1]}})
    best = api.items(f"/models/{model['id']}/leaderboard")[0]
    assert best["average_precision"] == pytest.approx(model["validation"]["average_precision"])


@pytest.mark.parametrize("family", ["linear", "hinge"])
@pytest.mark.parametrize("goal", [{"recall": 0.9}, {"precision": 0.8}, "f1"], ids=str)
def test_a_threshold_is_the_best_point_of_the_curve(api, spec, later, family, goal):
    needs("time")
    model = api.train(spec | FAMILIES[family] | {"positive": "gone", "threshold": goal})
    gone = support(api, model, later)
    precision, recall, cuts = metrics.precision_recall_curve(IS_GONE, gone)
    if goal == "f1":
        best = np.argmax(precision * recall / np.maximum(precision + recall, 1e-9))
    else:
        best = np.flatnonzero(recall >= 0.9)[-1] if "recall" in goal else np.flatnonzero(precision >= 0.8)[0]
    answers = np.array(api.predict(model, dataset_id=later["id"])["predictions"]) == "gone"
    assert (answers == (gone >= cuts[best])).all() and (answers == (gone > model["threshold"])).all()
    for figures in (model["validation"], api.evaluate(model, later)):
        assert (figures["precision"][0], figures["recall"][0]) == pytest.approx(
            (precision[best], recall[best])
        )
    assert model["spec"]["threshold"] in (
        goal,
        {"precision": None, "recall": None} | dict(goal if goal != "f1" else {}),
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_recall_that_was_asked_for_holds_on_new_rows(api, later, family):
    needs("time")
    model = trained(api, customers(), **FAMILIES[family], positive="gone", threshold={"recall": 0.9})
    noise = np.sqrt(0.9 * 0.1 * 2 / IS_GONE.sum())
    assert 0.9 <= model["validation"]["recall"][0] < 0.92
    assert api.evaluate(model, later)["recall"][0] == pytest.approx(0.9, abs=3 * noise)


def test_a_request_may_give_its_own_threshold(api, spec, later):
    model = api.train(spec | {"positive": "gone", "threshold": 0.2})
    gone = support(api, model, later)

    def says_gone(**fields):
        return (
            np.array(api.predict(model, dataset_id=later["id"], **fields)["predictions"]) == "gone"
        ).tolist()

    assert model["threshold"] == 0.2
    assert says_gone() == says_gone(positive="stays") == (gone > 0.2).tolist()
    assert says_gone(threshold=0.7) == says_gone(positive="stays", threshold=0.3) == (gone > 0.7).tolist()


def test_a_precision_out_of_reach_gets_a_warning(api):
    frame = pd.DataFrame({"x": [0, 1] * 200, "y": [0, 1, 0, 1, 0, 0, 1, 1] * 50})
    assert "threshold_not_met" in codes(trained(api, frame, threshold={"precision": 0.99}))


def test_the_curves_are_scikit_learns(api, model, later):
    gone, curves = support(api, model, later), api.read(f"/models/{model['id']}/curves")
    assert 150 < len(curves["thresholds"]) <= 200 and curves["thresholds"][-1]["recall"] == 1
    for point in curves["thresholds"][::9]:
        answers = gone > point["threshold"]
        assert point["precision"] == pytest.approx(metrics.precision_score(IS_GONE, answers))
        assert point["recall"] == pytest.approx(metrics.recall_score(IS_GONE, answers))
        assert point["false_positive_rate"] == pytest.approx(answers[~IS_GONE].mean())
    found, (observed, probability) = (
        pd.DataFrame(curves["reliability"]),
        calibration_curve(IS_GONE, gone, n_bins=10),
    )
    assert found["observed"].tolist() == pytest.approx(observed) and found["rows"].sum() == len(gone)
    assert found["probability"].tolist() == pytest.approx(probability)


def test_curves_say_what_they_lack(api, three):
    assert "validation" in problem(api.get(f"/models/{api.train(three)['id']}/curves"), 409)
    curves = api.read(f"/models/{api.train(three | {'validation': {'folds': 3}})['id']}/curves")
    assert not curves["thresholds"] and min(point["probability"] for point in curves["reliability"]) > 1 / 3


@pytest.mark.parametrize("fields", [{}, {"loss": "hinge", "multiclass": "ovo", "calibrate": True}])
def test_the_answer_is_the_class_of_least_expected_cost(api, three, fields):
    model = api.train(three | fields | {"costs": {"gone": {"stays": 9, "gone": -1}, "low": {"gone": 4}}})
    costs = np.array([[-1, 1, 9], [4, 0, 1], [1, 1, 0]])
    reply = api.predict(model, dataset_id=three["dataset_id"], keep=["y"])
    answers = (np.array(reply["probabilities"]) @ costs).argmin(axis=1)
    assert reply["predictions"] == [model["classes"][code] for code in answers]
    assert (answers != np.argmax(reply["probabilities"], axis=1)).any()
    true = [model["classes"].index(label) for label in reply["kept"]["y"]]
    evaluation = api.evaluate(model, {"id": three["dataset_id"]})
    assert evaluation["cost"] == pytest.approx(costs[true, answers].mean())
    assert evaluation["baseline_cost"] == pytest.approx(costs[true].mean(axis=0).min())


def test_an_unsure_row_gets_no_answer(api, model, later):
    gone = support(api, model, later)
    is_sure, body = np.maximum(gone, 1 - gone) >= 0.9, {"dataset_id": later["id"], "min_probability": 0.9}
    assert [each is not None for each in api.predict(model, **body)["predictions"]] == is_sure.tolist()
    as_csv = api.post("/predict", json=body | {"model_id": model["id"]}, headers={"Accept": "text/csv"})
    assert pd.read_csv(io.StringIO(as_csv.text))["prediction"].notna().tolist() == is_sure.tolist()
    figures = api.evaluate(model, later, min_probability=0.9)
    assert (figures["rows"], figures["coverage"]) == (is_sure.sum(), pytest.approx(is_sure.mean()))
    assert figures["error_rate"] == pytest.approx(((gone > 0.5) != IS_GONE)[is_sure].mean())
    assert "min_probability" in problem(
        api.post(f"/models/{model['id']}/evaluate", json=body | {"min_probability": 1})
    )


@pytest.mark.parametrize(
    ("fields", "figure"),
    [({}, "probability"), ({"loss": "hinge"}, "score"), ({"multiclass": "ovo"}, "score")],
)
def test_the_best_classes_come_first(api, three, fields, figure):
    model, rows = api.train(three | fields), LATER.head(20).to_dict("records")
    reply = api.predict(model, instances=rows, top_k=2)
    assert [top[0]["class"] for top in reply["top"]] == reply["predictions"]
    assert all(first[figure] >= second[figure] and len(first) == 2 for first, second in reply["top"])
    body = {"model_id": model["id"], "instances": rows, "top_k": 9}
    as_csv = pd.read_csv(io.StringIO(api.post("/predict", json=body, headers={"Accept": "text/csv"}).text))
    assert as_csv["top_2"].tolist() == [top[1]["class"] for top in reply["top"]] and "top_4" not in as_csv
    assert as_csv[f"top_{figure}_1"].tolist() == pytest.approx([top[0][figure] for top in reply["top"]])


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"positive": "left"}, '"gone", "stays"'),
        ({"threshold": 1.5}, "0 to 1"),
        ({"threshold": {"recall": 0.9, "precision": 0.5}}, "exactly one"),
        ({"threshold": 0.5, "costs": {}}, "one of them"),
        ({"costs": {"gone": {"left": 2}}}, '"left"'),
        ({"costs": {"gone": {"stays": 2}}, "loss": "hinge"}, "calibrate"),
        ({"search": {"threshold": [0.1, 0.2]}}, "cannot vary"),
    ],
)
def test_a_rule_that_cannot_be_followed_is_refused(api, spec, fields, said):
    assert said in problem(api.post("/train", json=spec | fields))


def test_some_fields_need_two_classes_or_probabilities(api, three):
    for fields in ({"positive": "low"}, {"threshold": "f1"}):
        assert "two classes" in problem(api.post("/train", json=three | fields))
    body = {"model_id": api.train(three | {"loss": "hinge"})["id"], "instances": [], "min_probability": 0.5}
    assert "calibrate" in problem(api.post("/predict", json=body))


def test_a_goal_says_that_it_passes_over_row_weights(api):
    frame, spec = (
        customers(300).assign(n=np.resize([1, 5], 300)),
        {"weight": "n", "positive": "gone", "threshold": "f1"},
    )
    assert "threshold_unweighted" in codes(trained(api, frame, **spec))
    assert "threshold_unweighted" not in codes(trained(api, frame, **spec, weight_counts=True))
