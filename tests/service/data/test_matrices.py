import gzip
import io
import json
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from riskmin.service.data.datasets.dataset import load
from riskmin.service.data.matrices import take
from riskmin.service.data.options import Limits
from riskmin.service.errors import Conflict, InvalidInput, TooLarge, UserError
from tests.support.needs import needs


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def npy(array):
    return saved(np.save, np.asarray(array))


def idx(array, code):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def libsvm(values, labels):
    return saved(lambda file: dump_svmlight_file(values, labels, file, zero_based=True))


def csr_file(**changes):
    arrays = {"format": b"csr", "shape": [2, 3], "data": [1.0, 2.0], "indices": [0, 2], "indptr": [0, 1, 2]}
    return saved(np.savez, **arrays | changes)


def dense(dataset):
    return dataset.values.toarray() if sparse.issparse(dataset.values) else dataset.values


FORMATS = {
    "libsvm": lambda x, y: (libsvm(x, y), None),
    "npy": lambda x, y: (npy(x), npy(y)),
    "fortran npy": lambda x, y: (npy(np.asfortranarray(x)), npy(y[:, None])),
    "images": lambda x, y: (npy(x.reshape(len(x), 4, -1)), "label\n" + "\n".join(map(str, y))),
    "idx": lambda x, y: (gzip.compress(idx(x.astype(">f8"), 0x0E)), gzip.compress(idx(y.astype("u1"), 8))),
    "npz": lambda x, y: (saved(np.savez_compressed, X=x, y=y), None),
    "csr": lambda x, y: (saved(sparse.save_npz, sparse.csr_array(x)), "\n".join(map(str, y))),
    "csc": lambda x, y: (saved(sparse.save_npz, sparse.csc_matrix(x)), npy(y)),
    "coo": lambda x, y: (saved(sparse.save_npz, sparse.coo_array(x)), npy(y)),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("density", "unit", "dtype"), [(0.1, 1, np.uint8), (0.1, -0.5, np.float32), (0.9, 2**40 + 1, np.float64)]
)
def test_every_format_gives_the_same_stored_matrix(upload, name, density, unit, dtype):
    random = np.random.default_rng(0)
    values = random.integers(1, 256, (300, 20)) * (random.random((300, 20)) < density) * float(unit)
    labels = random.integers(0, 3, 300)
    dataset = upload(*FORMATS[name](values, labels))
    np.testing.assert_array_equal(dense(dataset), values)
    np.testing.assert_array_equal(dataset.labels, labels)
    assert dataset.values.dtype == dtype
    if density < 1 / 3:
        assert dataset.values.indices.dtype == np.int32
        assert dataset.values.nnz == np.count_nonzero(values)
    else:
        assert dataset.values.flags.c_contiguous


@pytest.mark.parametrize("rows", [slice(0, 1), slice(2, 7), slice(5, 99), slice(3, 3), slice(None)], ids=str)
def test_a_run_of_sparse_rows(rows):
    values = sparse.random_array((9, 6), density=0.3, format="csr", rng=0)
    np.testing.assert_array_equal(take(values, rows).toarray(), values.toarray()[rows])


def test_libsvm_dialects(upload):
    dataset = upload("# about\n-1 3:1 1:2\r\n\n+1 qid:7 1:2 # note\n1\n2.5\t0:-1e-2  2:0 \n")
    assert dense(dataset).tolist() == [[0, 2, 0, 1], [0, 2, 0, 0], [0, 0, 0, 0], [-0.01, 0, 0, 0]]
    assert dataset.labels.tolist() == [-1, 1, 1, 2.5]


def test_a_time_of_day_is_not_a_libsvm_pair(upload):
    assert upload("1\t12:30\ta\n2\t13:45\tb\n", filename="times.tsv").kind == "table"
    assert upload("1 2:1\n0 1:1\n", filename="misnamed.csv").kind == "matrix"


@pytest.mark.parametrize(
    "line",
    ["1 2:1 1:1 2:3", "1 2:x", "1 2:nan", "1 2:1e999", "1 -2:1", "1 2", "1 :1", "1 2:", "1 1:2:3", "1,2 1:1"],
)
def test_libsvm_fault_names_its_line(upload, line):
    with pytest.raises(InvalidInput, match="Line 3: "):
        upload(f"1 1:1\n\n{line}\n1 1:1\n")


def test_libsvm_counts_lines_across_blocks(upload):
    with pytest.raises(InvalidInput, match="Line 200001: "):
        upload("1 1:1 20:0.5\n" * 200_000 + "1 x\n")


def test_width_limit(upload):
    assert upload("1 30000000:1\n").width == 30_000_001
    for index in (2147483648, 10**40):
        with pytest.raises(TooLarge, match=rf"Line 1.*limit of {Limits().width}"):
            upload(f"1 {index}:1\n")
    with pytest.raises(TooLarge, match="limit is 3"):
        upload(npy(np.ones((2, 2, 2))), limits=Limits(width=3))


def test_zip_is_refused_by_its_unpacked_size(upload):
    with pytest.raises(TooLarge, match="limit of 10000 bytes"):
        upload(saved(np.savez_compressed, X=np.zeros((100, 100))), limits=Limits(unpacked_bytes=10_000))


def workbook(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.xml", "")


REFUSED = {
    "pickled": (npy(np.array([[{}]])), None),
    "but holds 32": (npy(np.ones((2, 2))).replace(b"(2, 2), }" + b" " * 10, b"(2, 20000000000), }"), None),
    "IDX header gives": (idx(np.ones((2, 2), "u1"), 8)[:-1], None),
    "Row 1, column 0": (npy([[1, 2], [np.inf, np.nan]]), None),
    "Row 1, column 2": (csr_file(data=[1, np.nan]), None),
    "real numbers": (npy([[1j]]), None),
    "send them as `labels`": (npy([1, 2]), None),
    "2 rows and needs one label": (npy(np.eye(2)), npy([1, 2, 3])),
    "labels: row 1": (npy(np.eye(2)), npy([1, np.nan])),
    "labels: Line 2": (npy(np.eye(2)), "a\nNA\n"),
    "own labels": ("1 1:1\n", "1\n"),
    '"features".*X and y': (saved(np.savez, features=np.eye(2)), None),
    r"indices\[1\] is 3": (csr_file(indices=[0, 3]), None),
    r"indices\[0\] is -1": (csr_file(indices=[-1, 2]), None),
    "must rise": (csr_file(indptr=[0, 2, 1]), None),
    "`indptr` must hold 3": (csr_file(indptr=[0, 2]), None),
    "Excel": (saved(workbook), None),
}


@pytest.mark.parametrize("said", REFUSED)
def test_refusals_name_the_cause(upload, said):
    with pytest.raises(InvalidInput, match=said):
        upload(*REFUSED[said])


def test_sparse_file_with_unsorted_and_repeated_entries(upload):
    file = csr_file(data=np.uint8([200, 1, 200]), indices=[2, 0, 2], indptr=[0, 3, 3])
    assert dense(upload(file)).tolist() == [[1, 0, 400], [0, 0, 0]]


def test_newer_stored_format_is_refused(upload, tmp_path):
    upload("1 1:1\n").save(tmp_path)
    manifest = tmp_path / "dataset.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(Conflict, match="format 99"):
        load(tmp_path)


SOUND_FILES = [
    b'Title\nx;"y";z\n1,5;"a";2\n\n2;b;NA\n',
    b"x,y\n1.5,a\n2,b\n",
    b"1 1:2 3:0.5\n-1 qid:1 2:1 # c\n",
    npy(np.eye(2)),
    idx(np.ones((2, 2, 2), "u1"), 8),
    saved(np.savez_compressed, X=np.eye(2), y=["a", "b"]),
    csr_file(),
]
BYTES = st.binary(max_size=2) | st.sampled_from([bytes([byte]) for byte in b'",;:\n 9-'])


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.sampled_from(SOUND_FILES), st.lists(st.tuples(st.integers(0, 1500), BYTES), min_size=1, max_size=4))
def test_damage_gives_a_sound_dataset_or_a_user_error(upload, file, edits):
    needs("time")
    damaged = bytearray(file)
    for position, replacement in edits:
        start = position % len(damaged)
        damaged[start : start + 1] = replacement
    try:
        dataset = upload(bytes(damaged))
    except UserError:
        return
    assert dataset.rows > 0
    assert dataset.width > 0
    if dataset.kind == "matrix":
        stored = sparse.csr_array(dataset.values)
        stored.check_format(full_check=True)
        assert np.isfinite(stored.data).all()
