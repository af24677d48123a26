"""Uploads made in memory, each a pair of a file name and its content."""

import gzip
import io
import json
import struct
import zipfile
from csv import writer

import numpy as np
import openpyxl
import pyarrow.parquet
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


def csv(columns, delimiter=",", decimal=".", above="", line_end="\n"):
    def spelled(cell):
        return str(cell).replace(".", decimal) if isinstance(cell, float) else cell

    text = io.StringIO()
    rows = [columns, *(map(spelled, row) for row in zip(*columns.values(), strict=True))]
    writer(text, delimiter=delimiter, lineterminator=line_end).writerows(rows)
    return "table.csv", (above + text.getvalue()).encode()


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def jsonl(columns):
    return "table.jsonl", "".join(json.dumps(row) + "\n" for row in records(columns)).encode()


def json_array(columns, indent=None):
    return "table.json", json.dumps(records(columns), indent=indent).encode()


def parquet(columns):
    return saved("table.parquet", lambda file: pyarrow.parquet.write_table(pyarrow.table(columns), file))


def xlsx(columns, above=(), cells=None, sheets=()):
    book = openpyxl.Workbook()
    for row in [*above, list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    for place, value in (cells or {}).items():
        book.active[place] = value
    for name, rows in sheets:
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved("book.xlsx", book.save)


def workbook(*sheets, merged=()):
    """Each sheet is a list of rows. `merged` are areas of the last, such as A1:B2."""
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Page {number}")
        for row in rows:
            sheet.append(row)
    for area in merged:
        sheet.merge_cells(area)
    book.remove(book.active)
    return saved("book.xlsx", book.save)


def with_one_member(content, choose, change):
    """A zip file, with one of its members changed."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        chosen = choose(old.namelist())
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == chosen else old.read(name))
    return buffer.getvalue()
