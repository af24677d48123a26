"""Stored datasets."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError

from riskmin.service.data.datasets import dataset as stored
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.matrices import Features
from riskmin.service.errors import Conflict
from riskmin.service.store import derived, tables
from riskmin.service.store.database import Now
from riskmin.service.store.ledger import adopt
from riskmin.service.store.records import FiledRecords, new_id
from riskmin.solvers.matrix.matrix import Cache


class Datasets(FiledRecords):
    table = tables.datasets
    noun = "dataset"

    def add(self, dataset: Dataset, name: str, id: str | None = None) -> str:
        """Return the id. If `id` is given and taken, the dataset that has it stays."""
        return self._add(dataset, dataset.save, name, id)

    def add_saved(self, folder: Path, name: str) -> str:
        """Likewise for one that is already saved in a scratch folder. Its files are moved, and not copied."""

        def move(target: Path) -> None:
            for path in list(folder.iterdir()):
                path.rename(target / path.name)

        return self._add(stored.load(folder), move, name, None)

    def _add(self, dataset: Dataset, write: Callable[[Path], None], name: str, id: str | None) -> str:
        fresh = new_id(self.noun)
        id, key = id or fresh, f"datasets/{fresh}"
        description = {
            "name": name,
            "kind": dataset.kind,
            "rows": dataset.rows,
            "empty_rows": len(dataset.empty_lines) if dataset.kind == "table" else 0,
            "width": dataset.width,
            "image_shape": dataset.image_shape,
            "columns": dataset.public_columns() if dataset.kind == "table" else [],
            "read_as": dataset.read_as,
            "warnings": [notice.shown() for notice in dataset.warnings],
        }
        self._ledger.publish(key, write)
        try:
            with self._engine.begin() as connection:
                adopt(connection, key)
                connection.execute(
                    insert(self.table).values(id=id, blob_key=key, description=description, created_at=Now())
                )
        except IntegrityError:
            self._ledger.discard(key)
        return id

    def load(self, id: str) -> Dataset:
        return self._load(id, stored.load)

    def blob_key(self, id: str) -> str:
        return self._row(id).blob_key

    def cache(self, id: str, values: Features) -> Cache:
        """Where the solvers keep what they derive from a matrix's own, mapped `values`, for later jobs."""
        return derived.cache(self._blobs, self.blob_key(id), values)

    def delete(self, id: str) -> None:
        try:
            self._delete(id)
        except IntegrityError:
            message = f"An unfinished job uses the dataset {id!r}. Wait for the job, or cancel it."
            raise Conflict("dataset_in_use", message) from None
