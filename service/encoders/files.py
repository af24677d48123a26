"""An encoder's folder on this machine: its makers' files, checked, and the graph that is made from them."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from riskmin.service.encoders.catalogue import ENCODERS, WEIGHTS, Encoder, File
from riskmin.service.encoders.locks import turn
from riskmin.service.errors import Conflict
from riskmin.service.settings import EncoderSettings
from riskmin.solvers.compute import clock, threads

GRAPH = "graph-2.onnx"  # raise the number when graph.py changes
_GRAPH_CHECKSUM = f"{GRAPH}.sha256"
_CONNECT_SECONDS, _RETRY_SECONDS = 3.0, 60.0  # the first for each of the hub's addresses

Opener = Callable[[str], AbstractContextManager[IO[bytes]]]  # from a file's name

_unreachable_at: dict[str, float] = {}  # by hub, so that one job does not wait again for each encoder


class Unavailable(Conflict):
    """The encoder is not on this machine, and could not be put there."""


def folder_of(encoder: Encoder) -> Path:
    return EncoderSettings().encoders / encoder.name


def is_installed(encoder: Encoder) -> bool:
    """The graph can be made from these files without a network."""
    folder = folder_of(encoder)
    return all(os.access(folder / file.name, os.R_OK) for file in encoder.files)


def can_be_had(encoder: Encoder) -> bool:
    """As far as can be told without the network."""
    return bool(find_spec("onnxruntime")) and (EncoderSettings().encoder_downloads or is_installed(encoder))


def listing() -> list[dict[str, Any]]:
    shown = ("name", "reads", "licence", "bytes")
    return [
        {field: getattr(each, field) for field in shown} | {"installed": is_installed(each)}
        for each in ENCODERS.values()
    ]


def install(encoder: Encoder, source: Opener | None = None) -> Path:
    """Its folder. What is missing or damaged there is taken from `source`, or else from the hub."""
    folder = folder_of(encoder)
    if not find_spec("onnxruntime"):
        raise _unavailable(encoder, "it needs onnxruntime, which riskmin installs only up to Python 3.14.")
    if _is_whole(encoder, folder):
        return folder
    clock.pause()  # a slow network must not change the model
    try:
        with turn(folder.with_suffix(".lock")):
            if not _is_whole(encoder, folder):
                _fill(encoder, folder, source)
    except OSError as error:
        remedy = "Make room there, or set RISKMIN_ENCODER_DIR to a folder that can be written."
        raise _unavailable(encoder, f"it could not be stored: {error.strerror}. {remedy}") from None
    finally:
        clock.resume()
    return folder


def _unavailable(encoder: Encoder, cause: str) -> Unavailable:
    return Unavailable("encoder_unavailable", f"The encoder {encoder.name!r} cannot be used: {cause}")


def _checksum(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _is_whole(encoder: Encoder, folder: Path) -> bool:
    with suppress(OSError):
        checksums = {GRAPH: (folder / _GRAPH_CHECKSUM).read_text(errors="replace")}
        checksums |= {file.name: file.sha256 for file in encoder.files}
        return all(_checksum(folder / name) == checksum for name, checksum in checksums.items())
    return False


def _fill(encoder: Encoder, folder: Path, source: Opener | None) -> None:
    from riskmin.service.encoders import graph  # onnx is slow to import

    folder.mkdir(exist_ok=True)
    (folder / _GRAPH_CHECKSUM).unlink(missing_ok=True)
    for file in encoder.files:
        if _checksum(folder / file.name) != file.sha256:
            chunks = _read(encoder, file, source) if source else _download(encoder, file)
            with _replacing(folder / file.name) as draft:
                _copy(encoder, file, chunks, draft)
    content = graph.converted(encoder, folder / WEIGHTS)
    with _replacing(folder / GRAPH) as draft:
        draft.write(content)
    with _replacing(folder / _GRAPH_CHECKSUM) as draft:
        draft.write(hashlib.sha256(content).hexdigest().encode())


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A killed process leaves its draft, which the next one overwrites."""
    draft = path.with_name("draft")
    try:
        with draft.open("wb") as file:
            yield file
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy(encoder: Encoder, file: File, chunks: Iterator[bytes], target: IO[bytes]) -> None:
    digest = hashlib.sha256()
    for chunk in chunks:
        threads.check()
        digest.update(chunk)
        target.write(chunk)
        if target.tell() > file.bytes:
            break
    if digest.hexdigest() != file.sha256:
        raise _unavailable(
            encoder,
            f"its {file.name} was cut short or altered, and was discarded. Try again. It must be that of "
            f"{encoder.repository}, at revision {encoder.revision}.",
        )


def _read(encoder: Encoder, file: File, source: Opener) -> Iterator[bytes]:
    try:
        with source(file.name) as stream:
            yield from iter(partial(stream.read, 2**20), b"")
    except OSError as error:
        cause = f"the {file.name} of {encoder.repository} could not be read: {error.strerror}."
        raise _unavailable(encoder, cause) from None


def _download(encoder: Encoder, file: File) -> Iterator[bytes]:
    """Not by `hf_hub_download`, which cannot be cancelled, and tells the hub about this machine."""
    remedy = (
        f"Run `riskmin encoders add {encoder.name} --folder FOLDER` on a copy of {encoder.repository}, "
        "or use a bundle that was exported with its encoder."
    )
    if not EncoderSettings().encoder_downloads:
        raise _unavailable(encoder, f"it is not installed, and RISKMIN_ENCODER_DOWNLOADS is false. {remedy}")

    import httpx2
    from huggingface_hub import constants, errors, get_session, hf_hub_url

    unreachable = _unavailable(encoder, f"it is not installed, and the model hub cannot be reached. {remedy}")
    if time.monotonic() < _unreachable_at.get(constants.ENDPOINT, -_RETRY_SECONDS) + _RETRY_SECONDS:
        raise unreachable
    timeout = httpx2.Timeout(constants.HF_HUB_DOWNLOAD_TIMEOUT, connect=_CONNECT_SECONDS)
    try:
        url = hf_hub_url(encoder.repository, file.name, revision=encoder.revision)
        with get_session().stream("GET", url, timeout=timeout) as reply:
            if not reply.is_success:
                raise _unavailable(encoder, f"the model hub answers with {reply.status_code}. {remedy}")
            yield from reply.iter_bytes()
    except (httpx2.ConnectError, httpx2.TimeoutException, httpx2.ProxyError, errors.OfflineModeIsEnabled):
        _unreachable_at[constants.ENDPOINT] = time.monotonic()
        raise unreachable from None
    except (httpx2.UnsupportedProtocol, httpx2.InvalidURL, ValueError, ImportError, OSError):
        # Not with the error's own words, since an address may hold a password.
        cause = "HF_ENDPOINT, a proxy or SSL_CERT_FILE is set wrongly, or a SOCKS proxy lacks socksio."
        raise _unavailable(encoder, f"it is not installed, and {cause} {remedy}") from None
    except httpx2.HTTPError:
        raise _unavailable(encoder, f"the download of its {file.name} was cut short. Try again.") from None
