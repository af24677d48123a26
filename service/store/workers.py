"""Which workers are alive, so that /ready can tell whether a job would run."""

from sqlalchemy import Engine, delete, insert, select

from service.store.database import Now
from service.store.tables import workers


class Workers:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def check_in(self, id: str, seconds: float) -> None:
        with self._engine.begin() as connection:
            connection.execute(delete(workers).where(workers.c.id == id))
            connection.execute(insert(workers).values(id=id, alive_until=Now() + seconds))

    def check_out(self, id: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(delete(workers).where(workers.c.id == id))

    def forget_silent(self) -> None:
        with self._engine.begin() as connection:
            connection.execute(delete(workers).where(workers.c.alive_until < Now()))

    def any_alive(self) -> bool:
        with self._engine.connect() as connection:
            return connection.scalar(select(workers.c.id).where(workers.c.alive_until > Now())) is not None
