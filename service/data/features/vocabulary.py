"""A column's n-grams, as a tree: each is a shorter one, its parent, and one more word."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from riskmin.service.data.cells import words
from riskmin.service.data.matrices import csr
from riskmin.service.data.options import TextOptions
from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import compiled
from riskmin.solvers.core import checks

_LONGEST_NGRAM = 5


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Features are the sorted words, and then the longer n-grams by parent and last word."""

    known: pa.Array
    lasts: np.ndarray  # by feature: its last word
    children: np.ndarray  # by feature: where the features start whose parent it is
    idf: np.ndarray  # by feature; empty for binary weighting

    @classmethod
    def learn(
        cls,
        text: words.Words,
        weights: np.ndarray,
        options: TextOptions,
        counts: np.ndarray | None = None,
    ) -> Self:
        """`counts` are the cases that each row stands for, if not one."""
        cases = np.ones(len(weights), np.int64) if counts is None else counts
        distinct, codes, starts = text
        order = pc.sort_indices(distinct).to_numpy()

        def frequent(ids: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
            """Which ids enough cases hold, and the ids numbered again among those."""
            threads.check()
            holders, weight = _frequencies(ids, starts, cases, weights, count)
            kept = holders >= options.min_count
            frequencies.append(weight[kept])
            return kept, np.append(np.where(kept, kept.cumsum() - 1, -1), -1).astype(np.int32)[ids]

        frequencies: list[np.ndarray] = []
        kept, singles = frequent(np.argsort(order).astype(np.int32)[codes], len(order))
        known = distinct.take(order[kept])
        # `ending` is the n-gram that ends at each word, numbered among those of its length.
        ending, first, parents, lasts = singles, 0, [np.zeros(0, np.int64)], [np.arange(len(known))]
        for _ in range(1, options.ngrams):
            before = np.r_[-1, ending].astype(np.int64)
            before[starts] = -1
            valid = (before[:-1] >= 0) & (singles >= 0)
            threads.check()
            keys, inverse = np.unique(before[:-1][valid] * len(known) + singles[valid], return_inverse=True)
            ending = np.full(len(singles), -1, np.int32)
            ending[valid] = inverse
            kept, ending = frequent(ending, len(keys))
            parent, last = np.divmod(keys[kept], max(len(known), 1))
            parents.append(first + parent)
            first += len(lasts[-1])
            lasts.append(last)
        width = first + len(lasts[-1])
        children = len(known) + np.r_[0, np.bincount(np.concatenate(parents), minlength=width).cumsum()]
        idf = np.log((1.0 + weights.sum()) / (1.0 + np.concatenate(frequencies))) + 1.0
        idf = idf if options.weighting == "tfidf" else np.zeros(0)
        return cls(known, np.concatenate(lasts).astype(np.int32), children.astype(np.int32), idf)

    @property
    def width(self) -> int:
        return len(self.lasts)

    def vectors(self, text: words.Words) -> csr_array:
        """One row of unit length for each text; all zeros if it has no known word."""
        distinct, codes, starts = text
        codes, longest = words.find(self.known, distinct)[codes], self._longest()
        by_thread = threads.each(
            lambda rows: _vectors(
                codes, starts[rows.start : rows.stop + 1], self.lasts, self.children, self.idf, longest
            ),
            threads.split(len(starts) - 1, 100 * len(codes)),
        )
        data, indices, counts = map(np.concatenate, zip(*by_thread, strict=True))
        return csr(data, indices, np.r_[0, counts.cumsum()], self.width)

    def _longest(self) -> int:
        length, end = 1, len(self.known)
        while end < self.width and length <= _LONGEST_NGRAM:
            length, end = length + 1, self.children[end]
        return length

    def names(self, features: np.ndarray) -> pa.Array:
        names = self.known.take(self.lasts[features])
        while (longer := features >= len(self.known)).any():
            features = np.where(longer, np.searchsorted(self.children, features, side="right") - 1, 0)
            earlier = self.known.take(pa.array(self.lasts[features], mask=~longer))
            names = pc.binary_join_element_wise(
                earlier, names, pa.scalar(" ", names.type), null_handling="skip"
            )
        return names

    def stored(self) -> dict[str, Any]:
        words = pa.table({"word": self.known})
        return {"words": words, "lasts": self.lasts, "children": self.children, "idf": self.idf}

    @classmethod
    def from_stored(cls, files: dict[str, Any]) -> Self:
        return cls(files["words"]["word"].combine_chunks(), files["lasts"], files["children"], files["idf"])

    def check(self) -> None:
        known, width = len(self.known), self.width
        checks.indices("lasts", self.lasts, (None,), known)
        checks.indices("children", self.children, (width + 1,), width + 1, start=known)
        checks.offsets("children", self.children - known, width, width - known)
        checks.numbers("idf", self.idf, (width if self.idf.size else 0,), 1e-100, 1e100)
        checks.require(self._longest() <= _LONGEST_NGRAM, "the n-grams are too long")


@compiled
def _frequencies(
    ids: np.ndarray, starts: np.ndarray, cases: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each id, the cases and the weight of the rows that hold it. -1 is no id."""
    holders, weight, last_row = np.zeros(count, np.int64), np.zeros(count), np.full(count, -1, np.int32)
    for row in range(len(weights)):
        for each in ids[starts[row] : starts[row + 1]]:
            if each >= 0 and last_row[each] != row:
                last_row[each] = row
                holders[each] += cases[row]
                weight[each] += weights[row]
    return holders, weight


def _vectors(
    codes: np.ndarray,
    starts: np.ndarray,
    lasts: np.ndarray,
    children: np.ndarray,
    idf: np.ndarray,
    longest: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values and features of some rows, and how many each has."""
    found = _ngrams(codes, starts, lasts, children, longest)
    found.sort()
    return _weigh(found, len(starts) - 1, idf)


@compiled
def _ngrams(
    codes: np.ndarray, starts: np.ndarray, lasts: np.ndarray, children: np.ndarray, longest: int
) -> np.ndarray:
    """Every known n-gram, as its row times 2^32 plus its feature."""
    found, count = np.empty((starts[-1] - starts[0]) * longest, np.int64), 0
    for row in range(len(starts) - 1):
        for position in range(starts[row], starts[row + 1]):
            feature, following = int(codes[position]), position + 1
            while feature >= 0:
                found[count] = row << 32 | feature
                count += 1
                if following == starts[row + 1] or following - position == longest:
                    break
                low, end = children[feature], children[feature + 1]
                low += np.searchsorted(lasts[low:end], codes[following])
                feature = low if low < end and lasts[low] == codes[following] else -1
                following += 1
    return found[:count]


@compiled
def _weigh(found: np.ndarray, rows: int, idf: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    data, features, counts = np.empty(len(found)), np.empty(len(found), np.int32), np.zeros(rows, np.int64)
    size = 0
    for index, each in enumerate(found):
        if index == 0 or each != found[index - 1]:
            data[size], features[size] = 0.0, each & 0xFFFFFFFF
            counts[each >> 32] += 1
            size += 1
        data[size - 1] = data[size - 1] + idf[each & 0xFFFFFFFF] if len(idf) else 1.0
    start = np.int64(0)
    for count in counts:
        row, square = data[start : start + count], 0.0
        for value in row:
            square += value * value
        for index in range(count):
            row[index] /= np.sqrt(square)
        start += count
    return data[:size], features[:size], counts
