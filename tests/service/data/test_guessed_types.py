# ruff: noqa: RUF001
"""Cells of text that are numbers, dates or codes in some disguise."""

import numpy as np
import pytest

from tests.support import files


def column(upload, cells, **options):
    return upload(
        files.csv({"x": cells, "y": [0.5 + row for row in range(len(cells))]})[1], header=True, **options
    )


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#WERT!", "#¡DIV/0!"])
def test_a_failed_formula_is_missing_among_numbers_and_dates(upload, error):
    numbers, days = column(upload, ["1.5", error, "2"]), column(upload, ["1970-01-03", error, "1970-01-02"])
    np.testing.assert_array_equal(numbers.numbers("x"), [1.5, np.nan, 2])
    assert (numbers.columns[0], days.columns[0]) == (("x", "number", 1), ("x", "date", 1))
    assert not numbers.warnings + days.warnings


@pytest.mark.parametrize("cells", [["１２", "－３．５", "7"], ["١٢", "-٣٫٥", "٧"], ["१२", "-३.५", "७"]])
def test_digits_of_any_script_are_numbers(upload, cells):
    table = column(upload, cells)
    assert table.columns[0].type == "number" and table.numbers("x").tolist() == [12, -3.5, 7]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["２０２４／０１／０５", "2024/01/06"], "date"),
        (["10²", "10³"], "category"),
        (["００７", "１２"], "category"),
        (["250.1", "250.10", "038.9"], "category"),
        (["05.3", "12.1", "09.0"], "number"),
        (["1.5", "1.50", "2"], "number"),
    ],
)
def test_what_only_looks_like_a_number(upload, cells, kind):
    assert column(upload, cells).columns[0].type == kind


@pytest.mark.parametrize("word", ["<0.5", "≥ 100", "not detected"])
def test_a_measurement_that_is_mostly_a_word_draws_a_warning(upload, word):
    cells = ["0.7", *[word] * 20, "1.2", "3.5"]
    (warning,) = column(upload, cells).warnings
    assert warning.code == "mixed_column" and f'Line 3, column "x": "{word}"' in warning.message
    assert column(upload, [*cells, "?"], missing_values=[word]).columns[0] == ("x", "number", 21)


def test_a_category_may_have_a_level_that_is_a_number(upload):
    assert not column(upload, ["north", "south", "east", "0"] * 5).warnings


def test_a_missing_code_is_found_however_it_is_written(upload):
    table = upload("x;y\n-99,90;a\n-;b\n1,5;a\n", missing_values=["-99,9"])
    np.testing.assert_array_equal(table.numbers("x"), [np.nan, np.nan, 1.5])
