"""What a file says of its types is believed. Only text is guessed at."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from riskmin.service.data.options import Limits
from riskmin.service.errors import TooLarge
from tests.support import files


def saved(columns, **options):
    return files.saved("t", lambda file: parquet.write_table(pa.table(columns), file, **options))[1]


def warned(table):
    return {each.code: each.message for each in table.warnings}


@pytest.mark.parametrize("save", [files.jsonl, files.parquet])
def test_strings_of_digits_are_categories(upload, save):
    file = save({"zip": ["10115", "20095", None], "n": [1, 5, 2]})[1]
    table = upload(file)
    assert table.columns == [("zip", "category", 1), ("n", "number", 0)] and not table.warnings
    assert upload(file, types={"zip": "number"}).columns[0].type == "number"
    assert upload(file, like=upload("zip,n\n1,2\n")).columns[0].type == "number"


@pytest.mark.parametrize("save", [files.jsonl, files.parquet])
def test_measurements_in_strings_draw_a_warning_whose_advice_works(upload, save):
    file = save({"x": ["low", "1.5", "2.25"]})[1]
    assert 'Line 2, column "x"' in warned(upload(file))["numbers_as_strings"]
    table = upload(file, types={"x": "number"}, missing_values=["low"])
    np.testing.assert_array_equal(table.numbers("x"), [np.nan, 1.5, 2.25])


def test_a_categorical_is_a_category(upload):
    columns = {"shop": [3, 1, 2], "note": ["this is one note", "and another note", "a third long note"]}
    coded = {name: pa.array(cells).dictionary_encode() for name, cells in columns.items()}
    assert [column.type for column in upload(saved(columns)).columns] == ["number", "text"]
    assert [column.type for column in upload(saved(coded)).columns] == ["category", "category"]
    nested = {"in": pa.StructArray.from_arrays([coded["shop"]], ["shop"])}
    assert upload(saved(nested)).columns == [("in.shop", "category", 0)]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_duration_is_in_seconds(upload, unit):
    waits = pa.array([dt.timedelta(seconds=90), None, dt.timedelta(days=400)], pa.duration(unit))
    np.testing.assert_array_equal(
        upload(saved({"wait": waits, "n": [1, 5, 2]})).numbers("wait"), [90, np.nan, 400 * 86400]
    )


def test_int96_timestamps_beyond_the_range_of_nanoseconds(upload):
    moments = [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1), dt.datetime(2024, 5, 1, 12)]
    table = upload(saved({"until": moments}, use_deprecated_int96_timestamps=True, store_schema=False))
    expected = [(moment - dt.datetime(1970, 1, 1)) / dt.timedelta(days=1) for moment in moments]
    assert table.columns[0].type == "date" and table.days("until", None, None).tolist() == expected


def test_a_decimal_keeps_its_point_beside_decimal_commas(upload):
    file = saved({"price": [Decimal("1.500"), Decimal("2.125")], "size": ["1,5", "2"]})
    table = upload(file, types={"size": "number"})
    assert (table.numbers("price").tolist(), table.numbers("size").tolist()) == ([1.5, 2.125], [1.5, 2])


@pytest.mark.parametrize("code", ["-99.9", "1e20", "99999999"])
def test_a_missing_code_is_found_in_float32(upload, code):
    table = upload(saved({"x": np.array([float(code), 0.5], np.float32)}), missing_values=[code])
    np.testing.assert_array_equal(table.numbers("x"), [np.nan, 0.5])


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_strings_in_a_delta_encoding(upload, encoding):
    cells = ["apple", None, "apply"]
    file = saved({"a": cells, "b": list("xyz")}, use_dictionary=["b"], column_encoding={"a": encoding})
    assert upload(file).text("a").to_pylist() == cells


def test_a_delta_that_repeats_a_long_string_meets_the_limit(upload):
    file = saved({"a": ["x" * 10**4] * 500}, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    assert len(file) < 10**5
    with pytest.raises(TooLarge, match="1000000 bytes"):
        upload(file, limits=Limits(unpacked_bytes=10**6))


@pytest.mark.parametrize("store_schema", [True, False])
def test_a_uuid_is_its_usual_text(upload, store_schema):
    ids = [uuid.UUID(int=2**127 + 255), None, uuid.UUID(int=7)]
    column = pa.array([each and each.bytes for each in ids], pa.uuid())
    table = upload(saved({"id": column, "n": [1, 5, 2]}, store_schema=store_schema))
    assert table.text("id").to_pylist() == [each and str(each) for each in ids]
