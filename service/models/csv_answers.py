"""A prediction or the held-out rows as CSV, which a spreadsheet can open safely."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from riskmin.service.data.cells.arrays import is_text, matches
from riskmin.service.data.cells.numbers import number_pattern
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.models.answers import Answers
from riskmin.service.models.held_out import HeldOutRows
from riskmin.service.models.inspection import sides
from riskmin.service.models.trained import TrainedModel
from riskmin.service.targets.target import spelled

_FORMULA = r"^[-+=@\t\r]"
_ROWS_AT_ONCE = 20_000


def as_csv(answers: Answers, with_header: bool = True) -> Iterator[bytes]:
    """The label, the probabilities or else the scores, the kept columns, the set, the best classes, why."""
    trained, request = answers.trained, answers.request
    labels = pa.array([spelled(label) for label in trained.classes])
    names = ["prediction", *_figure_names(trained), *answers.kept]
    explanations = chain.from_iterable(answers.explanations if request.explain else ())
    for index, (rows, codes) in enumerate(zip(answers.chunks, answers.codes, strict=True)):
        probabilities = answers.probabilities(rows)
        figures = np.asarray(answers.scores[rows] if probabilities is None else probabilities)
        columns = [_inert(trained.target.cells(codes, labels)), *map(pa.array, figures.T)]
        for name, kept in answers.kept.items():
            text = kept.text(name, rows) if isinstance(kept, TableDataset) else list(map(spelled, kept[rows]))
            columns.append(_inert(pa.array(text, pa.large_string())))
        more: dict[str, pa.Array] = {}
        if answers.has_sets:
            more["sets"] = pa.array(map(spelled, answers.sets(rows)), pa.large_string())
        if request.top_k:
            best, own = answers.top(rows, request.top_k)
            for at in range(best.shape[1]):
                more[f"top_{at + 1}"] = _inert(labels.take(best[:, at]))
                more[f"top_{answers.top_figure}_{at + 1}"] = pa.array(own[:, at])
        if request.explain:
            more |= _as_columns(list(islice(explanations, len(codes))), answers.terms)
        if answers.ids:
            name = "log_id" if "id" in answers.kept else "id"
            more[name] = _inert(pa.array(answers.ids(rows), pa.large_string()))
        yield _written([*columns, *more.values()], [*names, *more], with_header and not index)


def held_out_as_csv(held: HeldOutRows, worst: bool) -> Iterator[bytes]:
    for start in range(0, len(held.rows), _ROWS_AT_ONCE):
        table = held.table(start, start + _ROWS_AT_ONCE, worst, "cell")
        columns = [_inert(each.combine_chunks()) if is_text(each) else each for each in table.columns]
        yield _written(columns, table.column_names, not start)


def _written(columns: list[pa.Array], names: list[str], with_header: bool) -> bytes:
    header, sink = _inert(pa.array(names)).to_pylist(), pa.BufferOutputStream()
    csv.write_csv(pa.table(columns, header), sink, csv.WriteOptions(include_header=with_header))
    return sink.getvalue().to_pybytes()


def _figure_names(trained: TrainedModel) -> list[str]:
    if trained.model.has_probabilities:
        return [f"probability_{spelled(label)}" for label in trained.classes]
    names = ["_vs_".join(spelled(each) for each in side[::-1] if each is not None) for side in sides(trained)]
    return ["score"] if len(names) < len(trained.classes) == 2 else [f"score_{name}" for name in names]


def _as_columns(explanations: list[dict[str, Any]], count: int) -> dict[str, pa.Array]:
    """A row with fewer than `count` contributions has empty cells."""

    def text(records: list[dict[str, Any]], field: str) -> pa.Array:
        return _inert(pa.array([spelled(each.get(field)) for each in records], pa.large_string()))

    def numbers(records: list[dict[str, Any]], field: str) -> pa.Array:
        return pa.array([each.get(field) for each in records], pa.float64())

    columns = {"explained_class": text(explanations, "class"), "baseline": numbers(explanations, "baseline")}
    contributions: list[list[dict[str, Any]]] = [each["contributions"] for each in explanations]
    for rank in range(count):
        ranked = [terms[rank] if rank < len(terms) else {} for terms in contributions]
        for field, cells in (("column", text), ("level", text), ("contribution", numbers)):
            columns[f"{field}_{rank + 1}"] = cells(ranked, field)
    return columns | {"remainder": numbers(explanations, "remainder")}


def _inert(text: pa.Array) -> pa.Array:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    risky = matches(text, _FORMULA) & ~matches(text, number_pattern(".") + "|" + number_pattern(","))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
