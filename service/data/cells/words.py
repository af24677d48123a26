"""Cutting text into words, in any script and without regard to letter case."""

import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import buffers, from_buffers, matches
from riskmin.service.data.cells.levels import composed
from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import compiled

LETTER = r"[\pL\pM\pN_]"
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WHOLE_WORD = r"[\p{Han}\x{AC00}-\x{D7A3}]"  # a Chinese character or a Korean syllable
_OTHER, _SPACED, _UNSPACED = range(3)
_STANDS_ALONE = 4  # added to one of the kinds above
# Only the start of a longer text or word is cut into n-grams of characters, which take far more room than it.
MOST_CUT_WORDS, _MOST_CUT_CHARACTERS = 5000, 50


class Words(NamedTuple):
    distinct: pa.Array
    codes: np.ndarray  # every word of every row, as its position in `distinct`
    starts: np.ndarray  # of each row's, in `codes`

    def of_rows(self, rows: np.ndarray, most: int = 2**62) -> "Words":
        """With the first `most` words of each."""
        return Words(self.distinct, *_of_rows(self.codes, self.starts, rows.astype(np.int64), most))


@compiled
def _of_rows(
    codes: np.ndarray, starts: np.ndarray, rows: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    ends = np.zeros(len(rows) + 1, np.int64)
    for at, row in enumerate(rows):
        ends[at + 1] = ends[at] + min(starts[row + 1] - starts[row], most)
    taken = np.empty(ends[-1], np.int32)
    for at, row in enumerate(rows):
        for index in range(ends[at + 1] - ends[at]):
            taken[ends[at] + index] = codes[starts[row] + index]
    return taken, ends


def split(text: pa.Array, folds: bool = True) -> Words:
    """A word is two or more letters, digits or underscores. In a script without spaces, any two in a row.

    A Chinese character or Korean syllable that stands alone is a word too. Unless it `folds`, the text is
    only lowered and composed, and no word has one character.
    """
    text = text.cast(pa.large_string()).fill_null("")
    foreign = pc.invert(pc.string_is_ascii(text))
    lowered = pc.ascii_lower(text)
    if foreign.true_count:
        lowered = pc.replace_with_mask(lowered, foreign, _normalised(text.filter(foreign), folds))
    threads.check()
    letters, ends, starts = _split(*buffers(lowered), _kinds(folds))
    threads.check()
    encoded = from_buffers(letters, ends).dictionary_encode()
    distinct, codes = encoded.dictionary, encoded.indices.to_numpy(zero_copy_only=False, writable=True)
    if foreign.true_count and folds:
        folded = _folded(distinct).dictionary_encode()
        distinct, codes = folded.dictionary, folded.indices.to_numpy()[codes]
    return Words(distinct, codes, starts)


def _normalised(text: pa.Array, folds: bool) -> pa.Array:
    if not folds:
        return pc.utf8_normalize(pc.utf8_lower(text), "NFC")
    # NFKC makes full-width and half-width letters the usual ones. It would also join a ™ to its word.
    return pc.utf8_lower(pc.utf8_normalize(pc.replace_substring_regex(text, r"\p{So}", " "), "NFKC"))


def _folded(words: pa.Array) -> pa.Array:
    """Lowering leaves apart some words that have the same capitals, such as straße and strasse."""
    cased = pc.and_not(pc.utf8_is_lower(words), pc.string_is_ascii(words))
    folded = [composed(word.upper().casefold()) for word in words.filter(cased).to_pylist()]
    return pc.replace_with_mask(words, cased, pa.array(folded, words.type))


@functools.cache
def _kinds(folds: bool) -> np.ndarray:
    """By code point. The later planes have no letters."""
    points = np.r_[1:0xD800, 0xE000:0x40000].astype("<u4")
    characters = pc.split_pattern(pa.array(["\0".join(points.tobytes().decode("utf-32-le"))]), "\0").flatten()
    kinds = np.zeros(0x110000, np.uint8)
    kinds[points] = matches(characters, LETTER) * (_SPACED + matches(characters, UNSPACED))
    if folds:
        kinds[points[matches(characters, _WHOLE_WORD) & matches(characters, LETTER)]] += _STANDS_ALONE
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
        began_alone = False  # whether the run's first character can be a word by itself
        while position <= stop:
            kind, width, alone = _OTHER, 1, False
            if position < stop:
                point = int(data[position])
                if point >= 0x80:
                    width = 2 + (point >= 0xE0) + (point >= 0xF0)
                    point &= 0x7F >> width
                    for index in range(1, width):
                        point = point << 6 | data[position + index] & 0x3F
                kind, alone = kinds[point] % _STANDS_ALONE, kinds[point] >= _STANDS_ALONE
            begin = end = 0
            if kind != run:
                if (run == _SPACED and length > 1) or (length == 1 and began_alone):
                    begin, end = first, position
                run, first, length, began_alone = kind, position, 0, alone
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


def characters(text: Words, shortest: int, longest: int) -> Words:
    """In place of each word, its runs of so many characters. A space before and after it marks its ends."""
    distinct, codes, starts = text.of_rows(np.arange(len(text.starts) - 1), MOST_CUT_WORDS)
    is_used = np.bincount(codes, minlength=len(distinct)) > 0
    letters, ends, by_word = _cut(*buffers(distinct), is_used, shortest, longest)
    threads.check()
    runs = from_buffers(letters, ends).dictionary_encode()
    threads.check()
    cut = Words(runs.dictionary, runs.indices.to_numpy(zero_copy_only=False, writable=True), by_word)
    distinct, codes, by_word = cut.of_rows(codes)
    return Words(distinct, codes, by_word[starts])


@compiled
def _cut(
    data: np.ndarray, offsets: np.ndarray, is_used: np.ndarray, shortest: int, longest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_split` gives, with a row for each word. One that is too short is a run all the same."""
    word, bounds = (
        np.empty(4 * _MOST_CUT_CHARACTERS + 2, np.uint8),
        np.zeros(_MOST_CUT_CHARACTERS + 3, np.int64),
    )
    size, lengths = (np.minimum(np.diff(offsets) + 2, len(word)) * is_used).sum(), longest - shortest + 1
    letters, ends = np.empty(size * lengths * longest, np.uint8), np.zeros(size * lengths + 1, np.int64)
    starts, count = np.zeros(len(offsets), np.int64), 0
    for row in range(len(is_used)):
        if is_used[row]:
            word[0], length, end = ord(" "), 1, 1
            for position in range(offsets[row], offsets[row + 1] + 1):
                byte = data[position] if position < offsets[row + 1] else ord(" ")
                if byte & 0xC0 != 0x80:  # a character begins
                    if length > _MOST_CUT_CHARACTERS + (byte == ord(" ")):
                        break
                    bounds[length], length = end, length + 1
                word[end], end = byte, end + 1
            bounds[length] = end
            for run in range(min(shortest, length), min(longest, length) + 1):
                for first in range(length - run + 1):
                    ends[count + 1] = ends[count] + bounds[first + run] - bounds[first]
                    for index in range(ends[count + 1] - ends[count]):
                        letters[ends[count] + index] = word[bounds[first] + index]
                    count += 1
        starts[row + 1] = count
    return letters[: ends[count]], ends[: count + 1], starts


def find(known: pa.Array, words: pa.Array) -> np.ndarray:
    """Each word's position in a sorted array, or -1. Unlike a hash table, this needs no setting up."""
    # pyarrow's `search_sorted` takes longer to call than this takes to look up one text.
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
