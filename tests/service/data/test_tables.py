import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from tests.support.needs import needs

CLEAN = "size,count,kind\n1.5,1200,red\n-2.25,7,blue\n3,15,red\n"
CONTENT = {"size": [1.5, -2.25, 3], "count": [1200, 7, 15], "kind": ["red", "blue", "red"]}


def content(table):
    return {
        name: table.numbers(name).tolist() if kind == "number" else table.text(name).to_pylist()
        for name, kind, _ in table.columns
    }


def warned(table):
    return {each.code: each.message for each in table.warnings}


SAVED_FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "stray spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace("red", '"red"').replace(",", ", "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "trailing delimiter on rows": CLEAN.replace("red", "red,").replace("blue", "blue,"),
    "trailing delimiter on header": CLEAN.replace("kind", "kind,"),
}
WARNED_FORMS = {
    "title": ("Survey\n\n" + CLEAN, "title_skipped"),
    "padded title": ("Survey,,\n,,\n" + CLEAN, "title_skipped"),
    "title with a comma": ("Survey, spring\n" + CLEAN, "title_skipped"),
    "excel's sep line": ("sep=;\n" + CLEAN.replace(",", ";"), "title_skipped"),
    "pandas": (",size,count,kind\n0,1.5,1200,red\n1,-2.25,7,blue\n2,3,15,red\n", "index_dropped"),
    "write.table": ('size count kind\n"1" 1.5 1200 red\n"2" -2.25 7 blue\n"3" 3 15 red\n', "index_dropped"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_table(upload, form):
    table = upload(SAVED_FORMS[form])
    assert (content(table), table.warnings) == (CONTENT, [])


@pytest.mark.parametrize("form", WARNED_FORMS)
def test_what_is_left_out_draws_a_warning(upload, form):
    text, code = WARNED_FORMS[form]
    table = upload(text)
    assert (content(table), list(warned(table))) == (CONTENT, [code])


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2,a\n3,4,b\n", ["column_1", "column_2", "column_3"], 2),
        ("1,5;a\n2,5;b\n", ["column_1", "column_2"], 2),
        ("NA,2,a\n3,4,b\n5,6,a\n", ["column_1", "column_2", "column_3"], 3),
        ("x,p\nx,q\nz,p\n", ["column_1", "column_2"], 3),
        ("cap,y\nx,y\nz,n\n", ["cap", "y"], 2),
        ("0,1,y\n0.5,2.5,a\n1.5,3.5,b\n", ["0", "1", "y"], 2),
        ("2023,2024,y\n5,6,0\n7,8,1\n", ["2023", "2024", "y"], 2),
        ("a,a,a_2,,y\n1,2,3,4,u\n5,6,7,8,v\n", ["a", "a_3", "a_2", "column_4", "y"], 2),
    ],
)
def test_header_or_none(upload, text, names, rows):
    table = upload(text)
    assert ([column.name for column in table.columns], table.rows) == (names, rows)


def test_options_override_inference(upload):
    text = "a#b#c\n1#2#3\n1,500#-9#7\n2#5#8\n"
    options = {"delimiter": "#", "decimal": ",", "skip_rows": 1, "header": True, "missing_values": ["-9"]}
    table = upload(text, column_names=["p", "q", "r"], types={"r": "category"}, **options)
    assert table.columns == [("p", "number", 0), ("q", "number", 1), ("r", "category", 0)]
    assert table.numbers("p").tolist() == [1.5, 2]


def test_like_lends_names_and_types(upload):
    first = upload("code,x\nA,1\n7,2\nB,3\n")
    assert content(upload("7,5\n8,6\n", like=first)) == {"code": ["7", "8"], "x": [5, 6]}
    assert content(upload("x,code\n5,7\n", like=first)) == {"code": ["7"], "x": [5]}


@pytest.mark.parametrize(
    ("cells", "values"), [("2.500\n7", [2500, 7]), ("2,500\n7", [2.5, 7]), ("2.500\n0.5", [2.5, 0.5])]
)
def test_like_lends_a_decimal_comma_where_the_cells_leave_doubt(upload, cells, values):
    first = upload("x;y\n1,5;a\n1.200;b\n")
    assert content(upload("x;y\n" + cells.replace("\n", ";a\n") + ";b\n", like=first))["x"] == values
    assert content(upload('{"x": "2.500"}\n', like=first))["x"] == [2.5]


@pytest.mark.parametrize("spelling", ["NA", "?", "", " n/a ", "NaN", "null", "None", "-"])
def test_missing_number(upload, spelling):
    table = upload(f"x,y\n1.5,a\n{spelling},b\n2.5,a\n")
    assert table.columns[0] == ("x", "number", 1)
    np.testing.assert_array_equal(table.numbers("x"), [1.5, np.nan, 2.5])


def test_none_can_be_a_category(upload):
    assert content(upload("x,y\n1,None\n2,Some\n3,?\n"))["y"] == ["None", "Some", None]


@pytest.mark.parametrize(("delimiter", "value"), [(",", "1.5"), (";", "1,5")])
def test_late_fraction(upload, delimiter, value):
    table = upload(f"x{delimiter}y\n" + f"2{delimiter}a\n" * 60_000 + f"{value}{delimiter}b\n")
    assert table.numbers("x")[-1] == 1.5


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("x,y\n1,a\n\n  \n2o,b\n3,a\n", "mixed_column", 'Line 5, column "x": "2o"'),
        ('x,y\n1,"a\nb"\n2o,b\n3,a\n', "mixed_column", "Line 4"),
        ('x,y\n1,"a\n2,b"\n3,a\n', "multiline_row", "Lines 2 to 3"),
        ("x,y\n$1,a\n€2,b\n", "number_with_unit", "Line 3"),
        ("x,y\n10,a\n02,b\n", "zero_padded", "Line 3"),
        ("x;y\n747;a\n1.787;b\n", "ambiguous_decimal", "Line 3"),
        ("1o,2,a\n3,4,b\n5,6,a\n", "header_guessed", "Line 1"),
        ("x,y\n" + "".join(f"id{row},{row % 2}\n" for row in range(30)), "many_levels", '"x"'),
    ],
)
def test_doubts_name_their_place(upload, text, code, said):
    assert said in warned(upload(text))[code]


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (CLEAN + "1,2,red,extra\n", {}, "Line 5 has 4 fields"),
        ("Title\n" + CLEAN + "\n \n1,2\n", {}, "Line 8 has 2 fields"),
        ('x,y\n1,"a\nb"\n2,b\n3\n4,a\n', {}, "Line 5 has 1"),
        ("1,2\n1,2,a\n3,4,b\n5,6,a\n", {}, "Line 1 has 2"),
        ("x,y\n1.5,2,a\n3.5,4,b\n", {}, "Line 1: the header has 2"),
        ('x,y\n1,a\n2,"b\n3,a\n4,b\n', {}, "Line 3 opens a quote"),
        ("x,y\n1,a\n-inf,b\n", {}, 'Line 3, column "x"'),
        ("x,y\n1,a\n1e999,b\n", {}, 'Line 3, column "x"'),
        ("x;y\n1,234;a\n5;b\n", {}, "Set `decimal`"),
        ("x,y\n1,a\n2,é\n".encode("cp1252"), {}, "Line 3: .*Set `encoding`"),
        (CLEAN.encode("utf-16-le"), {}, "Set `encoding`"),
        (CLEAN, {"encoding": "klingon"}, "encoding: "),
        (CLEAN, {"types": {"kind": "number"}}, 'Line 2, column "kind"'),
        (CLEAN, {"types": {"knid": "number"}}, 'nearest names are "kind"'),
        (CLEAN, {"types": {"kind": "colour"}}, "types: "),
        (CLEAN, {"column_names": ["a"]}, "1 names do not fit 3"),
        (CLEAN, {"delimiter": "::"}, "delimiter: "),
        (CLEAN, {"skip_rows": 10**30}, "no rows"),
        (CLEAN, {"format": "hdf5"}, "format: "),
        (CLEAN, {"labels": "1\n2\n3\n"}, "labels: "),
        ("x,y\n", {}, "no rows"),
        (" \n", {}, "empty"),
        ("[[1, 2]]", {}, "JSON array of objects"),
        (b"PAR1\x15\x04", {}, "Parquet"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cut short"),
    ],
)
def test_refusals_name_the_cause(upload, text, options, said):
    with pytest.raises(InvalidInput, match=said):
        upload(text, **options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encoding(upload, encoding):
    assert content(upload("é,y\n1,ü\n".encode(encoding), encoding=encoding)) == {"é": [1], "y": ["ü"]}


def test_limits(upload):
    needs("time")
    with pytest.raises(TooLarge, match="limit of 1000 bytes"):
        upload(gzip.compress(b"1,2\n" * 10**6), limits=Limits(unpacked_bytes=1000))
    with pytest.raises(TooLarge, match="Line 1 is longer"):
        upload("1," * 2**24)
    with pytest.raises(TooLarge, match="limit is 2"):
        upload(CLEAN, limits=Limits(columns=2))


WORDS = st.text('bc é,;|"\n', max_size=6).map(lambda middle: f"w{middle}w")


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), WORDS), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
)
def test_reads_what_the_csv_module_writes(upload, rows, delimiter):
    needs("time")
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("x", "word"), *rows])
    numbers, words = map(list, zip(*rows, strict=True))
    assert content(upload(file.getvalue(), delimiter=delimiter)) == {"x": numbers, "word": words}
