"""Uploads and datasets."""

import dataclasses
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from fastapi import UploadFile
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from riskmin.service.data import formats
from riskmin.service.data.options import ReadOptions
from riskmin.service.schemas.common import Body, Label, Name, Notice, Origin

_NAMES = TypeAdapter(list[str])
_TYPES = TypeAdapter(dict[str, str])
_SIZE = re.compile(r"\[?\s*([1-9][0-9]{0,3})\s*[,x]\s*([1-9][0-9]{0,3})\s*\]?")


def _names(text: str) -> list[str]:
    if not text.lstrip().startswith("["):
        return [name.strip() for name in text.split(",")]
    try:
        return _NAMES.validate_json(text)
    except ValidationError:
        raise ValueError('give a JSON array of strings, such as ["a", "b"], or a list such as a,b') from None


def _size(text: str) -> tuple[int, int]:
    if not (found := _SIZE.fullmatch(text.strip())):
        raise ValueError("give a height and a width from 1 to 9999, such as [32, 32]")
    return int(found[1]), int(found[2])


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("give a date or a time, such as 2025-03-01 or 2025-03-01T12:00:00Z") from None


def _types(text: str) -> dict[str, str]:
    try:
        return _TYPES.validate_json(text)
    except ValidationError:
        raise ValueError('give a JSON object of strings, such as {"zip": "category"}') from None


# Each is text in the form, and what its function makes of that in an `Upload`.
_Names = Annotated[str, AfterValidator(_names)]
_Size = Annotated[str, AfterValidator(_size)]
_Moment = Annotated[str, AfterValidator(_moment)]
_Types = Annotated[str, AfterValidator(_types)]


def _optional(description: str, **constraints: Any) -> Any:
    # Without an empty example, Swagger UI fills the field with "string" or 0.
    return Field(None, description=description, examples=[""], **constraints)


class Upload(Body):
    model_config = ConfigDict(strict=False)  # a form holds only text

    file: UploadFile = _optional(f"{formats.titles()}.")
    uri: str | None = _optional(
        "In place of `file`: the `file://` or `s3://` address of a file, or of a folder of shards, under one "
        "of the server's RISKMIN_IMPORT_ROOTS.",
        max_length=4096,
    )
    labels_uri: str | None = _optional(
        "With `uri`, in place of `labels`: a file or a folder.", max_length=4096
    )
    source: str | Annotated[list[str], Field(max_length=1000)] | None = _optional(
        "In place of `file`: the id of a table, to store again with other `types` or `missing_values`. "
        "Repeat it to join datasets into one."
    )
    alias: str | None = _optional("In place of `file`: an alias, whose logged rows become the dataset.")
    since: _Moment | None = _optional("With `alias`: only rows from this time on. UTC, unless it says.")
    until: _Moment | None = _optional("With `alias`: only rows before this time.")
    labels: UploadFile = _optional(
        "A second file with the labels, for IDX, .npy and SciPy's .npz; a .bed's .fam; or for pictures, a "
        "CSV of file name and label."
    )
    variants: UploadFile = _optional("A .bed's .bim, which names the variants.")
    name: Name | None = _optional("Default: the name of the file or the source.")
    format: str | None = _optional("Default: told from the content.")
    encoding: str | None = _optional("Default: UTF-8.")
    delimiter: str | None = _optional("The character between a table's fields.")
    decimal: str | None = _optional("`.` or `,`")
    header: bool | None = _optional("Whether the first row holds the columns' names.")
    skip_rows: int | None = _optional("Lines to skip at the top.", ge=0, lt=2**31)
    column_names: _Names | None = _optional("A JSON array, or names with commas between.")
    missing_values: _Names | None = _optional("A JSON array, or cell texts with commas between.")
    types: _Types | None = _optional(
        "A JSON object of types by column: `number`, `category`, `boolean`, `date`, `text`, `vector` or "
        "`tags`."
    )
    date_order: Literal["dmy", "mdy"] | None = _optional("How to read a date such as 01/02/2024.")
    sheet: str | None = _optional("A workbook's sheet, by name or from 1. Default: the first with a table.")
    image_size: _Size | None = _optional(
        "The height and width to resize pictures to, such as `[32, 32]`. Default: their own size if they "
        "share one of at most 64 a side, else 64 by 64."
    )
    like: str | None = _optional(
        "The id of a dataset or model whose names and types, or image shape, to reuse."
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_is_not_given(cls, fields: dict[str, Any]) -> dict[str, Any]:
        def empty(value: Any) -> bool:
            return value in ("", None) or (getattr(value, "size", None) == 0 and not value.filename)

        if isinstance(source := fields.get("source"), list):
            fields = fields | {"source": [each for each in source if each != ""] or None}
        return {name: value for name, value in fields.items() if not empty(value)}

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if sum(each is not None for each in (self.file, self.source, self.uri, self.alias)) != 1:
            raise ValueError(
                "file: send either a file, or in its place the id of a table as `source`, a `uri` or an "
                "`alias`"
            )
        if self.uri and (self.labels or self.variants):
            raise ValueError(
                "uri: give the labels by address too, as `labels_uri`. A .bim is found by itself"
            )
        if self.labels_uri and not self.uri:
            raise ValueError("labels_uri: this goes with `uri`. With a file, send `labels`")
        if self.source and (self.labels or self.variants or self.like):
            raise ValueError("source: `labels`, `variants` and `like` are for a file, so leave them out")
        if not self.alias and (self.since or self.until):
            raise ValueError("alias: `since` and `until` narrow a log, so name its alias or leave them out")
        others = sorted(self.model_fields_set - {"name", "source", "alias", "since", "until"})
        if self.alias and others:
            raise ValueError(f"{others[0]}: a log is read as its live model reads it, so leave this out")
        if len(self.sources) > 1 and (others := [name for name in others if name != "types"]):
            raise ValueError(f"{others[0]}: sources stay as they were read, and take only `types`")
        return self

    @property
    def sources(self) -> list[str]:
        return [self.source] if isinstance(self.source, str) else self.source or []

    def options(self) -> ReadOptions:
        return ReadOptions(
            **{each.name: getattr(self, each.name) for each in dataclasses.fields(ReadOptions)}
        )


class Import(BaseModel):
    id: str
    status: Literal["running", "succeeded", "failed", "cancelled"]
    name: str
    uri: str
    bytes_done: int = Field(
        description="Of the files at `uri`. Once all are read, storing takes some more time."
    )
    bytes_total: int
    dataset_id: str | None
    error: Notice | None
    created_at: datetime


class Column(BaseModel):
    name: str
    type: Literal["number", "category", "text", "vector", "tags"]
    format: Literal["date", "boolean", "currency", "percent"] | None = Field(
        None, exclude_if=lambda value: value is None, description="A boolean is a category, the rest numbers."
    )
    length: int | None = Field(None, exclude_if=lambda value: value is None, description="Of a vector.")
    missing: int


class LabelCount(BaseModel):
    label: Label
    rows: int


class Dataset(BaseModel):
    id: str
    name: str
    kind: Literal["table", "matrix"]
    rows: int
    empty_rows: int = Field(
        0,
        description="Rows without any value. `rows` and training leave them out; a prediction answers them.",
    )
    width: int
    image_shape: list[int] | None = Field(
        None, description="If each row is an image: its height, its width and perhaps its channels."
    )
    columns: list[Column]
    read_as: dict[str, Any] = Field(description="The upload options, as they were given or inferred.")
    origin: Origin | None = Field(None, description="Null if it came from files.")
    warnings: list[Notice]
    created_at: datetime
