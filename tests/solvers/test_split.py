"""No division of rows puts a unit on both sides, or the future before the past."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskmin.solvers.core.settings import FitSettings, PenalisedSettings
from riskmin.solvers.core.split import Split
from riskmin.solvers.families.neural import training as neural
from riskmin.solvers.families.neural.family import MlpOptions
from riskmin.solvers.training import train
from tests.support.fitting import training_set

QUICK = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def splits(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    units = random.integers(draw(st.integers(20, 200)), size=400) if draw(st.booleans()) else None
    times = random.integers(draw(st.integers(10, 500)), size=400) * 1.0 if draw(st.booleans()) else None
    return Split(units, times), random.integers(3, size=400), random


def check_apart(split, seen, held):
    assert len(held) and not set(seen) & set(held)
    assert split.units is None or not set(split.units[seen]) & set(split.units[held])
    assert split.times is None or split.times[seen].max() < split.times[held].min()


@QUICK
@given(splits(), st.sampled_from([None, 2, 5]))
def test_folds_and_rows_set_aside_keep_to_the_split(drawn, count):
    split, labels, random = drawn
    folds = split.folds(labels, np.ones(400, int), count, 0.2, random).held
    assert folds
    for held in folds:
        check_apart(split, np.flatnonzero(held.seen(400)), held.rows)
        assert set(labels[held.seen(400)]) == {0, 1, 2}
    check_apart(split, *split.set_aside(labels, np.ones(400), random, 1000))


@QUICK
@given(splits())
def test_each_row_is_judged_once_and_a_unit_is_drawn_whole(drawn):
    split, labels, random = drawn
    parts = split.inner_folds(labels, np.ones(400))
    assert sorted(np.concatenate([part.judged for part in parts])) == list(range(400))
    for judged, teaching in parts[1:]:
        check_apart(split if split.times is None else Split(times=split.times), teaching, judged)
    draws = split.sampler(np.arange(400))(random, None)
    together = split.times if split.units is None else split.units
    assert 0 in draws and (together is None or len({*zip(together, draws, strict=True)}) == len({*together}))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("sizes", "holders"), [([50] * 6, 3), ([40, 50, 60, 70, 80, 90], 3), ([50] * 9, 2)])
def test_a_holdout_of_a_few_groups_has_the_rare_class(seed, sizes, holders):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    labels = 1 * ((groups >= len(sizes) - holders) & (np.arange(len(groups)) % 10 == 0))
    (held,) = (
        Split(groups).folds(labels, np.ones(len(groups), int), None, 0.2, np.random.default_rng(seed)).held
    )
    assert 0 < labels[held.rows].sum() < labels.sum()


def twins():
    """Each of 150 rows of noise, four times over."""
    random, units = np.random.default_rng(0), np.arange(600) % 150
    data = training_set(random.normal(size=(150, 8))[units], random.integers(2, size=150)[units])
    return data._replace(split=Split(units))


def test_a_forest_is_out_of_bag_by_unit():
    by_unit, by_row = (
        train(data, FitSettings(family="forest")).metrics.error_rate
        for data in (twins(), twins()._replace(split=Split()))
    )
    assert by_row < 0.05 and by_unit > 0.35


def test_a_network_stops_by_whole_units():
    data = twins()
    trainer = neural._Trainer(
        data,
        PenalisedSettings("logistic", family="mlp", multiclass="softmax", options=MlpOptions([4])),
        None,
        0.0,
    )
    check_apart(data.split, trainer._rows, trainer._aside)
