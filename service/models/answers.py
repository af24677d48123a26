"""A prediction, and its JSON, written some rows at a time. What can fail does so before the first byte."""

from collections.abc import Callable, Iterator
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
from riskmin.service.models.prediction import Source, encoded, score
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.models import PredictRequest
from riskmin.solvers.compute import threads
from riskmin.solvers.objective import multiclass

_PART_SCORES = 2**16
_EXPLAINED_ROWS = 256
_DEFAULT_LIMITS = Limits()


class Answers:
    def __init__(
        self,
        model_id: str,
        trained: TrainedModel,
        source: Source,
        request: PredictRequest,
        limits: Limits = _DEFAULT_LIMITS,
    ) -> None:
        source, empty = with_empty_rows(source) if isinstance(source, TableDataset) else (source, [])
        self.model_id, self.trained, self._source, self.request = model_id, trained, source, request
        self.method = explanation.method(trained, request.explain_from) if request.explain else None
        self._rule = rule = trained.target.rule_for(request, trained.model)
        if isinstance(source, list):
            self._source = trained.encoder.source.decoded(source, limits)
        self.scores, warnings = score(trained, self._source)
        self.warnings = empty + warnings
        self.kept = {name: self._keep(name, source) for name in request.keep or ()}
        part_rows = max(_PART_SCORES // self.scores.shape[1], 1)
        self.parts = threads.chunks(
            len(self.scores), min(part_rows, _EXPLAINED_ROWS) if request.explain else part_rows
        )
        self.codes = [rule.answers(trained.model, self.scores[rows]) for rows in self.parts or [slice(0)]]

    def _keep(self, name: str, source: Source) -> list[Any] | TableDataset:
        """The values, or the table that has them."""
        inputs = [name for name, _ in self.trained.encoder.inputs]
        if isinstance(source, TableDataset):
            source = named_as(source, [name])
            source.column(name, "keep")
            return source
        if not isinstance(source, list):
            if source.files is not None:
                if name != "file":
                    raise InvalidInput(
                        "unknown_column", f'keep: pictures have only "file", and no {show(name)}.'
                    )
                return source.files.tolist()
            raise InvalidInput(
                "unknown_column", "keep: a matrix has no named columns. Its rows keep their order."
            )
        values, finder = [], Fields([name])
        for position, instance in enumerate(source):
            fields = instance if isinstance(instance, dict) else dict(zip(inputs, instance, strict=False))
            try:
                [value] = finder.values(fields, position)
            except InvalidInput:
                raise fault(position, f" lacks {show(name)}, which `keep` names") from None
            if isinstance(value, list | dict):
                raise fault(position, f", field {show(name)}: `keep` takes plain values, not {show(value)}")
            values.append(
                orjson.Fragment(str(value)) if type(value) is int and abs(value) >= 2**63 else value
            )
        return values

    def whole_json(self) -> bytes:
        """For a few rows."""
        scores, request = self.scores, self.request
        if self.kept or request.explain or request.top_k or len(self.parts) != 1:
            return b"".join(self.json())
        fields = {
            "predictions": self.trained.target.shown(self.codes[0]),
            "scores": scores,
            "probabilities": self.probabilities(slice(None)),
        }
        return _dumps(self._head() | fields)

    def json(self) -> Iterator[bytes]:
        yield _dumps(self._head())[:-1]
        yield from _array(b',"predictions":', map(self.trained.target.shown, self.codes))
        yield from _array(b',"scores":', map(self.scores.__getitem__, self.parts))
        if not self.trained.model.has_probabilities:
            yield b',"probabilities":null'
        else:
            yield from _array(b',"probabilities":', map(self.probabilities, self.parts))
        for index, (name, kept) in enumerate(self.kept.items()):
            values: Callable[[slice], Any] = (
                kept.__getitem__ if isinstance(kept, list) else _typed(kept, name)
            )
            yield from _array(
                (b"," if index else b',"kept":{') + _dumps(name) + b":", map(values, self.parts)
            )
        yield b"}" * bool(self.kept)
        if self.request.top_k:
            yield from _array(b',"top":', map(self._listed_top, self.parts))
        if self.request.explain:
            yield from _array(b',"explanations":', self.explanations())
        yield b"}"

    def _head(self) -> dict[str, Any]:
        warnings = [notice.shown() for notice in self.warnings]
        return {"model_id": self.model_id, "classes": self.trained.classes, "warnings": warnings}

    def probabilities(self, rows: slice) -> np.ndarray | None:
        return self.trained.model.probabilities(self.scores[rows])

    def top(self, rows: slice, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's best classes, and their probabilities or else their scores."""
        model, figures = self.trained.model, self.probabilities(rows)
        if figures is None:
            figures = multiclass.by_class(self.scores[rows], model.classes, model.in_pairs)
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

    def explanations(self) -> Iterator[list[dict[str, Any]]]:
        assert self.method and self.request.explain
        for rows, features, _ in encoded(self.trained, self._source):
            yield from explanation.explain(
                self.trained,
                self.method,
                features,
                self.scores[rows],
                self.request.explain,
                self._rule.positive,
            )


def _dumps(value: Any) -> bytes:
    return orjson.dumps(value, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)


def _array(before: bytes, parts: Iterator[Any]) -> Iterator[bytes]:
    yield before + b"["
    for index, part in enumerate(parts):
        yield b"," * bool(index) + _dumps(part)[1:-1]
    yield b"]"


def _typed(table: TableDataset, name: str) -> Callable[[slice], Any]:
    """Numbers as numbers, unless a float would change an identifier; all else as text."""
    if table.column(name, "keep").type != "number" or (np.abs(table.numbers(name)) >= EXACT_INTEGERS).any():
        return lambda rows: table.text(name, rows).to_pylist()
    numbers = table.numbers(name)
    kind = pa.float64() if (numbers % 1 > 0).any() else pa.int64()
    return lambda rows: pa.array(numbers[rows], from_pandas=True).cast(kind).to_pylist()
