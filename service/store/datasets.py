"""Stored datasets."""

import logging
from collections.abc import Callable

from sqlalchemy import delete, insert
from sqlalchemy.engine import Engine
from sqlalchemy.exc import IntegrityError

from service.data import dataset as stored
from service.data.dataset import Dataset, public_type
from service.data.matrices import Features
from service.data.storage import map_arrays, release, write_arrays
from service.errors import Conflict
from service.store import tables
from service.store.blobs import Blobs
from service.store.database import Now
from service.store.records import Records, new_id
from solvers.matrix import Arrays, Shelf

log = logging.getLogger(__name__)


class Datasets(Records):
    table = tables.datasets
    noun = "dataset"

    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        super().__init__(engine)
        self._blobs = blobs

    def add(self, dataset: Dataset, name: str, id: str | None = None) -> str:
        """Return the id. If `id` is given and taken, the dataset that has it stays."""
        fresh = new_id(self.noun)
        id, key = id or fresh, f"datasets/{fresh}"
        description = {
            "name": name,
            "kind": dataset.kind,
            "rows": dataset.rows,
            "width": dataset.width,
            "columns": [
                public_type(kind) | {"name": name, "missing": missing}
                for name, kind, missing in dataset.columns
            ],
            "read_as": dataset.read_as,
            "warnings": [notice._asdict() for notice in dataset.warnings],
        }
        self._blobs.publish(key, dataset.save)
        try:
            with self._engine.begin() as connection:
                connection.execute(
                    insert(self.table).values(id=id, blob_key=key, description=description, created_at=Now())
                )
        except IntegrityError:
            self._blobs.delete(key)
        except Exception:
            self._blobs.delete(key)
            raise
        return id

    def load(self, id: str) -> Dataset:
        try:
            return stored.load(self._blobs.folder(self._row(id).blob_key))
        except FileNotFoundError:
            self._row(id)  # a 404 if it was deleted meanwhile
            raise

    def shelf(self, id: str, values: Features) -> Shelf:
        """Where the solvers keep what they derive from a matrix's own, mapped `values`, for later jobs."""
        root = _derived_key(self._row(id).blob_key)

        def fetch(name: str, make: Callable[[], Arrays]) -> Arrays:
            key = f"{root}/{name}"
            if not self._blobs.folder(key).exists():
                arrays = make()
                release(values)  # the fit may need only what was made
                try:
                    self._blobs.publish(key, lambda folder: write_arrays(folder, arrays))
                except OSError as error:  # the disk is full, or another worker was first
                    log.info("%s was not stored: %s", key, error)
                    return arrays
            return map_arrays(self._blobs.folder(key), shared=True)

        return fetch

    def delete(self, id: str) -> None:
        row = self._row(id)
        try:
            with self._engine.begin() as connection:
                connection.execute(delete(self.table).where(self.table.c.blob_key == row.blob_key))
        except IntegrityError:
            message = f"An unfinished job uses the dataset {id!r}. Wait for the job, or cancel it."
            raise Conflict("dataset_in_use", message) from None
        self._blobs.delete(row.blob_key)
        self._blobs.delete(_derived_key(row.blob_key))


def _derived_key(blob_key: str) -> str:
    return f"derived/{blob_key}"
