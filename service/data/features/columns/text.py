"""A text column is an encoder's outputs, or a feature for each n-gram that training saw, or both in turn."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import buffers
from riskmin.service.data.cells.words import MOST_CUT_WORDS, Words, characters, split
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features.columns import encoded_text
from riskmin.service.data.features.columns.group import ColumnGroup
from riskmin.service.data.features.instances import as_strings
from riskmin.service.data.features.source import Preparation, Stored, Training
from riskmin.service.data.features.vocabulary import Vocabulary
from riskmin.service.data.matrices import Features, Rows, side_by_side
from riskmin.service.data.options import MOST_CHARACTERS
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.solvers.core import checks
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphBlock
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix.arrays import under

_WORK_A_WORD, _WORK_A_LONGER_NGRAM, _WORK_A_RUN = 600.0, 700.0, 150.0
_BESIDE_ENCODER = 0.5  # the length of a text's n-grams there


class Cells(NamedTuple):
    """One column's, in the forms that a blend's members may want. Each is made once, if it is asked for."""

    words: Callable[[], Words]
    encoded: Callable[[str], np.ndarray]  # by the encoder of that name


@dataclass(frozen=True, eq=False)
class Texts(ColumnGroup[list[Cells]]):
    """A missing cell has no words, and an encoder's outputs for it are 0."""

    is_last = True

    vocabularies: Sequence[Vocabulary] = ()  # one a column, or none
    runs: Sequence[Vocabulary] = ()  # of characters: likewise, or none. They follow their column's words
    run_lengths: Sequence[int] = ()  # the fewest characters and the most

    @classmethod
    def size(cls, dataset: TableDataset, column: Column, wanted: Preparation) -> tuple[int, int, float]:
        """The vocabulary grows about as the root of the words, and longer n-grams in step."""
        text, outputs = dataset.text(column.name), ENCODERS[wanted.encoder].width if wanted.encoder else 0
        if not wanted.text:
            return outputs, dataset.rows * outputs, 0.0
        words, longer = text.nbytes // 7, wanted.text.ngrams - 1
        width = min(words, 70 * math.isqrt(words)) + longer * words // 2
        entries, work = words * (1 + longer), words * (_WORK_A_WORD + longer * _WORK_A_LONGER_NGRAM)
        if wanted.text.characters:
            shortest, longest = wanted.text.characters
            size = int(np.diff(buffers(text)[1]).clip(max=7 * MOST_CUT_WORDS).sum())
            runs = sum(size * (9 - length) // 7 for length in range(shortest, longest + 1))
            width += int(runs**0.75)
            entries, work = entries + runs, work + runs * _WORK_A_RUN
        return width + outputs, entries + dataset.rows * outputs, work

    def learn(self, training: Training) -> Self:
        own = replace(self, inputs=[replace(each, encoder=training.wanted.encoder) for each in self.inputs])
        if not (options := training.wanted.text):
            return own
        texts = [cells.words() for cells in self.read_dataset(training.dataset, training.rows, [])]
        learnt = partial(Vocabulary.learn, weights=training.weights, options=options, counts=training.counts)
        lengths, singly = options.characters or (), replace(options, ngrams=1)
        runs = [learnt(characters(text, *lengths), options=singly) for text in texts if lengths]
        return replace(own, vocabularies=list(map(learnt, texts)), runs=runs, run_lengths=lengths)

    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> list[Cells]:
        folds = self.conventions.rules.folds_words

        def words(name: str) -> Words:
            if isinstance(rows, slice) or (rows is not None and 2 * len(rows) < dataset.rows):
                return split(dataset.text(name, rows), folds)
            whole = dataset.kept(("words", name, folds), lambda: split(dataset.text(name), folds))
            return whole if rows is None else whole.of_rows(rows)

        warnings += self.lacking([dataset.text(column.name, rows).null_count for column in self.inputs])
        return [
            Cells(
                cache(partial(words, each.name)),
                cache(partial(encoded_text.of_dataset, dataset, each.name, rows)),
            )
            for each in self.inputs
        ]

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> list[Cells]:
        texts, folds = self.texts_in(rows), self.conventions.rules.folds_words
        warnings += self.lacking([text.null_count for text in texts])
        return [
            Cells(cache(partial(split, text, folds)), cache(partial(encoded_text.of_texts, text)))
            for text in texts
        ]

    def canonical(self, column: int, cells: list[str | None]) -> list[str | None]:
        return [cell and " ".join(cell.casefold().split()) for cell in cells]

    def encode(self, values: list[Cells]) -> Features:
        blocks: list[Features] = []
        for at, cells in enumerate(values):
            ngrams = [self.vocabularies[at].vectors(cells.words())] if self.vocabularies else []
            if self.runs:
                ngrams.append(self.runs[at].vectors(characters(cells.words(), *self.run_lengths)))
            if self._encoder:
                ngrams = [cells.encoded(self._encoder), *(_BESIDE_ENCODER * each for each in ngrams)]
            blocks += ngrams
        return side_by_side(blocks)

    def to_onnx(self, cells: list[Value]) -> list[GraphBlock]:
        if not self._encoder:
            return super().to_onnx(cells)
        raise Unsupported(
            f"The encoder {self._encoder} needs its texts cut into tokens, which standard operators cannot "
            "do. Export a bundle instead."
        )

    def series(self, dataset: TableDataset, rows: Rows) -> np.ndarray:
        """The texts' lengths, in characters."""
        return _lengths(dataset.text(column.name, rows) for column in self.inputs)

    def series_of_instances(self, rows: list[list[Any]]) -> np.ndarray:
        return _lengths(self.texts_in(rows))

    def texts_in(self, rows: list[list[Any]]) -> list[pa.Array]:
        return [
            as_strings([row[at] for row in rows], column.name, self.conventions.missing_values)
            for at, column in enumerate(self.inputs)
        ]

    @property
    def widths(self) -> list[int]:
        return [self._outputs + sum(each.width for each in own) for own in self._by_column]

    @property
    def growth(self) -> int:
        """Every character begins a run of each length."""
        return 4 * (1 + self.run_lengths[1] - self.run_lengths[0]) if self.runs else 1

    @property
    def _encoder(self) -> str | None:
        return self.inputs[0].encoder

    @property
    def _outputs(self) -> int:
        return ENCODERS[self._encoder].width if self._encoder else 0

    @property
    def _by_column(self) -> list[tuple[Vocabulary, ...]]:
        return list(zip(*filter(None, (self.vocabularies, self.runs)), strict=True)) or [()] * len(
            self.inputs
        )

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        is_output = features < self._outputs
        names = pa.array([f"{self._encoder}[{each}]" for each in features[is_output]], pa.large_string())
        if is_output.all():
            return names
        ngrams = self._ngram_names(column, features[~is_output] - self._outputs)
        return _interleaved(names, ngrams, is_output) if len(names) else ngrams

    def _ngram_names(self, column: int, features: np.ndarray) -> pa.Array:
        """A run of characters stands in brackets, which show its spaces and tell it from a word."""
        words = self.vocabularies[column]
        is_word = features < words.width
        names = words.names(features[is_word])
        if is_word.all():
            return names
        runs = self.runs[column].names(features[~is_word] - words.width)
        runs = pc.binary_join_element_wise(*(pa.scalar(each, runs.type) for each in "[]"), runs)
        return _interleaved(names, runs, is_word)

    def arrays(self) -> dict[str, np.ndarray]:
        idf = [each.idf for own in self._by_column for each in own]
        return {"idf": np.concatenate(idf)} if idf else {}

    def stored(self) -> Stored:
        return {
            f"{kind}-{at}/{name}": each
            for kind, vocabularies in (("text", self.vocabularies), ("characters", self.runs))
            for at, vocabulary in enumerate(vocabularies)
            for name, each in vocabulary.stored().items()
        } | ({"run_lengths": np.array(self.run_lengths)} if self.runs else {})

    def with_stored(self, files: Stored) -> Self:
        def read(kind: str) -> list[Vocabulary]:
            return [Vocabulary.from_stored(under(f"{kind}-{at}/", files)) for at in range(len(self.inputs))]

        if self._encoder and not under("text-0/", files):
            return self
        if (lengths := files.get("run_lengths")) is None:
            return replace(self, vocabularies=read("text"))
        checks.indices("run_lengths", lengths, (2,), MOST_CHARACTERS + 1, start=1)
        checks.require(lengths[0] <= lengths[1], "run_lengths is out of order")
        return replace(self, vocabularies=read("text"), runs=read("characters"), run_lengths=lengths.tolist())

    def check(self) -> None:
        for vocabulary in (*self.vocabularies, *self.runs):
            vocabulary.check()


def _interleaved(first: pa.Array, second: pa.Array, is_first: np.ndarray) -> pa.Array:
    return pa.concat_arrays([first, second]).take(np.argsort(np.argsort(~is_first, kind="stable")))


def _lengths(texts: Iterable[pa.Array]) -> np.ndarray:
    lengths = (pc.utf8_length(each).cast(pa.float64()) for each in texts)
    return np.column_stack([each.to_numpy(zero_copy_only=False) for each in lengths])
