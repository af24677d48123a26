"""Stored models. A model's row is written only by the job that succeeds with it: see `Jobs.succeed`."""

from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy.exc import IntegrityError

from service.errors import Conflict
from service.models.trained import TrainedModel
from service.store import tables
from service.store.records import FiledRecords, new_id

_ARRAY_GROWTH = 3  # a model may keep a copy of an array for scoring, in twice the precision
_JSON_GROWTH = 20  # each level of a category becomes a string, and a key in a few dictionaries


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

    def load(self, id: str) -> tuple[TrainedModel, int]:
        """The model, and an estimate of the most memory that it will take."""
        return self._load(id, lambda folder: (TrainedModel.load(folder), _memory(folder)))

    def delete(self, id: str) -> None:
        try:
            self._delete(id)
        except IntegrityError:
            message = (
                f"An alias points to the model {id!r}. Move or delete it first; GET /aliases lists them."
            )
            raise Conflict("model_in_use", message) from None


def _memory(folder: Path) -> int:
    sizes = ((path.suffix, path.stat().st_size) for path in folder.rglob("*.*"))
    return sum(size * (_JSON_GROWTH if suffix == ".json" else _ARRAY_GROWTH) for suffix, size in sizes)
