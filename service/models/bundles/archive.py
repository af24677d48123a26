"""A model's folder as a zip file of JSON and plain arrays, perhaps with its encoder's files."""

import json
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from riskmin.service.data import storage
from riskmin.service.data.formats.files import ZIP_ERRORS
from riskmin.service.data.formats.npy import read_array
from riskmin.service.data.options import Limits
from riskmin.service.encoders.catalogue import ENCODERS, WEIGHTS, Encoder
from riskmin.service.encoders.files import Opener, install
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.solvers.core.checks import require
from riskmin.solvers.matrix.arrays import Arrays

_MOST_MEMBERS, _MOST_JSON_BYTES = 10_000, 2**27
_NAME = re.compile(r"([a-z0-9-]{1,20}/){0,3}(profile\.npz/|words\.arrow/)?[a-z0-9_]{1,100}\.(json|npy)")
_OF_ENCODERS = {  # not in encoder/, which holds the preprocessor
    (name, file.name): f"pretrained/{name}/{file.name}"
    for name, each in ENCODERS.items()
    for file in each.files
}
_TYPES = (np.bool_, np.uint8, np.int32, np.int64, np.float32, np.float64)


def damaged(cause: str) -> InvalidInput:
    return InvalidInput("bad_bundle", f"The bundle is damaged: {cause}. Export the model again.")


def pack(folder: Path, file: IO[bytes], encoders: Sequence[Encoder] = ()) -> None:
    """The same folder gives the same bytes. A file that holds several arrays, or words, becomes a folder."""
    with zipfile.ZipFile(file, "w") as packed:

        def add(name: str, content: bytes) -> None:
            packed.writestr(_member(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)

        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            name = path.relative_to(folder).as_posix()
            if path.suffix == ".npz":
                with zipfile.ZipFile(path) as inner:
                    for own in sorted(inner.namelist()):
                        add(f"{name}/{own}", inner.read(own))
            elif path.suffix == ".arrow":
                add(f"{name}/word.json", json.dumps(storage.map_table(path)["word"].to_pylist()).encode())
            else:
                add(name, path.read_bytes())
        for encoder in encoders:
            home = install(encoder)
            for each in encoder.files:  # not compressed, as weights hardly shrink
                member = _member(_OF_ENCODERS[encoder.name, each.name])
                with (home / each.name).open("rb") as source, packed.open(member, "w") as target:
                    shutil.copyfileobj(source, target)


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)  # which is dated 1980
    member.external_attr = 0o644 << 16
    return member


@contextmanager
def opened(file: IO[bytes], mark: str) -> Iterator[zipfile.ZipFile]:
    """`mark` is the member by which a bundle is known."""
    not_a_bundle = InvalidInput("bad_bundle", "This is not a bundle. Send a .riskmin file that was exported.")
    if file.read(2) != b"PK":
        raise not_a_bundle
    with _zip_errors():
        packed = zipfile.ZipFile(file)
    with packed:
        if mark not in packed.namelist():
            raise not_a_bundle
        yield packed


def encoder_files(packed: zipfile.ZipFile, encoder: str) -> Opener | None:
    if _OF_ENCODERS[encoder, WEIGHTS] not in packed.namelist():
        return None
    return lambda name: _stream(packed, packed.getinfo(_OF_ENCODERS[encoder, name]))


def unpack(packed: zipfile.ZipFile, folder: Path, limits: Limits) -> None:
    """All but the encoder's files."""
    members = [each for each in packed.infolist() if each.filename not in _OF_ENCODERS.values()]
    joined = defaultdict[Path, Arrays](dict)
    require(len(members) <= _MOST_MEMBERS, "it has too many files")
    limits.check_unpacked(
        sum(each.file_size for each in members)
    )  # zipfile gives no more than a member states
    _check_json_size([each for each in members if each.filename.endswith(".json")])
    for member in members:
        require(_NAME.fullmatch(member.filename), "it holds a file that no model has")
        path = folder / member.filename
        holder = path.parent if path.parent.suffix else path
        holder.parent.mkdir(parents=True, exist_ok=True)
        if holder.suffix == ".arrow":
            words = pa.array(json_member(packed, member.filename), pa.large_string())
            require(isinstance(words, pa.Array) and not words.null_count, "a word is missing")
            storage.write_table(holder, pa.table({"word": words}))
        elif holder.suffix == ".json":
            path.write_text(json.dumps(json_member(packed, member.filename)))
        elif holder.suffix == ".npz":
            joined[holder][path.stem] = _array(packed, member)
        else:
            storage.write_array(path, _array(packed, member))
    for path, arrays in joined.items():
        np.savez(path, allow_pickle=False, **arrays)


def json_member(packed: zipfile.ZipFile, name: str) -> Any:
    """pydantic's parser refuses deep nesting and lone surrogates."""
    _check_json_size([packed.getinfo(name)])
    with _stream(packed, packed.getinfo(name)) as stream:
        content = stream.read(_MOST_JSON_BYTES)  # without a size, zipfile unpacks all before it cuts
    return from_json(content)


def _check_json_size(members: list[zipfile.ZipInfo]) -> None:
    if sum(each.file_size for each in members) > _MOST_JSON_BYTES:
        raise TooLarge(
            "unpacked_too_large", f"Unpacked, the bundle has over {_MOST_JSON_BYTES} bytes of JSON."
        )


def _array(packed: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with _stream(packed, member) as stream:
        try:
            array = read_array(stream, member.file_size, member.filename)
        except InvalidInput:
            raise damaged(f"{member.filename} is no plain array") from None
    require(array.dtype in _TYPES, f"{member.filename} has the wrong type")
    return array


@contextmanager
def _stream(packed: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "it is packed in another way")
    with _zip_errors(), packed.open(member) as stream:
        yield stream


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except ZIP_ERRORS:
        raise damaged("it was changed or cut short") from None
