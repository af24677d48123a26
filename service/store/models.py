"""Stored models. A model's row is written only by the job that succeeds with it: see `Jobs.succeed`."""

from typing import Any, NamedTuple

from sqlalchemy import Engine, delete

from service.models.trained import TrainedModel
from service.store import tables
from service.store.blobs import Blobs
from service.store.records import Records, new_id


class Draft(NamedTuple):
    """A model whose files are stored, and whose row is not."""

    id: str
    blob_key: str
    dataset_id: str
    description: dict[str, Any]
    metrics: dict[str, Any]


class Models(Records):
    table = tables.models
    noun = "model"

    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        super().__init__(engine)
        self._blobs = blobs

    def draft(
        self, model: TrainedModel, dataset_id: str, description: dict[str, Any], metrics: dict[str, Any]
    ) -> Draft:
        id = new_id(self.noun)  # new at each attempt, so that two attempts never share a key
        draft = Draft(id, f"models/{id}", dataset_id, description, metrics)
        self._blobs.publish(draft.blob_key, model.save)
        return draft

    def discard(self, draft: Draft) -> None:
        self._blobs.delete(draft.blob_key)

    def load(self, id: str) -> TrainedModel:
        try:
            return TrainedModel.load(self._blobs.folder(self._row(id).blob_key))
        except FileNotFoundError:
            self._row(id)  # a 404 if it was deleted meanwhile
            raise

    def delete(self, id: str) -> None:
        row = self._row(id)
        with self._engine.begin() as connection:
            connection.execute(delete(self.table).where(self.table.c.id == id))
        self._blobs.delete(row.blob_key)
