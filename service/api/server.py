"""Serving the application with uvicorn."""

import gc
import resource
import socket
import sys
import tempfile
from contextlib import suppress

import uvicorn

from riskmin.service.api.app import create_app
from riskmin.service.settings import Settings

_SWITCH_SECONDS = 0.001  # a short request takes the GIL dozens of times, and each time waits so long for it


def run(settings: Settings, host: str, port: int, listener: socket.socket | None = None) -> None:
    """On `listener`, if there is one."""
    _allow_all_open_files()
    app = create_app(settings)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.watcher.close()  # uvicorn waits for open requests, and streams would never end
            await super().shutdown(sockets)

    sys.setswitchinterval(_SWITCH_SECONDS)
    tempfile.gettempdir()  # it is found by writing a file, which a full disk would refuse later
    gc.freeze()  # full collections then skip all that was imported, and no longer stall a request
    config = uvicorn.Config(app, host, port, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    Server(config).run([listener] if listener else None)


def _allow_all_open_files() -> None:
    """Each connection is one. The usual soft limit of 1,024 is there for programs that call select()."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS refuses its own hard limit if that is infinite
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
