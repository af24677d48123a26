"""Damaged files for each parser: `python -m tests.support.fuzz csv 600` tries them for 600 seconds."""

import faulthandler
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

import numpy as np

from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.again import read_again
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.datasets.dataset import load
from riskmin.service.data.datasets.empty_rows import with_empty_rows
from riskmin.service.data.datasets.listing import page_of_rows
from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.data.options import Limits, ReadOptions, TextOptions
from riskmin.service.errors import UserError
from tests.support import files, fuzz_bundles

COLUMNS = {
    "size": [1.5, None, -2e3, 7.25],
    "count": [1, 20, 300, 4],
    "day": ["2024-01-05", "13/02/2024", "5 Mar 2024 10:30", None],
    "note": ["the cat sat down", "猫が座った", 'a "dog", it ran', "naïve café au lait"],
    "flag": [True, False, True, None],
    "price": ["$1,200.50", "($35)", None, "$ -"],
    "rate": ["12,5 %", "3%", "0", None],
    "place": [[0.5, 1], None, [2, 3], [4, None]],
}
ARFF = rb"""% A note
@relation r
@attribute size real
@attribute 'a kind' {red, 'b c'}
@attribute note string
@attribute day date "dd/MM/yyyy HH:mm"
@data
1.5,red,'it\'s here',"13/02/2024 10:30"
?,'b c',x,?
{0 2, 1 'b c'}
"""
X = np.arange(24).reshape(4, 6) % 5
SEEDS = {
    "csv": [
        files.csv(COLUMNS),
        files.csv(COLUMNS, ";", ","),
        ("", b"Title\n\n1,2.5\n3,4.5\n5,6\n"),
        ("", b'"size" "note"\n"r1" 1.5 "say \\"hi\\""\n"r2" NA "a, b"\n'),
        ("", b"size  city      n\n----  --------  -\n 1.5  New York  1\n      Rome      2\n"),
        ("", b'spam\t"win a prize now\nham\tsee you at six"\n\t\nham\tok\n'),
        ("", b',y,size\n0,a,1\n1, "b, c",2\n,y,size\n,,\n0,a,3\nTotal,,6\n'),
    ],
    "jsonl": [
        files.jsonl(COLUMNS),
        ("", b'{"a": {"b": 1, "c": [1, 2]}}\n{"a": {"b": "x"}, "d": NaN}\n'),
        ("", b'# note\n{"size": 1}\n{}\n{"size": 2}\n'),
    ],
    "json": [files.json_array(COLUMNS), files.json_array({"a": [{"b": "}"}, {}], "c": [1, 2]}, indent=1)],
    "arff": [("", ARFF)],
    "libsvm": [files.libsvm(X, [1, -1, 1, 1]), ("", b"1 qid:3 2:1e3 1:.5 # note\n-1\n")],
    "arrays": [files.npy(X), files.npy(X / 3), files.idx(X), files.npz(X=X, y=X[:, 0]), files.sparse_npz(X)],
    "parquet": [files.parquet(COLUMNS)],
    "xlsx": [
        files.xlsx(COLUMNS | {"place": list(map(str, COLUMNS["place"]))}),
        files.workbook(
            [["Note"]], [["Title"], ["a", "b"], ["x", 1], [None, "2,5"]], merged=["A1:B1", "A3:A4"]
        ),
    ],
}
PIECES = [bytes([code]) for code in b"\n\r\0 \t,;.:\"\\/-+eE0{}[]()$%'#\xff"] + [
    *(b"1e999", b"nan", b"9" * 25, b"2147483648", b"null", b"true", b"31/12/99", b"\n\n", b'""', b"\\ud800"),
    *(word.encode() for word in ("\ufeff", "\u0301", "İ", "漢", "\u2028", "\U0001f600")),
]
OPTIONS = [
    *[{}] * 12,
    *({"header": False}, {"skip_rows": 1}, {"decimal": ","}, {"delimiter": "."}, {"encoding": "utf-16"}),
    *({"types": {"size": kind}} for kind in ("text", "date", "boolean", "category", "vector")),
    *({"date_order": "mdy"}, {"missing_values": ["1", "x"]}, {"column_names": list("abcde")}),
]
LIMITS = Limits(unpacked_bytes=2**26, width=10**6)


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 4, 10])):
        start = chance.randrange(len(content) + 1)
        piece = chance.choice(
            [chance.choice(PIECES), chance.randbytes(1), content[chance.randrange(start + 1) :][:20], b""]
        )
        content[start : start + chance.choice([0, len(piece), len(piece), 3])] = piece
    return bytes(content)


def try_one(parser, seed):
    """Whether the file gave a dataset. Anything but that or a user's error is raised."""
    chance = random.Random(seed)
    if parser == "bundle":
        return fuzz_bundles.try_one(chance, damaged)
    content = chance.choice(SEEDS[parser])[1]
    if content.startswith(b"PK") and chance.random() < 0.8:  # or the checksum would stop nearly all
        content = files.with_one_member(
            content, lambda names: chance.choice(names), lambda own: damaged(own, chance)
        )
    else:
        content = damaged(content, chance)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "file").write_bytes(content)
        try:
            read(Files.uploaded(folder / "file", "", ReadOptions(**chance.choice(OPTIONS)), LIMITS)).save(
                folder / "stored"
            )
            dataset = load(folder / "stored")
            Preprocessor.learn(dataset, Roles(), None, Preparation(text=TextOptions(2))).encode(
                with_empty_rows(dataset)[0] if dataset.kind == "table" else dataset
            )
            page_of_rows(dataset, 0, 10)
            if dataset.kind == "table":
                read_again(dataset, ReadOptions(missing_values=["4"]), LIMITS)
        except UserError:
            return False
    return True


if __name__ == "__main__":
    parser, deadline, tried, accepted, failed = sys.argv[1], time.monotonic() + float(sys.argv[2]), 0, 0, 0
    while time.monotonic() < deadline:
        faulthandler.dump_traceback_later(120, exit=True)
        try:
            accepted += try_one(parser, tried)
        except Exception as error:
            failed += 1
            place = traceback.extract_tb(error.__traceback__)[-1]
            print(f"seed {tried}: {Path(place.filename).name}:{place.lineno}: {error!r}"[:200], flush=True)
        tried += 1
    print(f"{parser}: {tried} files, {accepted} read, {failed} failures")
    sys.exit(bool(failed))
