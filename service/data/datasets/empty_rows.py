"""Rows in which every cell is empty.

To training they are padding, so a table holds only their line numbers. A prediction must answer them, or all
later answers would be out of step with the rows.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.solvers.core.results import Notice


def with_empty_rows(table: TableDataset) -> tuple[TableDataset, list[Notice]]:
    """The table with each empty row in its place, and a warning if there are any."""
    count = len(table.empty_lines)
    if not count:
        return table, []
    lines = np.concatenate([table.lines, table.empty_lines])
    order = lines.argsort(kind="stable")
    rows = pa.array(order, mask=order >= table.rows)
    parsed = {name: _with_nan(table.parsed[name].take(rows)) for name in table.parsed.column_names}
    whole = replace(
        table,
        columns=[column._replace(missing=column.missing + count) for column in table.columns],
        cells=table.cells.take(rows).combine_chunks(),
        parsed=pa.table(parsed).combine_chunks(),
        lines=lines[order],
        empty_lines=lines[:0],
    )
    message = (
        f"Line {table.empty_lines[0]} is a row without a value ({count} of {whole.rows} rows). Such a row "
        "gets the answer for missing values, so that the answers stay in step with the rows."
    )
    return whole, [Notice("empty_rows", message)]


def _with_nan(column: pa.ChunkedArray) -> pa.ChunkedArray:
    is_vector = pa.types.is_fixed_size_list(column.type)
    return column.fill_null(pa.scalar([np.nan] * column.type.list_size if is_vector else np.nan, column.type))
