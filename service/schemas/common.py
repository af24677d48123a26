"""Shapes that several resources share."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator
from pydantic_core import PydanticCustomError

from riskmin.service.data.messages import show, show_all

Item = TypeVar("Item")
_FAULTS_SHOWN = 5

Label = bool | int | FiniteFloat | str
Name = Annotated[str, Field(max_length=500)]


class Body(BaseModel):
    """A request. A field that it does not have is refused, never ignored."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_fields(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            known = _field_names(cls)
            for name in fields:
                if name not in known:
                    message = f"{show(name)} is not a field of this request. {_advice(name, known)}"
                    raise PydanticCustomError("unknown_field", "{message}", {"message": message})
        return fields


@cache
def _field_names(body: type[Body]) -> list[str]:
    return [field.alias or name for name, field in body.__pydantic_fields__.items()]


def _advice(name: str, known: list[str]) -> str:
    by_lower = {field.lower(): field for field in known}
    if nearest := get_close_matches(name[:80].lower(), by_lower):
        return f"The nearest names are {show_all([by_lower[field] for field in nearest])}."
    return f"The fields are {', '.join(known)}."


class Notice(BaseModel):
    code: str
    message: str
    rows: dict[str, int] | None = Field(
        None, description="How many rows it concerns, by column.", exclude_if=lambda rows: rows is None
    )


class Origin(BaseModel):
    """What a dataset was made of."""

    sources: list[str] = Field([], description="The ids of datasets, which may have been deleted since.")
    alias: str | None = Field(None, description="Whose log gave rows.")
    since: datetime | None = None
    until: datetime | None = None
    retraining: bool = Field(False, description="Whether retraining made it, of labelled rows alone.")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: Annotated[
        str | None,
        BeforeValidator(lambda cursor: None if cursor is None else str(cursor)),
        Field(description="The `cursor` of the next page, or null on the last."),
    ]


class ErrorReply(BaseModel):
    """RFC 9457. `type` is stable; `detail` names the field, line or column, and what to do."""

    model_config = ConfigDict(title="Problem")  # the RFC's word

    type: str
    title: str
    status: int
    detail: str


class Status(BaseModel):
    status: str


def describe_faults(faults: Sequence[Mapping[str, Any]], skipped: int) -> str:
    """The first few of pydantic's. FastAPI begins a place with a step such as "body", to be `skipped`."""
    return " ".join(_describe(fault, fault["loc"][skipped:]) for fault in faults[:_FAULTS_SHOWN])


def _describe(fault: Mapping[str, Any], path: Sequence[object]) -> str:
    """Its input is left out: that may be huge, or NaN."""
    # A union adds a step for each member that it tried, such as "literal['balanced']".
    steps = (str(step) for step in path if step not in ("constrained-float", "constrained-int"))
    field = ".".join(step[:80] for step in steps if "[" not in step)
    # Where one of our validators raised a ValueError, its own text says more plainly what is wrong.
    message = str(fault["ctx"]["error"] if fault["type"] == "value_error" else fault["msg"]).rstrip(".")
    return f"{field}: {message}." if field else f"{message}."
