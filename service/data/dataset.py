"""A dataset as read and stored: a table of named columns, or a matrix with its labels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from service.data import dates, storage
from service.data.cells import parse_numbers, spell
from service.data.matrices import Features, Rows, csr, take
from service.data.messages import show, suggest
from service.errors import InvalidInput
from solvers.core.results import Notice

MANIFEST = "dataset.json"
CSR_PARTS = ("data", "indices", "indptr")

ColumnType = Literal["number", "category", "boolean", "date", "text"]


def public_type(kind: str) -> dict[str, str | None]:
    """As the API shows it."""
    base = {"date": "number", "boolean": "category"}.get(kind)
    return {"type": base or kind, "format": base and kind}


class Column(NamedTuple):
    name: str
    type: ColumnType
    missing: int


@dataclass(frozen=True, eq=False)
class TableDataset:
    """A column keeps its text, so that a model can read it as another type than was inferred."""

    kind: ClassVar[Literal["table"]] = "table"

    columns: list[Column]
    cells: pa.Table  # trimmed text, null where missing; of the null type for numbers that were never text
    parsed: pa.Table  # the number and date columns again as float64, NaN where missing
    lines: np.ndarray  # where each row begins in the file
    date_orders: dict[str, str]  # of the columns that have dates like 13/02/2024
    read_as: dict[str, Any]  # the upload's options, as given or inferred
    warnings: list[Notice]

    @property
    def rows(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return len(self.columns)

    def column(self, name: str, role: str) -> Column:
        """The column that the user named as `role`."""
        position = self.cells.schema.get_field_index(name)
        if position < 0:
            advice = suggest(name, self.cells.column_names)
            raise InvalidInput("unknown_column", f"{role}: the dataset has no column {show(name)}. {advice}")
        return self.columns[position]

    @property
    def missing_values(self) -> list[str]:
        return self.read_as["missing_values"]

    @property
    def float_bytes(self) -> int:
        """Roughly what its features take. A word's n-grams take several times its letters."""
        text = sum(self.cells[name].nbytes for name, kind, _ in self.columns if kind == "text")
        return 8 * self.rows * self.width + 4 * text

    def has_text(self, name: str) -> bool:
        return not pa.types.is_null(self.cells[name].type)

    def text(self, name: str, rows: Rows = None) -> pa.Array:
        if not self.has_text(name):
            return spell(pa.array(self.numbers(name, rows)))
        text = self.cells[name].chunk(0)
        return text.take(rows) if isinstance(rows, np.ndarray) else take(text, rows)

    def numbers(self, name: str, rows: Rows = None) -> np.ndarray:
        """A column as float64 with NaN for missing, whatever its inferred type."""
        if self.column(name, "column").type == "number":
            return take(self.parsed[name].chunk(0).to_numpy(), rows)
        return require_numbers(name, self.text(name, rows), take(self.lines, rows), self.read_as["decimal"])

    def days(self, name: str, rows: Rows, order: str | None) -> np.ndarray:
        """Likewise, as dates."""
        if self.column(name, "column").type == "date":
            return take(self.parsed[name].chunk(0).to_numpy(), rows)
        lines = take(self.lines, rows)
        return require_dates(
            self.text(name, rows), order, lambda row: f"Line {lines[row]}, column {show(name)}"
        ).days

    def place(self, row: int) -> str:
        return f"Line {self.lines[row]}"

    def save(self, folder: Path) -> None:
        fields = {
            "kind": self.kind,
            "columns": self.columns,
            "date_orders": self.date_orders,
            "read_as": self.read_as,
            "warnings": [(each.code, each.message) for each in self.warnings],
        }
        storage.write_manifest(folder / MANIFEST, fields)
        storage.write_table(folder / "cells.arrow", self.cells)
        storage.write_table(folder / "numbers.arrow", self.parsed)
        np.save(folder / "lines.npy", self.lines)


def require_numbers(name: str, text: pa.Array, lines: np.ndarray, decimal: str) -> np.ndarray:
    values, strangers = parse_numbers(text, decimal)
    faults = strangers if len(strangers) else np.flatnonzero(np.isinf(values))
    if len(faults):
        raise InvalidInput(
            "not_a_number",
            f"Line {lines[faults[0]]}, column {show(name)}: {show(text[faults[0]].as_py())} is not a finite "
            "number. Correct it, or list it in `missing_values`.",
        )
    return values


def require_dates(text: pa.Array, order: str | None, place: Callable[[int], str]) -> dates.Dates:
    found = dates.parse(text, order)
    if len(found.ambiguous):
        row = int(found.ambiguous[0])
        raise InvalidInput(
            "ambiguous_date",
            f"{place(row)}: {show(text[row].as_py())} can be read day first or month first. Write dates as "
            '2024-12-31, or upload with `date_order` "dmy" or "mdy".',
        )
    if len(faults := np.flatnonzero(np.isnan(found.days) & text.is_valid().to_numpy(zero_copy_only=False))):
        row = int(faults[0])
        raise InvalidInput(
            "not_a_date", f"{place(row)}: {show(text[row].as_py())} is not a date like 2024-12-31."
        )
    return found


@dataclass(frozen=True, eq=False)
class MatrixDataset:
    kind: ClassVar[Literal["matrix"]] = "matrix"

    values: Features
    labels: np.ndarray | None
    sparse_format: bool  # the file lists only non-zeros, so its width need not be a model's
    warnings: list[Notice]
    read_as: dict[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def float_bytes(self) -> int:
        return 8 * self.values.size

    @property
    def columns(self) -> list[Column]:
        return []

    def place(self, row: int) -> str:
        return f"Row {row}"

    def save(self, folder: Path) -> None:
        if isinstance(self.values, np.ndarray):
            arrays = {"dense": self.values}
        else:
            arrays = {part: getattr(self.values, part) for part in CSR_PARTS}
        if self.labels is not None:
            arrays["labels"] = self.labels
        fields = {
            "kind": self.kind,
            "width": self.width,
            "sparse_format": self.sparse_format,
            "read_as": self.read_as,
            "warnings": [(each.code, each.message) for each in self.warnings],
        }
        storage.write_manifest(folder / MANIFEST, fields)
        storage.write_arrays(folder, arrays)


Dataset = TableDataset | MatrixDataset


def load(folder: Path) -> Dataset:
    """Map a saved dataset into memory without reading its rows."""
    fields = storage.read_manifest(folder / MANIFEST)
    warnings = [Notice(*warning) for warning in fields["warnings"]]
    if fields["kind"] == "table":
        return TableDataset(
            columns=[Column(*column) for column in fields["columns"]],
            cells=storage.map_table(folder / "cells.arrow"),
            parsed=storage.map_table(folder / "numbers.arrow"),
            lines=storage.map_array(folder / "lines.npy"),
            date_orders=fields["date_orders"],
            read_as=fields["read_as"],
            warnings=warnings,
        )
    arrays = storage.map_arrays(folder, shared=True)
    if "dense" in arrays:
        values = arrays["dense"]
    else:
        values = csr(arrays["data"], arrays["indices"], arrays["indptr"], fields["width"])
    return MatrixDataset(values, arrays.get("labels"), fields["sparse_format"], warnings, fields["read_as"])
