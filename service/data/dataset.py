"""A dataset as read and stored: a table of named columns, or a matrix with its labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from service.data import storage
from service.data.cells import parse_numbers
from service.data.matrices import Features, csr
from service.data.messages import show, suggest
from service.errors import InvalidInput
from solvers.results import Notice

MANIFEST = "dataset.json"
CSR_PARTS = ("data", "indices", "indptr")

ColumnType = Literal["number", "category"]


class Column(NamedTuple):
    name: str
    type: ColumnType
    missing: int


@dataclass(frozen=True, eq=False)
class TableDataset:
    """Every column keeps its text, so that a model can read it as another type than was inferred."""

    kind: ClassVar[Literal["table"]] = "table"

    columns: list[Column]
    cells: pa.Table  # trimmed text, null where missing
    parsed: pa.Table  # the number columns again as float64, NaN where missing
    lines: np.ndarray  # where each row begins in the file
    decimal: str
    missing_values: list[str]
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

    def text(self, name: str) -> pa.Array:
        return self.cells[name].chunk(0)

    def numbers(self, name: str) -> np.ndarray:
        """A column as float64 with NaN for missing, whatever its inferred type."""
        if self.parsed.schema.get_field_index(name) >= 0:
            return self.parsed[name].chunk(0).to_numpy()
        return require_numbers(name, self.text(name), self.lines, self.decimal)

    def place(self, row: int) -> str:
        return f"Line {self.lines[row]}"

    def save(self, folder: Path) -> None:
        fields = {
            "kind": self.kind,
            "columns": self.columns,
            "decimal": self.decimal,
            "missing_values": self.missing_values,
            "warnings": self.warnings,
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


@dataclass(frozen=True, eq=False)
class MatrixDataset:
    kind: ClassVar[Literal["matrix"]] = "matrix"

    values: Features
    labels: np.ndarray | None
    sparse_format: bool  # the file lists only non-zeros, so its width need not be a model's
    warnings: list[Notice]

    @property
    def rows(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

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
            "warnings": self.warnings,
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
            decimal=fields["decimal"],
            missing_values=fields["missing_values"],
            warnings=warnings,
        )
    arrays = storage.map_arrays(folder)
    if "dense" in arrays:
        values = arrays["dense"]
    else:
        values = csr(arrays["data"], arrays["indices"], arrays["indptr"], fields["width"])
    return MatrixDataset(values, arrays.get("labels"), fields["sparse_format"], warnings)
