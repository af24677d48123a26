"""A prediction as JSON or CSV, written some rows at a time. What can fail does so before the first byte."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from service.data.cells import EXACT_INTEGERS, matches, number_pattern
from service.data.dataset import TableDataset
from service.data.empty_rows import with_empty_rows
from service.data.features.instances import Fields, fault
from service.data.messages import show
from service.errors import InvalidInput
from service.models import abilities
from service.models.explanation import explain
from service.models.inspection import sides
from service.models.prediction import Source, decide, encoded, score
from service.models.trained import TrainedModel
from service.schemas.models import PredictRequest
from solvers.compute import threads

_PART_SCORES = 2**16
_EXPLAINED_ROWS = 256
_FORMULA = r"^[-+=@\t\r]"


class Answers:
    def __init__(self, model_id: str, trained: TrainedModel, source: Source, request: PredictRequest) -> None:
        source, empty = with_empty_rows(source) if isinstance(source, TableDataset) else (source, [])
        self._id, self._trained, self._source, self._request = model_id, trained, source, request
        if request.explain:
            abilities.explainer(trained)
        self._scores, warnings = score(trained, source)
        self.warnings = empty + warnings
        self._kept = {name: self._keep(name) for name in request.keep or ()}
        part_rows = max(_PART_SCORES // self._scores.shape[1], 1)
        self._parts = threads.chunks(
            len(self._scores), min(part_rows, _EXPLAINED_ROWS) if request.explain else part_rows
        )
        self._codes = [
            decide(trained, self._scores[rows], request.threshold) for rows in self._parts or [slice(0)]
        ]

    def _keep(self, name: str) -> list[Any] | TableDataset:
        """The values, or the table that has them."""
        source, inputs = self._source, [name for name, _ in self._trained.encoder.inputs]
        if isinstance(source, TableDataset):
            source.column(name, "keep")
            return source
        if not isinstance(source, list):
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
        scores, request = self._scores, self._request
        if self._kept or request.explain or len(self._parts) != 1:
            return b"".join(self.json())
        fields = {
            "predictions": self._labels(0),
            "scores": scores,
            "probabilities": self._probabilities(slice(None)),
        }
        return _dumps(self._head() | fields)

    def json(self) -> Iterator[bytes]:
        yield _dumps(self._head())[:-1]
        yield from _array(b',"predictions":', map(self._labels, range(len(self._parts))))
        yield from _array(b',"scores":', map(self._scores.__getitem__, self._parts))
        if self._probabilities(slice(1)) is None:
            yield b',"probabilities":null'
        else:
            yield from _array(b',"probabilities":', map(self._probabilities, self._parts))
        for index, (name, kept) in enumerate(self._kept.items()):
            values: Callable[[slice], Any] = (
                kept.__getitem__ if isinstance(kept, list) else _typed(kept, name)
            )
            yield from _array(
                (b"," if index else b',"kept":{') + _dumps(name) + b":", map(values, self._parts)
            )
        yield b"}" * bool(self._kept)
        if self._request.explain:
            yield from _array(b',"explanations":', self._explanations(self._request.explain))
        yield b"}"

    def csv(self) -> Iterator[bytes]:
        """The label, the probabilities or else the scores, the kept columns, and any explanation."""
        trained, has_chances = self._trained, self._probabilities(slice(1)) is not None
        labels = _inert(pa.array([_spelled(label) for label in trained.classes]))
        names = [f"probability_{_spelled(label)}" for label in trained.classes]
        if not has_chances:
            names = [
                "_vs_".join(_spelled(each) for each in side[::-1] if each is not None)
                for side in sides(trained)
            ]
            names = ["score"] if len(names) == 1 else [f"score_{name}" for name in names]
        names = ["prediction", *names, *self._kept]
        terms = min(self._request.explain or 0, trained.encoder.width)
        explanations = chain.from_iterable(self._explanations(terms))
        for index, rows in enumerate(self._parts or [slice(0)]):
            figures = np.asarray(self._probabilities(rows) if has_chances else self._scores[rows])
            columns = [labels.take(self._codes[index]), *map(pa.array, figures.T)]
            for name, kept in self._kept.items():
                text = (
                    kept.text(name, rows)
                    if isinstance(kept, TableDataset)
                    else list(map(_spelled, kept[rows]))
                )
                columns.append(_inert(pa.array(text, pa.large_string())))
            why = (
                _as_columns(list(islice(explanations, len(figures))), terms) if self._request.explain else {}
            )
            header = _inert(pa.array([*names, *why])).to_pylist()
            sink = pa.BufferOutputStream()
            csv.write_csv(
                pa.table([*columns, *why.values()], header), sink, csv.WriteOptions(include_header=not index)
            )
            yield sink.getvalue().to_pybytes()

    def _head(self) -> dict[str, Any]:
        warnings = [notice.shown() for notice in self.warnings]
        return {"model_id": self._id, "classes": self._trained.classes, "warnings": warnings}

    def _labels(self, part: int) -> list[Any]:
        classes = self._trained.classes
        return [classes[code] for code in self._codes[part].tolist()]

    def _probabilities(self, rows: slice) -> np.ndarray | None:
        return self._trained.model.probabilities(self._scores[rows])

    def _explanations(self, count: int) -> Iterator[list[dict[str, Any]]]:
        for rows, features, _ in encoded(self._trained, self._source):
            for some in threads.chunks(features.shape[0], _EXPLAINED_ROWS):
                yield explain(self._trained, features[some], self._scores[rows][some], count)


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


def _as_columns(explanations: list[dict[str, Any]], count: int) -> dict[str, pa.Array]:
    """A row with fewer than `count` contributions has empty cells."""

    def text(records: list[dict[str, Any]], field: str) -> pa.Array:
        return _inert(pa.array([_spelled(each.get(field)) for each in records], pa.large_string()))

    def numbers(records: list[dict[str, Any]], field: str) -> pa.Array:
        return pa.array([each.get(field) for each in records], pa.float64())

    columns = {"explained_class": text(explanations, "class"), "baseline": numbers(explanations, "baseline")}
    contributions: list[list[dict[str, Any]]] = [each["contributions"] for each in explanations]
    for rank in range(count):
        ranked = [terms[rank] if rank < len(terms) else {} for terms in contributions]
        for field, cells in (("column", text), ("level", text), ("contribution", numbers)):
            columns[f"{field}_{rank + 1}"] = cells(ranked, field)
    return columns | {"remainder": numbers(explanations, "remainder")}


def _spelled(value: Any) -> Any:
    return value if value is None or isinstance(value, str) else _dumps(value).decode()


def _inert(text: pa.Array) -> pa.Array:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    risky = matches(text, _FORMULA) & ~matches(text, number_pattern(".") + "|" + number_pattern(","))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
