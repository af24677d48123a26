"""The table of column types. Each has a file here, which turns columns of that type into features."""

from typing import Any

from riskmin.service.data.datasets.table_dataset import ColumnType
from riskmin.service.data.features.columns.calendars import Calendars
from riskmin.service.data.features.columns.category import Categories
from riskmin.service.data.features.columns.group import ColumnGroup
from riskmin.service.data.features.columns.number import Numbers
from riskmin.service.data.features.columns.text import Texts
from riskmin.service.data.features.columns.vector import Vectors

GROUPS: dict[ColumnType, type[ColumnGroup[Any]]] = {
    "category": Categories,
    "boolean": Categories,
    "text": Texts,
    "date": Calendars,
    "number": Numbers,
    "vector": Vectors,
}
