"""From the shards of a dataset to its stored files, a piece at a time, so that memory need not hold it."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from service.data.importing.matrix import save_matrix
from service.data.importing.shards import Shards
from service.data.importing.table import save_table
from service.data.readers.recognition import reader_of
from service.errors import InvalidInput


def save(shards: Shards, scratch: Path, folder: Path) -> None:
    """Write into `folder` what an upload of the shards, joined into one file, would store."""
    if shards.format.name == "plink":
        _save_genotypes(shards, folder)
    elif shards.format.kind == "table":
        save_table(shards, scratch, folder)
    else:
        save_matrix(shards, scratch, folder)


def _save_genotypes(shards: Shards, folder: Path) -> None:
    """A .bed is not cut by rows. Its reader only maps it."""
    if len(shards.files) > 1:
        raise InvalidInput("bad_option", "uri: give the address of one .bed file, and not of its folder.")
    with ExitStack() as stack:
        labels, variants = (
            stack.enter_context(files[0].opened()) if files else None
            for files in (shards.labels, shards.variants)
        )
        source = replace(shards.source(shards.files[0]), labels=labels, variants=variants)
        reader_of(shards.format).read(source).save(folder)
