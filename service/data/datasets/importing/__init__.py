"""From the shards of a dataset to its stored files, a piece at a time, so that memory need not hold it."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from riskmin.service.data.datasets.building.files import Shards
from riskmin.service.data.datasets.building.joined_matrix import save_matrix
from riskmin.service.data.datasets.building.joined_table import save_table
from riskmin.service.data.formats.recognition import reader_of
from riskmin.service.errors import InvalidInput

_NOT_CUT = {"plink": ".bed", "images": "zip"}  # by rows


def save(shards: Shards, scratch: Path, folder: Path) -> None:
    """Write into `folder` what an upload of the shards, joined into one file, would store."""
    if shards.format.name in _NOT_CUT:
        _save_whole(shards, folder)
    elif shards.format.kind == "table":
        save_table(shards, scratch, folder)
    else:
        save_matrix(shards, scratch, folder)


def _save_whole(shards: Shards, folder: Path) -> None:
    if len(shards.files) > 1:
        kind = _NOT_CUT[shards.format.name]
        raise InvalidInput("bad_option", f"uri: give the address of one {kind} file, and not of its folder.")
    with ExitStack() as stack:
        labels, variants = (
            stack.enter_context(files[0].opened()) if files else None
            for files in (shards.labels, shards.variants)
        )
        source = replace(shards.source(shards.files[0]), labels=labels, variants=variants)
        source.like_shape = shards.like.image_shape if shards.like else None
        reader_of(shards.format).read(source).save(folder)
