"""A text column is one feature for each word n-gram that training saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from service.data.dataset import TableDataset
from service.data.features.blocks import side_by_side
from service.data.features.columns.group import ColumnGroup, TrainingRows
from service.data.features.instances import as_strings
from service.data.matrices import Rows
from service.data.text.vocabulary import Vocabulary
from solvers.core.results import Notice


@dataclass(frozen=True, eq=False)
class Texts(ColumnGroup[list[pa.Array]]):
    """Values are each column's strings, with null for a missing cell."""

    sparse = True

    vocabularies: Sequence[Vocabulary] = ()  # one a column

    def learn(self, training: TrainingRows) -> Self:
        vocabularies = [
            Vocabulary.learn(
                training.dataset.text(column.name, training.rows),
                training.weights,
                training.text,
                self.conventions.legacy,
                training.counts,
            )
            for column in self.inputs
        ]
        return replace(self, vocabularies=vocabularies)

    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> list[pa.Array]:
        return [dataset.text(column.name, rows) for column in self.inputs]

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> list[pa.Array]:
        return [
            as_strings([row[at] for row in rows], column.name, self.conventions.missing_values)
            for at, column in enumerate(self.inputs)
        ]

    def encode(self, values: list[pa.Array]) -> csr_array:
        return side_by_side(
            [each.vectors(text) for each, text in zip(self.vocabularies, values, strict=True)]
        )

    @property
    def widths(self) -> list[int]:
        return [vocabulary.width for vocabulary in self.vocabularies]

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        return self.vocabularies[column].names(features)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"idf": np.concatenate([vocabulary.idf for vocabulary in self.vocabularies])}

    def save(self, folder: Path) -> None:
        for at, vocabulary in enumerate(self.vocabularies):
            vocabulary.save(folder / f"text-{at}")

    def load(self, folder: Path) -> Self:
        vocabularies = [
            Vocabulary.load(folder / f"text-{at}", self.conventions.legacy) for at in range(len(self.inputs))
        ]
        return replace(self, vocabularies=vocabularies)
