"""Which workers are alive, and which share a machine's cores."""

from sqlalchemy import delete, func, insert, select

from riskmin.service.store.database import Now, Repository
from riskmin.service.store.tables import workers

_ALIVE = select(func.count()).where(workers.c.alive_until > Now())


class Workers(Repository):
    def check_in(self, id: str, seconds: float, busy_on: str | None) -> None:
        row = insert(workers).values(id=id, alive_until=Now() + seconds, busy_on=busy_on)
        self._write(delete(workers).where(workers.c.id == id), row, flush=False)

    def check_out(self, id: str) -> None:
        self._write(delete(workers).where(workers.c.id == id), flush=False)

    def forget_silent(self) -> None:
        self._write(delete(workers).where(workers.c.alive_until < Now()), flush=False)

    def count_alive(self, busy_on: str | None = None) -> int:
        return self._value(_ALIVE.where(workers.c.busy_on == busy_on) if busy_on else _ALIVE)
