"""The test of drift, and the summing up of a log, below HTTP."""

from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import orjson
import pyarrow as pa
import pytest
from scipy import stats

from riskmin.service.api.monitoring import periods
from riskmin.service.api.monitoring.tally import MOST_EVALUATED, Tally
from riskmin.service.data.features.source import Series
from riskmin.service.models import chance, watching
from riskmin.service.models.histograms import Histograms, binned
from riskmin.service.models.profile import Sampling
from riskmin.service.store.log.labels import Labels
from riskmin.service.store.log.segment import DAY, HOUR, Segment

LEVEL = chance.level(DAY)


def test_the_bound_lies_just_above_fishers_p_value():
    for old, old_size, new, new_size in [(0, 5000, 1, 1), (1, 50, 3000, 10**4), (500, 5000, 30, 100)]:
        exact = stats.hypergeom.sf(new - 1, old_size + new_size, old + new, new_size)
        bound = chance.of_rise(np.array(old / old_size), old_size, np.array(new / new_size), new_size)
        assert exact * (1 - 1e-6) <= bound <= 1.1 * exact


def drifted(old, new, are_levels=False, units=None):
    old, new = (Series(1.0 * each[None], np.zeros(1, int), np.array([are_levels])) for each in (old, new))
    own, still = Histograms.of(old), np.zeros(1, bool)
    sampling = Sampling(float(old.values.size), 1.0, False, not are_levels)
    watch = watching.Watch(["x"], old.columns, old.are_levels, still, own.shares, sampling)
    return watch.drifted(watching.packed(binned(own.marks, new), new, still), units, LEVEL)


def test_only_a_move_that_is_sure_and_large_is_drift():
    draw = np.random.default_rng(0).normal
    assert drifted(draw(size=5000), draw(0.6, size=500)) == ["x"]
    assert drifted(draw(size=5000), np.full(20, np.nan)) == ["x"]
    assert not drifted(draw(size=5000), draw(0.15, size=10_000))
    assert not drifted(draw(size=5000), np.array([np.nan]))
    assert not drifted(draw(size=40), draw(size=10_000))
    assert not drifted(draw(size=5000), draw(2, 0.1, size=500), units=np.arange(500) % 3)


def test_levels_that_were_common_by_luck_are_no_drift():
    draw = np.random.default_rng(0).integers
    assert not any(drifted(draw(500, size=size), draw(500, size=10_000), True) for size in (30, 100, 1000))
    assert drifted(draw(5, size=1000), draw(6, size=300), True) == ["x"]


def segment(model_id, classes, answers, labels, day=0, seconds=None, ids=None, group=None):
    """`labels` is a list of values, and each row's position in it."""
    answers, count = np.array(answers), len(answers)
    target = {"target": "y", "classes": classes, "shares": [0.5, 0.5], "threshold": None}
    reference = {"target": target | {"tags": answers.ndim == 2}, "positive_code": 1, "group": group and "who"}
    reference |= {"has_probabilities": False, "in_pairs": False, "held_out": None, "watch": None}
    lists = pa.FixedSizeListArray.from_arrays
    columns = {
        "second": np.linspace(0, DAY - 1, count) if seconds is None else np.array(seconds, float),
        "checksum": np.array(range(count) if ids is None else ids, np.uint32),
        "answer": answers if answers.ndim == 1 else lists(answers.ravel().astype(np.uint8), 2),
        "scores": lists(answers.ravel() - 0.5, answers.ndim),
    }
    if group:
        columns["instance"] = pa.array(
            [orjson.dumps({"x": 1, "who": each}) for each in group], pa.large_binary()
        )
    table = pa.table(columns, metadata={"about": orjson.dumps({"reference": reference})})
    return Segment("", model_id, day, table, Labels([None, *labels[0]], np.array(labels[1]) + 1))


def summary(*segments):
    tally = Tally()
    for each in segments:
        tally.add(each)
    return tally.summary(LEVEL)


def test_models_with_other_classes_are_pooled_by_their_answers():
    old = segment("old", ["a", "b"], [0, 1, 1], (["a", "b"], [0, 1, 0]), seconds=[1, 2, 3])
    new = segment("new", ["b", "c"], [0, 1, 1], (["B", "c"], [0, 1, -1]), ids=[3, 4, 5])
    found = summary(new, old)
    assert (found["rows"], found["labelled"], found["model_ids"]) == (6, 5, ["old", "new"])
    assert found["evaluation"]["classes"] == ["b", "c", "a"]
    assert found["evaluation"]["confusion"] == [[2, 0, 0], [0, 1, 0], [1, 0, 1]]
    assert found["evaluation"]["auc"] is None
    assert [each["code"] for each in found["evaluation"]["warnings"]] == ["no_held_out_error"]


def test_tags_count_those_that_the_model_lacks():
    labels = [["a"], ["a", "b", "new"], []], [0, 1, 2]
    figures = summary(segment("m", ["a", "b"], [[1, 0], [1, 1], [0, 0]], labels))["evaluation"]
    assert (figures["error_rate"], figures["micro_f1"]) == pytest.approx((1 / 3, 6 / 7))
    assert figures["support"] == [2, 1] and "new" in figures["warnings"][0]["message"]


def test_rows_of_one_id_or_group_are_one_unit():
    units = np.arange(400) // 40
    own = "m", ["a", "b"], 1 * (units < 3), (["a"], [0] * 400)
    alone, by_id, by_group = (
        summary(segment(*own, **more))["evaluation"]["error_interval"]
        for more in ({}, {"ids": units}, {"group": [f'a",{each}' for each in units]})
    )
    assert by_id == by_group and np.ptp(by_id) > 4 * np.ptp(alone)


def test_a_large_period_has_one_fair_sample_however_it_is_divided():
    answers = 1 * (np.arange(100_000) < 30_000)
    whole = segment("m", ["a", "b"], answers, (["a"], [0] * 100_000))
    found = summary(whole)
    assert (found["labelled"], found["evaluation"]["rows"]) == (100_000, MOST_EVALUATED)
    assert found["evaluation"]["error_rate"] == pytest.approx(0.3, abs=0.012)
    parts = summary(*(whole.between(start, start + HOUR) for start in range(0, DAY, HOUR)))
    assert parts["evaluation"]["confusion"] == found["evaluation"]["confusion"]


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ("hour", {"03-01 02": 1, "03-01 00": 2, "02-29 02": 1, "02-29 00": 2, "02-25 02": 1, "02-25 00": 2}),
        ("day", {"03-01 00": 3, "02-29 00": 3, "02-25 00": 3}),
        ("week", {"02-26 00": 6, "02-19 00": 3}),
        ("month", {"03-01 00": 3, "02-01 00": 6}),
    ],
)
def test_periods_are_paged_newest_first(span, expected):
    march = int(datetime(2024, 3, 1, tzinfo=UTC).timestamp()) // DAY
    stored = [
        segment("m", [0, 1], [0] * 3, ([], [-1] * 3), march - ago, [0, 3599, 7200]) for ago in (0, 1, 5)
    ]

    def segments(log, until, newest_first):
        return (own for each in stored if (own := each.between(0, until or np.inf)).rows)

    logs = SimpleNamespace(find=lambda name: True, settle=lambda: None, segments=segments)
    backend, found, cursor = SimpleNamespace(aliases={}, logs=logs), [], None
    while not found or cursor:
        page = periods.page(backend, "live", span, 1, cursor)
        found, cursor = found + page["items"], page["next"]
    assert [(f"{each['start']:%m-%d %H}", each["rows"]) for each in found] == list(expected.items())
