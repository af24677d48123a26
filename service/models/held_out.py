"""The held-out rows as a model keeps them: a few numbers each, which are read only when they are listed."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson
import pyarrow as pa

from riskmin.service.data import storage
from riskmin.service.errors import Conflict

FOLDER = "held_out"


class HeldOutRows(NamedTuple):
    rows: pa.Table  # a HeldOutRow's fields, in the file's order. `label` and `prediction` point into `labels`
    labels: pa.Table  # the distinct ones: as `json`, and as a `cell` of text
    order: pa.Table  # `worst`: places in `rows`, from the likeliest wrong label on

    def table(self, start: int, stop: int, worst: bool, labels_as: str) -> pa.Table:
        """With labels and predictions as that column of `labels` has them."""
        rows = self.rows.take(self.order["worst"][start:stop]) if worst else self.rows[start:stop]
        spelled = {name: self.labels[labels_as].take(rows[name]) for name in ("label", "prediction")}
        return pa.table({name: spelled.get(name, rows[name]) for name in rows.column_names})

    def listed(self, start: int, stop: int, worst: bool) -> list[dict[str, Any]]:
        return [
            row | {name: orjson.loads(row[name]) for name in ("label", "prediction")}
            for row in self.table(start, stop, worst, "json").to_pylist()
        ]

    def save(self, model_folder: Path) -> None:
        storage.write_arrays(model_folder / FOLDER, self._asdict())

    @classmethod
    def load(cls, model_folder: Path) -> Self | None:
        if model_folder / FOLDER not in model_folder.iterdir():  # which raises if the whole model has gone
            return None
        return cls(*(storage.map_table(model_folder / FOLDER / f"{name}.arrow") for name in cls._fields))


def lacking(model: dict[str, Any]) -> Conflict:
    """Why this Model has none."""
    if not model.get("validation"):
        cause = "No rows were held out for this model. Train it again with `validation`."
    elif model.get("imported_from"):
        cause = (
            "This model was imported, and a bundle holds none of the training rows. Ask the server that "
            "trained it, or train it again here."
        )
    else:
        cause = "This model was stored by an earlier release, which kept no held-out rows. Train it again."
    return Conflict("no_held_out_rows", cause)
