"""Serving the application with uvicorn."""

import gc
import socket

import uvicorn

from service.api.app import create_app
from service.settings import Settings


def run(settings: Settings, host: str, port: int) -> None:
    app = create_app(settings)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.watcher.close()  # uvicorn waits for open requests, and streams would never end
            await super().shutdown(sockets)

    gc.freeze()  # full collections then skip all that was imported, and no longer stall a request
    config = uvicorn.Config(app, host, port, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    Server(config).run()
