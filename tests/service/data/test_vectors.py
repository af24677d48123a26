"""Columns whose cells are lists of numbers."""

import numpy as np
import pyarrow as pa
import pytest

from riskmin.service.data.datasets.empty_rows import with_empty_rows
from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.service.models.shuffled_importances import shuffled
from tests.support import files
from tests.support.encoding import features
from tests.support.needs import needs

SAVES = [files.csv, files.jsonl, files.json_array, files.parquet]
CELLS = [[1.0, -2.5], None, [3.0, 0.5], [5.0, None]]
FILLED = np.array([[1, -2.5], [3, -1], [3, 0.5], [5, -1]])


def file(cells, save=files.jsonl):
    return save({"v": cells, "y": [row % 2 for row in range(len(cells))]})[1]


@pytest.mark.parametrize("save", SAVES)
def test_every_format_and_instances_give_the_same_features(upload, learn, save):
    needs("time")
    table = upload(file(CELLS, save))
    assert table.public_columns()[0] == {"name": "v", "type": "vector", "length": 2, "missing": 1}
    assert not table.warnings
    preprocessor = learn(table)
    assert preprocessor.feature_names().to_pylist() == ["v=0", "v=1"]
    for other in SAVES:
        for like in (None, table, preprocessor.source.as_like("y")):
            assert features(preprocessor, upload(file(CELLS, other), like=like)) == pytest.approx(FILLED)
            assert features(preprocessor, upload(file([None], other), like=like)) == pytest.approx(
                FILLED[1:2]
            )
    assert features(preprocessor, [{"v": cell} for cell in CELLS]) == pytest.approx(FILLED)
    assert features(preprocessor, [["[1, -2.5]"], ["NA"], [[3, 0.5]]]) == pytest.approx(FILLED[:3])


@pytest.mark.parametrize(
    "kind",
    [pa.list_(pa.int8()), pa.large_list(pa.float32()), pa.list_(pa.float64(), 2), pa.list_(pa.decimal128(5))],
)
def test_any_list_of_numbers_in_parquet(upload, kind):
    table = upload(file(pa.array([[1, 2], [3, 4]] * 300, kind), files.parquet))
    assert table.vectors("v").tolist() == [[1, 2], [3, 4]] * 300


def test_an_array_as_numpy_prints_it(upload):
    rows = np.arange(120).reshape(3, 40) / 8
    assert np.array_equal(upload(file(list(rows), files.csv)).vectors("v"), rows)


@pytest.mark.parametrize(
    ("cell", "said"),
    [([1, 2, 3], "has 3 numbers"), ([], "is empty"), ([1, "a"], "no finite number"), (7, "7")],
)
def test_a_cell_that_does_not_fit_is_named(upload, learn, cell, said):
    table = upload(file([[1, 2], [3, 4], cell]))
    assert table.columns[0].type == "category"
    assert any('Line 3, column "v"' in each.message and said in each.message for each in table.warnings)
    with pytest.raises(InvalidInput, match=f"Line 3.*{said}"):
        upload(file([[1, 2], [3, 4], cell]), types={"v": "vector"})
    preprocessor = learn(upload(file(CELLS)))
    with pytest.raises(InvalidInput, match=f"Line 3.*{said}"):
        features(preprocessor, table)
    with pytest.raises(InvalidInput, match=r'instances\[1\], field "v"'):
        features(preprocessor, [[[1, 2]], [cell]])


def test_other_lengths_are_refused(upload, learn):
    with pytest.raises(InvalidInput, match="vectors of 3 numbers, and the model takes 2"):
        features(learn(upload(file(CELLS))), upload(file([[1, 2, 3]])))
    ragged = file([[1], [2, 3.5]], files.parquet)
    with pytest.raises(InvalidInput, match=r"Line 2.*has 2 numbers"):
        upload(ragged)
    assert upload(ragged, types={"v": "category"}).text("v").to_pylist() == ["[1]", "[2,3.5]"]


@pytest.mark.parametrize("save", [files.jsonl, files.parquet])
def test_limits(upload, save):
    with pytest.raises(TooLarge, match="limit is 100"):
        upload(file([[0] * 101], save), limits=Limits(columns=100))
    with pytest.raises(TooLarge, match="1000000 bytes"):
        upload(file([[0] * 1000, *[None] * 1000], save), limits=Limits(unpacked_bytes=10**6))


def test_missing_vectors_cannot_fill_the_memory(upload, learn):
    with pytest.raises(TooLarge, match="rows at a time"):
        features(learn(upload(file([[0] * 20_000] * 2))), [[None]] * 10_000)


def test_entries_share_one_scale(upload):
    random = np.random.default_rng(0)
    first, second = random.normal(5, [1, 10, 0], (50, 3)), random.normal(0, 100, (50, 2))
    columns = {"a": first.tolist(), "n": first[:, 0], "b": second.tolist(), "y": [0, 1] * 25}
    table = upload(files.parquet(columns)[1])
    expected = [each - each.mean(axis=0) for each in (first, first[:, :1], second)]
    preprocessor = Preprocessor.learn(table, Roles("y"), None, Preparation("standard"))
    assert np.allclose(features(preprocessor, table), np.hstack([each / each.std() for each in expected]))
    divisor = Preprocessor.learn(table, Roles("y"), None, Preparation("robust")).scaling.divisor
    assert len(set(divisor)) == 3


def test_a_missing_vector_is_flagged_or_left_to_trees(upload):
    table = upload(files.jsonl({"v": CELLS, "w": [[7]] * 3 + [None], "y": [0, 1] * 2})[1])
    flagging = Preprocessor.learn(table, Roles("y"), None, Preparation("none", flags_missing=True))
    assert flagging.feature_names().to_pylist() == ["v=0", "v=1", "v=(missing)", "w=0", "w=(missing)"]
    assert np.allclose(
        features(flagging, table), [[*row, at == 1, 7, at == 3] for at, row in enumerate(FILLED)]
    )
    raw = Preprocessor.learn(table, Roles("y"), None, Preparation(one_hot=False))
    np.testing.assert_array_equal(features(raw, table)[1], [np.nan, np.nan, 7])


def test_readings_and_ranges_are_by_entry(upload, learn):
    table = upload(files.jsonl({"k": list("abab"), "v": CELLS, "n": [1, 2, 3, 5], "y": [0, 1] * 2})[1])
    preprocessor = learn(table)
    readings = preprocessor.source.series(table, None)
    np.testing.assert_array_equal(
        readings.values[readings.columns == 1].T, np.array([cell or [None, None] for cell in CELLS], float)
    )
    preprocessor = preprocessor.with_ranges(preprocessor.source.ranges(table, None))
    assert not preprocessor.encode(table)[1]
    (warning,) = preprocessor.encode_instances([["a", [1e6, 1e6], 2]])[1]
    assert (warning.code, warning.about) == ("out_of_range", "v")


@pytest.mark.parametrize("save", [files.jsonl, files.parquet])
def test_rows_may_be_empty_chosen_or_shuffled(upload, learn, save):
    table = upload(save({"v": CELLS, "y": [0, None, 1, 0]})[1])
    preprocessor = learn(table)
    assert table.rows == 3 and features(preprocessor, with_empty_rows(table)[0], gaps=True) == pytest.approx(
        FILLED
    )
    chosen = features(preprocessor, table.of_rows(np.array([0, 1])))
    mixed = shuffled(np.array(chosen), np.flatnonzero(preprocessor.columns == 0), np.array([1, 0]))
    assert mixed == pytest.approx(FILLED[[2, 0]])


@pytest.mark.parametrize("save", [files.csv, files.jsonl])
@pytest.mark.parametrize("kind", ["category", "text"])
def test_a_model_in_which_they_were_text_answers_as_before(upload, as_version_1, save, kind):
    content = file([[10, 20], [30, 20]], save)
    table, preprocessor = as_version_1(upload(content, types={"v": kind}))
    before = features(preprocessor, table)
    assert before[0] != before[1]
    assert (
        features(preprocessor, upload(content))
        == features(preprocessor, upload(content, like=table))
        == before
    )
