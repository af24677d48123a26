"""Files that a user names by address, on the server's disks or in S3, under the roots that are allowed."""

import errno
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from service.data.importing.shards import Shard
from service.data.messages import show
from service.errors import Forbidden, InvalidInput, NotFound, UserError
from service.store.blobs import Blobs

_OPEN_FILES = Path("/proc/self/fd")  # Linux names a process's open files here
_NO_TEXT = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_CLUTTER = (".crc", "_$folder$", "thumbs.db", "desktop.ini")


class _Address(NamedTuple):
    bucket: str | None  # None for the disk
    parts: tuple[str, ...]

    @classmethod
    def parse(cls, uri: str) -> "_Address | None":
        """None if it is malformed or holds `..`. Escapes are undone once, before anything is judged."""
        scheme, _, rest = uri.partition("://")
        host, _, path = rest.partition("/")
        parts = tuple(part for part in unquote(path).split("/") if part not in ("", "."))
        if ".." in parts or any(map(_NO_TEXT.search, parts)):
            return None
        if scheme.lower() == "file" and host in ("", "localhost"):
            return cls(None, parts)
        return cls(host, parts) if scheme.lower() == "s3" and host else None

    def holds(self, other: "_Address") -> bool:
        return self.bucket == other.bucket and other.parts[: len(self.parts)] == self.parts

    def resolved(self) -> "_Address":
        """On the disk, with every link followed."""
        return self._replace(parts=Path(os.path.realpath(Path("/", *self.parts))).parts[1:])


class Addresses:
    def __init__(self, roots: Sequence[str], blobs: Blobs) -> None:
        self._blobs, self._roots = blobs, [root for root in map(_Address.parse, roots) if root]
        # Only once, so that nobody can move a root later by making it a link.
        self._real_roots = [root.resolved() for root in self._roots if root.bucket is None]

    def shards(self, uri: str) -> list[Shard]:
        """The file at `uri`, or the files of that folder in the order of their names."""
        address = _Address.parse(uri)
        if address is None or not any(root.holds(address) for root in self._roots):
            raise _forbidden()
        found = self._in_bucket(address) if address.bucket else self._on_disk(address)
        if not found:
            raise InvalidInput("no_rows", "The folder holds no file with data.")
        return sorted(found, key=lambda shard: shard.name)

    def _on_disk(self, address: _Address) -> list[Shard]:
        with self._descriptor(address) as descriptor:
            about = os.fstat(descriptor)
            if not stat.S_ISDIR(about.st_mode):
                return [Shard(address.parts[-1], about.st_size, partial(self._opened, address))]
            names = sorted(filter(_may_be_data, os.listdir(descriptor)))  # noqa: PTH208
        shards = []
        for name in names:
            inner = address._replace(parts=(*address.parts, name))
            with self._descriptor(inner) as descriptor:
                about = os.fstat(descriptor)
            if stat.S_ISDIR(about.st_mode):
                raise _nested(name)
            if about.st_size:
                shards.append(Shard(name, about.st_size, partial(self._opened, inner)))
        return shards

    @contextmanager
    def _descriptor(self, address: _Address) -> Iterator[int]:
        """Links are followed first, and the result is checked. That path is then opened a step at a time
        without following any, so a link that is swapped in after the check leads nowhere.
        """
        try:
            real = address.resolved()
        except OSError:  # a link changed while it was read
            raise _forbidden() from None
        if not any(root.holds(real) for root in self._real_roots):
            raise _forbidden()
        descriptor = os.open("/", os.O_RDONLY)
        try:
            for at, part in enumerate(real.parts, 1):
                outer, descriptor = descriptor, _step(descriptor, part, at == len(real.parts))
                os.close(outer)
            if stat.S_IFMT(os.fstat(descriptor).st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
                raise InvalidInput("bad_file", "It is neither a plain file nor a folder.")
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def _opened(self, address: _Address) -> Iterator[Path]:
        """A path to the very file that was checked, whatever becomes of its name."""
        with self._descriptor(address) as descriptor:
            if _OPEN_FILES.is_dir():
                yield _OPEN_FILES / str(descriptor)
                return
            with open(descriptor, "rb", closefd=False) as file, tempfile.NamedTemporaryFile() as copy:
                shutil.copyfileobj(file, copy)
                copy.flush()
                yield Path(copy.name)

    def _in_bucket(self, address: _Address) -> list[Shard]:
        from service.store import bucket  # slow to import

        name, key = str(address.bucket), "/".join(address.parts)
        store = bucket.connect(f"s3://{name}")

        @contextmanager
        def fetched(path: str) -> Iterator[Path]:
            with self._blobs.scratch() as folder:
                with bucket.as_os_errors(name), (folder / "shard").open("wb") as file:
                    file.writelines(store.get(path).stream())
                yield folder / "shard"

        with bucket.as_os_errors(name):
            try:
                size = store.head(key)["size"] if key else 0
            except FileNotFoundError:
                size = 0
            if size:  # some programs mark a folder with an empty object
                return [Shard(address.parts[-1], size, partial(fetched, key))]
            listing = store.list_with_delimiter(key or None)  # of `key/`, so not of `key-secret/`
        if not (listing["objects"] or listing["common_prefixes"]):
            raise _not_found()
        for inner in filter(_may_be_data, map(_last_part, listing["common_prefixes"])):
            raise _nested(inner)
        return [
            Shard(_last_part(each["path"]), each["size"], partial(fetched, each["path"]))
            for each in listing["objects"]
            if each["size"] and _may_be_data(_last_part(each["path"]))
        ]


def _step(folder: int, name: str, is_last: bool) -> int:
    # O_PATH passes through a folder that may not be listed, and O_NONBLOCK does not wait for a pipe.
    purpose = os.O_NONBLOCK if is_last else getattr(os, "O_PATH", 0) | os.O_DIRECTORY
    try:
        return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | purpose, dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENAMETOOLONG, errno.ENOTDIR):
            raise _not_found() from None
        if error.errno == errno.ELOOP:
            raise _forbidden() from None
        if error.errno in (errno.EACCES, errno.ENXIO):
            raise InvalidInput(
                "bad_file", f"The server cannot open {show(name)}: {error.strerror}."
            ) from None
        raise


def _last_part(key: str) -> str:
    return key.rstrip("/").rpartition("/")[2]


def _may_be_data(name: str) -> bool:
    """Not what Spark, Hadoop and file managers leave beside the shards."""
    return not (name.startswith((".", "_")) or name.lower().endswith(_CLUTTER))


def _forbidden() -> UserError:
    """The same whether or not anything is there."""
    return Forbidden("uri_not_allowed", "The address is not under a prefix in RISKMIN_IMPORT_ROOTS.")


def _not_found() -> UserError:
    return NotFound("file_not_found", "There is no file or folder at this address.")


def _nested(name: str) -> UserError:
    return InvalidInput(
        "nested_folder",
        f"The folder holds the folder {show(name)}. Give the address of one that holds only shards.",
    )
