"""Stored models. A model's row is written only by the job that succeeds with it: see `Jobs.succeed`."""

from typing import Any, NamedTuple

from sqlalchemy.exc import IntegrityError

from service.errors import Conflict
from service.models.trained import TrainedModel
from service.store import tables
from service.store.records import FiledRecords, new_id


class Draft(NamedTuple):
    """A model whose files are stored, and whose row is not."""

    id: str
    blob_key: str
    dataset_id: str
    description: dict[str, Any]
    metrics: dict[str, Any]


class Models(FiledRecords):
    table = tables.models
    noun = "model"

    def draft(
        self, model: TrainedModel, dataset_id: str, description: dict[str, Any], metrics: dict[str, Any]
    ) -> Draft:
        id = new_id(self.noun)  # new at each attempt, so that two attempts never share a key
        draft = Draft(id, f"models/{id}", dataset_id, description, metrics)
        self._ledger.publish(draft.blob_key, model.save)
        return draft

    def discard(self, draft: Draft) -> None:
        self._ledger.discard(draft.blob_key)

    def load(self, id: str) -> TrainedModel:
        return self._load(id, TrainedModel.load)

    def delete(self, id: str) -> None:
        try:
            self._delete(id)
        except IntegrityError:
            message = (
                f"An alias points to the model {id!r}. Move or delete it first; GET /aliases lists them."
            )
            raise Conflict("model_in_use", message) from None
