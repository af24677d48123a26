"""Why a fit may end without a model."""


class Cancelled(Exception):
    """The caller asked for the fit to be abandoned."""


class Unsupported(ValueError):
    """Settings that cannot be trained. The message names the field and what would work."""


class Infeasible(ValueError):
    """No model meets the constraint."""


class OutOfTime(Exception):
    """Work that is of no use unless it is finished, such as a fold's fit, has met its deadline."""


class Damaged(Exception):
    """A model's arrays are not such as training makes. The message says which."""


def first_line(error: BaseException) -> str:
    """Of a library's error, to be quoted within a sentence."""
    return str(error).strip().partition("\n")[0][:200].rstrip(".")
