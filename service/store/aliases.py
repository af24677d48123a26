"""Names that stand for a model, and can be moved to another in one step."""

import re
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Connection, Insert, Row, Select, Update, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.store.database import Now
from riskmin.service.store.records import Page, Records, words_of
from riskmin.service.store.tables import alias_moves, aliases, models

NAME = re.compile(r"(?!model_|example$)[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


class Position(NamedTuple):
    """Where an alias points, and since which move. Moved away and back, it has another."""

    alias: str
    model_id: str
    move: int
    at: float  # SQLite gives the number of a deleted alias's move out again

    def is_kept(self, connection: Connection) -> bool:
        """Nobody can then move the alias before the commit."""
        _lock(connection, self.alias)
        last = _last_move(connection, self.alias)
        return last is not None and (last.number, last.at) == (self.move, self.at)

    def promote(self, connection: Connection, model_id: str, job_id: str, difference: dict[str, Any]) -> None:
        """In the transaction in which it `is_kept`."""
        connection.execute(update(aliases).where(aliases.c.id == self.alias).values(model_id=model_id))
        about = {"job_id": job_id, "difference": difference}
        _record_move(connection, self.alias, model_id, self.move, "retraining", **about)


class Aliases(Records):
    table = aliases
    noun, id_pattern = "alias", NAME

    def target(self, name: str) -> str | None:
        """The model's id, if this is an alias."""
        if not NAME.fullmatch(name):
            return None
        return self._value(select(aliases.c.model_id).where(aliases.c.id == name))

    def position(self, name: str) -> Position:
        if not (moves := self.history(name, 1, None).items):
            raise Conflict("alias_moved", f"The alias {name!r} has just been deleted.")
        return Position(name, moves[0]["model_id"], moves[0]["number"], moves[0]["at"])

    def move(self, name: str, old_id: str | None, new_id: str) -> bool:
        """False if the alias no longer points to `old_id`, which is None for a new one."""
        if not NAME.fullmatch(name):
            raise InvalidInput(
                "bad_alias",
                "An alias has up to 100 letters, digits, _, - and ., and starts with a letter or digit. "
                'It cannot be "example" or start with "model_".',
            )
        change: Insert | Update = insert(aliases).values(id=name, model_id=new_id)
        if old_id:
            unmoved = (aliases.c.id == name) & (aliases.c.model_id == old_id)
            change = update(aliases).where(unmoved).values(model_id=new_id)
        try:
            with self._engine.begin() as connection:
                if not connection.execute(change.returning(aliases.c.id)).first():
                    return False
                if new_id != old_id:
                    last = _last_move(connection, name)
                    _record_move(connection, name, new_id, last.number if last else None, "request")
        except IntegrityError:
            if self.target(name) == old_id:
                raise InvalidInput("model_not_found", f"model_id: {new_id} has been deleted.") from None
            return False
        return True

    def roll_back(self, name: str, undo: str | None = None) -> tuple[str, str]:
        """Undo the last move that has not been undone. Return the ids of the model before and after that."""
        own = update(aliases).where(aliases.c.id == self._row(name).id)
        with self._engine.begin() as connection:
            _lock(connection, name)
            if (last := _last_move(connection, name)) and undo not in (None, last.model_id):
                message = f"The alias {name!r} points to {last.model_id}, and not to the model to be undone."
                raise Conflict("alias_moved", message)
            if not last or last.back_to is None:
                raise Conflict("no_earlier_model", f"The alias {name!r} has no earlier model to go back to.")
            move_before = select(alias_moves).where(alias_moves.c.number == last.back_to)
            earlier = connection.execute(move_before).one()
            try:
                connection.execute(own.values(model_id=earlier.model_id))
            except IntegrityError:
                message = f"The model before, {earlier.model_id}, has been deleted. Move the alias with PUT."
                raise Conflict("no_earlier_model", message) from None
            _record_move(connection, name, earlier.model_id, earlier.back_to, "rollback")
        return last.model_id, earlier.model_id

    def history(self, name: str, limit: int, cursor: int | None) -> Page:
        earlier = alias_moves.alias("earlier")
        query = (
            select(alias_moves, earlier.c.model_id.label("rolls_back_to"))
            .outerjoin_from(alias_moves, earlier, earlier.c.number == alias_moves.c.back_to)
            .where(alias_moves.c.alias == self._row(name).id)
        )
        rows = list(islice(self._newest_first(query, alias_moves, limit + 1, cursor), limit + 1))
        return Page.of(rows, limit, Row._asdict)

    def delete(self, name: str) -> None:
        self._write(delete(aliases).where(aliases.c.id == self._row(name).id))

    def _record(self, row: Row[Any]) -> dict[str, Any]:
        return {"name": row.id, "model_id": row.model_id}

    def _name(self, row: Row[Any]) -> str | None:
        return row.id

    def _select_with_words(self) -> Select[Any]:
        return select(aliases, models.c.dataset_name, models.c.description).join_from(aliases, models)

    def _words(self, row: Row[Any]) -> list[str | None]:
        return [row.model_id, row.description["name"], *words_of(row._asdict() | row.description)]


def _lock(connection: Connection, name: str) -> None:
    connection.execute(update(aliases).where(aliases.c.id == name).values(model_id=aliases.c.model_id))


def _last_move(connection: Connection, name: str) -> Row[Any] | None:
    own = select(alias_moves).where(alias_moves.c.alias == name)
    return connection.execute(own.order_by(alias_moves.c.number.desc()).limit(1)).first()


def _record_move(
    connection: Connection, name: str, model_id: str, back_to: int | None, reason: str, **about: Any
) -> None:
    move = insert(alias_moves).values(alias=name, model_id=model_id, back_to=back_to, at=Now())
    connection.execute(move.values(reason=reason, **about))
