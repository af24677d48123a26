"""The declarations above an ARFF file's rows."""

from collections.abc import Sequence
from typing import NamedTuple

from riskmin.service.data.formats.arff.tokens import tokens_of, value_of, values_of
from riskmin.service.data.formats.files import Text
from riskmin.service.data.formats.pieces import STRING
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput


class Attribute(NamedTuple):
    name: str
    type: str  # as `RawTable.stated` has it
    left_out: str | None  # what a sparse row means by leaving it out
    levels: Sequence[str] = ()
    date_pattern: str | None = None


def read_header(text: Text, limits: Limits) -> tuple[list[Attribute], int]:
    """The attributes, and the number of the line that says @data."""
    attributes: list[Attribute] = []
    for number, line in enumerate(text.lines(), 1):
        keyword, *rest = tokens_of(line.decode()) or [""]
        match keyword.lower():
            case "" | "@relation":
                pass
            case "@attribute" if len(rest) > 1:
                attributes.append(_attribute(value_of(rest[:1], number), rest[1], rest[2:], number))
                limits.check_columns(len(attributes))
            case "@data" if attributes and not rest:
                return attributes, number
            case _:
                raise InvalidInput(
                    "bad_line",
                    f"Line {number}: {show(line.decode().strip())} has no place in an ARFF header. That has "
                    "@relation, then an @attribute with a name and a type for each column, and then @data.",
                )
    raise InvalidInput("no_rows", "The ARFF file has no line @data, and so no rows.")


def _attribute(name: str, kind: str, rest: list[str], line: int) -> Attribute:
    match kind.lower():
        case "numeric" | "real" | "integer":  # a range may follow, which Weka ignores too
            return Attribute(name, "number", "0")
        case "string":
            return Attribute(name, STRING, None)
        case "date":
            return Attribute(name, "date", "1970-01-01", date_pattern=value_of(rest, line) or None)
        case "{" if len(rest) > 1 and rest[-1] == "}" and (levels := values_of(rest[:-1], line)):
            return Attribute(name, "category", levels[0], levels)
    raise InvalidInput(
        "bad_type",
        f"Line {line}: the attribute {show(name)} has the type {show(' '.join([kind, *rest]))}. riskmin "
        "reads numeric, string, date, and levels such as {a, b}. A name with spaces needs quotes.",
    )
