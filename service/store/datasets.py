"""Stored datasets."""

import logging
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError

from service.data import dataset as stored
from service.data.dataset import Dataset, public_type
from service.data.matrices import Features
from service.data.storage import map_arrays, release, write_arrays
from service.errors import Conflict
from service.store import tables
from service.store.blobs import derived_key
from service.store.database import Now
from service.store.ledger import adopt
from service.store.records import FiledRecords, new_id
from solvers.matrix.arrays import Arrays
from solvers.matrix.matrix import Shelf

log = logging.getLogger(__name__)


class Datasets(FiledRecords):
    table = tables.datasets
    noun = "dataset"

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
            "warnings": [notice.shown() for notice in dataset.warnings],
        }
        self._ledger.publish(key, dataset.save)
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

    def shelf(self, id: str, values: Features) -> Shelf:
        """Where the solvers keep what they derive from a matrix's own, mapped `values`, for later jobs."""
        root = derived_key(self._row(id).blob_key)

        def fetch(name: str, make: Callable[[], Arrays]) -> Arrays:
            key = f"{root}/{name}"
            with suppress(OSError, ValueError, EOFError):  # not made yet, or cut short by a power failure
                return map_arrays(self._blobs.kept(key), shared=True)
            arrays = make()
            release(values)  # the fit may need only what was made
            try:
                self._blobs.keep(key, lambda folder: write_arrays(folder, arrays))
                return map_arrays(self._blobs.kept(key), shared=True)
            except OSError as error:  # the disk is full, or another worker was first
                log.info("%s was not stored: %s", key, error.strerror)
                return arrays

        return fetch

    def delete(self, id: str) -> None:
        try:
            self._delete(id)
        except IntegrityError:
            message = f"An unfinished job uses the dataset {id!r}. Wait for the job, or cancel it."
            raise Conflict("dataset_in_use", message) from None
