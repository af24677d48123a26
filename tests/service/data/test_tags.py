"""Columns of tags, and the labels in them."""

import numpy as np
import pyarrow as pa
import pytest

from riskmin.service import targets
from riskmin.service.data.cells import tags
from riskmin.service.data.datasets.building.again import read_again
from riskmin.service.data.datasets.listing import page_of_rows
from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput, TooLarge
from tests.support import files

LISTS = [["refund", "billing"], [], [" é ", "e\u0301", ""], ["billing"]]
CELLS = ["refund|billing", "", " é |e\u0301|", "billing"]
AS_TAGS = {"types": {"y": "tags"}}


def table(y):
    return {"x": [at + 0.5 for at in range(len(y))], "y": y}


def types_of(dataset):
    return [each["type"] for each in dataset.public_columns()]


def select(dataset, limits=None, **roles):
    return targets.select(dataset, Roles("y", **roles), limits or Limits())


@pytest.mark.parametrize(
    ("write", "y", "options"),
    [
        (files.jsonl, LISTS, {}),
        (files.json_array, LISTS, {}),
        (files.parquet, LISTS, {}),
        (files.parquet, pa.array(LISTS, pa.large_list(pa.large_string())), {}),
        (files.parquet, CELLS, AS_TAGS),
        (files.csv, CELLS, AS_TAGS),
        (files.xlsx, CELLS, AS_TAGS),
        (files.csv, list(map(str, LISTS)), AS_TAGS),
    ],
)
def test_every_spelling_gives_the_same_labels(upload, write, y, options):
    dataset = upload(write(table(y))[1], **options)
    assert dataset.public_columns()[1] == {"name": "y", "type": "tags", "format": None, "missing": 0}
    assert not dataset.warnings
    assert [row["y"] for row in page_of_rows(dataset, 0, 2)[0]] == LISTS[:2]
    examples = select(dataset)
    assert examples.classes == ["billing", "refund", "é"]
    assert examples.labels.astype(int).tolist() == [[1, 1, 0], [0, 0, 0], [0, 0, 1], [1, 0, 0]]


def test_the_type_is_lent_and_can_be_changed(upload, learn):
    content = files.csv(table(CELLS))[1]
    tagged = read_again(upload(content), ReadOptions(**AS_TAGS), Limits())
    for like in (tagged, learn(tagged).source.as_like("y")):
        assert types_of(upload(content, like=like)) == ["number", "tags"]
    assert types_of(read_again(tagged, ReadOptions(missing_values=["-"]), Limits())) == ["number", "tags"]
    assert types_of(read_again(tagged, ReadOptions(types={"y": "category"}), Limits()))[1] == "category"


@pytest.mark.parametrize(
    ("write", "x", "options"), [(files.jsonl, LISTS, {}), (files.csv, CELLS, {"types": {"x": "tags"}})]
)
def test_as_a_feature_a_listed_row_is_read_as_the_stored_one(upload, learn, write, x, options):
    dataset = upload(write({"x": x, "y": list("abab")})[1], **options)
    preprocessor, (rows, _) = learn(dataset), page_of_rows(dataset, 0, 4)
    stored, sent = preprocessor.encode(dataset)[0], preprocessor.encode_instances(rows)[0]
    assert types_of(dataset)[0] == "tags" and abs(stored).sum() > 0 == abs(stored - sent).sum()


@pytest.mark.parametrize(
    ("y", "limits", "said"),
    [
        ([["a"], None, ["b"]], None, 'Line 2: the target "y" is missing'),
        ([["a"], ["b"], [["c"]]], None, 'Line 3, column "y": .* not a list of strings'),
        ([["a", "b"], ["b", "a"]], None, "every row has the tags"),
        (LISTS, Limits(classes=2), "over 2 different tags"),
        (LISTS, Limits(job_bytes=64), "over 2 different tags, the limit for 4 rows"),
    ],
)
def test_labels_that_cannot_be_trained_on(upload, y, limits, said):
    with pytest.raises(InvalidInput, match=said):
        select(upload(files.jsonl(table(y))[1]), limits)


def test_a_tag_without_weight_is_left_out(upload):
    examples = select(upload(files.jsonl(table(LISTS) | {"w": [1, 2, 0, 1]})[1]), weight="w")
    assert examples.classes == ["billing", "refund"] and np.allclose(examples.shares, [2 / 3, 1 / 3])


def test_a_category_that_looks_like_tags_is_pointed_out(upload):
    def warnings(y, **options):
        return [each.code for each in select(upload(files.csv(table(y))[1], **options)).warnings]

    assert warnings(["a|b", "b", "a"]) == ["tags_as_classes"] and not warnings(["a|b", "c|d", "e"])
    assert warnings(["a;b", "b", "a", "b"], **AS_TAGS) == ["tags_not_split"]
    with pytest.raises(InvalidInput, match=r'is missing.*`types` \{"y": "tags"\}'):
        warnings(CELLS)


@pytest.mark.parametrize("own", [[], ["a", "b c"], ["a|b"], ["[1]"], ["['a']"], ["[new]", "x"]])
def test_a_written_cell_is_read_back(own):
    assert tags.split(tags.joined(own)) == own


@pytest.mark.parametrize("cell", ["['a', ']", '["a" "]', "['a', b]"])
def test_a_broken_list_loses_nothing(cell):
    assert tags.split(cell) == [cell]


def test_a_small_parquet_file_of_long_lists_is_refused(upload):
    with pytest.raises(TooLarge):
        upload(files.parquet(table([["x" * 10**4] * 500]))[1], limits=Limits(unpacked_bytes=10**6))
