"""A file that is no table is told what it is."""

import io
import sqlite3
import struct
import tarfile
import wave
import zlib

import pyarrow as pa
import pytest
import scipy.io

from riskmin.service.errors import InvalidInput
from tests.service.data.test_rows import codes, content
from tests.support import files


def png():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(b"\0\0"),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def sound(file):
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(20))


def archive(file):
    with tarfile.open(fileobj=file, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("table.csv"), io.BytesIO())


def database(file):
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (x)")
    file.write(connection.serialize())
    connection.close()


def arrow_stream(file):
    pa.ipc.new_stream(file, pa.schema({"x": pa.int8()})).close()


@pytest.mark.parametrize(
    ("file", "said"),
    [
        (png(), "an image"),
        (files.gzipped(("", png()))[1], "an image"),
        (b"\xff\xd8\xff\xe0\x00\x10JFIF\x00", "an image"),
        (b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n%%EOF\n", "a PDF"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "a PDF"),
        (b"\n<!DOCTYPE html>\n<html><body>Sign in, please</body></html>\n", "an HTML page"),
        (files.saved("", sound)[1], "sound"),
        (files.saved("", archive)[1], "a tar archive"),
        (files.saved("", database)[1], "an SQLite database"),
        (files.saved("", arrow_stream)[1], "an Arrow file"),
        (files.saved("", lambda file: scipy.io.savemat(file, {"x": [1]}))[1], "a MATLAB file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_named(upload, file, said):
    with pytest.raises(InvalidInput, match=f"The file is {said}") as refusal:
        upload(file)
    assert refusal.value.code == "unsupported_format" and "encoding" not in refusal.value.message


@pytest.mark.parametrize("name", ["BMI", "ID3", "ORC", "RIFF", "MM", "<html_size>"])
def test_a_name_is_no_signature(upload, name):
    assert content(upload(f"{name},y\n1.5,a\n"))[name] == [1.5]


@pytest.mark.parametrize("above", ["# exported, by Ann\n", "// one\n\n// two\n"])
def test_json_lines_under_a_comment(upload, above):
    table = upload(above + '{"x": 1.5, "y": "a"}\n{"x": 2.5, "y": "b"}\n')
    assert (content(table), codes(table)) == ({"x": [1.5, 2.5], "y": ["a", "b"]}, ["title_skipped"])


def test_json_lines_under_other_text_are_not_taken_for_csv(upload):
    file = 'Our export\n{"x": 1.5, "y": "a"}\n{"x": 2.5, "y": "b"}\n'
    assert content(upload(file)) == content(upload(file, skip_rows=1)) == {"x": [1.5, 2.5], "y": ["a", "b"]}
