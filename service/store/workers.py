"""Which workers are alive, and which share a machine's cores."""

from sqlalchemy import Engine, delete, func, insert, select

from riskmin.service.store.database import Now, unflushed
from riskmin.service.store.tables import workers


class Workers:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def check_in(self, id: str, seconds: float, busy_on: str | None) -> None:
        with unflushed(self._engine) as connection:
            connection.execute(delete(workers).where(workers.c.id == id))
            connection.execute(insert(workers).values(id=id, alive_until=Now() + seconds, busy_on=busy_on))

    def check_out(self, id: str) -> None:
        with unflushed(self._engine) as connection:
            connection.execute(delete(workers).where(workers.c.id == id))

    def forget_silent(self) -> None:
        with unflushed(self._engine) as connection:
            connection.execute(delete(workers).where(workers.c.alive_until < Now()))

    def count_alive(self, busy_on: str | None = None) -> int:
        query = select(func.count()).where(workers.c.alive_until > Now())
        with self._engine.connect() as connection:
            return connection.scalar(query.where(workers.c.busy_on == busy_on) if busy_on else query) or 0
