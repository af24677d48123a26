"""Blobs in an S3 bucket. The local folders are a cache, from which the longest unused go first."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from riskmin.service.store.blobs import Blobs

_WRONG_REGION = "is in another region. Set AWS_REGION to that one, which the server's buckets must share"
_CAUSES = {  # by S3's code
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "IllegalLocationConstraintException": _WRONG_REGION,
    "PermanentRedirect": _WRONG_REGION,
    "InvalidObjectState": "keeps {file} in an archive such as Glacier. Restore it first",
    "NoSuchBucket": "does not exist",
    "NoSuchKey": "lacks {file}",
    "AccessDenied": "does not allow this with the server's credentials",
    "ExpiredToken": "refuses the credentials, which have expired",
    "RequestTimeTooSkewed": "finds the server's clock wrong",
}


def connect(url: str) -> S3Store:
    """The address, region and credentials come from the usual AWS_ variables."""
    endpoints = (value for name, value in os.environ.items() if name.startswith("AWS_ENDPOINT"))
    return S3Store.from_url(
        url,
        client_options={
            "allow_http": any(each.startswith("http:") for each in endpoints),
            "timeout": "1h",
            "read_timeout": "2min",  # a frozen server must not hold a job for that hour
        },
        retry_config={"max_retries": 6, "retry_timeout": timedelta(seconds=20)},
    )


@contextmanager
def as_os_errors(name: str, key: str | None = None) -> Iterator[None]:
    """obstore's own texts are left out, as they hold the request's address."""
    try:
        yield
    except (BaseError, OSError) as error:
        if getattr(error, "errno", None):  # the local disk's
            raise
        # obstore tells S3's answer only in its text. A refused listing has no class of its own.
        text = str(error)
        code = next(iter(re.findall(r"<Code>([\w.]{1,60})</Code>", text)), "")
        if isinstance(error, PermissionDeniedError | UnauthenticatedError) or "code: 403" in text:
            number, cause = errno.EACCES, "refuses the credentials"
        elif isinstance(error, FileNotFoundError):
            number, cause = errno.ENOENT, "does not exist, or has lost a file"
        elif "redirect without LOCATION" in text:
            number, cause = errno.EIO, _WRONG_REGION
        else:
            number, cause = errno.EIO, "answers with an error" if "status code" in text else "does not answer"
        cause = _CAUSES.get(code, cause).format(file=repr(key) if key else "a file")
        raise OSError(number, f"the bucket {name!r} {cause}" + f" ({code})" * bool(code)) from None


class Bucket(Blobs):
    _cached = ("datasets/*", "models/*", "checkpoints/*", "logs/*", "derived/datasets/*/*")

    def __init__(self, url: str, cache: Path, cache_bytes: int) -> None:
        super().__init__(cache, cache_bytes)
        self._name = urlsplit(url).netloc
        self._store = connect(url)

    def publish(self, key: str, write: Callable[[Path], None]) -> None:
        def write_and_send(folder: Path) -> None:
            write(folder)
            with as_os_errors(self._name):
                for path in filter(Path.is_file, folder.rglob("*")):
                    self._store.put(f"{key}/{path.relative_to(folder).as_posix()}", path)

        self.keep(key, write_and_send)

    def folder(self, key: str) -> Path:
        folder = self._root / key
        if not folder.exists():
            try:
                self.keep(key, lambda draft: self._fetch(key, draft))
            except OSError:
                if not folder.exists():  # else another process was first
                    raise
        os.utime(folder)
        return folder

    def drop_copy(self, key: str) -> None:
        self.drop_kept(key)

    def copies(self) -> list[str]:
        patterns = ("logs/*", "datasets/*", "derived/datasets/*")
        paths = (path for pattern in patterns for path in self._root.glob(pattern))
        return list({f"{path.parent.name}/{path.name}" for path in paths})

    def _fetch(self, key: str, folder: Path) -> None:
        with as_os_errors(self._name):
            if not (names := self._names(key)):
                raise FileNotFoundError(errno.ENOENT, f"the bucket {self._name!r} lacks {key}")
            for name in names:
                path = folder / name.removeprefix(f"{key}/")
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    file.writelines(self._store.get(name).stream())

    def delete(self, key: str) -> None:
        super().delete(key)
        with as_os_errors(self._name):
            for name in self._names(key):
                self._store.delete(name)

    def _names(self, key: str) -> list[str]:
        return [each["path"] for batch in self._store.list(key) for each in batch]
