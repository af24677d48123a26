import json

import numpy as np
import pytest

from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.targets import select
from riskmin.service.targets.classes import Classes

TABLE = "x,w,y\n1,2,a\n2,1,a\n3,1,b\n4,0,c\n"


def labelled(upload, labels):
    return upload("x,y\n" + "".join(f"1,{label}\n" for label in labels.split("|")))


@pytest.mark.parametrize(
    ("labels", "classes", "codes"),
    [
        ("M|B|M", ["B", "M"], [1, 0, 1]),
        ("10|9|+9", [9, 10], [1, 0, 0]),
        ("0.5|-1.5", [-1.5, 0.5], [1, 0]),
        ("TRUE|false|True", [False, True], [1, 0, 1]),
        ("1|01", ["01", "1"], [1, 0]),
        ("é|a|Z", ["Z", "a", "é"], [2, 1, 0]),
        ("9007199254740993|9007199254740992", ["9007199254740992", "9007199254740993"], [1, 0]),
    ],
)
def test_labels_keep_their_type_and_sort(upload, labels, classes, codes):
    examples = select(labelled(upload, labels), Roles("y"), Limits())
    assert json.dumps(examples.classes) == json.dumps(classes)
    assert (examples.labels.tolist(), examples.labels.dtype, examples.weights) == (codes, np.int32, None)


def test_libsvm_labels_are_integers(upload):
    assert json.dumps(select(upload("+1 1:1\n-1 1:2\n"), Roles(), Limits()).classes) == "[-1, 1]"


def test_similar_labels_warn(upload):
    (warning,) = select(labelled(upload, "not ok|Not  OK|ok"), Roles("y"), Limits()).warnings
    assert '"Not  OK", "not ok"' in warning.message


def test_a_class_without_weight_is_absent(upload):
    examples = select(upload(TABLE), Roles("y", weight="w"), Limits())
    assert (examples.classes, examples.weights.tolist()) == (["a", "b"], [2, 1, 1, 0])
    assert examples.labels.max() == 1


def test_balanced_keeps_the_total_weight(upload):
    examples = select(upload(TABLE), Roles("y", weight="w", class_weight="balanced"), Limits())
    np.testing.assert_allclose(examples.weights, [4 / 3, 2 / 3, 2, 0])


@pytest.mark.parametrize(
    ("labels", "key"), [("0|1", "1"), ("0|1", "1.0"), ("false|TRUE", "true"), ("01|1", "1"), ("a|b", "b")]
)
def test_class_weight_by_label(upload, labels, key):
    examples = select(labelled(upload, labels), Roles("y", class_weight={key: 3}), Limits())
    assert examples.weights.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("text", "roles", "said"),
    [
        (TABLE, Roles(), "target: name the label column"),
        (TABLE, Roles("Y"), 'nearest names are "y"'),
        (TABLE, Roles("y", ignore=["q"]), 'ignore: .*"q"'),
        (TABLE, Roles("y", ignore=["x"], weight="w"), "No column is left"),
        (TABLE, Roles("x"), "limit is 3 classes"),
        (TABLE, Roles("w", weight="y"), 'Line 2, column "y"'),
        (TABLE, Roles("y", class_weight={"d": 1}), 'no class is called "d"'),
        (TABLE, Roles("y", class_weight={"a": -1}), "0 or more"),
        (TABLE, Roles("y", class_weight={"a": 1e308}), "finite"),
        (TABLE, Roles("y", class_weight={"a": 0, "b": 0}), "two classes"),
        (TABLE + "5,-1,a\n", Roles("y", weight="w"), "Line 6.*negative"),
        (TABLE + "5,,a\n", Roles("y", weight="w"), "Line 6.*missing"),
        (TABLE + "\n5,1,\n", Roles("y"), "Line 7: the target"),
        ("x,y\n1,0\n2,-\n3,1\n", Roles("y"), "Line 3: the target"),
        ("x,y\n1,a\n2,a\n", Roles("y"), "two classes"),
        ("1 1:1\n0 1:2\n", Roles("y"), "target: a matrix"),
    ],
)
def test_refusals(upload, text, roles, said):
    with pytest.raises(InvalidInput, match=said):
        select(upload(text), roles, Limits(classes=3))


def test_true_labels(upload):
    assert Classes("y", ["1", "2", "x"]).labels_in(labelled(upload, "2|1")).tolist() == [1, 0]
    assert Classes("y", [False, True]).labels_in(
        labelled(upload, "1|0"), {"0": False, "1": True}
    ).tolist() == [
        1,
        0,
    ]
    assert Classes("y", ["a", "b"]).labels_in(labelled(upload, "b.|a"), {"b.": "b"}).tolist() == [1, 0]
    with pytest.raises(InvalidInput, match=r'"a\.", "b\.".*"a", "b".*label_map'):
        Classes("y", ["a", "b"]).labels_in(labelled(upload, "b.|a."))
