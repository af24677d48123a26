"""Stored datasets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import bindparam, insert, select

from riskmin.service.data.datasets import dataset as stored
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.matrices import Features
from riskmin.service.store import derived, tables
from riskmin.service.store.ledger import Draft
from riskmin.service.store.records import FiledRecords, new_id
from riskmin.solvers.matrix.matrix import Cache

Origin = dict[str, Any] | None  # as the API shows it

DESCRIPTION = select(tables.datasets.c.description).where(tables.datasets.c.id == bindparam("id"))


class Datasets(FiledRecords):
    table, noun = tables.datasets, "dataset"
    _in_use = "An unfinished job uses the dataset {id!r}. Wait for the job, or cancel it."

    def add(self, dataset: Dataset, name: str, id: str | None = None, origin: Origin = None) -> str:
        """Return the id. If `id` is given and taken, the dataset that has it stays."""
        draft = self._draft(dataset, dataset.save, name, origin)
        return self.commit(draft._replace(id=id or draft.id))

    def draft(self, folder: Path, name: str, origin: Origin = None) -> Draft:
        """Of one that is saved in a scratch folder. Its files are moved, and not copied."""

        def move(target: Path) -> None:
            for path in list(folder.iterdir()):
                path.rename(target / path.name)

        return self._draft(stored.load(folder), move, name, origin)

    def _draft(self, dataset: Dataset, write: Callable[[Path], None], name: str, origin: Origin) -> Draft:
        description = {
            "name": name,
            "kind": dataset.kind,
            "rows": dataset.rows,
            "empty_rows": len(dataset.empty_lines) if dataset.kind == "table" else 0,
            "width": dataset.width,
            "image_shape": dataset.image_shape,
            "columns": dataset.public_columns() if dataset.kind == "table" else [],
            "read_as": dataset.read_as,
            "origin": origin,
            "warnings": [notice.shown() for notice in dataset.warnings],
        }
        id = new_id(self.noun)
        self._ledger.publish(key := f"datasets/{id}", write)
        return Draft(id, key, insert(self.table).values(description=description))

    def load(self, id: str) -> Dataset:
        dataset = self._load(id, stored.load)
        dataset.kept("cache", lambda: derived.made_once(self._blobs, self.blob_key(id)))
        return dataset

    def blob_key(self, id: str) -> str:
        return self._row(id).blob_key

    def cache(self, id: str, values: Features) -> Cache:
        """Where the solvers keep what they derive from a matrix's own, mapped `values`, for later jobs."""
        return derived.cache(self._blobs, self.blob_key(id), values)
