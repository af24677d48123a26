"""Comparing models: which rows count, the figures, and how often chance gives a verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import metrics

from riskmin.client import Client
from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.features import copies
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput
from riskmin.service.models.comparison import compare
from riskmin.service.models.evaluation import evaluate
from riskmin.service.models.prediction import score
from riskmin.service.schemas.evaluation import EvaluateRequest
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import TrainingJob, run_job
from riskmin.solvers.core.run import Run
from tests.support import tables
from tests.support.api import codes, expect, problem
from tests.support.needs import needs
from tests.support.tables import customers


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    root = tmp_path_factory.mktemp("tables")

    def table(frame, kind="csv"):
        path = root / f"{len(list(root.iterdir()))}.{kind}"
        getattr(frame, f"to_{kind}")(path, index=False)
        return read(Files.uploaded(path, path.name, ReadOptions(), Limits()))

    return table


def fit(dataset, **fields):
    spec = Spec.model_validate({"dataset_id": "", "target": "y", "lambda": 1e-3} | fields)
    return run_job(TrainingJob(spec, lambda _: dataset, Limits(), lambda _: None), Run(), None).trained


def compared(dataset, *models, **options):
    return compare([(f"m{at}", each) for at, each in enumerate(models)], dataset, **options)


def probabilities(model, dataset):
    return model.model.probabilities(score(model, dataset)[0])


@pytest.fixture(scope="module")
def pair(table):
    """A poor model and a good one."""
    training = table(customers(400))
    return fit(training, ignore=["spend"]), fit(training)


def test_the_figures_are_scikit_learns_and_the_interval_a_paired_t_tests(table, pair):
    frame = customers(3000, 1)
    new, is_gone = table(frame), frame["y"] == "gone"
    poor, good = (probabilities(each, new)[:, 0] for each in pair)
    losses = [-np.log(np.where(is_gone, each, 1 - each)) for each in (good, poor)]
    reply = compared(new, *pair)
    first, second = reply["models"]
    assert (reply["rows"], reply["seen_rows"], reply["warnings"]) == (3000, 0, [])
    assert (first["verdict"], first["difference"]["value"], second["verdict"]) == ("undecided", 0, "better")
    interval = stats.ttest_rel(*losses).confidence_interval()
    assert second["difference"]["interval"] == pytest.approx(interval, abs=5e-4)
    alone = evaluate(pair[1], new, EvaluateRequest(dataset_id=""))
    assert second["evaluation"]["log_loss_interval"] == pytest.approx(alone["log_loss_interval"])
    of_three = compared(new, pair[0], pair[1], pair[1])["models"][2]["difference"]["interval"]
    assert of_three == pytest.approx(stats.ttest_rel(*losses).confidence_interval(0.975), abs=5e-4)

    for metric, figure in {
        "log_loss": metrics.log_loss,
        "auc": metrics.roc_auc_score,
        "error_rate": lambda labels, each: metrics.zero_one_loss(labels, each > 0.5),
    }.items():
        worse = compared(new, *pair[::-1], metric=metric)["models"][1]
        assert worse["difference"]["value"] == pytest.approx(figure(is_gone, poor) - figure(is_gone, good))
        assert worse["verdict"] == "worse"


def test_rules_count_only_in_the_metrics_of_answers(table, pair):
    training, frame = table(customers(400)), customers(2000, 1)
    careful, new = fit(training, costs={"gone": {"stays": 10}}), table(frame)
    reply = compared(new, pair[1], careful)
    assert reply["models"][1]["verdict"] == "undecided" and codes(reply) == ["rules_ignored"]
    is_gone, likely = frame["y"] == "gone", probabilities(careful, new)[:, 0]
    plain, own = (np.where(is_gone, 10 * (likely < cut), likely > cut).mean() for cut in (0.5, 1 / 11))
    by_cost = compared(new, pair[1], careful, metric="cost")["models"][1]
    assert by_cost["difference"]["value"] == pytest.approx(own - plain) and by_cost["verdict"] == "better"
    assert compared(new, pair[1], careful, metric="error_rate")["models"][1]["verdict"] == "worse"

    shy = compared(new, pair[1], fit(table(customers(2000, 2)), guarantee={"error_rate": 0.08}))
    assert shy["models"][1]["evaluation"]["rows"] == 2000 and codes(shy) == ["answers_forced"]
    hinge = fit(training, loss="hinge")
    assert compared(new, pair[1], hinge)["models"][1]["difference"]["metric"] == "error_rate"
    for metric in ("log_loss", "cost"):
        with pytest.raises(InvalidInput, match="Ask for error_rate"):
            compared(new, pair[1], hinge, metric=metric)


@pytest.mark.parametrize("seen", [1, 150])
def test_seen_rows_are_left_out_even_if_their_labels_were_corrected(table, pair, seen):
    other, new = fit(table(customers(300, 2))), customers(200, 1)
    corrected = customers(400)[:seen].replace({"gone": "stays", "stays": "gone"})
    mixed = pd.concat([corrected, new, customers(300, 2)[:seen], customers(7, 3).assign(y=None)])
    reply, clean = (compared(table(each), pair[1], other) for each in (mixed, new))
    assert (reply["rows"], reply["seen_rows"], reply["unlabelled_rows"]) == (200, 2 * seen, 7)
    assert reply["models"][1]["difference"] == clean["models"][1]["difference"]

    imported = compared(table(mixed), pair[1], replace(other, seen=None))
    assert (imported["seen_rows"], codes(imported)) == (seen, ["seen_rows_unknown"])
    assert [each["evaluation"]["seen_rows"] for each in imported["models"]] == [0, None]


def answers(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.choice(["yes", "no"], (rows, 3)), columns=list("abc"))
    return frame.assign(y=random.random(rows) < 0.2 + 0.6 * (frame["a"] == "yes"))


def tally(frame):
    return frame.value_counts().reset_index(name="n")


def test_twins_by_chance_are_new_rows_and_counts_are_cases(table):
    frame, found = answers(500, 1), []
    for form, spec in ((lambda each: each, {}), (tally, {"weight": "n", "weight_counts": True})):
        training = table(form(answers(500, 0)))
        models = fit(training, ignore=["a"], **spec), fit(training, **spec)
        reply = compared(table(form(frame)), *models)
        assert (reply["rows"], reply["seen_rows"]) == (500, 0)
        found.append(reply["models"][1]["difference"]["interval"])
        with pytest.raises(InvalidInput, match="No row is left"):
            compared(training, *models)
    assert found[0] == pytest.approx(found[1], abs=1e-3)


def test_the_rows_of_a_seen_group_are_left_out(table, pair):
    grouped = fit(table(customers(400).assign(who=np.arange(400) // 4)), validation={"group": "who"})
    new = customers(200, 1).assign(who=np.arange(200) // 2 + 70)
    for who in (new["who"] * 1.0, [*new["who"][:-1], "text"]):
        reply = compared(table(new.assign(who=who)), pair[1], grouped)
        assert (reply["rows"], reply["seen_rows"]) == (140, 60)
    assert codes(compared(table(new.drop(columns="who")), pair[1], grouped)) == ["no_group"]


def test_a_class_that_a_model_lacks_is_its_mistake(table, pair):
    def with_third(frame):
        return frame.assign(y=frame["y"].mask(frame["noise"] > 0.8, "moved"))

    frame = with_third(customers(500, 1))
    new, later = (
        table(pd.concat([frame, customers(3, 3).assign(y="typo")])),
        fit(table(with_third(customers()))),
    )
    reply = compared(new, pair[1], later)
    old_error, new_error = (
        np.mean(np.array(each.classes)[probabilities(each, new).argmax(axis=1)[:500]] != frame["y"])
        for each in (pair[1], later)
    )
    assert reply["models"][1]["difference"]["value"] == pytest.approx(new_error - old_error)
    assert (reply["rows"], codes(reply)) == (500, ["unknown_labels", "other_classes"])
    with pytest.raises(InvalidInput, match="one target"):
        compared(new, later, fit(table(customers(100)), target="plan"))


def test_tags_are_compared_and_null_is_no_label(table):
    def tagged(rows, seed, third="high"):
        frame = customers(rows, seed)
        own = zip(frame["y"] == "gone", frame["noise"] > 0.5, strict=True)
        return frame.assign(y=[["gone"] * gone + [third] * high for gone, high in own])

    training = table(tagged(300, 0), "parquet")
    new = table(pd.concat([tagged(300, 1), customers(5, 2).assign(y=None)]), "parquet")
    good = fit(training)
    for poor, metric in (
        (fit(training, ignore=["noise"]), "log_loss"),
        (fit(table(tagged(300, 0, "other"), "parquet")), "error_rate"),
    ):
        reply = compared(new, poor, good)
        before, after = (each["evaluation"][metric] for each in reply["models"])
        assert (reply["rows"], reply["unlabelled_rows"], reply["models"][1]["verdict"]) == (300, 5, "better")
        assert reply["models"][1]["difference"]["value"] == pytest.approx(after - before)


def mirrored(rows, seed, members=1):
    """Swapping `a` and `b` changes nothing. A group shares its label, and most of its inputs."""
    random = np.random.default_rng(seed)
    labels = random.random(rows // members) < 0.3
    shared = (random.normal(size=(len(labels), 2)) + 1.5 * labels[:, None]).repeat(members, axis=0)
    frame = pd.DataFrame(shared + 0.1 * random.normal(size=shared.shape), columns=["a", "b"])
    return frame.assign(y=labels.repeat(members), who=np.arange(rows) // members + 10**6 * seed)


def verdicts(pool, rows, models, metric=None):
    samples = (pool.of_rows(each) for each in np.arange(pool.rows).reshape(-1, rows))
    return [compared(each, *models, metric=metric)["models"][1]["verdict"] for each in samples]


@pytest.mark.parametrize(
    ("rows", "members", "metric"), [(25, 1, "log_loss"), (120, 10, "log_loss"), (120, 10, "error_rate")]
)
def test_equally_good_models_seldom_get_a_verdict(table, rows, members, metric):
    needs("time")
    frame, spec = mirrored(400, 0, 2), {"validation": {"group": "who", "folds": 2}}
    swapped = frame.rename(columns={"a": "b", "b": "a"})
    models = fit(table(frame), ignore=["b"], **spec), fit(table(swapped), ignore=["a"], **spec)
    found = verdicts(table(mirrored(200 * rows, 1, members), "parquet"), rows, models, metric)
    assert max(found.count("better"), found.count("worse")) <= 10


def test_a_bold_model_does_not_win_on_rows_that_happen_to_hold_no_mistake(table):
    """One gives 90% and the other 99.9%. At this rate of mistakes their log losses are equal."""
    needs("time")
    rate = np.log(0.999 / 0.9) / np.log(0.999 / 0.9 * 0.1 / 0.001)
    random = np.random.default_rng(0)
    side = random.random(200 * 100) < 0.5
    pool = table(pd.DataFrame({"a": 2.0 * side - 1, "y": side ^ (random.random(len(side)) < rate)}))
    base = replace(fit(table(pd.DataFrame({"a": [-1.0, 1.0] * 5, "y": [False, True] * 5}))), seen=None)
    unit = base.model.coef / abs(score(base, pool)[0][0, 0])
    models = [replace(base, model=replace(base.model, coef=unit * special.logit(p))) for p in (0.9, 0.999)]
    assert verdicts(pool, 100, models).count("better") <= 10


@pytest.mark.parametrize("labels", [("gone", "stays"), (1, 0), (True, False), ("NA", "EU")])
def test_an_evaluation_leaves_out_the_rows_without_a_label(table, labels):
    def labelled(seed):
        frame = customers(100, seed)
        return frame.assign(
            y=frame["y"].map(dict(zip(("gone", "stays"), labels, strict=True))).astype(object)
        )

    model, request = (
        fit(table(labelled(0).infer_objects(), "parquet")),
        EvaluateRequest(dataset_id="", by="plan"),
    )
    frame = labelled(1)
    partial = table(frame.assign(y=frame["y"].mask(frame.index % 4 == 0, None)))
    expected = evaluate(model, table(frame[frame.index % 4 > 0]), request)
    assert evaluate(model, partial, request) == expected | {"unlabelled_rows": 25}
    with pytest.raises(InvalidInput, match="No row has a label"):
        evaluate(model, table(frame.assign(y=None)), request)


def test_the_route_and_the_client(api):
    poor, good = (tables.trained(api, customers(300), C=1, ignore=ignore) for ignore in (["spend"], None))
    client, frame = Client(str(api.base_url)), pd.concat([customers(300)[:20], customers(400, 1)])
    reply = client.compare([client.model(poor["id"]), good["id"]], frame.drop(columns="y"), frame["y"])
    assert (reply["rows"], reply["seen_rows"]) == (400, 20)
    assert [(each["model_id"], each["verdict"]) for each in reply["models"]] == [
        (poor["id"], "undecided"),
        (good["id"], "better"),
    ]
    body = {"model_ids": [poor["id"], good["id"]], "dataset_id": good["dataset_id"]}
    assert "new to all the models" in problem(api.post("/comparisons", json=body))
    assert "at least 2" in problem(api.post("/comparisons", json=body | {"model_ids": [good["id"]]}))
    problem(api.post("/comparisons", json=body | {"model_ids": [good["id"], "absent"]}), 404)
    lacking = tables.stored(api, frame.drop(columns="spend"))
    assert good["id"] in problem(api.post("/comparisons", json=body | {"dataset_id": lacking["id"]}))


def test_metadata_and_lineage_outlive_the_dataset_and_travel_in_a_bundle(api):
    frame, notes = customers(100), {"commit": "1f3a9c", "<b>": "Ünïcode"}
    halves = [tables.stored(api, each)["id"] for each in (frame[:50], frame[50:])]
    joined = expect(api.post("/datasets", files=[("source", (None, each)) for each in halves]), 201)
    model = api.train({"dataset_id": joined["id"], "target": "y", "C": 1, "metadata": notes})
    shuffled = tables.trained(api, frame[::-1], C=1)
    assert (model["dataset_origin"]["sources"], shuffled["dataset_origin"]) == (halves, None)
    other = tables.trained(api, frame.assign(y=["gone", *frame["y"][:-1]]), C=1)
    assert model["dataset_digest"] == shuffled["dataset_digest"] != other["dataset_digest"]
    assert model["metrics"]["objective"] == pytest.approx(shuffled["metrics"]["objective"])
    assert (model["metadata"], model["parent_id"], other["metadata"]) == (notes, None, {})

    expect(api.delete(f"/datasets/{model['dataset_id']}"), 204)
    bundle = api.get(f"/models/{model['id']}/export").content
    copy = expect(api.post("/models", files={"file": ("m.riskmin", bundle)}), 201)
    for name in ("metadata", "dataset_name", "dataset_origin", "dataset_digest"):
        assert copy[name] == model[name]
    for words in ("commit=1F3A", "ünïcode"):
        assert [each["id"] for each in api.items("/models", search=words)] == [copy["id"], model["id"]]
    page = api.get(f"/models/{copy['id']}/report").text
    assert halves[1] in page and model["dataset_digest"] in page
    assert "<bdi>&lt;b&gt;</bdi>: <bdi>Ünïcode" in page
    for wrong in ({"a": 1}, {"a": "x" * 251}, {"": "x"}, dict.fromkeys(map(str, range(21)), "")):
        assert "metadata" in problem(api.post("/train", json=other["spec"] | {"metadata": wrong}))


@pytest.mark.parametrize(
    "beside",
    [lambda a, draws: draws > 1.7, lambda a, draws: 0 * a, lambda a, draws: (a + draws / 500).round(2)],
    ids=["rare", "constant", "dependent"],
)
def test_two_columns_that_repeat_by_chance_show_no_copies_and_no_seen_rows(table, beside):
    def rows(seed, digits=3):
        a, draws, noise = np.random.default_rng(seed).normal(size=(3, 1000))
        return pd.DataFrame({"a": a.round(digits), "b": beside(a, draws), "y": a > noise})

    def found(frame):
        dataset = table(frame)
        hashed = copies.HashedRows.of(dataset, dataset.columns[:2])
        return copies.find(hashed, frame["y"].to_numpy(int), np.arange(len(frame)))

    assert all(found(rows(seed)) is None for seed in range(8))
    assert evaluate(fit(table(rows(0))), table(rows(1)), EvaluateRequest(dataset_id=""))["error_interval"]
    if (fine := rows(0, 12))["b"].nunique() > 1:
        assert found(pd.concat([fine, fine])).tolist() == [*range(1000)] * 2
