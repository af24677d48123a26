"""Workbooks as people lay them out."""

import datetime as dt

import pytest

from tests.service.data.test_rows import codes, content
from tests.support import files

TABLE = [["kind", "x", "z"], ["a", 1.5, 10], ["a", 2.5, 20], ["b", 3.5, 30], ["b", 4.5, 30]]
CONTENT = {"kind": list("aabb"), "x": [1.5, 2.5, 3.5, 4.5], "z": [10, 20, 30, 30]}


def workbook(*sheets, merged=()):
    return files.workbook(*sheets, merged=merged)[1]


@pytest.mark.parametrize(
    ("rows", "merged", "warnings"),
    [
        (TABLE, ["A2:A3", "A4:A5", "C4:C5"], []),
        ([[], *([None, *row] for row in TABLE)], ["B3:B4", "B5:B6"], []),
        ([["Survey"], [], *TABLE], ["A1:C2"], ["title_skipped"]),
        ([["kind", "Sizes"], *TABLE], ["A1:A2", "B1:C1"], ["title_skipped"]),
        ([TABLE[0], *TABLE], ["A1:A2", "B1:B2", "C1:C2"], ["header_repeated"]),
    ],
)
def test_merged_cells(upload, rows, merged, warnings):
    table = upload(workbook(rows, merged=merged))
    assert (content(table), codes(table)) == (CONTENT, ["merged_cells", *warnings])


def test_a_value_merged_across_columns(upload):
    table = upload(workbook([*TABLE, ["c", 7]], merged=["B6:C6"]))
    assert [cells[-1] for cells in content(table).values()] == ["c", 7, 7]
    assert "B6" in table.warnings[0].message


@pytest.mark.parametrize(
    "note",
    [
        [["See the next sheet."]],
        [["Read me"], [], ["Exported in May"], ["Ask Ann"]],
        [["Author", "Ann"], ["Exported", dt.date(2024, 5, 1)], ["Version", 3]],
    ],
)
def test_a_note_is_passed_over(upload, note):
    for sheets, chosen in (((note, TABLE), "Page 2"), ((TABLE, note), "Page 1")):
        table = upload(workbook(*sheets))
        assert (content(table), codes(table), table.read_as["sheet"]) == (CONTENT, ["sheet_chosen"], chosen)


def test_the_first_table_is_read_unless_like_has_the_names_of_another(upload):
    file = workbook([["p", "q"], [1, "u"], [2, "v"]], TABLE)
    assert list(content(upload(file))) == ["p", "q"]
    assert content(upload(file, like=upload("x,z,kind\n1,2,a\n"))) == CONTENT


def test_a_column_stored_as_text_is_not_numbers(upload):
    file = files.xlsx({"code": ["250.10", "250.1", "12"], "mixed": [1.5, "2.5", "NA"]})[1]
    table = upload(file)
    assert content(table) == {"code": ["250.10", "250.1", "12"], "mixed": [1.5, 2.5, None]}
    assert codes(table) == ["numbers_as_strings"] and 'Line 2, column "code"' in table.warnings[0].message
    advised = upload(file, types={"code": "number"})
    assert (content(advised)["code"], codes(advised)) == ([250.1, 250.1, 12], [])


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_stored_number_has_no_locale(upload, options):
    file = files.xlsx({"stored": [1.234, 747, 4.789], "mixed": [1.125, "2,5", "1.200,5"]})[1]
    table = upload(file, **options)
    assert content(table) == {"stored": [1.234, 747, 4.789], "mixed": [1.125, 2.5, 1200.5]}
    assert codes(table) == []


def test_a_stored_number_is_never_in_doubt(upload):
    assert codes(upload(files.xlsx({"x": [747, 1.787], "y": ["a", "b"]})[1])) == []


def test_text_that_no_sheet_could_store_as_a_number_is_judged_as_in_csv(upload):
    table = upload(files.xlsx({"price": ["$5", "$7.50"], "y": ["a", "b"]})[1])
    assert (content(table)["price"], codes(table)) == ([5, 7.5], [])


def test_a_duration_is_seconds(upload):
    file = files.xlsx({"took": [dt.timedelta(hours=26), dt.timedelta(seconds=90)], "y": ["a", "b"]})[1]
    assert content(upload(file))["took"] == [93600, 90]


def test_an_empty_row_among_stored_numbers(upload):
    assert content(upload(workbook([*TABLE[:2], [], *TABLE[2:]]))) == CONTENT
