"""A zip of pictures. Every limit is checked by the headers, before the pictures are decoded."""

import io
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

import numpy as np

from riskmin.service.data.formats import pictures
from riskmin.service.data.formats.files import ZIP_ERRORS
from riskmin.service.data.formats.images.archive import Member, pictures_in
from riskmin.service.data.formats.images.labels import as_strings, labels_of
from riskmin.service.data.formats.pieces import ImageShape, RawMatrix
from riskmin.service.data.formats.source import Source, unsupported
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import full_shape

DEFAULT_SIDE = 64
_OF_A_DOCUMENT = "[Content_Types].xml"  # Word's and PowerPoint's files are zips with pictures too
_BLOCK = 16  # pictures

Result = TypeVar("Result")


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
    with archive:
        members, others = pictures_in(archive, source.options.encoding)
        _check_members(members, limits)
        names = [member.name for member in members]
        files, (labels, warnings) = as_strings(names, limits), labels_of(names, others, source)
        headers = _of_each(members, lambda row: _header(archive, members[row], limits))
        limits.check_all_pixels(sum(header.height * header.width for header in headers))
        shape = _shape(archive, members, headers, source)
        limits.check_width(math.prod(shape))
        kind = np.dtype(np.float32 if any(header.is_deep for header in headers) else np.uint8)
        limits.check_rows_of_pixels(kind.itemsize * len(members), shape)
        values = _decoded(archive, members, shape, kind, limits)
    found = {"image_size": list(shape[:2])}
    warnings += _left_out(members, headers, others)
    yield RawMatrix(values.reshape(-1, *shape), labels, warnings=warnings, found=found, files=files)


@contextmanager
def _unzipping(what: str) -> Iterator[None]:
    try:
        yield
    except ZIP_ERRORS as error:
        raise InvalidInput("bad_file", f"{what} cannot be unzipped: {str(error)[:200]}.") from None


def _check_members(members: list[Member], limits: Limits) -> None:
    if not members:
        raise InvalidInput("no_rows", "The zip holds no pictures, such as PNG or JPEG files.")
    limits.check_images(len(members))
    # zipfile never gives more of a member than its stated size.
    limits.check_unpacked(sum(member.entry.file_size for member in members))
    for _, entry in members:
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise unsupported("a zip archive packed by another method than deflate")
        if entry.flag_bits & 1:
            raise unsupported("a zip archive with a password")


def _header(archive: zipfile.ZipFile, member: Member, limits: Limits) -> _Header:
    with (
        _unzipping(place := show(member.name)),
        archive.open(member.entry) as file,
        pictures.opened(file, place, limits) as picture,
    ):
        traits = pictures.has_colour(picture), pictures.is_deep(picture), pictures.has_frames(picture)
        return _Header(picture.height, picture.width, *traits)


def _shape(
    archive: zipfile.ZipFile, members: list[Member], headers: list[_Header], source: Source
) -> ImageShape:
    channels = 3 if any(header.has_colour for header in headers) else 1
    size = source.options.image_size
    if source.like_shape and pictures.can_make(source.like_shape):
        height, width, channels = full_shape(source.like_shape)
        size = size or (height, width)
    size = size or _shared_size(archive, members, headers, source.limits) or (DEFAULT_SIDE, DEFAULT_SIDE)
    return (*size, channels)


def _shared_size(
    archive: zipfile.ZipFile, members: list[Member], headers: list[_Header], limits: Limits
) -> tuple[int, int] | None:
    """If they are all small, and of one size once they are upright."""
    (short, long), *others = {tuple(sorted(header[:2])) for header in headers}
    if others or long > DEFAULT_SIDE:
        return None
    if short == long:
        return short, long

    def upright_size(row: int) -> tuple[int, int]:  # a PNG's EXIF may follow its pixels
        with pictures.opened(_content(archive, members[row]), show(members[row].name), limits) as picture:
            return pictures.upright(picture).size[::-1]

    sizes = set(_of_each(members, upright_size))
    return sizes.pop() if len(sizes) == 1 else None


def _content(archive: zipfile.ZipFile, member: Member) -> io.BytesIO:
    """Read to its end, where its checksum is tested."""
    with _unzipping(show(member.name)):
        return io.BytesIO(archive.read(member.entry))


def _decoded(
    archive: zipfile.ZipFile, members: list[Member], shape: ImageShape, kind: np.dtype, limits: Limits
) -> np.ndarray:
    values = np.empty((len(members), math.prod(shape)), kind)

    def fill(row: int) -> None:
        with pictures.opened(_content(archive, members[row]), show(members[row].name), limits) as picture:
            values[row] = pictures.as_row(picture, shape)

    _of_each(members, fill)
    return values


def _of_each(members: list[Member], read: Callable[[int], Result]) -> list[Result]:
    """`read` gets a member's row. One error names all the bad pictures, so that one more upload will do."""
    results, errors = dict[int, Result](), dict[int, InvalidInput]()

    def read_block(block: slice) -> None:
        for row in range(len(members))[block]:
            try:
                results[row] = read(row)
            except InvalidInput as error:
                errors[row] = InvalidInput(error.code, error.message)  # without its frames' memory

    threads.each(read_block, threads.chunks(len(members), _BLOCK))
    if errors:
        first, *others = sorted(errors)
        more = f" These cannot be read either: {show_all([members[row].name for row in others])}."
        raise InvalidInput(errors[first].code, errors[first].message + more * bool(others))
    return [results[row] for row in range(len(members))]


def _left_out(members: list[Member], headers: list[_Header], others: list[str]) -> Iterator[Notice]:
    if others:
        message = (
            f"Files that are not named as pictures that riskmin reads were skipped, {len(others)} in all: "
            f"{show_all(others)}. If they are pictures, save them as PNG or JPEG."
        )
        if any(name.lower().endswith(".csv") for name in others):
            message += " If a CSV file has the labels, send it beside the zip, as `labels`."
        yield Notice("files_skipped", message)
    if films := [member.name for member, header in zip(members, headers, strict=True) if header.has_frames]:
        yield Notice(
            "frames_skipped",
            f"Of pictures with several frames or pages only the first was read, {len(films)} in all: "
            f"{show_all(films)}. To have each read, save it as a file of its own.",
        )
