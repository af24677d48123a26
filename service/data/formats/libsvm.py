"""LIBSVM text: a label, then index:value pairs. Index j is column j, so that all files agree on it."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.formats.pieces import RawMatrix
from riskmin.service.data.formats.source import Source
from riskmin.service.data.matrices import csr, row_of_entry
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.solvers.compute import threads

_BLOCK_BYTES = 2**20  # tokens take many times the memory of their text
_COMMENT = re.compile(rb"#[^\n]*")
_QUERY = re.compile(rb"[ \t]qid:[0-9]+(?!\S)")
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_PAIR = rb"\s+(qid|-?\d+):[-+.\w]*"
_NO_DATE = rb"(?!\S*\d-\d)"  # which a time such as 10:30 may follow
_LINE_START = re.compile(_NO_DATE + rb"[-+.,\w]+" + _PAIR + rb"(\s|$)")
_WHOLE_LINE = re.compile(_NO_DATE + rb"[-+.\d]+(" + _PAIR + rb")+")


class _Block(NamedTuple):
    labels: np.ndarray
    counts: np.ndarray  # entries in each row
    indices: np.ndarray
    data: np.ndarray
    lines: np.ndarray


def recognises(source: Source) -> bool:
    """The file's name settles only what the content leaves open."""
    # "1 12:30" may begin a table's row too, so a file named as a table must match to the line's end.
    looks_right = _WHOLE_LINE.fullmatch if source.suffix in ("csv", "tsv") else _LINE_START.match
    for line in islice(source.text.lines(), 1000):
        content = line.partition(b"#")[0].strip()
        if len(content.split(maxsplit=1)) > 1:  # a label alone could be either
            if looks_right(content):
                return True
            break
        if content and not re.match(_NUMBER.encode(), content):  # a table's header, or its first row
            break
    return source.suffix in ("libsvm", "svm", "svmlight")


def pieces(source: Source) -> Iterator[RawMatrix]:
    waiting, parsed, passed = source.text.blocks(min(source.piece_bytes, _BLOCK_BYTES)), list[_Block](), 0
    size, start, done = len(source.text.data), 0, 0
    at_once = max(1, min(4 * threads.count(), source.piece_bytes // _BLOCK_BYTES))
    while some := list(islice(waiting, at_once)):
        parsed += threads.each(lambda block: _parse(*block, source.limits), some)
        done += sum(len(block) for block, _ in some)
        if done - start >= source.piece_bytes // 2 or done == size:
            labels, counts, indices, data, lines = map(np.concatenate, zip(*parsed, strict=True))
            parsed, start = [], done
            if len(labels):
                values = csr(data, indices, np.r_[0, counts.cumsum()], int(indices.max(initial=0)) + 1)
                yield RawMatrix(values, labels, done / size, passed, lines=lines)
                passed += len(labels)
    if not passed:
        raise InvalidInput("no_rows", "The file has no rows.")


def _parse(block: bytes, first_line: int, limits: Limits) -> _Block:
    if b"#" in block:
        block = _COMMENT.sub(b"", block)
    if b"q" in block:
        block = _QUERY.sub(b"", block)
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([block], pa.large_string()), "\n").flatten())
    filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
    tokens = pc.ascii_split_whitespace(lines.take(filled))
    starts = tokens.offsets.to_numpy()
    indptr = starts - np.arange(len(starts))
    is_pair = np.ones(starts[-1], bool)
    is_pair[starts[:-1]] = False
    label_text, pairs = tokens.flatten().filter(~is_pair), tokens.flatten().filter(is_pair)

    def bad_label(row: int) -> InvalidInput:
        problem = f"the label {show(label_text[row].as_py())} is not one finite number"
        return InvalidInput("bad_line", f"Line {first_line + filled[row]}: {problem}.")

    def entry_at(entry: int) -> str:
        return f"Line {first_line + filled[row_of_entry(indptr, entry)]}: {show(pairs[entry].as_py())}"

    def bad_pair(entry: int) -> InvalidInput:
        return InvalidInput(
            "bad_line",
            f"{entry_at(entry)} is not index:value, with an index of 0 or more and a finite value.",
        )

    labels = _finite(label_text, bad_label)
    halves = pc.split_pattern(pairs, ":")
    _require(np.diff(halves.offsets.to_numpy()) == 2, bad_pair)
    _require(pc.ascii_is_decimal(halves.flatten()).to_numpy(zero_copy_only=False)[::2], bad_pair)
    numbers = _finite(halves.flatten(), lambda half: bad_pair(half // 2))
    indices, data = numbers[::2], numbers[1::2].copy()  # unlike an integer, a float index cannot overflow
    too_high = np.flatnonzero(indices >= limits.max_width)
    if len(too_high):
        raise TooLarge(
            "too_wide", f"{entry_at(too_high[0])} has an index past the limit of {limits.max_width} features."
        )

    counts, indices = np.diff(indptr), indices.astype(np.int32)
    places = np.repeat(np.arange(len(counts), dtype=np.int64) << 32, counts) + indices
    if not (places[1:] > places[:-1]).all():
        order = np.argsort(places, kind="stable")
        repeats = order[1:][np.diff(places[order]) == 0]
        if len(repeats):
            raise InvalidInput("bad_line", f"{entry_at(repeats[0])} repeats the index {indices[repeats[0]]}.")
        indices, data = indices[order], data[order]
    return _Block(labels, counts, indices, data, first_line + filled)


def _finite(text: pa.Array, refusal: Callable[[int], InvalidInput]) -> np.ndarray:
    try:
        values = text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        raise refusal(int(matches(text, _NUMBER).argmin())) from None
    _require(np.isfinite(values), refusal)
    return values


def _require(sound: np.ndarray, refusal: Callable[[int], InvalidInput]) -> None:
    if not sound.all():
        raise refusal(int(sound.argmin()))
