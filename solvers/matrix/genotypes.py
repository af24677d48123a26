"""Genotypes at two bits an entry: people by variants, packed as in a PLINK .bed file."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from riskmin.solvers.compute import threads

# What the codes 0 to 3 stand for: copies of the first allele. Code 1 is a missing call.
COUNTS = np.array([2.0, np.nan, 1.0, 0.0])
_CHUNK_BYTES = 2**24  # a thread's work between two checks for a cancelled job
_UNPACKED_ENTRIES = 2**18  # at a time


@dataclass(frozen=True, eq=False)
class Genotypes:
    """It acts like an array of floats. Filling, scaling and choosing rows leave the bytes as they are."""

    dtype: ClassVar[np.dtype] = np.dtype(np.float64)

    packed: np.ndarray  # variants x bytes. A byte has four people's codes, the first in its lowest bits
    meanings: np.ndarray  # variants x 4: the number that each code stands for
    people: int  # in `packed`
    chosen: np.ndarray | None = None  # the people who are its rows, if not all

    @classmethod
    def of_counts(cls, packed: np.ndarray, people: int) -> "Genotypes":
        """With NaN for a missing call."""
        return cls(packed, np.broadcast_to(COUNTS, (len(packed), 4)), people)

    @property
    def shape(self) -> tuple[int, int]:
        return self.people if self.chosen is None else len(self.chosen), len(self.packed)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __getitem__(self, rows: np.ndarray | slice) -> "Genotypes":
        return replace(self, chosen=self._rows[rows])

    @property
    def _rows(self) -> np.ndarray:
        return np.arange(self.people) if self.chosen is None else self.chosen

    def keep_columns(self, columns: np.ndarray) -> "Genotypes":
        return replace(self, packed=self.packed[columns], meanings=self.meanings[columns])

    def meaning(self, meanings: np.ndarray) -> "Genotypes":
        """The same codes, for other numbers: four for each variant, or four for all."""
        return replace(self, meanings=np.broadcast_to(meanings, self.meanings.shape))

    def filled(self, fill: np.ndarray) -> "Genotypes":
        """With each variant's own number in place of NaN."""
        return self.meaning(np.where(np.isnan(self.meanings), fill[:, None], self.meanings))

    def means(self) -> np.ndarray:
        """Of each variant's calls, or 0 if it has none."""
        ones = np.ones((self.shape[0], 1))
        totals = self.meaning(np.nan_to_num(COUNTS)).rmatvec(ones)
        calls = self.meaning(np.isfinite(COUNTS).astype(np.float64)).rmatvec(ones)
        return (totals / np.maximum(calls, 1.0))[:, 0]

    def toarray(self) -> np.ndarray:
        return self.transposed().T

    def transposed(self) -> np.ndarray:
        """Unpacked, as variants x rows."""
        from riskmin.solvers.matrix import packed_kernels

        rows, values = self._rows.astype(np.int64), np.empty(self.shape[::-1])

        def unpack(chunk: slice) -> None:
            packed_kernels.unpack(self._bytes[chunk], self._meanings_of(chunk), rows, values[chunk])

        threads.each(unpack, threads.chunks(len(values), 1 + _UNPACKED_ENTRIES // (len(rows) + 1)))
        return values

    def __matmul__(self, coef: np.ndarray) -> np.ndarray:
        return self.times(coef)

    def times(self, coef: np.ndarray, squared: bool = False) -> np.ndarray:
        """X @ coef, or (X ** 2) @ coef, for coef of variants x scores. It skips the variants of weight 0."""
        from riskmin.solvers.matrix import packed_kernels

        used = np.flatnonzero(coef.any(axis=1))

        def sum_over(block: slice) -> np.ndarray:
            totals = np.zeros((coef.shape[1], self.people))
            for chunk in threads.chunks(block.stop, self._chunk_size, block.start):
                threads.check()
                variants = used[chunk]
                meanings = self._meanings_of(variants, squared)
                for weights, total in zip(coef[variants].T, totals, strict=True):
                    packed_kernels.add_variants(self._bytes, variants, meanings * weights[:, None], total)
            return totals

        totals = sum(threads.each(sum_over, threads.split(len(used), len(used) * self.people / 8)))
        return np.ascontiguousarray(np.asarray(totals).T[self._rows])

    def rmatvec(self, factors: np.ndarray, squared: bool = False) -> np.ndarray:
        """X.T @ factors, or (X ** 2).T @ factors, for factors of rows x scores."""
        from riskmin.solvers.matrix import packed_kernels

        by_person = [np.bincount(self._rows, own, self.people) for own in factors.T]
        sums = np.empty((len(by_person), len(self.packed)))

        def fill(chunk: slice) -> None:
            meanings = self._meanings_of(chunk, squared)
            for own, total in zip(by_person, sums, strict=True):
                packed_kernels.rmatvec(self._bytes[chunk], meanings, own, total[chunk])

        threads.each(fill, threads.chunks(len(self.packed), self._chunk_size))
        return np.ascontiguousarray(sums.T)

    @property
    def _chunk_size(self) -> int:
        return 1 + _CHUNK_BYTES // (self.packed.shape[1] + self.meanings.itemsize * 4)

    @property
    def _bytes(self) -> np.ndarray:
        """Read-only, as a mapped file is: numba compiles anew for each other kind of array."""
        view = self.packed.view()
        view.flags.writeable = False
        return view

    def _meanings_of(self, variants: np.ndarray | slice, squared: bool = False) -> np.ndarray:
        meanings = np.array(self.meanings[variants], order="C")
        return np.square(meanings, out=meanings) if squared else meanings
