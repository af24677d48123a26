"""A stored table, read with other options, is what its file would give with them."""

import pytest

from riskmin.service.data.datasets.building.again import read_again
from riskmin.service.data.datasets.listing import page_of_rows
from riskmin.service.data.options import Limits, ReadOptions
from tests.support import files
from tests.support.needs import needs

COLUMNS = {
    "zip": [10115, 20095, None, 10115],
    "size": [1.5, -999.0, None, 2.25],
    "age": ["41", "unknown", None, "7"],
    "day": ["13/02/2024", "01/02/2024", None, "05/06/2024"],
    "price": ["1.200,50 €", "3 €", None, "NA"],
    "place": [[1.5, 2.5], [3.5, 4.5], None, None],
    "flag": [True, False, None, True],
}
SAVES = {
    "csv": files.csv,
    "decimal commas": lambda columns: files.csv(columns, ";", ","),
    "jsonl": files.jsonl,
    "parquet": files.parquet,
    "xlsx": lambda columns: files.xlsx({name: columns[name] for name in columns if name != "place"}),
}


def again(table, **options):
    return read_again(table, ReadOptions(**options), Limits())


def content(table):
    return table.public_columns(), page_of_rows(table, 0, 1000), table.empty_lines.tolist(), table.read_as


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {}),
        ({}, {"types": {"zip": "category", "price": "category", "day": "text"}}),
        ({}, {"missing_values": ["unknown", "-999", "NA"]}),
        ({"missing_values": ["unknown", "-999"]}, {"missing_values": []}),
        ({"missing_values": ["-999"]}, {"types": {"zip": "text"}}),
        ({"types": {"zip": "category"}}, {"missing_values": ["20095"]}),
        ({"types": {"size": "category", "price": "text"}}, {"types": {"size": "number", "price": "number"}}),
    ],
)
def test_it_is_as_if_the_file_came_again(upload, save, first, second):
    needs("time")
    file = save(COLUMNS)[1]
    assert content(again(upload(file, **first), **second)) == content(upload(file, **first | second))


def test_plain_numbers_keep_their_codes_but_not_their_words(upload):
    table = upload("x,y\n1.5,a\n-999,b\nsoon,c\n", missing_values=["-999", "soon"])
    assert not table.has_text("x")
    freed = again(table, missing_values=["soon"])
    assert freed.numbers("x")[1] == -999 and not freed.warnings
    (warning,) = again(table, missing_values=[]).warnings
    assert warning.code == "level_as_missing" and '"soon"' in warning.message


def test_plain_numbers_become_levels_with_their_decimal_mark(upload):
    assert again(upload("x;y\n1,5;a\n2;b\n"), types={"x": "category"}).text("x").to_pylist() == ["1,5", "2"]


def test_version_1_keeps_the_types_of_columns_that_do_not_change(upload, as_version_1):
    table, _ = as_version_1(upload("zip,age,y\n10,1,a\n20,soon,b\n", types={"zip": "category"}))
    types = [column.type for column in again(table, missing_values=["soon"]).columns]
    assert types == ["category", "number", "category"]
