"""A prediction, and its JSON, written some rows at a time. What can fail does so before the first byte."""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from riskmin.service.data.cells.numbers import EXACT_INTEGERS
from riskmin.service.data.datasets.empty_rows import with_empty_rows
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.instances import Fields, fault
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.models import explanation
from riskmin.service.models.ids import Ids
from riskmin.service.models.prediction import Asked, score
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.predictions import PredictRequest
from riskmin.solvers.compute import threads
from riskmin.solvers.core.decisions import supports

_CHUNK_SCORES = 2**16
_DEFAULT_LIMITS = Limits()


class Answers:
    """They can be written once."""

    def __init__(
        self,
        model_id: str,
        trained: TrainedModel,
        asked: Asked,
        request: PredictRequest,
        limits: Limits = _DEFAULT_LIMITS,
    ) -> None:
        self.model_id, self.trained, self.request = model_id, trained, request
        asked, empty = with_empty_rows(asked) if isinstance(asked, TableDataset) else (asked, [])
        how = explanation.attribution(trained, request.explain_from) if request.explain else None
        self.rule = rule = trained.target.rule_for(request, trained.model)
        decoded = trained.preprocessor.source.decoded(asked, limits) if isinstance(asked, list) else asked
        scores, warnings = score(trained, decoded)
        self.asked, self.decoded, self.scores, self.warnings = asked, decoded, scores, empty + warnings
        self.ids: Ids | None = None  # if the rows are logged
        self.kept = {name: _kept(trained, name, asked) for name in request.keep or ()}
        rows = max(_CHUNK_SCORES // scores.shape[1], 1)
        rows = min(rows, explanation.MOST_ROWS) if how else rows
        self.chunks = threads.chunks(len(scores), rows) or [slice(0)]
        self.codes = [rule.answers(trained.model, scores[rows]) for rows in self.chunks]
        self.terms = min(request.explain or 0, how.terms) if how else 0  # in an explanation, at most
        if how:
            self.explanations = explanation.explain(trained, how, decoded, scores, self.terms, rule.positive)

    def whole_json(self) -> bytes:
        """For a few rows."""
        if self.kept or self.request.explain or self.request.top_k or self.has_sets or len(self.chunks) > 1:
            return b"".join(self.json())
        labels, probabilities = self.trained.target.shown(self.codes[0]), self.probabilities(slice(None))
        fields = self._fields(labels, self.scores, probabilities)
        if self.ids:
            fields["ids"] = self.ids(slice(None))
        return _dumps(fields)

    def json(self) -> Iterator[bytes]:
        trained, chunks = self.trained, self.chunks
        probabilities = map(self.probabilities, chunks) if trained.model.has_probabilities else None
        labels, scores = map(trained.target.shown, self.codes), map(self.scores.__getitem__, chunks)
        fields = self._fields(labels, scores, probabilities)
        if self.ids:
            fields["ids"] = map(self.ids, chunks)
        if self.has_sets:
            fields["sets"] = map(self.sets, chunks)
        if self.kept:
            fields["kept"] = {name: map(_typed(kept, name), chunks) for name, kept in self.kept.items()}
        if self.request.top_k:
            fields["top"] = map(self._listed_top, chunks)
        if self.request.explain:
            fields["explanations"] = self.explanations
        return _streamed(fields)

    def _fields(self, predictions: Any, scores: Any, probabilities: Any) -> dict[str, Any]:
        return {
            "model_id": self.model_id,
            "classes": self.trained.classes,
            "warnings": [notice.shown() for notice in self.warnings],
            "predictions": predictions,
            "scores": scores,
            "probabilities": probabilities,
        }

    def probabilities(self, rows: slice) -> np.ndarray | None:
        return self.trained.model.probabilities(self.scores[rows])

    @property
    def has_sets(self) -> bool:
        return self.rule.least_in_set is not None

    def sets(self, rows: slice) -> list[list[Any]]:
        members = self.rule.sets(self.trained.model, self.scores[rows])
        return [list(compress(self.trained.classes, row)) for row in members.tolist()]

    def top(self, rows: slice, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's best classes, and their probabilities or else their scores."""
        figures = supports(self.trained.model, self.scores[rows])
        codes = np.argsort(-figures, axis=1, kind="stable")[:, :count]
        return codes, np.take_along_axis(figures, codes, axis=1).astype(np.float64)

    @property
    def top_figure(self) -> str:
        return "probability" if self.trained.model.has_probabilities else "score"

    def _listed_top(self, rows: slice) -> list[list[dict[str, Any]]]:
        classes, name = self.trained.classes, self.top_figure
        codes, figures = (each.tolist() for each in self.top(rows, self.request.top_k or 0))
        return [
            [{"class": classes[code], name: figure} for code, figure in zip(*row, strict=True)]
            for row in zip(codes, figures, strict=True)
        ]


def _kept(trained: TrainedModel, name: str, asked: Asked) -> list[Any] | TableDataset:
    """The values, or the table that has them."""
    if isinstance(asked, TableDataset):
        table = named_as(asked, [name])
        table.column(name, "keep")
        return table
    if not isinstance(asked, list):
        if asked.files is None:
            message = "keep: a matrix has no named columns. Its rows keep their order."
            raise InvalidInput("unknown_column", message)
        if name != "file":
            raise InvalidInput("unknown_column", f'keep: pictures have only "file", and no {show(name)}.')
        return asked.files.tolist()
    values, finder, inputs = [], Fields([name]), [name for name, _ in trained.preprocessor.inputs]
    for position, instance in enumerate(asked):
        fields = instance if isinstance(instance, dict) else dict(zip(inputs, instance, strict=False))
        try:
            [value] = finder.values(fields, position)
        except InvalidInput:
            raise fault(position, f" lacks {show(name)}, which `keep` names") from None
        if isinstance(value, list | dict):
            raise fault(position, f", field {show(name)}: `keep` takes plain values, not {show(value)}")
        values.append(orjson.Fragment(str(value)) if type(value) is int and abs(value) >= 2**63 else value)
    return values


def _dumps(value: Any) -> bytes:
    return orjson.dumps(value, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)


def _streamed(value: Any, before: bytes = b"") -> Iterator[bytes]:
    """An iterator stands for an array, and gives some of its items at a time."""
    if isinstance(value, dict):
        for index, (name, field) in enumerate(value.items()):
            yield from _streamed(field, (b"," if index else before + b"{") + _dumps(name) + b":")
        yield b"}"
    elif isinstance(value, Iterator):
        yield before + b"["
        yield from (b"," * bool(index) + _dumps(items)[1:-1] for index, items in enumerate(value))
        yield b"]"
    else:
        yield before + _dumps(value)


def _typed(table: list[Any] | TableDataset, name: str) -> Callable[[slice], Any]:
    """Numbers as numbers, unless a float would change an identifier; all else as text."""
    if isinstance(table, list):
        return table.__getitem__
    if table.column(name, "keep").type != "number" or (np.abs(table.numbers(name)) >= EXACT_INTEGERS).any():
        return lambda rows: table.text(name, rows).to_pylist()
    numbers = table.numbers(name)
    kind = pa.float64() if (numbers % 1 > 0).any() else pa.int64()
    return lambda rows: pa.array(numbers[rows], from_pandas=True).cast(kind).to_pylist()
