"""A disk or a bucket, as those see it who look for a table's files."""

from typing import Protocol

from riskmin.service.data.datasets.building.files import File
from riskmin.service.errors import InvalidInput, UserError

Parts = tuple[str, ...]  # of a path


class Tree(Protocol):
    def names(self, folder: Parts) -> list[str]: ...

    def file(self, path: Parts) -> File | None:
        """None for a folder."""


def text_of(tree: Tree, path: Parts) -> str:
    if (shard := tree.file(path)) is None:
        return ""
    with shard.opened() as local:
        return local.read_text("utf-8")


def is_partition(name: str) -> bool:
    return name.find("=") > 0


def needs_export(cause: str) -> UserError:
    return InvalidInput(
        "unsupported_table",
        f"{cause}. Export the table's rows to a new folder as plain Parquet, and give that address.",
    )
