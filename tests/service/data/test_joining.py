"""Stored datasets, joined into one."""

import numpy as np
import pytest

from riskmin.service.data.datasets.building import joined_table, joining
from riskmin.service.data.datasets.building.joining import Joiner, Part
from riskmin.service.data.datasets.dataset import load
from riskmin.service.data.datasets.labels import distinct_labels
from riskmin.service.data.datasets.listing import page_of_rows
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from tests.support import files

AMERICAN = """size,Home Town,day,price,share,v,tags,y
1.5,NA,02/13/2024,"$1,200.50",12.3%,"[1, 2]",a|b,1
-999,Oslo,01/02/2024 10:30+02:00,$3,7%,,,2
"1,000",Bern,,,0.001%,"[3, 4.5]",NA,1
"""
GERMAN = """y;tags;v;share;price;day;home_town;SIZE
2;b;[5, 6];1,25 %;1.234,5 $;01/02/2024;NA;1.000
3;a;[7, null];100%;0,125 $;13/02/24;-;-999
1;;[8, 9];-;7;2024-05-06;Rom;0,125
"""
TYPED = """{"size": 1e-7, "Home Town": "?", "day": "2020-01-01", "price": 1e21, "share": 0.07, "y": 3}
{"size": 1.234, "Home Town": "Kiel", "day": null, "price": 1.234, "share": 1e-9, "y": 1}
"""


@pytest.fixture
def join(tmp_path_factory):
    def join(*datasets, **options):
        folder = tmp_path_factory.mktemp("joined") / "dataset"
        Joiner(folder, Limits()).join([Part(f"t{at}", each) for at, each in enumerate(datasets)], **options)
        return load(folder)

    return join


def values(dataset):
    return [
        {name.lower().replace(" ", "_"): cell for name, cell in row.items() if cell is not None}
        for row in page_of_rows(dataset, 0, 1000)[0]
    ]


@pytest.mark.parametrize(("order", "in_pieces"), [((0, 1, 2), False), ((1, 2, 0), True), ((2, 0, 1), False)])
def test_every_cell_keeps_its_value(upload, join, monkeypatch, order, in_pieces):
    if in_pieces:
        monkeypatch.setattr(joining, "PIECE_BYTES", 500)
        monkeypatch.setattr(joined_table, "SAMPLE_BYTES", 1)
        monkeypatch.setattr(joined_table, "_HEAD", 1)
    tags = {"tags": "tags"}
    tables = [
        upload(AMERICAN, types=tags, missing_values=["NA", "-999"], decimal="."),
        upload(GERMAN, types=tags, missing_values=["-"]),
        upload(TYPED),
    ]
    assert [values(table)[0]["size"] for table in tables] == [1.5, 1000, 1e-7]
    tables = [tables[at] for at in order]
    whole = join(*tables)
    assert values(whole) == [row for table in tables for row in values(table)]
    assert distinct_labels(whole, "y")[0] == [1, 2, 3]
    assert whole.read_as["decimal"] == tables[0].read_as["decimal"]
    assert {name: each.unit for name, each in whole.notations.items()} == {"price": "$", "share": "%"}
    (warning,) = (each.message for each in whole.warnings if each.code == "absent_column")
    assert warning.startswith(f'"t{order.index(2)}" lacks') and '"tags"' in warning


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        ("1", "red", 'column "x" is number in "t0", and category in "t1"'),
        ("$1", "€2", '"x" is in "€" in "t1"'),
        ("5%", "12", '"x" is plain numbers over 1 in "t1"'),
        ('"[1, 2]"', '"[1, 2, 3]"', '"x" have 2 numbers in "t0", and 3'),
    ],
)
def test_a_clash_is_named(upload, join, first, second, said):
    with pytest.raises(InvalidInput, match=said):
        join(*(upload(f"x,y\n{cell},a\n", header=True) for cell in (first, second)))


def test_types_settle_a_clash_and_an_empty_column_has_no_say(upload, join):
    codes, numbers, empty = (upload(f"x,y\n{x},a\n{x},b\n", header=True) for x in ("01234", "98765", "NA"))
    assert join(empty, codes).text("x").to_pylist() == [None, None, "01234", "01234"]
    assert join(numbers, codes, types={"x": "category"}).text("x").to_pylist()[1:3] == ["98765", "01234"]
    assert join(codes, numbers, types={"x": "number"}).numbers("x").tolist()[1:3] == [1234, 98765]
    with pytest.raises(InvalidInput, match="has none of the columns"):
        join(codes, upload("a,b\n1,2\n"))


def test_matrices_of_one_width_join(upload, join):
    rows = np.arange(12.0).reshape(4, 3)
    dense, short = upload(files.npz(X=rows, y=np.arange(4))[1]), upload("7 1:0.5\n8 2:3\n")
    whole = join(short, dense)
    assert values(whole) == values(short) + values(dense) and whole.width == 3
    with pytest.raises(InvalidInput, match='"t1" has 2 features, and another 3'):
        join(dense, upload(files.npz(X=rows[:, :2], y=np.arange(4))[1]))
    with pytest.raises(InvalidInput, match='"t1" is a table'):
        join(dense, upload("a,b\n1,2\n"))
