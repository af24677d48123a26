"""What is learnt a batch at a time is what all the rows at once would give, in little memory."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from riskmin.service.data.cells.vectors import as_column
from riskmin.service.data.datasets import table_dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features import batches, scaling
from riskmin.service.data.features.batches import Batches
from riskmin.service.data.features.matrix import fullest_columns, used_columns
from riskmin.service.data.features.moments import means, moments
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.data.options import SCALES, Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.describing import profiling
from riskmin.service.training.fitting import aggregation, outliers, screened
from riskmin.service.training.planning.plan import TrainingJob, make_plan
from riskmin.service.training.planning.translation import roles
from riskmin.solvers.compute import threads
from tests.support.needs import needs

SEEDS, SIZES = st.integers(0, 2**32), st.integers(1, 200)


def batches_of(entries):
    return patch.object(batches, "ENTRIES", entries)


def matrix(values):
    return MatrixDataset(values, np.arange(values.shape[0]) % 2, sparse.issparse(values), [])


@settings(max_examples=40)
@given(SEEDS, SIZES, st.booleans(), st.sampled_from([1e-300, 1.0, 1e300]))
def test_moments_are_numpys(seed, entries, is_sparse, size):
    random = np.random.default_rng(seed)
    values = random.normal(size=(50, 6)) * (random.random((50, 6)) < [0, 0.1, 0.5, 1, 1, 1])
    values[:, 4], values[:, 5] = -0.3, 1e5 + values[:, 5]
    rows = np.flatnonzero(random.random(50) < 0.8)
    weights, own = random.lognormal(size=len(rows)), values[rows]
    with batches_of(entries):
        found = moments(
            Batches.of((sparse.csr_array if is_sparse else np.array)(values * size), rows), weights
        )
    mean = np.average(own, 0, weights)
    assert found.mean / size == pytest.approx(mean)
    assert found.deviation / size == pytest.approx(np.average((own - mean) ** 2, 0, weights) ** 0.5)
    assert (found.low == own.min(axis=0) * size).all() and (found.high == own.max(axis=0) * size).all()
    assert (found.mean[4], found.deviation[4]) == (-0.3 * size, 0)


@settings(max_examples=20)
@given(SEEDS, SIZES)
def test_means_pass_over_missing_values(seed, entries):
    random = np.random.default_rng(seed)
    values, weights = random.normal(size=(40, 4)), random.lognormal(size=40)
    values[random.random((40, 4)) < [0, 0.3, 0.9, 1]] = np.nan
    with batches_of(entries):
        found, lacks = means(Batches.of(values, None), weights)
    assert found == pytest.approx(np.ma.average(np.ma.masked_invalid(values), 0, weights).filled(0))
    assert (lacks == np.isnan(values).any(axis=0)).all()


@pytest.fixture(scope="module")
def kinds(upload):
    random = np.random.default_rng(0)
    numbers = np.where(random.random((60, 8)) < 0.2, np.nan, random.lognormal(size=(60, 8)))
    frame = pd.DataFrame(numbers[:, :3], columns=list("abc")).assign(
        day=(np.datetime64("2020-01-01") + random.integers(0, 900, 60)).astype(str),
        v=[None if np.isnan(row[0]) else str(np.nan_to_num(row).tolist()) for row in numbers[:, 3:6]],
        w=[str(np.nan_to_num(row).tolist()) for row in numbers[:, 6:]],
        kind=random.choice(list("pqr"), 60),
        y=np.arange(60) % 2,
    )
    table = upload(frame.to_csv(index=False))
    assert {each.type for each in table.columns} == {"number", "date", "vector", "category"}
    wide = sparse.random_array((60, 300), density=0.02, format="csr", rng=random)
    images = matrix(random.random((60, 16), np.float32))
    return {
        "table": (table, {"flags_missing": True}),
        "dense": (images, {}),
        "deskewed": (images, {"deskew": (4, 4)}),
        "wide": (matrix(wide.toarray()), {}),
        "sparse": (matrix(wide), {}),
        "narrowed": (matrix(wide), {"narrows": True}),
    }


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("kind", ["table", "dense", "deskewed", "wide", "sparse", "narrowed"])
def test_a_preprocessor_does_not_depend_on_the_size_of_a_batch(kinds, kind, scale):
    needs("time")
    dataset, asked = kinds[kind]

    def learnt(weights):
        preprocessor = Preprocessor.learn(dataset, Roles("y"), weights, Preparation(scale, **asked))
        ranges = preprocessor.source.ranges(dataset, None if weights.all() else np.flatnonzero(weights))
        return preprocessor.scaling_arrays() | {"ranges": ranges.to_array()}

    for weights in np.ones(60), np.random.default_rng(1).random(60) * (np.arange(60) % 3):
        whole = learnt(weights)
        with batches_of(7):
            for name, found in learnt(weights).items():
                np.testing.assert_allclose(found, whole[name], 1e-9, err_msg=name)


@pytest.mark.parametrize("width", [40, 2**30])
def test_columns_are_counted_across_batches(width):
    random = np.random.default_rng(0)
    narrow = random.random((30, 40)) < np.linspace(0, 0.5, 40)
    rows, columns = narrow.nonzero()
    values = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (30, width))
    fullest = np.sort(np.argsort(-narrow[:20].sum(axis=0), kind="stable")[:9])
    with batches_of(5):
        assert used_columns(matrix(values)).tolist() == np.flatnonzero(narrow.any(axis=0)).tolist()
        for each in values, narrow:
            assert fullest_columns(each, 9, np.arange(20)).tolist() == fullest.tolist()


@pytest.mark.parametrize("rows", [slice(4, 9), np.array([2, 6])], ids=["slice", "array"])
def test_a_fault_among_some_rows_is_named_by_its_place_among_all(rows):
    values = np.arange(10.0)[:, None] / 1000
    preprocessor = Preprocessor.learn(matrix(values), Roles(), None, Preparation("standard"))
    values[6] = 1e308
    with pytest.raises(InvalidInput, match="Row 6,"):
        preprocessor.encode(matrix(values), rows)


@settings(max_examples=100)
@given(SEEDS, SIZES)
def test_strays_are_those_that_sorting_finds(seed, entries):
    random = np.random.default_rng(seed)
    values = random.normal(size=600) * (random.random(600) < random.choice([0.03, 0.4, 1]))
    values[random.integers(0, 600, random.integers(1, 9))] = random.lognormal(3, 2) * random.lognormal(0, 1)
    values[random.integers(0, 600)] = -random.lognormal(3, 2)
    order = np.argsort(-(distances := np.abs(values - np.median(values))), kind="stable")
    ordered, spread = distances[order], np.count_nonzero(distances)
    count = max((n for n in range(1, 7) if ordered[n - 1] > 4 * ordered[n] and spread - n >= 20), default=0)
    stand_out = np.abs(values - values.mean()).max() > 6 * values.std()
    matter = stand_out and 2 * np.sum(ordered[:count] ** 2) > np.sum(ordered**2)
    with batches_of(entries + 20):
        assert outliers._far_out(values).tolist() == order[: count * matter].tolist()


def large(kind, rows=4000, width=600):
    """About 20 MB."""
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, width))
    values[5, 7] = 1e6
    if kind != "table":
        return matrix(values if kind == "dense" else sparse.csr_array(values))
    parsed = {f"x{at}": np.ascontiguousarray(values[:, at]) for at in range(20)}
    parsed |= {"v": as_column(values), "y": np.arange(rows) % 2.0, "weight": np.arange(rows) % 3.0 + 1}
    return TableDataset(
        [Column(name, "vector" if name == "v" else "number", 0) for name in parsed],
        pa.table({name: pa.nulls(rows) for name in parsed}),
        pa.table(parsed),
        np.arange(rows) + 2,
        {},
        {"missing_values": [], "decimal": ".", "format": "parquet"},
        [],
    )


@pytest.mark.parametrize("kind", ["dense", "sparse", "table"])
def test_all_that_comes_before_a_fit_takes_far_less_memory_than_the_data(kind, monkeypatch):
    needs("time")
    monkeypatch.setattr(batches, "ENTRIES", 2**14)
    monkeypatch.setattr(scaling, "_SORTED_ENTRIES", 2**14)
    monkeypatch.setattr(outliers, "_MOST_SORTED", 2**14)
    monkeypatch.setattr(threads, "_count", 2)
    dataset, own = large(kind), {"target": "y", "weight": "weight"} if kind == "table" else {}
    spec = Spec.model_validate({"dataset_id": "large"} | own)

    def peak():
        tracemalloc.start()
        try:
            plan = screened(make_plan(TrainingJob(spec, lambda _: dataset, Limits()), dataset))
            weights, present = plan.examples.row_weights, np.flatnonzero(plan.examples.cases)
            for scale in ("global", "robust"):
                preprocessor = Preprocessor.learn(dataset, roles(spec), weights, Preparation(scale))
            preprocessor.source.ranges(dataset, present)
            preprocessor.encode(dataset, slice(100, 150))
            most = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert plan.fences and len(present) == dataset.rows
        return most

    # Twice, since Python may enlarge a table of its own during either.
    assert min(peak(), peak()) < dataset.float_bytes / 4


def test_a_few_rows_of_a_wide_matrix_are_watched_without_a_copy_of_them(monkeypatch):
    monkeypatch.setattr(batches, "ENTRIES", 2**14)
    dataset = large("dense", 500, 4000)
    plan = make_plan(
        TrainingJob(Spec.model_validate({"dataset_id": "wide"}), lambda _: dataset, Limits()), dataset
    )
    preprocessor = Preprocessor.learn(dataset, Roles(), None, Preparation())
    tracemalloc.start()
    try:
        rows, readings = profiling.sample(preprocessor, dataset, np.arange(500), plan.examples)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (dataset.values[np.ix_(rows, readings.columns)] == readings.values.T).all()
    assert peak < dataset.float_bytes / 4


def test_categories_are_coded_alike_whether_or_not_their_codes_are_kept(upload, monkeypatch):
    cells = [f"level {at % 300}" for at in range(900)]
    text = pd.DataFrame({"a": cells, "b": cells[::-1], "y": 0}).to_csv(index=False)
    monkeypatch.setattr(table_dataset, "_MOST_KEPT_CODES", 1)
    table = upload(text, types={"a": "category", "b": "category"})
    for rows in [np.arange(3, 9), None, np.arange(800), np.arange(3, 9), slice(5, 20)]:
        for name, own in ("a", cells), ("b", cells[::-1]):
            distinct, places = table.coded(name, rows)
            assert [distinct[at] for at in places] == np.array(own)[
                slice(None) if rows is None else rows
            ].tolist()


@settings(max_examples=40)
@given(SEEDS, st.integers(4, 12))
def test_a_tally_is_told_one_column_at_a_time(upload, seed, rows):
    needs("time")
    random = np.random.default_rng(seed)
    cells = {"x": ["1.5", "2", ""], "kind": ["p", "", "NA"], "v": ["[1, 2]", "[1, 3]"]}
    frame = pd.DataFrame({name: [each[0], *random.choice(each, rows - 1)] for name, each in cells.items()})
    frame = frame.assign(y=np.arange(rows) % 2, w=2)
    table = upload(frame.to_csv(index=False), types={"x": "number", "kind": "category"})
    spec = Spec.model_validate({"dataset_id": "tally", "target": "y", "weight": "w", "C": 1})
    frame = frame.replace("NA", "")
    is_tally = frame.duplicated(list(cells)).any() and not frame.duplicated().any()
    assert (
        bool(list(aggregation.warnings(make_plan(TrainingJob(spec, lambda _: table, Limits()), table))))
        == is_tally
    )
