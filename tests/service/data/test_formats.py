"""JSON Lines, Parquet and workbooks; dates, booleans and the quick way through CSV."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskmin.service.data.formats.csv import records
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge, UserError
from tests.support import files
from tests.support.needs import needs

SEEDED = settings(max_examples=100, deadline=None, derandomize=True, database=None)
TYPED = {
    "size": [1.5, None, 3.0],
    "id": [2**60 + 1, 2, 3],
    "flag": [True, False, None],
    "day": [dt.date(2024, 2, 29), None, dt.date(1969, 12, 31)],
    "kind": ["a b", "NA", " c"],
}


def content(table):
    def cells(name, kind):
        if kind in ("number", "date"):
            return pa.array(table.parsed[name].to_numpy(), from_pandas=True).to_pylist()
        return table.text(name).to_pylist()

    return {name: (kind, cells(name, kind)) for name, kind, _ in table.columns}


@pytest.mark.parametrize("save", [files.csv, files.jsonl, files.json_array, files.parquet, files.xlsx])
def test_every_format_gives_the_same_types(upload, save):
    is_json = save in (files.jsonl, files.json_array)
    columns = TYPED | ({"day": [day and str(day) for day in TYPED["day"]]} if is_json else {})
    table = upload(save(columns | ({"id": list(map(str, TYPED["id"]))} if save is files.xlsx else {}))[1])
    assert content(table) == {
        "size": ("number", [1.5, None, 3.0]),
        "id": ("number", [2.0**60, 2, 3]),
        "flag": ("boolean", ["true", "false", None]),
        "day": ("date", [19782, None, -1]),
        "kind": ("category", ["a b", None if save in (files.csv, files.xlsx) else "NA", "c"]),
    }
    assert table.text("id")[0].as_py() == str(2**60 + 1) and not table.warnings


@pytest.mark.parametrize("save", [files.csv, files.jsonl, files.json_array, files.parquet, files.xlsx])
def test_options_override_every_format(upload, save):
    file = save({"zip": [7, -9, 12], "x": [0.5, -9.0, 2.5]})[1]
    table = upload(file, types={"p": "category"}, missing_values=["-9"], column_names=["p", "q"])
    assert content(table) == {"p": ("category", ["7", None, "12"]), "q": ("number", [0.5, None, 2.5])}


def test_json_lines_may_nest_mix_and_omit(upload):
    table = upload(
        '{"u": {"age": 3}, "v": 1}\n\n{"v": "NA", "tags": [1, "a"]}\n{"u": {"age": NaN}, "v": 2.5}\n'
    )
    assert content(table) == {
        "u.age": ("number", [3, None, None]),
        "v": ("number", [1, None, 2.5]),
        "tags": ("category", [None, '[1,"a"]', None]),
    }
    assert table.lines.tolist() == [1, 3, 4] and [each.code for each in table.warnings] == ["array_as_text"]


def test_a_field_may_first_come_late_in_a_long_file(upload):
    table = upload('{"a": 1}\n' * 150_000 + '{"a": "NA", "b": "late"}\n')
    assert table.columns == [("a", "number", 1), ("b", "category", 150_000)]


@pytest.mark.parametrize(
    ("file", "options", "said"),
    [
        ('{"a": 1}\n{"a": 2\n', {}, "Line 2 is not JSON"),
        ('{"a": 1}\n[1]\n', {}, "Line 2 is an array"),
        ('{"a": 1}\n{"a": Infinity}\n', {}, 'Line 2, column "a"'),
        ('{"a": 1}\n', {"delimiter": ";"}, "delimiter: "),
        (files.parquet({"a": [[["p"]], [["q"]]]})[1], {}, 'Column "a" has the type list'),
        (files.xlsx(TYPED)[1], {"sheet": "Nope"}, 'The sheets are "Sheet"'),
        (files.xlsx(TYPED)[1][:-30], {}, "cut short"),
        ("day,y\n01/02/2024,a\n03/04/2024,b\n", {}, 'Line 2, column "day".*date_order'),
        ("day,y\n2024-02-30,a\n", {"types": {"day": "date"}}, "is not a date"),
        ("flag,y\ntrue,1\nmaybe,2\n", {"types": {"flag": "boolean"}}, "Line 3"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_refusals_name_the_cause(upload, file, options, said):
    with pytest.raises(InvalidInput, match=said):
        upload(file, **options)


@pytest.mark.parametrize(
    ("file", "limit"),
    [
        ('{"a":' * 40 + "1" + "}" * 40, "32 levels"),
        ('{"a":' + "[" * 100_000, "32 levels"),
        ("".join(f'{{"k{row}": 1}}\n' for row in range(200)), "limit is 100"),
        (
            files.parquet({"a": pa.DictionaryArray.from_arrays([0] * 5000, ["x" * 10**5])})[1],
            "100000000 bytes",
        ),
        (files.xlsx(TYPED, cells={"XFD1048576": 1})[1], "max 100000000"),
    ],
    ids=["objects", "arrays", "fields", "parquet", "xlsx"],
)
def test_small_files_that_unpack_past_a_limit(upload, file, limit):
    with pytest.raises(TooLarge, match=limit):
        upload(file, limits=Limits(unpacked_bytes=10**8, columns=100))


def test_a_workbook_with_a_title_and_other_sheets(upload):
    file = files.xlsx(
        {"x": [1, "2o", 3], "y": list("aba")}, above=[[], ["Survey"]], sheets=[("More", [["z"], [9]])]
    )[1]
    warnings = {each.code: each.message for each in upload(file).warnings}
    assert (
        list(warnings) == ["sheet_chosen", "title_skipped", "mixed_column"]
        and "Line 5" in warnings["mixed_column"]
    )
    for sheet in ("more", "2"):
        assert content(upload(file, sheet=sheet)) == {"z": ("number", [9])}


@SEEDED
@given(
    st.lists(st.datetimes(dt.datetime(1969, 1, 1), dt.datetime(2068, 1, 1)), max_size=5),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y", "%-d %B %Y"]
    ),
    st.sampled_from(["", " %H:%M", "T%H:%M:%SZ", " %I:%M:%S %p", " %H:%M:%S+02:30"]),
)
def test_dates_in_any_spelling(upload, moments, date, time):
    needs("time")
    cells = [moment.strftime(date + time) for moment in [dt.datetime(2024, 5, 13), *moments]]
    spelling = (date + time).replace("%-d", "%d").replace("+02:30", "%z")
    read = (dt.datetime.strptime(cell, spelling) for cell in cells)
    days = [each.replace(tzinfo=each.tzinfo or dt.UTC).timestamp() / 86400 for each in read]
    table = upload(files.csv({"day": cells, "x": range(len(cells))})[1])
    assert content(table)["day"] == ("date", pytest.approx(days, abs=1e-9))


def test_a_date_order_is_given_or_lent(upload):
    first = upload("day,x\n01/02/1970,1\n", date_order="dmy")
    assert (
        content(first)["day"] == content(upload("day,x\n01/02/1970,1\n", like=first))["day"] == ("date", [31])
    )


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        (range(100, 130), "id_column"),
        ([7] * 30, "constant_column"),
        (["same"] * 30, "constant_column"),
        (["Yes", "yes", "no"] * 10, "similar_levels"),
        (["yes.", "yes", "no"] * 10, "similar_levels"),
        (["\uff59\uff45\uff53", "yes", "no"] * 10, "similar_levels"),
        (["2024-01-05"] * 29 + ["soon"], "mixed_column"),
    ],
)
def test_doubtful_columns_draw_a_warning(upload, cells, code):
    table = upload(files.csv({"x": cells, "y": [0.5, 1.5] * 15})[1])
    assert [(each.code, '"x"' in each.message) for each in table.warnings] == [(code, True)]


LATE = st.sampled_from(
    ["7", "1.5", "1,5", "1.787", "007", " 2 ", "+3", "NA", "", "none", "nan", "inf", "1e30", "0x10", "x"]
)


@SEEDED
@given(st.sampled_from(["4", "4.25", "4,25"]), st.lists(st.tuples(LATE, LATE), min_size=1, max_size=2))
def test_the_quick_way_reads_as_the_careful_one(upload, usual, late):
    needs("time")
    text = "a;b\n" + f"{usual};5\n6;{usual}\n" * 110 + "".join(f"{a};{b}\n" for a, b in late)

    def outcome():
        try:
            table = upload(text)
        except UserError as error:
            return error.message
        return content(table), table.warnings, table.lines.tolist()

    quick = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_regular_rows", lambda *_: None)
        assert outcome() == quick


@SEEDED
@given(
    st.lists(st.dictionaries(st.integers(0, 50), st.floats(-1e9, 1e9), max_size=5), min_size=1, max_size=5)
)
def test_libsvm_reads_what_was_written(upload, rows):
    text = "".join("1 " + " ".join(f"{j}:{x!r}" for j, x in row.items()) + "\n" for row in rows)
    values = upload(text, format="libsvm").values
    assert np.array_equal(values, [[row.get(j, 0) for j in range(values.shape[1])] for row in rows])
