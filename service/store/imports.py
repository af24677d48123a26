"""Imports that nobody waits for. The process that runs one renews its lease; without that, it has failed."""

from typing import Any

from sqlalchemy import Row, Select, delete, insert, select, update

from riskmin.service.store import tables
from riskmin.service.store.database import Now, unflushed
from riskmin.service.store.records import Records, new_id

_KEPT_SECONDS = 7 * 86400  # after its end
_LOST = {"code": "import_lost", "message": "The server that ran the import stopped. Start it again."}


class Imports(Records):
    table = tables.imports
    noun = "import"

    def add(self, name: str, uri: str, bytes_total: int, lease_seconds: float) -> str:
        id = new_id(self.noun)
        row = {"id": id, "status": "running", "bytes_done": 0, "lease_until": Now() + lease_seconds}
        description = {"name": name, "uri": uri, "bytes_total": bytes_total}
        with self._engine.begin() as connection:
            connection.execute(delete(self.table).where(self.table.c.lease_until < Now() - _KEPT_SECONDS))
            connection.execute(insert(self.table).values(**row, description=description, created_at=Now()))
        return id

    def renew(self, id: str, bytes_done: int, lease_seconds: float) -> bool:
        return self._change(id, bytes_done=bytes_done, lease_until=Now() + lease_seconds)

    def succeed(self, id: str, dataset_id: str, bytes_done: int) -> bool:
        return self._change(id, status="succeeded", dataset_id=dataset_id, bytes_done=bytes_done)

    def fail(self, id: str, code: str, message: str) -> None:
        self._change(id, status="failed", error={"code": code, "message": message})

    def cancel(self, id: str) -> None:
        self._change(self._row(id).id, status="cancelled")

    def _change(self, id: str, **values: Any) -> bool:
        """False if it has ended, or has been shown as lost."""
        columns = self.table.c
        is_running = (columns.id == id) & (columns.status == "running") & (columns.lease_until >= Now())
        with self._engine.begin() if "status" in values else unflushed(self._engine) as connection:
            return bool(connection.execute(update(self.table).where(is_running).values(values)).rowcount)

    def _select(self) -> Select[Any]:
        return select(self.table, (self.table.c.lease_until < Now()).label("has_lapsed"))

    def _record(self, row: Row[Any]) -> dict[str, Any]:
        is_lost = row.status == "running" and row.has_lapsed
        return super()._record(row) | ({"status": "failed", "error": _LOST} if is_lost else {})
