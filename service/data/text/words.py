"""Cutting text into lower-cased words, in any script."""

import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data.cells import matches
from solvers.compute.jit import compiled

LETTER = r"[\pL\pM\pN_]"
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_OTHER, _SPACED, _UNSPACED = range(3)


class Words(NamedTuple):
    distinct: pa.Array
    codes: np.ndarray  # every word of every row, as its position in `distinct`
    starts: np.ndarray  # of each row's, in `codes`


def split(text: pa.Array) -> Words:
    """A word is two or more letters, digits or underscores. In a script without spaces, any two in a row."""
    text = pc.utf8_lower(text.cast(pa.large_string()).fill_null(""))
    plain = pc.string_is_ascii(text)
    if not pc.all(plain, min_count=0).as_py():
        text = pc.replace_with_mask(
            text, pc.invert(plain), pc.utf8_normalize(text.filter(pc.invert(plain)), "NFC")
        )
    letters, ends, starts = _split(*buffers(text), _kinds())
    words = pa.LargeStringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(letters))
    encoded = words.dictionary_encode()
    return Words(encoded.dictionary, encoded.indices.to_numpy(zero_copy_only=False, writable=True), starts)


def buffers(text: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """Its UTF-8 bytes, and where each string starts. Both are read-only."""
    _, offsets, data = text.buffers()
    arrays = (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets, np.int64)[text.offset :][: len(text) + 1],
    )
    for array in arrays:
        array.flags.writeable = False
    return arrays


@functools.cache
def _kinds() -> np.ndarray:
    """By code point. The later planes have no letters."""
    points = np.r_[1:0xD800, 0xE000:0x40000].astype("<u4")
    characters = pc.split_pattern(pa.array(["\0".join(points.tobytes().decode("utf-32-le"))]), "\0").flatten()
    kinds = np.zeros(0x110000, np.uint8)
    kinds[points] = matches(characters, LETTER) * (_SPACED + matches(characters, UNSPACED))
    return kinds


@compiled
def _split(
    data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The words' bytes, where each word ends (after a 0), and where each row's words start."""
    size = offsets[-1] - offsets[0]
    letters, ends = np.empty(2 * size, np.uint8), np.zeros(size // 2 + 2, np.int64)
    starts, count = np.zeros(len(offsets), np.int64), 0
    for row in range(len(offsets) - 1):
        position, stop = offsets[row], offsets[row + 1]
        run, first, length, previous = _OTHER, position, 0, position
        while position <= stop:
            kind, width = _OTHER, 1
            if position < stop:
                point = int(data[position])
                if point >= 0x80:
                    width = 2 + (point >= 0xE0) + (point >= 0xF0)
                    point &= 0x7F >> width
                    for index in range(1, width):
                        point = point << 6 | data[position + index] & 0x3F
                kind = kinds[point]
            begin = end = 0
            if kind != run:
                if run == _SPACED and length > 1:
                    begin, end = first, position
                run, first, length = kind, position, 0
            elif kind == _UNSPACED:
                begin, end = previous, position + width
            if end:
                for index in range(end - begin):
                    letters[ends[count] + index] = data[begin + index]
                ends[count + 1] = ends[count] + end - begin
                count += 1
            previous, position, length = position, position + width, length + 1
        starts[row + 1] = count
    return letters[: ends[count]], ends[: count + 1], starts


def find(known: pa.Array, words: pa.Array) -> np.ndarray:
    """Each word's position in a sorted array, or -1. Unlike a hash table, this needs no setting up."""
    return _find(*buffers(known), *buffers(words))


@compiled
def _find(known: np.ndarray, known_offsets: np.ndarray, data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    found = np.full(len(offsets) - 1, -1, np.int32)
    for word in range(len(found)):
        start, length = offsets[word], offsets[word + 1] - offsets[word]
        low, high = 0, len(known_offsets) - 1
        while low < high:
            middle = (low + high) // 2
            other = known_offsets[middle]
            order = length - (known_offsets[middle + 1] - other)
            for index in range(length - max(order, 0)):
                if data[start + index] != known[other + index]:
                    order = np.int64(data[start + index]) - known[other + index]
                    break
            if order == 0:
                found[word] = middle
                break
            low, high = (middle + 1, high) if order > 0 else (low, middle)
    return found
