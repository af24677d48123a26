"""A zip of pictures. Every limit is checked by the headers, before the pictures are decoded."""

import io
import math
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from riskmin.service.data.formats import pictures
from riskmin.service.data.formats.files import ZIP_ERRORS
from riskmin.service.data.formats.images.archive import pictures_in
from riskmin.service.data.formats.images.labels import as_strings, labels_of
from riskmin.service.data.formats.picture_files import Collector
from riskmin.service.data.formats.pieces import ImageShape, RawMatrix
from riskmin.service.data.formats.source import Source, unsupported
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import full_shape

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_SIDE = 64
_OF_A_DOCUMENT = "[Content_Types].xml"  # Word's and PowerPoint's files are zips with pictures too
_BLOCK = 16  # pictures


class _Header(NamedTuple):
    height: int
    width: int
    has_colour: bool
    is_deep: bool
    has_frames: bool


def recognises(source: Source) -> bool:
    if source.start.startswith(b"PK"):
        with suppress(*ZIP_ERRORS), zipfile.ZipFile(source.path) as archive:
            return _OF_A_DOCUMENT not in archive.namelist() and bool(pictures_in(archive, "cp437")[0])
    return False


def pieces(source: Source) -> Iterator[RawMatrix]:
    limits = source.limits
    with _unzipping("The file"):
        archive = zipfile.ZipFile(source.path)
    with archive, tempfile.TemporaryFile(dir=source.scratch) as spare:
        members, others = pictures_in(archive, source.options.encoding)
        _check_members(members, limits)
        names = [member.filename for member in members]
        files, (labels, warnings) = as_strings(names, limits), labels_of(names, others, source)
        of_each = partial(_of_each, archive, members, limits)
        headers = of_each(_header, decodes=False)
        limits.check_all_pixels(sum(header.height * header.width for header in headers))
        shape = _shape(headers, of_each, source)
        limits.check_width(math.prod(shape))
        kind = np.dtype(np.float32 if any(header.is_deep for header in headers) else np.uint8)
        limits.check_rows_of_pixels(kind.itemsize * len(members), shape)
        values, collector = np.empty((len(members), math.prod(shape)), kind), Collector(spare, len(members))

        def loses_detail(row: int, picture: "Image") -> bool:
            """Once it has made the row, and so turned the picture upright."""
            values[row] = pictures.as_row(picture, shape)
            return picture.size[::-1] != shape[:2] or (headers[row].has_colour and shape[2] == 1)

        of_each(loses_detail, collector=collector)
        whole = collector.finish()
    warnings += _left_out(names, headers, others)
    found = {"image_size": list(shape[:2])}
    values = values.reshape(-1, *shape)
    yield RawMatrix(values, labels, warnings=warnings, found=found, files=files, pictures=whole)


@contextmanager
def _unzipping(what: str) -> Iterator[None]:
    try:
        yield
    except ZIP_ERRORS as error:
        raise InvalidInput("bad_file", f"{what} cannot be unzipped: {str(error)[:200]}.") from None


def _check_members(members: list[zipfile.ZipInfo], limits: Limits) -> None:
    if not members:
        raise InvalidInput("no_rows", "The zip holds no pictures, such as PNG or JPEG files.")
    limits.check_images(len(members))
    # zipfile never gives more of a member than its stated size.
    limits.check_unpacked(sum(member.file_size for member in members))
    for member in members:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise unsupported("a zip archive packed by another method than deflate")
        if member.flag_bits & 1:
            raise unsupported("a zip archive with a password")


def _header(row: int, picture: "Image") -> _Header:
    traits = pictures.has_colour(picture), pictures.is_deep(picture), pictures.has_frames(picture)
    return _Header(picture.height, picture.width, *traits)


def _shape(headers: list[_Header], of_each: Callable[..., list[Any]], source: Source) -> ImageShape:
    """Unless a size is asked for, small pictures keep the one that they all have once they are upright."""
    if source.like_shape and pictures.can_make(source.like_shape):
        *size, channels = full_shape(source.like_shape)
        return (*(source.options.image_size or size), channels)
    channels = 3 if any(header.has_colour for header in headers) else 1
    if source.options.image_size:
        return (*source.options.image_size, channels)
    sizes = {tuple(sorted(header[:2])) for header in headers}
    short, long = min(sizes)
    if len(sizes) == 1 and short < long <= DEFAULT_SIDE:  # a PNG's EXIF may follow its pixels
        sizes = set(of_each(lambda row, picture: pictures.upright(picture).size[::-1]))
    is_kept = len(sizes) == 1 and long <= DEFAULT_SIDE
    return (*sizes.pop(), channels) if is_kept else (DEFAULT_SIDE, DEFAULT_SIDE, channels)


def _of_each(
    archive: zipfile.ZipFile,
    members: list[zipfile.ZipInfo],
    limits: Limits,
    read: Callable[[int, "Image"], Any],
    decodes: bool = True,
    collector: Collector | None = None,
) -> list[Any]:
    """One error names all the bad pictures, so that one more upload will do.

    The `collector` gets the files for which `read` is true.
    """

    def attempt(row: int) -> Any:
        member, place = members[row], show(members[row].filename)
        try:
            with (
                _unzipping(place),
                # Only a file that is read to its end has its checksum tested.
                io.BytesIO(content := archive.read(member)) if decodes else archive.open(member) as file,
                pictures.opened(file, place, limits) as picture,
            ):
                result = read(row, picture)
        except InvalidInput as error:
            return InvalidInput(error.code, error.message)  # without its frames' memory
        if collector and result:  # out here, so that a full disk is not taken for a damaged picture
            collector.add(row, content)
        return result

    rows = range(len(members))
    blocks = threads.each(lambda block: list(map(attempt, rows[block])), threads.chunks(len(rows), _BLOCK))
    results = [result for block in blocks for result in block]
    if bad := [row for row in rows if isinstance(results[row], InvalidInput)]:
        more = f" These cannot be read either: {show_all([members[row].filename for row in bad[1:]])}."
        raise InvalidInput(results[bad[0]].code, results[bad[0]].message + more * (len(bad) > 1))
    return results


def _left_out(names: list[str], headers: list[_Header], others: list[str]) -> Iterator[Notice]:
    if others:
        message = (
            f"Files that are not named as pictures that riskmin reads were skipped, {len(others)} in all: "
            f"{show_all(others)}. If they are pictures, save them as PNG or JPEG."
        )
        if any(name.lower().endswith(".csv") for name in others):
            message += " If a CSV file has the labels, send it beside the zip, as `labels`."
        yield Notice("files_skipped", message)
    if films := [name for name, header in zip(names, headers, strict=True) if header.has_frames]:
        yield Notice(
            "frames_skipped",
            f"Of pictures with several frames or pages only the first was read, {len(films)} in all: "
            f"{show_all(films)}. To have each read, save it as a file of its own.",
        )
