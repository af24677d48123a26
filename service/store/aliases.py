"""Names that stand for a model, and can be moved to another in one step."""

import re
from typing import Any

from sqlalchemy import Row, delete, select
from sqlalchemy.exc import IntegrityError

from service.errors import InvalidInput
from service.store.database import Now, upsert
from service.store.records import Records
from service.store.tables import aliases

NAME = re.compile(r"(?!model_|example$)[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


class Aliases(Records):
    table = aliases
    noun, id_pattern = "alias", NAME

    def resolve(self, name: str) -> str:
        """The model's id, if this is an alias; else the name itself."""
        if not NAME.fullmatch(name):
            return name
        with self._engine.connect() as connection:
            return connection.scalar(select(aliases.c.model_id).where(aliases.c.id == name)) or name

    def put(self, name: str, model_id: str) -> None:
        if not NAME.fullmatch(name):
            raise InvalidInput(
                "bad_alias",
                "An alias has up to 100 letters, digits, _, - and ., and starts with a letter or digit. "
                'It cannot be "example" or start with "model_".',
            )
        row = {"id": name, "model_id": model_id, "created_at": Now()}
        try:
            with self._engine.begin() as connection:
                upsert(connection, aliases, ["id"], row, {"model_id": model_id})
        except IntegrityError:
            raise InvalidInput("model_not_found", f"model_id: {model_id} has been deleted.") from None

    def delete(self, name: str) -> None:
        self._row(name)
        with self._engine.begin() as connection:
            connection.execute(delete(aliases).where(aliases.c.id == name))

    def _record(self, row: Row[Any]) -> dict[str, Any]:
        return {"name": row.id, "model_id": row.model_id}
