"""Stored models. A model's row is written only by the job that succeeds with it: see `Jobs.succeed`."""

from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError

from riskmin.service.errors import Conflict
from riskmin.service.models.trained import TrainedModel
from riskmin.service.store import tables
from riskmin.service.store.database import Now
from riskmin.service.store.ledger import adopt
from riskmin.service.store.records import FiledRecords, new_id

_OWN_FIELDS = ("id", "dataset_id", "metrics", "created_at")  # which have columns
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

    def add_imported(self, model: TrainedModel, about: dict[str, Any]) -> str:
        """`about` is the API's Model, as it was on the server that trained it. Return the new id."""
        description = {name: value for name, value in about.items() if name not in _OWN_FIELDS}
        origin = {"imported_from": about["id"], "trained_at": about["created_at"]}
        draft = self.draft(model, about["dataset_id"], description | origin, about["metrics"])
        # The column must be unique. The description's own `job_id` is the one that is shown.
        row = draft._asdict() | {"job_id": draft.id}
        with self._engine.begin() as connection:
            adopt(connection, draft.blob_key)
            connection.execute(insert(self.table).values(created_at=Now()), row)
        return draft.id

    def as_trained(self, id: str) -> dict[str, Any]:
        """Its record, as on the server that trained it."""
        record = self.get(id)
        if not record.get("imported_from"):
            return record
        return record | {
            "id": record["imported_from"],
            "created_at": record["trained_at"],
            "imported_from": None,
        }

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
