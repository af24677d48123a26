"""A table of named columns, as read and stored."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from riskmin.service.data import storage
from riskmin.service.data.cells import dates, vectors
from riskmin.service.data.cells.amounts import PERCENT, Notation
from riskmin.service.data.cells.arrays import is_text
from riskmin.service.data.cells.levels import name_key
from riskmin.service.data.cells.missing import MISSING, is_placeholder, with_nulls
from riskmin.service.data.cells.numbers import parse_numbers, spell
from riskmin.service.data.cells.rules import Rules
from riskmin.service.data.matrices import Rows, take
from riskmin.service.data.messages import show, suggest
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.matrix import Cache

MANIFEST = "dataset.json"
_MOST_KEPT_CODES = 2**25  # of all columns together. Most take one byte
_WORTH_THREADS = 10_000  # rows

Kept = TypeVar("Kept")
ColumnType = Literal["number", "category", "boolean", "date", "text", "vector"]
TAGS = "tags"  # a type only to users: see `TableDataset.tag_columns`


def public_type(kind: str, notation: Notation | None, length: int) -> dict[str, str | int | None]:
    """As the API shows it."""
    if kind == "vector":
        return {"type": kind, "length": length}
    if notation and notation.unit:
        return {"type": kind, "format": "percent" if notation.unit == PERCENT else "currency"}
    base = {"date": "number", "boolean": "category"}.get(kind)
    return {"type": base or kind, "format": base and kind}


class Column(NamedTuple):
    name: str
    type: ColumnType
    missing: int


class LogColumns(NamedTuple):
    """Of a table with rows from an alias's log."""

    id: str
    time: str  # of logging. Other rows have none
    target: str  # it is missing where the outcome is not known


class Keeping:
    @property
    def cache(self) -> Cache | None:
        """On disk, for as long as the dataset is stored. None if it is not."""
        return self._kept.get("cache")

    def kept(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """What is made from all of a dataset's rows, and would otherwise be made again for each fold."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}


@dataclass(frozen=True, eq=False)
class TableDataset(Keeping):
    """A column keeps its text, so that a model can read it as it read its training file."""

    kind: ClassVar[Literal["table"]] = "table"
    image_shape: ClassVar[None] = None

    columns: list[Column]
    # Trimmed text, missing cells too. Numbers that were never text have the null type here, unless a code
    # such as -999 made some missing: then they are floats, with those codes.
    cells: pa.Table
    parsed: pa.Table  # dates, numbers and categories of numbers as float64, and vectors. NaN where missing
    lines: np.ndarray  # where each row begins in the file
    date_orders: dict[str, str]  # of the columns that have dates like 13/02/2024
    read_as: dict[str, Any]  # the upload's options, as given or inferred
    warnings: list[Notice]
    stated: dict[str, str] = field(default_factory=dict)  # the types that were not guessed
    chosen: dict[str, str] = field(default_factory=dict)  # the types that `types` or `like` set
    notations: dict[str, Notation] = field(default_factory=dict)  # of the columns that hold amounts
    tag_columns: list[str] = field(default_factory=list)  # as features, they are text or categories
    ticks: dict[str, int] = field(default_factory=dict)  # of a duration: the file's units in one second
    freed: list[str] = field(default_factory=list)  # the default missing values that its strings hold
    decimal_guessed: bool = False  # whether another mark might have suited the cells as well
    decimal_by_amounts: bool = False  # whether only cells such as 1,50 € spoke for a comma
    empty_lines: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # see empty_rows.py
    rules: Rules = field(default_factory=Rules)
    target: str | None = None  # only in what a model lends as `like`: the column that new rows may lack
    set_aside: list[str] = field(default_factory=list)  # no features, unless a spec asks to `use` them
    log_columns: LogColumns | None = None

    @property
    def rows(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return len(self.columns)

    def column(self, name: str, role: str) -> Column:
        """The column that the user named as `role`."""
        column = self.find(name)
        if column is None:
            advice = suggest(name, self.cells.column_names)
            raise InvalidInput("unknown_column", f"{role}: the dataset has no column {show(name)}. {advice}")
        return column

    def find(self, name: str) -> Column | None:
        return self._by_name.get(name) or self._by_name.get(name_key(name))

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        exact = {column.name: column for column in self.columns}
        return {name_key(name): column for name, column in exact.items()} | exact

    @property
    def missing_values(self) -> list[str]:
        return self.read_as["missing_values"]

    @property
    def has_default_missing(self) -> bool:
        """Whether `missing_values` are the default ones, less any that the file's strings hold as values."""
        return self.missing_values == [each for each in MISSING if each not in self.freed]

    def with_missing_values(self, missing_values: list[str]) -> "TableDataset":
        """The same cells, of which `text` takes others for missing."""
        return replace(self, read_as=self.read_as | {"missing_values": missing_values})

    @property
    def has_locale(self) -> bool:
        """Whether its file spelled numbers as text, in the way of some country."""
        return self.read_as["format"] in ("csv", "tsv")

    @property
    def known_decimal(self) -> str | None:
        """The decimal mark that other files from the same source are likely to have."""
        decimal = self.read_as["decimal"]
        return (
            None if decimal == "." and (self.decimal_guessed or not self.rules.records_choices) else decimal
        )

    @property
    def float_bytes(self) -> int:
        """Roughly what its features take. A word's n-grams take several times its letters."""
        text = sum(self.cells[name].nbytes for name, kind, _ in self.columns if kind == "text")
        return 8 * self.rows * sum(map(self.length, self.columns)) + 4 * text

    def public_columns(self) -> list[dict[str, Any]]:
        return [
            public_type(self.type_of(each), self.notations.get(each.name), self.length(each))
            | {"name": each.name, "missing": each.missing}
            for each in self.columns
        ]

    def type_of(self, column: Column) -> str:
        """As `types` would name it."""
        return TAGS if column.name in self.tag_columns else column.type

    def length(self, column: Column) -> int:
        """How many values one of its cells holds."""
        return self.parsed[column.name].type.list_size if column.type == "vector" else 1

    def has_text(self, name: str) -> bool:
        return self.kept(("has_text", name), lambda: is_text(self.cells[self.column(name, "column").name]))

    def text(self, name: str, rows: Rows = None) -> pa.Array:
        """A column's cells, null where missing."""
        return with_nulls(self.written(name, rows), self.missing_values)

    def written(self, name: str, rows: Rows = None) -> pa.Array:
        """Likewise, but a missing cell may still be one of `missing_values`."""
        if not self.has_text(name):
            if self.column(name, "column").type == "vector":
                return spell(vectors.as_lists(self.vectors(name, rows)))
            return spell(pa.array(self.numbers(name, rows)))
        text = self.cells[self.column(name, "column").name].chunk(0)
        return text.take(rows) if isinstance(rows, np.ndarray) else take(text, rows)

    def coded(self, name: str, rows: Rows = None) -> tuple[list[str | None], np.ndarray]:
        """A column's distinct cells, None where missing, and each row's place among them.

        Some may be in none of `rows`, as a job and its folds all use one coding of the whole column.
        """
        is_few = isinstance(rows, np.ndarray) and 2 * len(rows) < self.rows
        codings: dict[str, tuple[list[str | None], np.ndarray]] = self.kept("codings", dict)
        if isinstance(rows, slice) or (is_few and name not in codings):
            return self._coding(name, rows)
        distinct, places = codings.get(name) or self._coding(name, None)
        if self.rows * len(codings) < _MOST_KEPT_CODES:
            codings[name] = distinct, places
        return distinct, take(places, rows)

    def code_categories(self, columns: list[Column]) -> None:
        """Side by side, ahead of a loop that would ask for them as `coded` one by one."""
        if self.rows >= _WORTH_THREADS:
            codings: dict[str, Any] = self.kept("codings", dict)
            names = [name for name, kind, _ in columns if kind == "category" and name not in codings]
            threads.each(self.coded, names[: max(_MOST_KEPT_CODES // self.rows - len(codings), 0)])

    def _coding(self, name: str, rows: Rows) -> tuple[list[str | None], np.ndarray]:
        text = self.written(name, rows).dictionary_encode(null_encoding="encode")
        missing = set(self.missing_values)
        distinct = [None if cell in missing else cell for cell in text.dictionary.to_pylist()]
        return distinct, text.indices.to_numpy().astype(np.min_scalar_type(len(distinct)))

    def numbers(self, name: str, rows: Rows = None) -> np.ndarray:
        """A column as float64 with NaN for missing, whatever its inferred type."""
        name, kind, _ = self.column(name, "column")
        if kind == "number":
            return take(self._as_parsed(name), rows)
        return require_numbers(name, self.text(name, rows), take(self.lines, rows), self.read_as["decimal"])

    def days(self, name: str, rows: Rows, order: str | None) -> np.ndarray:
        """Likewise, as dates. `order` serves if the column has shown none of its own."""
        name, kind, _ = self.column(name, "column")
        if kind == "date":
            return take(self._as_parsed(name), rows)
        order = self.date_orders.get(name, order)
        return require_dates(self.text(name, rows), order, self.places(name, rows)).days

    def _as_parsed(self, name: str) -> np.ndarray:
        """A view, which for a small table takes longer to make than to read."""
        return self.kept(("parsed", name), lambda: self.parsed[name].chunk(0).to_numpy())

    def vectors(self, name: str, rows: Rows = None) -> np.ndarray:
        """A vector column as rows x entries, with NaN for missing."""
        column = self.column(name, "column")
        entries = self.parsed[column.name].chunk(0).flatten().to_numpy()
        return take(entries.reshape(self.rows, self.length(column)), rows)

    def of_rows(self, rows: np.ndarray) -> "TableDataset":
        """Only to be encoded: its counts of missing cells are still those of all rows."""
        tables = (self.cells, self.parsed)
        cells, parsed = (each.take(rows).combine_chunks() if each.num_columns else each for each in tables)
        return replace(self, cells=cells, parsed=parsed, lines=self.lines[rows])

    def place(self, row: int) -> str:
        return f"Line {self.lines[row]}"

    def places(self, name: str, rows: Rows = None) -> Callable[[int], str]:
        """For messages: where the column's cell stands in each of `rows`."""
        return lambda row: f"Line {take(self.lines, rows)[row]}, column {show(name)}"

    def save(self, folder: Path) -> None:
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        storage.write(folder / MANIFEST, {"kind": self.kind, "numbers": own.pop("parsed"), **own})


def require_numbers(name: str, text: pa.Array, lines: np.ndarray, decimal: str) -> np.ndarray:
    values, unparsed = parse_numbers(text, decimal)
    faults = unparsed if len(unparsed) else np.flatnonzero(np.isinf(values))
    if len(faults):
        raise InvalidInput(
            "not_a_number",
            f"Line {lines[faults[0]]}, column {show(name)}: {show(text[faults[0]].as_py())} is not a finite "
            "number. Correct it, or list it in `missing_values`.",
        )
    return values


def require_dates(text: pa.Array, order: str | None, place: Callable[[int], str]) -> dates.ParsedDates:
    found = dates.parse(text, order)
    if len(found.ambiguous):
        row = int(found.ambiguous[0])
        raise InvalidInput(
            "ambiguous_date",
            f"{place(row)}: {show(text[row].as_py())} can be read day first or month first. Write dates as "
            '2024-12-31, or say in the upload which comes first (`date_order` "dmy" or "mdy").',
        )
    if len(faults := np.flatnonzero(np.isnan(found.days) & ~is_placeholder(text))):
        row = int(faults[0])
        raise InvalidInput(
            "not_a_date", f"{place(row)}: {show(text[row].as_py())} is not a date like 2024-12-31."
        )
    return found
