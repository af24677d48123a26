# ruff: noqa: RUF001
"""Money and percentages."""

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.targets import select
from tests.support import files
from tests.support.encoding import features
from tests.support.needs import needs


def file(cells, save=files.csv):
    return save({"x": cells, "y": [row % 2 for row in range(len(cells))]})[1]


def codes(table):
    return [each.code for each in table.warnings]


@pytest.mark.parametrize("save", [files.csv, files.jsonl, files.parquet, files.xlsx])
@pytest.mark.parametrize(
    ("cells", "values", "shown_as"),
    [
        (["$1,200.50", "(35)", "-$5", "$-5", "7", "N/A"], [1200.5, -35, -5, -5, 7, np.nan], "currency"),
        (["1.200,50 €", "-3\u00a0€", "1\u202f000 EUR", "- €", "5,- €"], [1200.5, -3, 1000, 0, 5], "currency"),
        ([" $1,200.00 ", " $(35.00)", "($2.50)", " $ -   ", "-"], [1200, -35, -2.5, 0, np.nan], "currency"),
        (["USD 5", "7 USD", "USD 5"], [5, 7, 5], "currency"),
        (["$1,200", "$5"], [1200, 5], "currency"),
        (["R$ 1.200,5", "R$ 5,00-"], [1200.5, -5], "currency"),
        (["CHF 1'200.50", "CHF 5.–"], [1200.5, 5], "currency"),
        (["12%", "12.3%", "(4%)", "−1 %", "0", "１２％"], [0.12, 0.123, -0.04, -0.01, 0, 0.12], "percent"),
        (["12,5 %", "%3"], [0.125, 0.03], "percent"),
        (["3.125%", "4%"], [0.03125, 0.04], "percent"),
        (["120", "(35)"], [120, -35], None),
    ],
)
def test_amounts_are_numbers(upload, save, cells, values, shown_as):
    needs("time")
    table = upload(file(cells, save))
    np.testing.assert_array_equal(table.numbers("x"), values)
    column = table.public_columns()[0]
    assert (column["type"], column["format"], codes(table)) == ("number", shown_as, [])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=4),
    st.sampled_from([",.", ".,", "\u00a0,", "'."]),
    st.sampled_from(["${}", "{} €", "£ {}", "{}\u00a0kr", "JPY{}", "{}%"]),
    st.sampled_from(["-{}", "({})"]),
    st.booleans(),
)
def test_what_was_written_is_read(upload, cents, marks, unit, minus, minus_is_inside):
    needs("time")

    def spelled(amount):
        digits = f"{abs(amount):,.2f}".translate(str.maketrans(",.", marks))
        sign = minus if amount < 0 else "{}"
        return unit.format(sign.format(digits)) if minus_is_inside else sign.format(unit.format(digits))

    amounts = [Decimal(each).scaleb(-2) for each in cents]
    expected = [float(each / 100 if "%" in unit else each) for each in amounts]
    assert upload(file(list(map(spelled, amounts)))).numbers("x").tolist() == expected


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        (["$5", "6 €"], "number_with_unit"),
        (["$5", "6%"], "number_with_unit"),
        (["12%", "12"], "number_with_unit"),
        (["$5", "call us", "$6"], "mixed_column"),
        (["$1.50", "$1,5", "$2.50"], "mixed_column"),
    ],
)
def test_cells_that_disagree_are_a_category_with_a_warning(upload, cells, code):
    table = upload(file(cells))
    assert (table.columns[0].type, codes(table)) == ("category", [code])
    with pytest.raises(InvalidInput, match='Line 3, column "x"'):
        upload(file(cells), types={"x": "number"})


@pytest.mark.parametrize(
    "cells",
    [["$", "$$"], ["SKU 5", "SKU 6"], ["CAD001"], ["0-10%", "10-20%"], ["$5k"], ["5$5", "$5%"], ["(a)"]],
)
def test_other_cells_with_signs_are_no_amounts(upload, cells):
    assert upload(file(cells)).columns[0].type == "category"


@pytest.mark.parametrize(("cell", "guess", "other"), [("1.200 €", 1200, 1.2), ("1,200%", 0.012, 12)])
def test_a_guess_at_the_decimal_mark_draws_a_warning_whose_advice_works(upload, cell, guess, other):
    table = upload(file([cell]))
    assert table.numbers("x").tolist() == [guess] and '`decimal` "."' in table.warnings[0].message
    table = upload(file([cell]), decimal=".")
    assert (table.numbers("x").tolist(), codes(table)) == ([other], [])


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("a;b\n$2.50;1,234\n", 2.5, 1234),
        ("a;b\n2,50 €;1.234\n", 2.5, 1234),
        ("a;b\n1.200 €;2,5\n", 1200, 2.5),
        ("a;b\n2,50 €;1.5\n", 2.5, 1.5),
    ],
)
def test_amounts_and_plain_numbers_settle_each_others_doubts(upload, text, first, second):
    table = upload(text)
    assert (table.numbers("a")[0], table.numbers("b")[0], codes(table)) == (first, second, [])


def test_a_sheets_numbers_may_stand_among_typed_amounts(upload):
    assert upload(file([1.125, "2,50 €"], files.xlsx)).numbers("x").tolist() == [1.125, 2.5]


def test_a_row_of_totals_is_left_out(upload):
    table = upload("who,paid,rate\na,$5.50,1%\nb,$2,3%\nTotal,$7.50,2%\n")
    assert (table.numbers("paid").tolist(), codes(table)) == ([5.5, 2], ["totals_dropped"])


@pytest.mark.parametrize(
    ("training", "options", "cells", "expected"),
    [
        (["$1,200.50", "$3"], {}, ["$1,200.50", "(35)", "7"], [1200.5, -35, 7]),
        (["$1", "$3"], {}, ["$1,200", "NA"], [1200, 2]),
        (["1.200,50 €", "3 €"], {}, ["1.200 €", "2 EUR"], [1200, 2]),
        (["10%", "30%"], {}, ["12.3%"], [0.123]),
        (["10%", "30%"], {}, ["0.123"], [0.123]),
        (["25%", "75%"], {"missing_values": ["999%", "soon"]}, ["999%", "5%"], [0.5, 0.05]),
        (["25%", "75%"], {"missing_values": ["999%", "soon"]}, ["soon", "5%"], [0.5, 0.05]),
        (["1", "3"], {}, ["(35)"], [-35]),
    ],
)
def test_new_rows_may_be_written_either_way(upload, learn, training, options, cells, expected):
    table = upload(file(training), **options)
    preprocessor = learn(table)
    ways = [upload(file(cells)), upload(file(cells), like=table), upload(file(cells, files.jsonl))]
    for rows in [*ways, [[cell] for cell in cells], [[number] for number in expected]]:
        assert features(preprocessor, rows, gaps=True) == [[number] for number in expected]


@pytest.mark.parametrize(
    ("training", "cell", "said"),
    [
        ("$5", "5 €", 'is in "€".* in "\\$"'),
        ("$5", "5%", 'is in "%"'),
        ("5%", "$5", 'in "%"'),
        ("5", "5%", "plain numbers"),
        ("$5", "$5 or so", "not a finite number"),
    ],
)
def test_another_unit_is_refused(upload, learn, training, cell, said):
    table = upload(file([training] * 2))
    preprocessor = learn(table)
    for rows in (lambda: [[cell]], lambda: upload(file([cell])), lambda: upload(file([cell]), like=table)):
        with pytest.raises(InvalidInput, match=said):
            features(preprocessor, rows())


def test_a_bare_number_beside_percentages_is_refused_in_a_file_but_not_in_another_instance(upload, learn):
    preprocessor = learn(upload(file(["5%", "6%"])))
    assert features(preprocessor, [["12%"], [0.5], ["0.5"]]) == [[0.12], [0.5], [0.5]]
    with pytest.raises(InvalidInput, match=r"Line 3.*has no unit"):
        features(preprocessor, upload(file(["12%", "12"])))


def test_a_model_of_a_workbook_takes_what_the_sheet_may_have_shown_with_a_warning(upload, learn):
    preprocessor = learn(upload(file([0.05, 0.25], files.xlsx)))
    for values, warnings in (
        preprocessor.encode_instances([["12%"]]),
        preprocessor.encode(upload(file(["12%"]))),
    ):
        assert (values.tolist(), [each.code for each in warnings]) == ([[0.12]], ["unit_assumed"])


def test_a_percentage_that_has_lost_its_sign_draws_a_warning(upload, learn):
    preprocessor = learn(upload(file(["5%", "90%"])))
    for values, warnings in (
        preprocessor.encode_instances([["150%"], [1.2]]),
        preprocessor.encode(upload(file([0, 1.2]))),
    ):
        assert (values[1, 0], [each.code for each in warnings]) == (1.2, ["percent_without_sign"])
    assert features(preprocessor, [["150%"]]) == features(preprocessor, upload(file(["150%"]))) == [[1.5]]
    assert features(learn(upload(file(["5%", "300%"]))), [[2]]) == [[2]]


def test_an_instance_is_not_guessed_at(upload, learn):
    with pytest.raises(InvalidInput, match="two ways"):
        features(learn(upload(file(["5 €", "6 €"]))), [["1.200 €"]])


def test_labels_stay_as_typed(upload):
    cells = ["10%", "5%", "10%"]
    assert select(upload(file(cells)), Roles("x"), Limits()).classes == ["10%", "5%"]
    assert select(upload(file(cells), types={"x": "number"}), Roles("x"), Limits()).classes == [0.05, 0.1]


def test_a_model_in_which_they_were_a_category_answers_as_before(upload, as_version_1):
    text = "x;n;y\n5,50 €;1.234;0\n7 €;2.500;1\n"
    table, preprocessor = as_version_1(upload(text, types={"x": "category"}))
    assert upload(text).numbers("n").tolist() == [1234, 2500]
    likes = (None, table, preprocessor.source.as_like("y"))
    for rows in (table, [["5,50 €", 1.234], ["7 €", 2.5]], *(upload(text, like=like) for like in likes)):
        assert features(preprocessor, rows) == [[1, 0, 1.234], [0, 1, 2.5]]
