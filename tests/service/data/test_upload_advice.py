"""What a message about an upload advises gives the clean file's table."""

import pytest

from riskmin.service.errors import UserError

ADJECTIVES, NOUNS = (
    ["good", "bad", "slow", "fair", "rude", "kind"],
    ["food", "staff", "room", "price", "view"],
)
PHRASES = "x,y\n" + "".join(f"{one} {other},{one < 'h'}\n" for one in ADJECTIVES for other in NOUNS)
MASSES = "x,y\n" + "".join(f"{mass} kg,a\n" for mass in range(60, 66))
TOTALS = "x,y\na,1\nb,2\nTotal,3\n"

# The file; the message's code, and its advice; the options or the file that follow it; and then x, as read.
ADVICE = [
    (
        "x,y\n1,a\n2,b\n3,a\nlost,b\n<1,a\n",
        "mixed_column",
        'list "lost", "<1" in',
        {"missing_values": ["lost", "<1"]},
        ("number", 5, 2),
    ),
    (
        "x,y\n2024-01-31,a\n2024-02-01,b\nsoon,a\n",
        "mixed_column",
        'list "soon" in',
        {"missing_values": ["soon"]},
        ("date", 3, 1),
    ),
    ("x,y\n1,a\ninf,b\n", "not_a_number", "`missing_values`", {"missing_values": ["inf"]}, ("number", 2, 1)),
    (
        '{"x": 1.5}\n{"x": Infinity, "y": 1}',
        "not_a_number",
        "`missing_values`",
        {"missing_values": ["inf"]},
        ("number", 2, 1),
    ),
    (PHRASES, "many_levels", "`types` to make it text", {"types": {"x": "text"}}, ("text", 30, 0)),
    ("x,y\n007,a\n12,b\n", "zero_padded", "`types`", {"types": {"x": "number"}}, ("number", 2, 0)),
    (
        '{"x": "1.5"}\n{"x": "2.5"}\n{"x": "NA"}',
        "numbers_as_strings",
        "`types`",
        {"types": {"x": "number"}},
        ("number", 3, 1),
    ),
    ("x,y\n$5,a\n6 €,b\n", "number_with_unit", "one unit", "x,y\n$5,a\n$6,b\n", ("number", 2, 0)),
    ("x,y\n'O'Brien',a\n'Li',b\n", "stray_quotes", "remove", "x,y\nO'Brien,a\nLi,b\n", ("category", 2, 0)),
    (MASSES, "number_with_unit", 'remove "kg"', MASSES.replace("kg", ""), ("number", 6, 0)),
    ("x:y\n1:a\n2:b\n", "one_column", "`delimiter`", {"delimiter": ":"}, ("number", 2, 0)),
    (
        "x,7\n1,2\n3,4\n",
        "header_guessed",
        "(`header` false)",
        {"header": False, "column_names": ["x", "y"]},
        ("category", 3, 0),
    ),
    ("x,y\n", "no_rows", "set `header`", {"header": False, "column_names": ["x", "y"]}, ("category", 1, 0)),
    ("x,,\n1,2,3\n4,5,6\n", "title_skipped", "`skip_rows`", {"skip_rows": 0}, ("number", 2, 0)),
    (
        ",y\n0,a\n1,b\n2,a\n",
        "index_dropped",
        "`column_names`",
        {"column_names": ["x", "y"]},
        ("number", 3, 0),
    ),
    (TOTALS, "totals_dropped", "change that word", TOTALS.replace("Total", "c"), ("category", 3, 0)),
    (
        "x,y\nlost,none yet\n1,2\n3,4\n",
        "units_skipped",
        "`missing_values`",
        {"missing_values": ["lost", "none yet"]},
        ("number", 3, 1),
    ),
    ("x,y\n01/02/2024,a\n", "ambiguous_date", "`date_order`", {"date_order": "dmy"}, ("date", 1, 0)),
]


def messages(upload, content, **options):
    try:
        return {each.code: each.message for each in upload(content, **options).warnings}
    except UserError as error:
        return {error.code: error.message}


@pytest.mark.parametrize(
    ("content", "code", "advice", "remedy", "wanted"), ADVICE, ids=[each[1] for each in ADVICE]
)
def test_advice_works_when_followed(upload, content, code, advice, remedy, wanted):
    assert advice in messages(upload, content)[code]
    table = upload(remedy) if isinstance(remedy, str) else upload(content, **remedy)
    column = table.column("x", "column")
    assert (column.type, table.rows, column.missing) == wanted
    assert code not in {each.code for each in table.warnings}


@pytest.mark.parametrize(
    ("cells", "decimal", "wanted"),
    [("747 1.787", ",", [747, 1787]), ("1,234 2,500", ".", [1234, 2500]), ("1.200€ 5€", ".", [1.2, 5])],
)
def test_advice_on_the_decimal_mark_works(upload, cells, decimal, wanted):
    content = "x;y\n" + "".join(f"{cell};a\n" for cell in cells.split())
    assert f'"{decimal}"' in messages(upload, content)["ambiguous_decimal"]
    table = upload(content, decimal=decimal)
    assert (table.numbers("x").tolist(), table.warnings) == (wanted, [])


def test_no_advice_is_given_where_nothing_is_wrong(upload):
    assert "`use`" not in messages(upload, PHRASES)["many_levels"]
    assert not messages(upload, "x\ngood food\n", like=upload(PHRASES))
    assert not messages(upload, "x,y\n" + "".join(f"{grade}th,{grade % 2}\n" for grade in range(4, 12)))
