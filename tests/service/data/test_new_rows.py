# ruff: noqa: RUF001
"""A model reads new rows as it read its training file. One stored in version 1 reads them as it did then."""

import datetime as dt
import json

import numpy as np
import pyarrow as pa
import pytest

from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.targets import select
from tests.support import files
from tests.support.encoding import features

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"
NESTED = '{"user": {"age": 3, "home": {"zip": "10"}}, "y": 0}\n{"user": {"age": 5, "home": null}, "y": 1}\n'


@pytest.mark.parametrize(
    ("training", "options", "cells", "expected"),
    [
        (["NA", "US", ""], {"missing_values": []}, ["NA", "", "US"], [[1, 0, 0], [0, 0, 1], [0, 1, 0]]),
        (["a", "b", "none"], {"missing_values": ["none"]}, ["none", "a"], [[0, 0, 1], [1, 0, 0]]),
        (["1", "3", "unknown"], {"missing_values": ["unknown"]}, ["unknown", "0.5"], [[2], [0.5]]),
        (["1", "3", "?"], {}, ["NA", "?", " 4 ", "#DIV/0!", "５"], [[2], [2], [4], [2], [5]]),
        (["1,5", "2,5"], {}, ["1,5", "1.200", "NA"], [[1.5], [1200], [2]]),
        (["1,5", "2,5"], {}, ["2.500", "7"], [[2500], [7]]),
        (["1,5", "2,5", "-9,9"], {"missing_values": ["-9,9"]}, ["-9,90", "1"], [[2], [1]]),
        (["1970-01-02", "1970-01-04"], {"missing_values": ["9999-12-31"]}, ["9999-12-31"], [[2]]),
        (["1970-01-02", "1970-01-04"], {"missing_values": ["0000-00-00"]}, ["0000-00-00"], [[2]]),
        (["na", "ja"], {"missing_values": [], "types": {"x": "text"}}, ["NA"], [[0, 1]]),
        ([COMPOSED, DECOMPOSED, "tea"], {}, [DECOMPOSED, COMPOSED], [[1, 0], [1, 0]]),
        ([DECOMPOSED, "tea"], {}, [COMPOSED], [[1, 0]]),
    ],
)
def test_cells_mean_the_same_however_they_come(upload, learn, training, options, cells, expected):
    def file(cells):
        return "x;y\n" + "".join(f"{cell};1\n" for cell in cells)

    table = upload(file(training), **options)
    preprocessor = learn(table)
    assert features(preprocessor, upload(file(cells)), gaps=True) == expected
    assert features(preprocessor, upload(file(cells), like=table), gaps=True) == expected
    assert features(preprocessor, [{"x": cell} for cell in cells], gaps=True) == expected


def test_a_new_file_may_show_its_own_conventions(upload, learn):
    preprocessor = learn(upload("x;kind;y\n1,5;NA;0\n2,5;US;1\n", missing_values=[]))
    assert features(preprocessor, upload("x,kind\n0.5,NA\n2.500,US\n")) == [[0.5, 1, 0], [2.5, 0, 1]]
    assert features(preprocessor, upload("x,kind\n1,NA\n", missing_values=["NA"]), gaps=True) == [[1, 0, 0]]
    assert features(preprocessor, upload(files.xlsx({"x": [2.125], "kind": ["US"]})[1])) == [[2.125, 0, 1]]
    assert features(preprocessor, upload('{"x": "0,5", "kind": "US"}')) == [[0.5, 0, 1]]


def test_like_settles_a_comma_that_could_mark_thousands(upload):
    first = upload('x,y\n"1,234",a\n', decimal=".")
    assert upload('x,y\n"5,678",a\n', like=first).numbers("x").tolist() == [5678]
    with pytest.raises(InvalidInput, match="Set `decimal`"):
        upload('x,y\n"5,678",a\n', like=upload("x,y\n5,a\n"))


def test_a_comma_marks_thousands_only_if_the_training_file_showed_its_mark(upload, learn):
    shown, unshown = learn(upload('x,y\n"1,234.5",a\n')), learn(upload("x,y\n5,a\n"))
    assert features(shown, [["5,678"]]) == features(shown, upload('{"x": "5,678"}')) == [[5678]]
    for rows in ([["5,678"]], upload('{"x": "5,678"}')):
        with pytest.raises(InvalidInput, match="5,678"):
            features(unshown, rows)


def test_a_level_that_was_lost_among_numbers_draws_a_warning(upload, learn):
    table = upload("x,y\n1,0\nNA,1\nA,0\n", missing_values=[])
    file = "x,y\n" + "1,0\n" * 300 + "NA,0\n"
    warning, _ = learn(table).encode(upload(file))[1]
    assert warning.code == "level_as_missing" and "`like`" in warning.message
    assert features(learn(table), upload(file, like=table))[-1] == [0, 0, 1]


def test_a_missing_code_holds_after_float32(upload, learn):
    preprocessor, code = learn(upload("x,y\n1,0\n3,1\n", missing_values=["-99.9"])), np.float32([-99.9])
    assert features(preprocessor, upload(files.parquet({"x": code})[1]), gaps=True) == [[2]]
    assert features(preprocessor, [code.tolist()], gaps=True) == [[2]]


@pytest.mark.parametrize(
    ("cells", "first", "second", "expected"),
    [
        (
            [dt.timedelta(seconds=2), dt.timedelta(hours=1)],
            pa.duration("s"),
            pa.duration("ms"),
            [[2], [3600]],
        ),
        ([dt.time(9), dt.time(17, 0, 0, 500_000)], pa.time32("ms"), pa.time64("us"), [[1, 0], [0, 1]]),
    ],
)
def test_a_unit_of_time_does_not_matter(upload, learn, cells, first, second, expected):
    def table(kind):
        return upload(files.parquet({"x": pa.array(cells, kind), "y": [0, 1]})[1])

    assert features(learn(table(first)), table(second)) == expected


def test_an_instance_may_nest_as_its_file_did(upload, learn):
    table = upload(NESTED)
    preprocessor = learn(table)
    assert preprocessor.inputs == [("user.age", "number"), ("user.home.zip", "category")]
    assert features(preprocessor, list(map(json.loads, NESTED.splitlines()))) == [[3, 1, 0], [5, 0, 1]]
    assert features(preprocessor, [{"user.age": 7, "user": {"home.zip": "10"}}]) == [[7, 1, 0]]
    for rows in [{"user": None}], upload('{"user": null}'):
        assert features(preprocessor, rows, gaps=True) == [[4, 0, 1]]
    with pytest.raises(InvalidInput, match=r'lacks "user\.age"'):
        preprocessor.encode_instances([{"user": {"home": None}}])


def test_an_instance_may_hold_an_array_if_its_file_did(upload, learn):
    preprocessor = learn(upload('{"tags": ["a", 1], "y": 0}\n{"tags": [], "y": 1}\n'))
    assert features(preprocessor, [{"tags": ["a", 1]}, [[]]]) == [[1, 0], [0, 1]]


def test_a_name_may_be_composed_or_padded_otherwise(upload, learn):
    table = upload(f"{COMPOSED},y\nA,0\n7,1\n")
    for name in (DECOMPOSED, f" {COMPOSED} "):
        file = files.jsonl({name: [7]})[1]
        assert features(learn(table), [{name: 7}]) == features(learn(table), upload(file)) == [[1, 0]]
        assert upload(file, like=table).columns[0].type == "category"


def test_version_1_keeps_its_words(upload, as_version_1):
    _, preprocessor = as_version_1(upload("x,y\nΟΔΟΣ 猫,0\nοδος,1\n", types={"x": "text"}))
    assert preprocessor.feature_names().to_pylist() == ["x=οδος", "x=οδοσ"]
    assert features(preprocessor, [["οδος"], ["ΟΔΟΣ"]]) == [[1, 0], [0, 1]]


def test_version_1_keeps_its_levels_and_labels(upload, as_version_1):
    file = f"x,code,y\n{COMPOSED},038.9,{COMPOSED}\n{DECOMPOSED},250.1,{DECOMPOSED}\n"
    table, preprocessor = as_version_1(upload(file))
    assert select(table, Roles("y"), Limits()).classes == [DECOMPOSED, COMPOSED]
    assert select(table, Roles("code"), Limits()).classes == [38.9, 250.1]
    assert features(preprocessor, upload(file)) == [[0, 1, 38.9], [1, 0, 250.1]]


def test_version_1_counts_a_duration_in_the_files_unit(upload, as_version_1):
    _, preprocessor = as_version_1(upload("x,y\n1001,0\n2500,1\n"))
    file = files.parquet({"x": pa.array([1001, 2500], pa.duration("ms"))})[1]
    assert features(preprocessor, upload(file)) == [[1001], [2500]]


def test_version_1_reads_what_its_files_now_are(upload, as_version_1):
    _, preprocessor = as_version_1(upload("user,user.zip,y\n,10,0\n,20,1\n"))
    file = '{"user": {"zip": "10"}, "y": 0}\n{"user": null, "y": 1}\n'
    assert features(preprocessor, upload(file)) == [[0, 10], [0, 15]]
    assert features(preprocessor, list(map(json.loads, file.splitlines()))) == [[0, 10], [0, 15]]


def test_version_1_lends_its_types_and_date_order_but_no_names(upload, as_version_1):
    _, preprocessor = as_version_1(upload("y,day,x\n0,13/01/1970,A\n1,14/01/1970,7\n"))
    like = preprocessor.source.as_like("y")
    assert features(preprocessor, upload("x,day\n7,01/02/1970\n", like=like)) == [[31, 1, 0]]
    assert upload("1,2\n3,4\n", like=like).cells.column_names == ["column_1", "column_2"]


def test_version_1_does_not_guess_at_a_decimal_mark(upload, as_version_1):
    _, preprocessor = as_version_1(upload("x;y\n1,5;0\n2,5;1\n"))
    assert features(preprocessor, upload('{"x": "0,5"}')) == [[0.5]]
    assert features(preprocessor, [["NA"], ["7"]]) == [[2], [7]]
    with pytest.raises(InvalidInput, match="not a finite number"):
        preprocessor.encode_instances([["1.500"]])
