"""A `riskmin serve` for one program alone, which never outlives it."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from riskmin.wire import NEEDS_WSL, RiskminError, can_serve

# All other settings say where another server's data is, or who may use it.
_INHERITED = ("RISKMIN_CACHE_DIR", "RISKMIN_THREADS", "RISKMIN_MAX_", "RISKMIN_ENCODER_")
_LOG = "server.log"
_STOP_SECONDS = 15


@contextmanager
def private_server(data_dir: str | os.PathLike[str] | None) -> Iterator[tuple[str, str]]:
    """Its address and its key, once it is ready."""
    if not can_serve():
        raise RiskminError(NEEDS_WSL, "unsupported")
    is_temporary, key, owner = data_dir is None, secrets.token_urlsafe(), os.getpid()
    folder = (
        Path(tempfile.mkdtemp(prefix="riskmin-") if data_dir is None else data_dir).expanduser().absolute()
    )
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with (folder / _LOG).open("a+b") as log:
        earlier = log.tell()
        # The port is ours from here on, so no other program can take it and be sent the key.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            process = _start(listener.fileno(), folder, is_temporary, key, log.fileno())
        try:
            if not _becomes_ready(url, process):
                log.seek(earlier)
                cause = log.read()[-2000:].decode(errors="replace").strip()
                raise RiskminError(f"The private server did not start: {cause}", "unreachable")
            yield url, key
        finally:
            if os.getpid() == owner:  # and not a fork of it
                _stop(process)
                if is_temporary:  # the server does this itself, unless it was killed
                    shutil.rmtree(folder, ignore_errors=True)


def _start(listener: int, folder: Path, is_temporary: bool, key: str, log: int) -> subprocess.Popen[bytes]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_INHERITED) or not name.upper().startswith("RISKMIN_")
    }
    flags = ["--private-socket", str(listener), "--data-dir", str(folder), *["--temporary"] * is_temporary]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "riskmin", "serve", *flags],
        stdin=subprocess.PIPE,  # closes when this process dies, however it dies, and the server then stops
        stdout=log,
        stderr=log,
        env=environment | {"RISKMIN_API_KEYS": key},  # other users can read a command line, but not this
        pass_fds=[listener],
        start_new_session=True,  # Ctrl-C is for the program, which may go on to use the server
    )


def _becomes_ready(url: str, process: subprocess.Popen[bytes]) -> bool:
    """There is no deadline, since on a new machine the worker first compiles its kernels."""
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/ready").is_success:
                    return True
            time.sleep(0.05)
    return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
