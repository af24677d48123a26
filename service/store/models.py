"""Stored models."""

from pathlib import Path
from typing import Any

from sqlalchemy import insert, select

from riskmin.service.models import held_out
from riskmin.service.models.trained import TrainedModel
from riskmin.service.store import tables
from riskmin.service.store.datasets import DESCRIPTION
from riskmin.service.store.ledger import Draft
from riskmin.service.store.records import FiledRecords, new_id

_OWN_FIELDS = ("id", "dataset_id", "metrics", "created_at")  # which have columns
_ARRAY_GROWTH = 3  # a model may keep a copy of an array for scoring, in twice the precision
_JSON_GROWTH = 20  # each level of a category becomes a string, and a key in a few dictionaries


class Models(FiledRecords):
    table, noun = tables.models, "model"
    _in_use = "An alias points to the model {id!r}. Move or delete it first. GET /aliases lists them."

    def draft(
        self,
        model: TrainedModel,
        dataset_id: str,
        description: dict[str, Any],
        metrics: dict[str, Any],
        job_id: str | None = None,
    ) -> Draft:
        id = new_id(self.noun)  # new at each attempt, so that two attempts never share a key
        self._ledger.publish(key := f"models/{id}", model.save)
        dataset_name = select(tables.jobs.c.dataset_name).where(tables.jobs.c.id == job_id).scalar_subquery()
        if job_id:
            described = self._value(DESCRIPTION, id=dataset_id)
            description = {"dataset_origin": described and described.get("origin")} | description
        row = insert(self.table).values(dataset_id=dataset_id, description=description, metrics=metrics)
        # `job_id` must be unique. An imported model shows the one in its description.
        row = row.values(job_id=job_id or id, dataset_name=dataset_name)
        return Draft(id, key, row, converged=description.get("converged"))

    def add_imported(self, model: TrainedModel, about: dict[str, Any]) -> str:
        """`about` is the API's Model, as it was on the server that trained it. Return the new id."""
        description = {name: value for name, value in about.items() if name not in _OWN_FIELDS}
        origin = {"imported_from": about["id"], "trained_at": about["created_at"]}
        return self.commit(self.draft(model, about["dataset_id"], description | origin, about["metrics"]))

    def as_trained(self, id: str) -> dict[str, Any]:
        """Its record, as on the server that trained it."""
        record = self.get(id)
        if first_id := record.get("imported_from"):
            return record | {"id": first_id, "created_at": record["trained_at"], "imported_from": None}
        return record

    def load(self, id: str) -> tuple[TrainedModel, int]:
        """The model, and an estimate of the most memory that it will take."""
        return self._load(id, lambda folder: (TrainedModel.load(folder), _memory(folder)))

    def held_out_rows(self, id: str) -> held_out.HeldOutRows:
        """Mapped, so that a page costs the same however many there are. Raises `Conflict` without any."""
        if rows := self._load(id, held_out.HeldOutRows.load):
            return rows
        raise held_out.lacking(self.get(id))


def _memory(folder: Path) -> int:
    loaded = (path for path in folder.rglob("*.*") if path.parent.name != held_out.FOLDER)
    sizes = ((path.suffix, path.stat().st_size) for path in loaded)
    return sum(size * (_JSON_GROWTH if suffix == ".json" else _ARRAY_GROWTH) for suffix, size in sizes)
