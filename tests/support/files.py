"""Uploads made in memory, each a pair of a file name and its content."""

import gzip
import io
import struct

import numpy as np
import scipy.sparse


def saved(name, save):
    buffer = io.BytesIO()
    save(buffer)
    return name, buffer.getvalue()


def npy(array):
    return saved("array.npy", lambda file: np.save(file, array))


def npz(**arrays):
    return saved("arrays.npz", lambda file: np.savez(file, **arrays))


def sparse_npz(array):
    return saved("sparse.npz", lambda file: scipy.sparse.save_npz(file, scipy.sparse.csr_array(array)))


def idx(array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 0x08, array.ndim, *array.shape)
    return f"idx{array.ndim}-ubyte", header + array.astype(np.uint8).tobytes()


def libsvm(features, labels):
    lines = [
        " ".join([str(label), *(f"{j + 1}:{row[j]}" for j in np.flatnonzero(row))])
        for row, label in zip(features, labels, strict=True)
    ]
    return "data.libsvm", "\n".join([*lines, ""]).encode()


def table(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "table.csv", "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def gzipped(file):
    name, content = file
    return f"{name}.gz", gzip.compress(content)
