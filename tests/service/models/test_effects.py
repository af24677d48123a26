"""Effects add up to the scores, and partial dependence is the mean score of rows that were really changed."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from riskmin.service.data.features.preprocessors import joined
from riskmin.service.data.matrices import spans
from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.models.effects import effects
from riskmin.service.models.partial_dependence import partial_dependence
from riskmin.service.models.prediction import score
from riskmin.service.schemas.effects import EffectsRequest
from riskmin.solvers.core.cases import weighted_sample
from riskmin.solvers.families.ensemble.blend import Blend, BlendMember
from tests.support import files
from tests.support.effects import rebuilt
from tests.support.exports import dataset_of, sparse_matrix, table_of, train
from tests.support.needs import needs

LINEAR = {"lambda": 0.01, "validation": None}
ADDITIVE = {"model": "additive", "lambda": 0.01}
PAIRS = [["size", "member"], ["town", "member"], ["sent", "price"]]


@cache
def orders(classes=2, seed=0, rows=240, spread=1):
    """Every column has missing cells. With a `spread`, numbers, dates and levels go beyond the usual ones."""
    random = np.random.default_rng(seed)
    size, town = spread * random.normal(size=rows), random.geometric(0.3 / spread, rows)
    price, member = random.lognormal(3, spread**0.5, rows), random.random(rows) < 0.4
    sent = np.datetime64("2022-01-01T00:00") + (spread * random.uniform(-1e6, 1e6, rows)).astype("m8[m]")
    signal = size * (1 + 2 * member) + town % 3 + np.log(price) + np.is_busday(sent.astype("M8[D]"))
    ranks = (signal + random.normal(0, 0.5, rows)).argsort().argsort()
    columns = {
        "size": size.tolist(),
        "town": [f"town {each}" for each in town],
        "sent": [f"{each}+05:30" for each in sent],
        "price": [1e7, *price[1:].tolist()],
        "member": member.tolist(),
        "taste": random.normal(size=(rows, 2)).tolist(),
        "same": [0.3 * spread] * rows,
    }
    gappy = {
        name: [None if at and random.random() < 0.1 else cell for at, cell in enumerate(cells)]
        for name, cells in columns.items()
    }
    return files.records(gappy | {"y": [f"class {each}" for each in ranks * classes // rows]})


def check_adds_up(trained, rows):
    reply, scores = effects(trained), score(trained, rows)[0]
    sign = -1 if reply["class"] == trained.classes[0] else 1
    np.testing.assert_allclose(sign * rebuilt(reply, rows), scores, rtol=1e-13, atol=1e-9)
    return reply


@pytest.mark.parametrize(
    ("classes", "spec"),
    [
        (2, {}),
        (2, LINEAR | {"positive": "class 0", "missing": "indicator", "outliers": "clip"}),
        (2, LINEAR | {"scale": "global", "intercept": False, "outliers": "drop"}),
        (2, LINEAR | {"scale": "none", "outliers": "clip", "calendar": False}),
        (3, {"lambda": 0.01, "calibrate": True, "missing": "indicator"}),
        (3, LINEAR | {"multiclass": "ovo", "penalty": "l1"}),
        (2, {"model": "additive"}),
        (2, ADDITIVE | {"positive": "class 0", "outliers": "clip", "additive": {"pairs": PAIRS}}),
        (3, ADDITIVE | {"calibrate": True, "additive": {"pairs": 4}}),
    ],
    ids=str,
)
def test_they_add_up_to_the_scores_of_any_rows(classes, spec):
    needs("time")
    seed = len(str(spec))
    trained = train(table_of(orders(classes, seed)), **spec)
    check_adds_up(trained, orders(classes, seed)[:60] + orders(2, 99, 100, spread=4))


def test_they_are_in_the_users_own_terms():
    trained = train(table_of(orders()), **LINEAR, positive="class 0", ignore=["taste"])
    reply = effects(trained)
    items = {(*each["columns"], *(each["parts"] or ())): each for each in reply["items"]}
    dates = [("sent", part) for part in ("days", "weekday", "hour", "month")]
    assert list(items) == [("size",), ("town",), *dates, ("price",), ("member",)]
    assert (reply["class"], reply["against"]) == ("class 0", "class 1") and items["size",]["slope"] < 0
    sizes = [row["size"] for row in orders() if row["size"] is not None]
    assert items["size",]["values"] == [min(sizes), max(sizes), None]
    assert items["member",]["values"] == [False, True, "(other)", None]
    assert items["sent", "days"]["slope"] is None
    pages = [effects(trained, start, 3) for start in (0, 3, 6)]
    assert [each for page in pages for each in page["items"]] == reply["items"]
    assert [page["next"] for page in pages] == [3, 6, None]


def test_each_tag_has_its_own():
    rows = [row | {"y": ["a"] * (row["y"] == "class 0") + ["b"] * bool(row["member"])} for row in orders()]
    reply = check_adds_up(train(table_of(rows), **LINEAR, threshold=0.5), rows[:40])
    assert (reply["class"], reply["against"]) == (["a", "b"], None)


def matrix(is_sparse):
    values = np.random.default_rng(0).poisson(0.1 if is_sparse else 3, (200, 30)).astype(float)
    labels = (values[:, :5].sum(axis=1) > values[:, 5:10].sum(axis=1)).astype(int)
    values[0, 0] = 1e6
    return values, sparse_matrix(values, labels) if is_sparse else dataset_of(files.npz(X=values, y=labels))


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("spec", [{}, {"scale": "standard", "outliers": "clip"}], ids=str)
def test_those_of_a_matrix_add_up(is_sparse, spec):
    values, dataset = matrix(is_sparse)
    assert sparse.issparse(dataset.values) == is_sparse
    check_adds_up(train(dataset, **LINEAR, **spec), (5 * values[1:20] - 3).tolist())


def with_notes(rows):
    return [row | {"note": f"an order of {row['y']} that came from {row['town']} today"} for row in rows]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"scale": "robust", "ignore": ["note"]}, "robust"),
        ({"scale": "unit_rows", "ignore": ["note"]}, "unit_rows"),
        ({}, "text"),
    ],
)
def test_a_model_that_is_no_such_sum_says_why(spec, cause):
    with pytest.raises(Conflict, match=f"{cause}.*POST /effects.*/coefficients"):
        effects(train(table_of(with_notes(orders())), **LINEAR, **spec))


def dependence(trained, dataset, columns=None, weight=None):
    return partial_dependence(trained, dataset, EffectsRequest(dataset_id="only", columns=columns), weight)


def check_dependence(trained, reply, rows, weights=None):
    def mean(changes):
        changed = [
            row | changes if isinstance(row, dict) else [changes.get(*each) for each in enumerate(row)]
            for row in rows
        ]
        return sign * np.average(score(trained, changed)[0], axis=0, weights=weights)

    sign = -1 if reply["class"] == trained.classes[0] else 1
    np.testing.assert_allclose(reply["intercept"], mean({}))
    for item in reply["items"]:
        settings = list(product(*item["values"]) if len(item["columns"]) == 2 else zip(item["values"]))
        found = np.reshape(item["effect"], (len(settings), -1)) + reply["intercept"]
        for at in {0, len(settings) // 2, len(settings) - 1}:
            expected = mean(dict(zip(item["columns"], settings[at], strict=True)))
            np.testing.assert_allclose(found[at], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("classes", "spec"),
    [
        (2, LINEAR | {"scale": "robust", "missing": "indicator", "positive": "class 0"}),
        (3, LINEAR | {"scale": "unit_rows", "ignore": ["note"]}),
        (2, {"model": "boosting", "boosting": {"rounds": 10}, "ignore": ["note"]}),
    ],
    ids=str,
)
def test_partial_dependence_is_the_weighted_mean_score_of_changed_rows(classes, spec):
    needs("time")
    rows = [row | {"cases": at % 4 / 2} for at, row in enumerate(with_notes(orders(classes)))]
    trained, rows = train(table_of(rows), **spec, weight="cases"), rows[:40]
    reply = dependence(trained, table_of(rows), ["size", "town", ["member", "price"]], "cases")
    assert [each["columns"] for each in reply["items"]] == [["size"], ["town"], ["member", "price"]]
    check_dependence(trained, reply, rows, [row["cases"] for row in rows])


def test_each_member_of_a_blend_gets_the_value_in_its_own_encoding():
    needs("time")
    table, spec = table_of(orders()), {"model": "forest", "forest": {"trees": 5}}
    members = train(table, **LINEAR), train(table, **spec)
    features = spans(each.preprocessor.width for each in members)
    own = [BlendMember(each.model, each.settings, span) for each, span in zip(members, features, strict=True)]
    trained = replace(
        members[0],
        model=Blend.of(own, np.ones(2), np.zeros(2)),
        preprocessor=joined([each.preprocessor for each in members]),
    )
    reply = dependence(trained, table_of(orders()[:30]), ["size", ["town", "member"]])
    check_dependence(trained, reply, orders()[:30])
    with pytest.raises(Conflict, match="POST /effects"):
        effects(trained)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_partial_dependence_on_a_matrix(is_sparse):
    values, dataset = matrix(is_sparse)
    trained = train(dataset, **LINEAR, scale="unit_rows")
    check_dependence(trained, dependence(trained, dataset, [1, [7, 2]]), values.tolist())


def test_a_linear_models_partial_dependence_on_a_date_is_its_effect_but_for_a_constant():
    trained = train(table := table_of(orders()), **LINEAR)
    whole = {each["parts"][0]: each for each in effects(trained)["items"] if each["columns"] == ["sent"]}
    days, *calendar = dependence(trained, table, ["sent"])["items"]
    assert datetime.fromtimestamp(86_400 * days["values"][0], UTC).year == 2020 and len(calendar) == 3
    line = np.interp(days["values"][:-1], whole["days"]["values"][:-1], whole["days"]["effect"][:-1])
    assert np.ptp(line - days["effect"][:-1]) < 1e-9
    for item in calendar:
        assert np.ptp(np.subtract(item["effect"], whole[item["parts"][0]]["effect"])) < 1e-9


@pytest.mark.parametrize(
    ("columns", "cause"), [(["y"], "not one of"), (["taste"], "vector"), ([["size", "size"]], "itself")]
)
def test_a_column_that_cannot_be_varied_is_refused(columns, cause):
    with pytest.raises(InvalidInput, match=cause):
        dependence(train(table := table_of(orders()), **LINEAR), table, columns)


def test_a_sample_keeps_each_heavy_rows_share():
    weights = np.r_[5000.0, 2500.0, np.ones(2500), np.zeros(100)]
    rows, counts = weighted_sample(weights, 100)
    assert counts.tolist() == [50, 25, *[1] * 25] and rows[:2].tolist() == [0, 1] and rows.max() < 2502
