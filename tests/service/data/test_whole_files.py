"""A file is read whichever way it comes, is refused if its checksum fails, and leaves nothing behind."""

import asyncio
import gzip
import io
import os
import subprocess
import sys
import tempfile
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

from riskmin.offline import PIECE_BYTES
from riskmin.service.api.app import create_app
from riskmin.service.data.datasets import building, dataset
from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.formats.files import unpacked
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput
from riskmin.service.settings import Settings
from riskmin.service.store import addresses
from riskmin.service.store.blobs import Blobs
from riskmin.service.temporary import sweep_temporary
from tests.support import files
from tests.support.processes import wait_until

COLUMNS = {"x": [1234567 + at for at in range(300)], "y": ["yes", "no"] * 150}
MATRIX = np.array([COLUMNS["x"]] * 2).T


def uploaded(path, **options):
    return read(Files.uploaded(path, path.name, ReadOptions(**options), Limits()))


def imported(path):
    found = addresses.Addresses([path.parent.as_uri()], Blobs(path.parent)).files(path.as_uri())
    building.save(Files(found, [], [], ReadOptions(), Limits()), path.parent, path.with_name("stored"))
    return dataset.load(path.with_name("stored"))


def offline(path):
    found = Files.uploaded(path, path.name, ReadOptions(), Limits())
    (piece,) = building.datasets(found, found.pieces(PIECE_BYTES))
    return piece


def saved(folder, content):
    (folder / "file").write_bytes(content)
    return folder / "file"


@pytest.mark.parametrize("has_proc", [True, False])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_workbook_by_address(tmp_path, monkeypatch, pack, has_proc):
    if not has_proc:
        monkeypatch.setattr(addresses, "_OPEN_FILES", tmp_path / "absent")
    assert imported(saved(tmp_path, pack(files.xlsx(COLUMNS)[1]))).parsed["x"].to_pylist() == COLUMNS["x"]


@pytest.mark.parametrize(
    "system",
    [
        "import resource\ndef refuse(*_): raise ValueError('exceeds')\nresource.setrlimit = refuse",
        "import sys\nsys.modules['resource'] = None",
    ],
)
def test_a_workbook_where_limits_cannot_be_set(tmp_path, monkeypatch, system):
    (tmp_path / "sitecustomize.py").write_text(system)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert uploaded(saved(tmp_path, files.xlsx(COLUMNS)[1])).rows == 300


def test_a_broken_reader_does_not_blame_the_workbook(tmp_path, monkeypatch):
    (tmp_path / "python_calamine.py").write_text("raise ImportError('no library')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="no library"):
        uploaded(saved(tmp_path, files.xlsx(COLUMNS)[1]))


def with_checksums(**options):
    buffer = io.BytesIO()
    parquet.write_table(pa.table(COLUMNS), buffer, compression="none", write_page_checksum=True, **options)
    return buffer.getvalue()


def uncompressed(content):
    """So that a changed byte still unpacks."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", b"</sheetData>" + b" " * 2**16))
    return buffer.getvalue()


AS_BYTES = np.int64(1234600).tobytes()
CHECKED = {
    "parquet": (lambda: with_checksums(use_dictionary=False), AS_BYTES),
    "parquet's dictionary": (lambda: with_checksums(data_page_version="2.0"), b"yes"),
    "npz": (lambda: uncompressed(files.npz(X=MATRIX, y=np.arange(300) % 2)[1]), AS_BYTES),
    "gzip": (lambda: gzip.compress(files.csv(COLUMNS)[1], 0), b"1234600"),
    "xlsx": (lambda: uncompressed(files.xlsx(COLUMNS)[1]), b"1234600"),
}


@pytest.mark.parametrize("way", [uploaded, imported, offline])
@pytest.mark.parametrize("kind", CHECKED)
def test_a_failed_checksum_is_refused(tmp_path, kind, way):
    make, cell = CHECKED[kind]
    content = make()
    (tmp_path / "good").mkdir()
    assert way(saved(tmp_path / "good", content)).rows == 300
    with pytest.raises(InvalidInput, match=r"damaged.*(CRC|checksum)"):
        way(saved(tmp_path, content.replace(cell, b"7" + cell[1:], 1)))


def as_sparse(matrix):
    return files.saved("", lambda file: sparse.save_npz(file, matrix))[1]


TEXT, OBJECTS = "x,y\n1,é\n2,b\n", np.ones((2, 2), object)
LISTS = {"x": [1, 2], "nested": [[["a"]], [["b"], ["c"]]]}


@pytest.mark.parametrize(
    ("content", "advice", "followed", "options"),
    [
        (TEXT.encode("cp1252"), "`encoding`", None, {"encoding": "cp1252"}),
        (TEXT.encode("utf-16"), "`encoding`", None, {"encoding": "utf-16"}),
        (TEXT.encode() + b"\0", "remove the byte", TEXT.encode(), {}),
        (files.npy(OBJECTS)[1], r"astype\(float\)", files.npy(OBJECTS.astype(float))[1], {}),
        (
            files.npz(X=np.eye(2), y=OBJECTS[0])[1],
            r"astype\(str\)",
            files.npz(X=np.eye(2), y=OBJECTS[0].astype(str))[1],
            {},
        ),
        (files.npz(a=np.eye(2))[1], "X and y", files.npz(X=np.eye(2), y=np.arange(2))[1], {}),
        (as_sparse(sparse.eye(2).todia()), "tocsr", as_sparse(sparse.eye(2).todia().tocsr()), {}),
        (files.parquet(LISTS)[1], "Leave it out", files.parquet({"x": LISTS["x"]})[1], {}),
    ],
    ids=range(8),
)
def test_advice_helps(tmp_path, content, advice, followed, options):
    with pytest.raises(InvalidInput, match=advice):
        uploaded(saved(tmp_path, content))
    assert uploaded(saved(tmp_path, followed or content), **options).rows == 2


KILLED = """
import os, pathlib, sys
from riskmin.service.data.options import Limits
from riskmin.service.data.formats.files import unpacked
with unpacked(pathlib.Path(sys.argv[1]), Limits()):
    os.kill(os.getpid(), 9)
"""


def test_only_what_a_killed_process_unpacked_is_swept(tmp_path, monkeypatch):
    path, folder = saved(tmp_path, gzip.compress(b"rows")), tmp_path / "tmp"
    (folder / "riskmin-other").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    subprocess.run([sys.executable, "-c", KILLED, path], env=os.environ | {"TMPDIR": str(folder)})
    with unpacked(path, Limits()) as own:
        assert len(list(folder.rglob("unpacked"))) == 2
        sweep_temporary()
        assert list(folder.rglob("unpacked")) == [own]
    assert [each.name for each in folder.iterdir()] == ["riskmin-other"]


def test_an_api_without_a_worker_sweeps(tmp_path, monkeypatch):
    left = [tmp_path / "riskmin-work-a/lock", tmp_path / "data/scratch/a/shard"]
    for path in left:
        path.parent.mkdir(parents=True)
        path.touch()
        for each in (path, path.parent):
            os.utime(each, (0, 0))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    app = create_app(Settings(data_dir=tmp_path / "data"))

    async def serve():
        async with app.router.lifespan_context(app):
            wait_until(lambda: not any(path.parent.exists() for path in left), "the sweep")

    asyncio.run(serve())
