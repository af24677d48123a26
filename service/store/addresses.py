"""Files that a user names by address, on the server's disks or in S3, under the roots that are allowed."""

import errno
import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from riskmin.service.data.datasets.building.files import File
from riskmin.service.data.datasets.folders import Parts, files_in
from riskmin.service.data.messages import show
from riskmin.service.errors import Forbidden, InvalidInput, NotFound, UserError
from riskmin.service.store.blobs import Blobs
from riskmin.service.temporary import temporary_folder

_OPEN_FILES = Path("/proc/self/fd")  # Linux names a process's open files here
_NO_TEXT = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class _Address(NamedTuple):
    bucket: str | None  # None for the disk
    parts: Parts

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
        self._disk = _Disk([root.resolved() for root in self._roots if root.bucket is None])

    def files(self, uri: str) -> list[File]:
        """The file at `uri`, or the files of that folder in the order of their names."""
        address = _Address.parse(uri)
        if address is None or not any(root.holds(address) for root in self._roots):
            raise _forbidden()
        if address.bucket is None:
            file = self._disk.file(address.parts)
            return [file] if file else files_in(self._disk, self._disk.real(address.parts))
        tree = _Bucket(address.bucket, self._roots, self._blobs)
        file = tree.object(address.parts)
        return [file] if file else files_in(tree, address.parts)


class _Disk:
    def __init__(self, real_roots: list[_Address]) -> None:
        self._roots = real_roots

    def names(self, folder: Parts) -> list[str]:
        with self._descriptor(folder) as descriptor:
            is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
            return os.listdir(descriptor) if is_folder else []  # noqa: PTH208

    def file(self, path: Parts) -> File | None:
        with self._descriptor(path) as descriptor:
            about = os.fstat(descriptor)
        if stat.S_ISDIR(about.st_mode):
            return None
        return File(path[-1], about.st_size, partial(self._opened, path), about.st_mtime)

    def real(self, path: Parts) -> Parts:
        try:
            real = _Address(None, path).resolved()
        except OSError:  # a link changed while it was read
            raise _forbidden() from None
        if not any(root.holds(real) for root in self._roots):
            raise _forbidden()
        return real.parts

    @contextmanager
    def _descriptor(self, path: Parts) -> Iterator[int]:
        """Links are followed first, and the result is checked. That path is then opened a step at a time
        without following any, so a link that is swapped in after the check leads nowhere.
        """
        real = self.real(path)
        descriptor = os.open("/", os.O_RDONLY)
        try:
            for at, part in enumerate(real, 1):
                outer, descriptor = descriptor, _step(descriptor, part, at == len(real))
                os.close(outer)
            if stat.S_IFMT(os.fstat(descriptor).st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
                raise InvalidInput("bad_file", "It is neither a plain file nor a folder.")
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def _opened(self, path: Parts) -> Iterator[Path]:
        """A path to the very file that was checked, whatever becomes of its name."""
        with self._descriptor(path) as descriptor:
            if _OPEN_FILES.is_dir():
                yield _OPEN_FILES / str(descriptor)
                return
            with open(descriptor, "rb", closefd=False) as file, temporary_folder() as folder:
                with (folder / "file").open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                yield folder / "file"


class _Bucket:
    """For one look at an address, since it remembers what it has listed."""

    def __init__(self, name: str, roots: list[_Address], blobs: Blobs) -> None:
        from riskmin.service.store import bucket  # slow to import

        self._name, self._roots, self._blobs = name, roots, blobs
        self._store, self._errors = bucket.connect(f"s3://{name}"), partial(bucket.as_os_errors, name)
        self._listed: dict[Parts, dict[str, File | None]] = {}

    def object(self, path: Parts) -> File | None:
        """Without a listing, which the credentials may not allow."""
        if not path:
            return None
        with self._errors("/".join(path)):
            try:
                about = self._store.get("/".join(path)).meta  # the answer to a HEAD gives no cause
            except FileNotFoundError:
                return None
        return self._file(about) if about["size"] else None  # some programs mark a folder so

    def names(self, folder: Parts) -> list[str]:
        return list(self._listing(folder))

    def file(self, path: Parts) -> File | None:
        if path[-1] not in (listing := self._listing(path[:-1])):
            raise _not_found()
        return listing[path[-1]]

    def _listing(self, folder: Parts) -> dict[str, File | None]:
        if not any(root.holds(_Address(self._name, folder)) for root in self._roots):
            raise _forbidden()
        if folder not in self._listed:
            key = "/".join(folder)
            with self._errors():
                found = self._store.list_with_delimiter(key or None)  # of `key/`, so not of `key-secret/`
            if not (found["objects"] or found["common_prefixes"]):
                raise _not_found()
            files = {
                _last_name(each["path"]): self._file(each) for each in found["objects"] if each["path"] != key
            }
            self._listed[folder] = files | dict.fromkeys(map(_last_name, found["common_prefixes"]))
        return self._listed[folder]

    def _file(self, about: Mapping[str, Any]) -> File:
        key = about["path"]
        return File(
            _last_name(key), about["size"], partial(self._fetched, key), about["last_modified"].timestamp()
        )

    @contextmanager
    def _fetched(self, key: str) -> Iterator[Path]:
        with self._blobs.scratch() as folder:
            with self._errors(key), (folder / "file").open("wb") as file:
                file.writelines(self._store.get(key).stream())
            yield folder / "file"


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


def _last_name(key: str) -> str:
    return key.rstrip("/").rpartition("/")[2]


def _forbidden() -> UserError:
    """The same whether or not anything is there."""
    return Forbidden("uri_not_allowed", "The address is not under a prefix in RISKMIN_IMPORT_ROOTS.")


def _not_found() -> UserError:
    return NotFound("file_not_found", "There is no file or folder at this address.")
