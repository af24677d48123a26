"""What a job has achieved so far, for its next attempt to go on from.

Each piece of work has an entry of its own, under a name such as ("path", "fold 2", "weights"). It can reach
no other, so one fold's weights are never taken for another's.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from riskmin.solvers.matrix.arrays import Arrays

Name = tuple[str, ...]
Entries = dict[Name, Arrays]


class Saver(Protocol):
    def is_due(self) -> bool: ...

    def save(self, entries: Entries) -> None: ...


@dataclass
class _Book:
    """What all the work of one job has in common."""

    saver: Saver
    earlier: Entries  # from the last attempt, until this one has something in their place
    earlier_names: list[Name]
    latest: dict[Name, Callable[[], Arrays]] = field(default_factory=dict)
    is_used: bool = False


@dataclass(frozen=True)
class Checkpoint:
    """One entry, and those within it. `Checkpoint()` keeps nothing."""

    _book: _Book | None = None
    _name: Name = ()

    @classmethod
    def of_job(cls, saver: Saver, earlier: Entries) -> "Checkpoint":
        return cls(_Book(saver, earlier, list(earlier)))

    def within(self, name: str) -> "Checkpoint":
        return Checkpoint(self._book, (*self._name, name))

    def keep(self, make: Callable[[], Arrays]) -> None:
        """`make` is called only when a save is due. The arrays that it gives must never change."""
        if book := self._book:
            book.earlier.pop(self._name, None)
            book.latest[self._name] = make
            self.save_when_due()

    def keep_result(self, result: Arrays) -> None:
        """Of finished work, in place of all that was kept on the way to it."""
        self.forget()
        self.keep(lambda: result)

    def forget(self) -> None:
        if book := self._book:
            for entries in (book.earlier, book.latest):
                for name in list(filter(self._covers, entries)):
                    del entries[name]

    def save_when_due(self) -> None:
        if (book := self._book) and book.saver.is_due():
            book.saver.save(book.earlier | {name: make() for name, make in book.latest.items()})

    def recall(self, fits: Callable[[Arrays], bool] = bool) -> Arrays:
        """What the last attempt kept here, if it `fits`. Else nothing."""
        if not (self._book and (arrays := self._book.earlier.get(self._name)) and fits(arrays)):
            return {}
        self._book.is_used = True
        return arrays

    @property
    def was_begun(self) -> bool:
        """Whether the last attempt kept anything here, or within."""
        return bool(self._book and any(map(self._covers, self._book.earlier_names)))

    @property
    def is_used(self) -> bool:
        """Whether any work of the job has gone on from an entry."""
        return bool(self._book and self._book.is_used)

    def _covers(self, name: Name) -> bool:
        return name[: len(self._name)] == self._name
