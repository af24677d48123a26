"""Errors that a user can mend. The API maps each to a status code; a worker records it on the job."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """`code` is stable and for programs; `message` names the line, column or field, and what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    def __reduce__(self) -> tuple[object, ...]:
        """So that one raised in a cluster's worker reaches the job."""
        return type(self), (self.code, self.message)


class InvalidInput(UserError):
    """A file, spec or instance that cannot be used."""


class TooLarge(UserError):
    """Input past a stated limit of size."""


class NotFound(UserError):
    """No such dataset, job or model."""


class Conflict(UserError):
    """A request that the present state of a resource forbids."""


class Forbidden(UserError):
    """A request that its key does not allow."""


class Busy(UserError):
    """A request that may succeed later."""


@contextmanager
def about(place: str, kind: type[UserError] | None = None) -> Iterator[None]:
    """Begin the message of any error with the field or file that it concerns, and perhaps change its kind."""
    try:
        yield
    except UserError as error:
        raise (kind or type(error))(error.code, f"{place}: {error.message}") from None
