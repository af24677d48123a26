"""Shards that are read in small pieces must give what an upload of them, joined, gives."""

import gzip
import io
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

from riskmin.service.data.datasets import building, dataset
from riskmin.service.data.datasets.building import joined_matrix, joined_table, read
from riskmin.service.data.datasets.building.files import File, Files
from riskmin.service.data.formats.parquet import pieces as parquet_pieces
from riskmin.service.data.formats.source import Source
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import UserError
from riskmin.service.store.addresses import Addresses
from riskmin.service.store.blobs import Blobs
from tests.support import files
from tests.support.needs import needs

ROWS, LATE = 600, 533
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(building, "PIECE_BYTES", 2500)
    monkeypatch.setattr(joined_matrix, "_BLOCK_ENTRIES", 2000)
    monkeypatch.setattr(joined_table, "SAMPLE_BYTES", 100)


@pytest.fixture
def imported(tmp_path):
    def imported(contents, labels=(), **options):
        root = Path(tempfile.mkdtemp(dir=tmp_path))
        addresses = Addresses([root.as_uri()], Blobs(root))

        def written(name, contents):
            (root / name).mkdir()
            for at, content in enumerate(contents):
                (root / name / f"part-{at}").write_bytes(content)
            return addresses.files((root / name).as_uri()) if contents else []

        shards = Files(written("x", contents), written("y", labels), [], ReadOptions(**options), Limits())
        building.save(shards, root, root / "stored")
        return dataset.load(root / "stored")

    return imported


@pytest.fixture
def uploaded(tmp_path):
    def uploaded(content, **options):
        path = Path(tempfile.mkdtemp(dir=tmp_path), "whole")
        path.write_bytes(content)
        return read(Files.uploaded(path, "whole", ReadOptions(**options), Limits()))

    return uploaded


def assert_same_table(found, wanted):
    for name in ("columns", "date_orders", "notations", "stated", "chosen", "read_as"):
        assert getattr(found, name) == getattr(wanted, name)
    assert found.lines.tolist() == wanted.lines.tolist()
    assert found.empty_lines.tolist() == wanted.empty_lines.tolist()
    assert found.cells.equals(wanted.cells) and found.parsed.schema == wanted.parsed.schema
    assert all(column.num_chunks == 1 for column in (*found.cells.columns, *found.parsed.columns))
    for ours, theirs in zip(found.parsed.columns, wanted.parsed.columns, strict=True):
        np.testing.assert_array_equal(ours.to_pylist(), theirs.to_pylist())


def as_csv(usual, late):
    return [f"{late if at == LATE else usual(at)};{'ab'[at % 2]}\n" for at in range(ROWS)]


def in_three(lines, header="x;y\n"):
    return [(header + "".join(lines[at : at + 200])).encode() for at in range(0, ROWS, 200)]


@pytest.mark.parametrize(
    ("usual", "late"),
    [
        (lambda at: at / 7, "NA"),
        (lambda at: at / 7, "oops"),
        (lambda at: at / 7, "none"),
        (lambda at: at, "1,5"),
        (lambda at: at, "2.5"),
        (lambda at: at, "007"),
        (lambda at: at, "$5"),
        (lambda at: f"{at:05}", "2.5"),
        (lambda at: "", "3"),
        (lambda at: f"${at}", "$1,200.50"),
        (lambda at: f"${at}", "5 €"),
        (lambda at: f"{at}%", "12"),
        (lambda at: f"0{1 + at % 9}/02/2024", "13/02/2024"),
        (lambda at: f"0{1 + at % 9}/02/2024", "02/13/2024"),
        (lambda at: f"2024-02-0{1 + at % 9}", "soon"),
        (lambda at: ["true", "False"][at % 2], "NA"),
        (lambda at: ["true", "False"][at % 2], "maybe"),
        (lambda at: f'"{at} said ""so"";\nand then left"', '5" disk'),
        (lambda at: f"[{at}, 1]" if at < 300 else "", "[1, 2]"),
        (lambda at: f"[{at}, 1]", "[1, 2, 3]"),
        (lambda at: 2.5 if at == 300 else at, "007"),
        (lambda at: "007" if at == 300 else at, "2.5"),
        (lambda at: at / 7, ";\n1"),
    ],
)
def test_one_late_cell_decides_as_in_an_upload(imported, uploaded, usual, late):
    needs("time")
    lines = as_csv(usual, late)
    assert_same_table(imported(in_three(lines)), uploaded("".join(["x;y\n", *lines]).encode()))


def test_tags_are_imported_as_they_are_uploaded(imported, uploaded):
    lines, types = as_csv(lambda at: ["a|b", "", "b", "NA"][at % 4], "c"), {"x": "tags"}
    found = imported(in_three(lines), types=types)
    assert_same_table(found, uploaded("".join(["x;y\n", *lines]).encode(), types=types))
    assert found.tag_columns == ["x"] and found.columns[0].missing == sum("NA" in each for each in lines)


def test_shards_may_be_gzipped_empty_headless_or_in_another_order(imported, uploaded):
    lines = as_csv(lambda at: at / 7, "-999")
    first, second, _ = in_three(lines)
    turned = "y;x\n" + "".join(f"{line[-2]};{line[:-3]}\n" for line in lines[400:])
    shards = [gzip.compress(first), b"x;y\n", second.removeprefix(b"x;y\n"), turned.encode()]
    wanted = uploaded("".join(["x;y\n", *lines]).encode(), missing_values=["-999"])
    assert_same_table(imported(shards, missing_values=["-999"]), wanted)
    assert wanted.columns[0].missing == 1


@pytest.mark.parametrize(
    "shards",
    [
        [gzip.compress(b"", mtime=0), b"x,y,z\np,1,2\n", b"q,3,4\n"],
        [b"x,y,z\n", b"p,1,2\nq,3,4\n", b"r,5,6\n"],
        [b"x,y,z\np,1,2\nq,3,4\n", b"r,,\ns,5,6\nt,7,8\n"],
    ],
    ids=["nothing first", "a header alone", "a row like a title"],
)
def test_a_file_may_be_split_anywhere(imported, uploaded, shards):
    found, wanted = imported(shards), uploaded(b"".join(each for each in shards if b"," in each))
    assert (found.rows, found.columns) == (wanted.rows, wanted.columns)


@pytest.mark.parametrize("are_alone", [False, True])
def test_totals_are_dropped_below_many_pieces(imported, monkeypatch, are_alone):
    rows = "".join(as_csv(lambda at: at, LATE))
    if are_alone:
        monkeypatch.setattr(building, "PIECE_BYTES", len(rows) - 1)
    text = f"x;y\n{rows}{sum(range(ROWS))};Total\n"
    assert imported([text.encode()]).rows == ROWS


@pytest.mark.parametrize(
    ("usual", "late", "options", "code"),
    [
        (str, "1;2", {}, "ragged_row"),
        (str, '"open', {}, "ragged_row"),
        (str, "oops", {"types": {"x": "number"}}, "not_a_number"),
        (str, "inf", {}, "not_a_number"),
        (str, "1,234", {}, "ambiguous_decimal"),
        (lambda at: "2024-01-01", "01/02/2024", {}, "ambiguous_date"),
    ],
)
def test_errors_name_the_shard_and_its_line(imported, usual, late, options, code):
    with pytest.raises(UserError) as caught:
        imported(in_three(as_csv(usual, late)), **options)
    assert caught.value.code == code
    assert '"part-2"' in caught.value.message and "Line 135" in caught.value.message


def as_parquet(columns):
    buffer = io.BytesIO()
    parquet.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


def test_parquet_shards(imported, uploaded):
    whole = pa.table(
        {
            "small": RANDOM.random(ROWS, np.float32),
            "huge": [2**60 + 1 if at == LATE else at for at in range(ROWS)],
            "word": [None if at < 200 else f"w{at % 3}" for at in range(ROWS)],
            "vector": [[at, 1.5] if at > 350 else None for at in range(ROWS)],
            "day": pa.array(range(ROWS), pa.int32()).cast(pa.date32()),
            "flag": RANDOM.random(ROWS) < 0.5,
        }
    )
    first = whole[:200].set_column(2, "word", pa.nulls(200)).set_column(3, "vector", pa.nulls(200))
    shards = [first, whole[:0], whole[200:].select(whole.column_names[::-1])]
    assert_same_table(imported(list(map(as_parquet, shards))), uploaded(as_parquet(whole)))


def test_long_strings_below_short_ones_do_not_swell_a_piece_of_parquet(tmp_path):
    size, path = 2**21, tmp_path / "file"
    path.write_bytes(as_parquet({"text": [None] * 100 + ["long " * 40] * 100_000}))
    pieces = list(parquet_pieces(Source(path, ReadOptions(), Limits(), piece_bytes=size)))
    assert np.concatenate([raw.lines for raw in pieces]).tolist() == list(range(1, 100_101))
    assert max(raw.columns[0].nbytes for raw in pieces) < 2 * size


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        (b"x,y\n1,2\n", b"x,z\n1,2\n", 'lacks "y" and adds "z"'),
        (b"x,y\n1,2\n", as_parquet({"x": [1], "y": [2]}), "Parquet"),
        (as_parquet({"x": [1]}), as_parquet({"x": ["a"]}), '"x" is a string'),
        (files.npy(np.ones((2, 3)))[1], files.npy(np.ones((2, 4)))[1], "4 features"),
        (files.npz(X=np.ones((1, 3)), y=[1])[1], files.npz(X=np.ones((1, 3)))[1], "no labels"),
        (files.npy(np.ones((2, 1)))[1], files.npy(np.r_[np.ones(3000), np.nan][:, None])[1], "Row 3000"),
        (b"1 1:2\n", b"1 1:2\n1 x\n", "Line 2"),
    ],
    ids=range(7),
)
def test_a_shard_that_does_not_fit_is_named(imported, first, second, said):
    with pytest.raises(UserError, match=f'In "part-1": .*{said}'):
        imported([first, second])


def test_libsvm_rows_keep_their_lines_unless_files_are_joined(imported):
    content = b"# a comment\n" + b"0 1:0.5 2:1\n\n1 1:2\n" * ROWS
    lines = [at for at, line in enumerate(content.splitlines(), 1) if b":" in line]
    assert imported([content]).lines.tolist() == lines
    assert imported([content, content]).lines is None


def as_sparse(layout):
    return lambda values, _: files.saved("", lambda file: sparse.save_npz(file, layout(values)))[1]


WRITERS = {
    "npy": lambda values, _: files.npy(values)[1],
    "fortran": lambda values, _: gzip.compress(files.npy(np.asfortranarray(values))[1]),
    "npz": lambda values, labels: files.npz(X=values, y=labels)[1],
    "libsvm": lambda values, labels: files.libsvm(values, labels)[1],
    "csr": as_sparse(sparse.csr_array),
    "csc": as_sparse(sparse.csc_array),
    "coo": as_sparse(sparse.coo_array),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("densities", [(1, 1), (0.1, 0.1), (0.02, 0.5), (0.1, 1)])
def test_matrix_shards(imported, uploaded, write, densities):
    needs("time")
    values = RANDOM.integers(1, 9, (400, 40)) * (
        RANDOM.random((400, 40)) < np.repeat(densities, 200)[:, None]
    )
    values, labels = values.astype(float), RANDOM.integers(2, size=400)
    if densities[0] != densities[1]:  # then the first shard is narrower in type, and as LIBSVM in width
        values[:200, -3:], values[-1, -1] = 0, 0.5
    wanted = uploaded(write(values, labels))
    parts = [slice(200), slice(200, None)]
    beside = [] if wanted.labels is not None else [files.npy(labels[part])[1] for part in parts]
    found = imported([write(values[part], labels[part]) for part in parts], beside)

    assert (type(found.values), found.values.dtype) == (type(wanted.values), wanted.values.dtype)
    assert (found.sparse_format, found.read_as) == (wanted.sparse_format, wanted.read_as)
    np.testing.assert_array_equal(*(sparse.csr_array(each.values).toarray() for each in (found, wanted)))
    np.testing.assert_array_equal(found.labels, labels)


@pytest.mark.parametrize("name", ["npz", "csr", "csc", "coo"])
def test_an_npz_needs_no_room_in_the_temporary_folder(imported, uploaded, tmp_path, monkeypatch, name):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    content = WRITERS[name](RANDOM.random((400, 40)), np.arange(400) % 2)
    np.testing.assert_array_equal(imported([content]).values, uploaded(content).values)


def test_a_late_word_does_not_fetch_a_file_again(tmp_path):
    path, events = tmp_path / "file", []
    path.write_text("x,y\n" + "".join(f"{'word' if at == LATE else at},{at}\n" for at in range(ROWS)))

    @contextmanager
    def opened():
        events.append("fetched")
        yield path
        events.append("dropped")

    found = Files([File("file", 1, opened)], [], [], ReadOptions(), Limits())
    building.save(found, tmp_path, tmp_path / "stored")
    assert found.keeps_text and events == ["fetched", "dropped"]
    assert dataset.load(tmp_path / "stored").rows == ROWS


def test_only_a_picture_or_a_report_loads_its_libraries():
    needs("time")
    program = (
        "import sys, riskmin.offline, riskmin.service.data.formats.images; "
        "assert not {'PIL', 'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
