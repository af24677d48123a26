"""A JSON array of objects, and Weka's ARFF."""

import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import arff

from riskmin.service.data.datasets.listing import page_of_rows
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from tests.support.needs import needs

VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.text('a{}[]",\\\n', max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("p}"), inner, max_size=2),
    max_leaves=4,
)
HEADER = "@relation r\n@attribute x numeric\n@attribute y {a, b}\n@data\n"


def rows(table):
    return page_of_rows(table, 0, 1000)[0]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.fixed_dictionaries({"n": st.just(1), "v": VALUES}), min_size=1), st.sampled_from([None, 1])
)
def test_an_array_reads_as_its_objects_would_one_a_line(upload, records, indent):
    needs("time")
    table = upload(json.dumps(records, indent=indent))
    assert table.read_as["format"] == "json"
    assert rows(table) == rows(upload("\n".join(map(json.dumps, records))))


def test_rows_are_named_by_their_lines_unless_they_share_one(upload):
    records = [{"a": 1}, {}, {"a": 2}]
    table = upload(json.dumps(records))
    assert (table.lines.tolist(), table.empty_lines.tolist()) == ([1, 3], [2])
    assert upload("// Export\n" + json.dumps(records, indent=1)).lines.tolist() == [3, 7]


def test_an_array_of_several_blocks(upload):
    table = upload(json.dumps([{"a": row, "b": "x" * 1000} for row in range(3000)]))
    assert table.numbers("a").tolist() == list(range(3000))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[]", "no object"),
        ('[{"a": 1},\n 7]', 'Line 2 has "7]" where an object'),
        ('[{"a": 1}\n{"a": 2}]', "Line 2 .* where a comma"),
        ('[{"a": 1}]\n[{"a": 2}]', "Line 2 .* the file's end"),
        ('[{"a": 1},\n{"a": 2},\n', "cut short"),
        ('[{"a": 1},\n{"a":\n two}]', "Line 3 is not JSON"),
        ('[{"a": 1},\n{"a": "b', "is not JSON"),
        (HEADER + "1,a\n2\n", "Line 6 has 1 values"),
        (HEADER + "1,c\n", 'Line 5, column "y": "c" is not among'),
        (HEADER + "one,a\n", 'Line 5, column "x"'),
        (HEADER + "1,'a\n", "Line 5 opens a quote"),
        (HEADER + "1,a,{2}\n", "Line 5 has a weight"),
        (HEADER + "{2 1}\n", "index from 0 to 1"),
        (HEADER + "{0 1, 0 2}\n", "index 0 twice"),
        (HEADER + "{0 1\n", "opens a brace"),
        (HEADER, "no rows"),
        (HEADER.replace("@data", "1,a"), "Line 4"),
        (HEADER.replace("numeric", "relational"), 'Line 2.*"relational"'),
        (HEADER.replace("numeric", "date dd.MM.yyyy") + "30.02.2024,a\n", "Line 5.*dd.MM.yyyy"),
    ],
)
def test_refusals_name_the_cause(upload, text, said):
    with pytest.raises(InvalidInput, match=said):
        upload(text)


def test_limits(upload):
    for depth in (40, 100_000):
        with pytest.raises(TooLarge, match="32 levels"):
            upload("[" + '{"a":' * depth + "1" + "}" * depth + "]")
    wide = "".join(f"@attribute a{at} real\n" for at in range(200)) + "@data\n" + "{}\n" * 1000
    with pytest.raises(TooLarge, match="limit is 100"):
        upload(wide, limits=Limits(columns=100))
    with pytest.raises(TooLarge, match="1000000 bytes"):
        upload(wide, limits=Limits(unpacked_bytes=10**6))


def test_arff_as_scipy_reads_it(upload):
    random = np.random.default_rng(0)
    text = HEADER + "".join(f"{random.normal() if row % 7 else '?'},{'ab'[row % 2]}\n" for row in range(50))
    table, (expected, _) = upload(text), arff.loadarff(io.StringIO(text))
    np.testing.assert_array_equal(table.numbers("x"), expected["x"])
    assert table.text("y").to_pylist() == expected["y"].astype(str).tolist()


def test_all_that_arff_may_hold(upload):
    table = upload(
        r"""% A comment, with "one quote

        @RELATION 'the data'
        @Attribute 'a size' REAL [0, 9] % in cm
        @ATTRIBUTE "where" {NA, 'New York',"x,y"}
        @attribute code{1,2}
        @attribute note string
        @attribute day DATE "dd/MM/yyyy 'at' HH:mm"
        @attribute iso date
        @DATA
        1.5, 'New York', 2, 'it\'s 50\% {off}', '01/02/2024 at 10:30', 2024-03-04T05:06:07
        % between rows
        ?,NA,?,007,?,? % after one
        {1 "x,y", 3 'a, b', 4 ?}
        {}
        -2 NA 1 x ? 2024-03-04
        """
    )
    assert [column.type for column in table.columns] == ["number", *["category"] * 3, "date", "date"]
    assert table.cells.column_names == ["a size", "where", "code", "note", "day", "iso"]
    assert [list(row.values()) for row in rows(table)] == [
        [1.5, "New York", "2", "it's 50% {off}", "2024-02-01T10:30:00", "2024-03-04T05:06:07"],
        [None, "NA", None, "007", None, None],
        [0, "x,y", "1", "a, b", None, "1970-01-01"],
        [0, "NA", "1", None, "1970-01-01", "1970-01-01"],
        [-2, "NA", "1", "x", None, "2024-03-04"],
    ]
    assert table.lines.tolist() == [11, 13, 14, 15, 16] and not table.warnings


def test_options_override_what_arff_declares(upload):
    table = upload(HEADER + "1,a\n-9,b\n2,none\n", types={"x": "category"}, missing_values=["-9", "none"])
    assert rows(table) == [{"x": "1", "y": "a"}, {"x": None, "y": "b"}, {"x": "2", "y": None}]


@pytest.mark.parametrize("value", ['"' + "é}" * 500 + '"', "[" + "-1.5e-3, true, " * 99 + "null]"])
def test_an_object_of_any_length_is_found_whole(upload, value):
    lines = [f'{{"n": "{"x" * length}", "v": {value}}}' for length in range(1, 20)]
    objects = [each for line in lines for each in (line, '{"n": "y"}')]
    assert rows(upload(f"[{','.join(objects)}]")) == rows(upload("\n".join(objects)))
