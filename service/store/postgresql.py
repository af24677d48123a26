"""Connections to PostgreSQL that give up on a silent server, and work through PgBouncer."""

import os
from typing import Any

import psycopg
from psycopg import errors
from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

ANSWER_SECONDS = 20.0  # longer than a paused process can keep a lock
_CONNECT_SECONDS = "5"
_IDLE_LIMIT = "idle_in_transaction_session_timeout"


class _Impatient(psycopg.Connection):
    """TCP's own timeouts miss a frozen server, or a proxy that has lost it: their kernels still answer."""

    patient = False

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is not None or self.patient:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, ANSWER_SECONDS)
        except errors._WaitTimeout:
            self.pgconn.finish()
            raise errors.ConnectionTimeout(f"no answer in {ANSWER_SECONDS:g} seconds") from None


def engine_for(address: str, **options: Any) -> Engine:
    """Whatever the address sets is kept."""
    url = make_url(address)
    url = url.set(query={"connect_timeout": _CONNECT_SECONDS, **url.query})
    engine = create_engine(url, pool_pre_ping=True, **options)
    event.listen(engine, "do_connect", _connect)
    event.listen(engine, "handle_error", _as_lost_connection)
    if _IDLE_LIMIT not in str(url.query.get("options") or os.environ.get("PGOPTIONS")):
        event.listen(engine, "begin", _limit_idling)
    return engine


def be_patient(connection: Connection) -> None:
    """Let this connection's statements take as long as they need. It never goes back to the pool."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, _Impatient)
    driver.patient = True
    connection.detach()


def _connect(_dialect: object, _record: object, arguments: list[Any], options: dict[str, Any]) -> _Impatient:
    # Behind PgBouncer each transaction may get another session, which would lack a prepared statement.
    options["prepare_threshold"] = None
    return _Impatient.connect(*arguments, **options)


def _limit_idling(connection: Connection) -> None:
    """A process that is paused inside a transaction must not keep its locks.

    PgBouncer refuses this as a startup option, and would pass a session's setting on to other clients.
    """
    connection.exec_driver_sql(f"SET LOCAL {_IDLE_LIMIT} = '10s'")


def _as_lost_connection(context: ExceptionContext) -> OperationalError | None:
    """Callers know an outage as an OperationalError, but psycopg calls some InternalErrors."""
    cause = context.original_exception
    if not isinstance(cause, psycopg.Error):
        return None
    if isinstance(cause, errors.ReadOnlySqlTransaction):  # after a failover, this server is the standby
        context.is_disconnect = True
    if not context.is_disconnect:
        return None
    return OperationalError(context.statement, None, cause, connection_invalidated=True)
