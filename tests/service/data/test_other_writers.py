"""Words that a typed file holds as values, Weka's single quotes, and a row of units."""

import io

import numpy as np
import pandas as pd
import pytest

from riskmin.service.data.datasets import building, dataset
from riskmin.service.data.datasets.building import joined_table as imported_tables
from riskmin.service.data.datasets.building.again import read_again
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.datasets.labels import distinct_labels
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.store.addresses import Addresses
from riskmin.service.store.blobs import Blobs
from tests.support import files
from tests.support.encoding import features
from tests.support.needs import needs


def cells(table):
    return {name: table.text(name).to_pylist() for name in table.cells.column_names}


def codes(table):
    return [each.code for each in table.warnings]


REGIONS = pd.DataFrame({"region": ["NA", "EU", None, "?"], "y": ["null", "a", "a", "null"]})
ARFF = "@relation r\n@attribute region {}\n@attribute y {{null,a}}\n@data\nNA,null\nEU,a\n?,a\n'?',null\n"
TYPED = {
    "parquet": REGIONS.to_parquet(),
    "categorical": REGIONS.astype("category").to_parquet(),
    "jsonl": REGIONS.to_json(orient="records", lines=True),
    "json": REGIONS.to_json(orient="records"),
    "nominal": ARFF.format("{NA,EU,'?'}"),
    "string": ARFF.format("string"),
    "sparse": ARFF.format("string").replace("'?',null", '{0 "?"}'),
}


@pytest.mark.parametrize("saved", TYPED)
def test_a_file_with_its_own_null_holds_na_as_a_value(upload, saved):
    table = upload(TYPED[saved])
    assert cells(table)["region"] == ["NA", "EU", None, "?"]
    assert distinct_labels(table, "y")[0] == ["a", "null"]
    assert [each.missing for each in table.columns] == [1, 0]
    assert cells(read_again(table, ReadOptions(), Limits())) == cells(table)
    assert cells(upload(TYPED[saved], missing_values=["NA"]))["region"] == [None, "EU", None, "?"]


def test_an_import_finds_each_such_word_beyond_its_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(imported_tables, "SAMPLE_BYTES", 100)
    regions = ["EU"] * 500 + [None, "NA", "EU", "null"]
    pd.DataFrame({"region": regions, "y": 1}).to_parquet(file := tmp_path / "rows.parquet")
    found = Addresses([tmp_path.as_uri()], Blobs(tmp_path)).files(file.as_uri())
    building.save(Files(found, [], [], ReadOptions(), Limits()), tmp_path, tmp_path / "stored")
    assert cells(dataset.load(tmp_path / "stored"))["region"] == regions


def test_among_numbers_and_dates_na_is_still_missing(upload):
    table = upload('{"n": 1, "day": "2024-01-31", "paid": "$5"}\n{"n": "NA", "day": "NA", "paid": "NA"}\n')
    assert [each[1:] for each in table.columns] == [("number", 1), ("date", 1), ("number", 1)]
    assert "NA" in table.missing_values


@pytest.mark.parametrize(("cell", "kind"), [("true", "boolean"), ("[1, 2]", "vector")])
def test_and_so_it_is_among_booleans_and_vectors(upload, cell, kind):
    table = upload(f'{{"x": {cell}, "city": "Oslo"}}\n' * 3 + '{"x": "N/A", "city": "N/A"}\n')
    assert table.columns[0][1:] == (kind, 1)


@pytest.mark.parametrize(("training", "level"), [(TYPED["parquet"], "NA"), ("region,y\nNA,a\nEU,b\n", None)])
def test_new_rows_mean_by_na_what_training_did(upload, learn, training, level):
    preprocessor = learn(upload(training))
    expected = features(preprocessor, [{"region": level}])
    assert expected == ([[0, 0, 1, 0]] if level else [[0, 1]])
    assert features(preprocessor, [["NA"]]) == expected
    for new in ("region,y\nNA,a\n", REGIONS[:1].to_parquet(), '{"region": "NA"}'):
        assert features(preprocessor, upload(new)) == expected


def test_a_model_of_version_1_still_reads_a_text_null_as_missing(upload, as_version_1):
    needs("time")
    _, preprocessor = as_version_1(
        upload("note,y\nthe null case,a\nall is well,b\nNA,b\n", types={"note": "text"})
    )
    assert not any(features(preprocessor, upload('{"note": "null"}'))[0])


WEKA = r"""size,'pay method',note,class
1.5,'by card','late, and \"lost\"','bad risk'
2,cash,'it\'s 50\% off',good
?,'by card',?,'bad risk'
"""


@pytest.mark.parametrize(
    "content",
    [WEKA, WEKA.replace(r"\'", "''"), WEKA.replace(",'", ", '"), "Export\n\n" + WEKA.replace("\n", "\r\n")],
)
def test_single_quotes_are_removed(upload, content):
    assert cells(upload(content)) == {
        "size": ["1.5", "2", None],
        "pay method": ["by card", "cash", "by card"],
        "note": ['late, and "lost"', "it's 50% off", None],
        "class": ["bad risk", "good", "bad risk"],
    }


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ("'note';'y'\n'a, b';'1'\n'c; d';'0'\n", ["a, b", "c; d"]),
        ("note,y\n\"a,'b',c\",'1'\n'tis so,'0'\n", ["a,'b',c", "'tis so"]),
        ("note,y\n" + "a,1\n" * 300 + "'b, c',0\n", ["a"] * 300 + ["b, c"]),
    ],
    ids=["all quoted", "only labels", "late"],
)
def test_single_quotes_among_others(upload, content, notes):
    table = upload(content)
    assert (cells(table)["note"], distinct_labels(table, "y")[0]) == (notes, [0, 1])


@pytest.mark.parametrize(
    "rows",
    [
        [["O'Brien", "5'"], ["'90s", "dogs'"], ["x", "y"]],
        [["'tis so", "dogs'"], ["a, b", "cats"]],
        [["'Tis the dogs'", "a"], ["plain old words", "b"]],
        [["'", "'"], ["c", "d"]],
    ],
)
def test_an_apostrophe_stays(upload, rows):
    frame = pd.DataFrame(rows, columns=["a", "b"])
    assert cells(upload(frame.to_csv(index=False), header=True)) == frame.to_dict("list")


@pytest.mark.parametrize("last", [["''", "''"], ["'em", "dogs'"], ["'", "'"]])
@pytest.mark.parametrize("above", [3, 300])
def test_an_apostrophe_stays_below_rows_that_have_none(upload, above, last):
    frame = pd.DataFrame([["He", "PRP"]] * above + [last], columns=["word", "tag"])
    assert cells(upload(frame.to_csv(index=False), header=True)) == frame.to_dict("list")


def test_a_labels_file_loses_its_single_quotes(upload):
    assert upload(files.npy(np.eye(2))[1], "'bad risk'\ngood\n").labels.tolist() == ["bad risk", "good"]


def test_a_model_that_learnt_the_quotes_reads_its_file_as_before(upload, learn):
    quoted = pd.DataFrame({"'pay method'": ["'by card'", "cash", r"'O\'Brien'"], "y": ["a", "b", "a"]})
    table = upload(quoted.to_parquet())
    preprocessor = learn(table)
    assert features(preprocessor, upload(quoted.to_csv(index=False))) == features(preprocessor, table)


HEADER, ROWS = "mass,cells,day,y\n", "1.5,7,2024-01-31,a\n2.5,8,2024-02-01,b\n4,6,2024-02-03,a\n"


def as_workbook(text):
    pd.DataFrame([line.split(",") for line in text.splitlines()]).map(
        lambda cell: float(cell) if cell.replace(".", "").isdigit() else cell
    ).to_excel(file := io.BytesIO(), header=False, index=False)
    return file.getvalue()


@pytest.mark.parametrize(
    "units", ["kg,10^9/L,,", "[kg],-,-,-", "(kg),count,yyyy-mm-dd,class", "-,-,,", "-,-,-,-"]
)
def test_a_row_of_units_is_no_row_to_train_on(upload, units):
    table, clean = upload(f"{HEADER}{units}\n{ROWS}"), upload(HEADER + ROWS)
    assert (cells(table), table.columns, codes(table)) == (cells(clean), clean.columns, ["units_skipped"])
    assert table.lines.tolist() == [3, 4, 5]


@pytest.mark.parametrize("units", ["kg,count,,", "-,-,,"])
def test_a_sheet_may_have_a_row_of_units(upload, units):
    assert upload(as_workbook(f"{HEADER}{units}\n{ROWS}")).columns == upload(HEADER + ROWS).columns


@pytest.mark.parametrize("row", ["x,x,,a", "x,3,,", "<0.5,x,,", "x,x,2024-03-01,", "NA,NA,,", "-,-,-,a"])
def test_a_first_row_with_words_among_data_stays(upload, row):
    assert upload(f"{HEADER}{row}\n{ROWS}").rows == 4


@pytest.mark.parametrize(
    "row", ["Al,absent,absent,", ",unknown,n.d.,", ",unknown,,fraud", ",V58,E849,", "Al,-$5,($3),"]
)
def test_so_does_one_whose_words_are_no_units(upload, row):
    rows = "".join(f"{'B' * at}o,{at},{at},ok\n" for at in range(1, 13))
    assert upload(f"name,age,pay,y\n{row}\n{rows}").rows == 13


def test_one_unit_may_stand_for_all_columns(upload):
    assert upload(f"{HEADER}mm,mm,,\n{ROWS}").rows == 3


def test_totals_are_found_above_many_empty_rows(upload):
    table = upload(f"{HEADER}{ROWS}8,21,,Total\n" + ",,,\n" * 300)
    assert (table.rows, codes(table)) == (3, ["totals_dropped"])


def test_a_first_row_of_the_training_files_missing_words_stays(upload):
    like = upload(HEADER + ROWS, missing_values=["unknown"])
    assert upload(f"{HEADER}unknown,unknown,,\n{ROWS}", like=like).rows == 4
