"""Labels are neither merged nor rewritten, and are found again in other files."""

import json

import numpy as np
import pytest

from riskmin.service.data.datasets.roles import Roles, feature_columns
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.targets import select
from riskmin.service.targets.classes import Classes
from tests.support import files

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


def labelled(upload, labels, **options):
    return upload("x,y\n" + "".join(f"1,{label}\n" for label in labels.split("|")), **options)


def examples(dataset):
    return select(dataset, Roles("y" if dataset.kind == "table" else None), Limits())


@pytest.mark.parametrize(
    ("labels", "classes", "codes"),
    [
        ("250.1|250.10|038.9", ["038.9", "250.1", "250.10"], [1, 2, 0]),
        ("250.1|038.9", ["038.9", "250.1"], [1, 0]),
        ("250.1|250.10", ["250.1", "250.10"], [0, 1]),
        ("1.1|" * 300 + "1.10", ["1.1", "1.10"], [0] * 300 + [1]),
        ("250.1|038", ["038", "250.1"], [1, 0]),
        ("1|1.0|2", [1, 2], [0, 0, 1]),
        ("1|None|2", ["1", "2", "None"], [0, 2, 1]),
        (f"{DECOMPOSED}|caff|{COMPOSED}", ["caff", COMPOSED], [1, 0, 1]),
        (f"{DECOMPOSED}|caff", ["caff", DECOMPOSED], [1, 0]),
    ],
)
def test_labels_stay_as_typed(upload, labels, classes, codes):
    dataset = labelled(upload, labels)
    found = examples(dataset)
    assert (json.dumps(found.classes), found.labels.tolist()) == (json.dumps(classes), codes)
    assert Classes("y", classes).labels_in(dataset).tolist() == codes


def test_a_matrix_has_one_class_for_both_compositions(upload):
    labels = files.npy(np.array([DECOMPOSED, "tea", COMPOSED]))[1]
    assert examples(upload(files.npy(np.eye(3))[1], labels)).classes == [COMPOSED, "tea"]


@pytest.mark.parametrize("save", [files.jsonl, files.parquet])
@pytest.mark.parametrize("labels", [["0", "1"], [0, 1], ["False", "True"], [False, True]])
def test_labels_have_the_type_that_the_file_states(upload, save, labels):
    assert json.dumps(examples(upload(save({"x": [1, 2], "y": labels})[1])).classes) == json.dumps(labels)


def test_labels_that_are_equal_as_numbers_can_be_merged(upload):
    (warning,) = examples(labelled(upload, "250.1|250.10|038.9")).warnings
    assert '"250.1", "250.10"' in warning.message and "spell them alike" in warning.message
    assert not examples(labelled(upload, "250.1|250.1|038.9")).warnings
    assert examples(labelled(upload, "250.1|250.10|038.9", types={"y": "number"})).classes == [38.9, 250.1]


def test_none_among_numbers_draws_a_warning(upload):
    assert [each.code for each in examples(labelled(upload, "0|1|None")).warnings] == ["word_among_labels"]


@pytest.mark.parametrize("word", ["NA", "null", "nan", "-", "missing", "?"])
def test_the_advice_for_a_missing_label_works(upload, word):
    with pytest.raises(InvalidInput, match=r"Line 3.*`missing_values`.*\[\]"):
        examples(labelled(upload, f"0|{word}|1"))
    classes = examples(labelled(upload, f"0|{word}|1", missing_values=[])).classes
    assert classes == sorted(["0", "1", word])


def test_a_class_called_na_is_found_in_a_file_read_by_default(upload):
    assert Classes("y", ["NA", "US"]).labels_in(labelled(upload, "US|NA")).tolist() == [1, 0]


def test_numbers_are_not_matched_to_classes_that_need_their_spelling(upload):
    with pytest.raises(InvalidInput, match="`types`"):
        Classes("y", ["1.1", "1.10"]).labels_in(upload(files.parquet({"y": [1.1]})[1]))


@pytest.mark.parametrize(("written", "asked"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_a_column_is_named_in_either_composition(upload, written, asked):
    table = upload(f"x,{written}\n1,5\n2,7\n", types={asked: "category"})
    assert select(table, Roles(asked), Limits()).classes == ["5", "7"]
    assert [column.name for column in feature_columns(table, Roles(asked))] == ["x"]
