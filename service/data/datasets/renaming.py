"""A table under the names that another gives its columns, where they differ only in case or spacing."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from riskmin.service.data.cells.levels import respellings
from riskmin.service.data.datasets.table_dataset import LogColumns, TableDataset

Data = TypeVar("Data")


def named_as(table: Data, names: Collection[str]) -> Data:
    """All but a table is returned as it is. So is a column that none of `names` fits, or more than one."""
    if not isinstance(table, TableDataset) or all(map(table.find, names)):
        return table
    return table.kept(("named as", *names), lambda: _renamed(table, names))


def _renamed(table: TableDataset, names: Collection[str]) -> Any:
    new = respellings([*table.cells.column_names, *(column.name for column in table.columns)], names)
    if not new:
        return table

    def keyed(by_name: Mapping[str, Any]) -> dict[str, Any]:
        return {new.get(name, name): value for name, value in by_name.items()}

    return replace(
        table,
        columns=[column._replace(name=new.get(column.name, column.name)) for column in table.columns],
        cells=table.cells.rename_columns([new.get(name, name) for name in table.cells.column_names]),
        parsed=table.parsed.rename_columns([new.get(name, name) for name in table.parsed.column_names]),
        date_orders=keyed(table.date_orders),
        stated=keyed(table.stated),
        chosen=keyed(table.chosen),
        notations=keyed(table.notations),
        tag_columns=[new.get(name, name) for name in table.tag_columns],
        ticks=keyed(table.ticks),
        set_aside=[new.get(name, name) for name in table.set_aside],
        log_columns=table.log_columns and LogColumns(*(new.get(name, name) for name in table.log_columns)),
    )
