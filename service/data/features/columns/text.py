"""A text column is one feature for each word n-gram that training saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from riskmin.service.data.cells.words import Words, split
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features.columns.group import ColumnGroup
from riskmin.service.data.features.instances import as_strings
from riskmin.service.data.features.source import Preparation, Stored, Training
from riskmin.service.data.features.vocabulary import Vocabulary
from riskmin.service.data.matrices import Rows, side_by_side
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.arrays import under

_WORK_A_WORD, _WORK_A_LONGER_NGRAM = 600.0, 700.0


@dataclass(frozen=True, eq=False)
class Texts(ColumnGroup[list[Words]]):
    """Values are each column's words. A missing cell has none."""

    sparse = True

    vocabularies: Sequence[Vocabulary] = ()  # one a column

    @classmethod
    def size(cls, dataset: TableDataset, column: Column, wanted: Preparation) -> tuple[int, int, float]:
        """The vocabulary grows about as the root of the words, and longer n-grams in step."""
        words, longer = dataset.text(column.name).nbytes // 7, wanted.text.ngrams - 1
        width = min(words, 70 * math.isqrt(words)) + longer * words // 2
        return width, words * (1 + longer), words * (_WORK_A_WORD + longer * _WORK_A_LONGER_NGRAM)

    def learn(self, training: Training) -> Self:
        vocabularies = [
            Vocabulary.learn(words, training.weights, training.wanted.text, training.counts)
            for words in self.read_dataset(training.dataset, training.rows, [])
        ]
        return replace(self, vocabularies=vocabularies)

    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> list[Words]:
        folds = self.conventions.rules.folds_words

        def words(name: str) -> Words:
            if isinstance(rows, slice) or (rows is not None and 2 * len(rows) < dataset.rows):
                return split(dataset.text(name, rows), folds)
            whole = dataset.kept(("words", name, folds), lambda: split(dataset.text(name), folds))
            return whole if rows is None else whole.of_rows(rows)

        warnings += self.lacking([dataset.text(column.name, rows).null_count for column in self.inputs])
        return [words(column.name) for column in self.inputs]

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> list[Words]:
        missing_values, folds = self.conventions.missing_values, self.conventions.rules.folds_words
        texts = [
            as_strings([row[at] for row in rows], column.name, missing_values)
            for at, column in enumerate(self.inputs)
        ]
        warnings += self.lacking([text.null_count for text in texts])
        return [split(text, folds) for text in texts]

    def canonical(self, column: int, cells: list[str | None]) -> list[str | None]:
        return [cell and " ".join(cell.casefold().split()) for cell in cells]

    def encode(self, values: list[Words]) -> csr_array:
        return side_by_side(
            [each.vectors(text) for each, text in zip(self.vocabularies, values, strict=True)]
        )

    def series(self, dataset: TableDataset, rows: Rows) -> np.ndarray:
        """The texts' lengths, in characters."""
        lengths = (pc.utf8_length(dataset.text(column.name, rows)) for column in self.inputs)
        return np.column_stack([each.cast(pa.float64()).to_numpy(zero_copy_only=False) for each in lengths])

    @property
    def widths(self) -> list[int]:
        return [vocabulary.width for vocabulary in self.vocabularies]

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        return self.vocabularies[column].names(features)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"idf": np.concatenate([vocabulary.idf for vocabulary in self.vocabularies])}

    def stored(self) -> Stored:
        by_column = enumerate(vocabulary.stored() for vocabulary in self.vocabularies)
        return {f"text-{at}/{name}": each for at, own in by_column for name, each in own.items()}

    def with_stored(self, files: Stored) -> Self:
        own = (under(f"text-{at}/", files) for at in range(len(self.inputs)))
        return replace(self, vocabularies=list(map(Vocabulary.from_stored, own)))

    def check(self) -> None:
        for vocabulary in self.vocabularies:
            vocabulary.check()
