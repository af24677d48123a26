"""The commands that work on a server's own data."""

import ipaddress
import os
import shutil
import signal
import socket
import sys
import threading
from argparse import SUPPRESS, ArgumentTypeError, Namespace
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from riskmin.commands import command, flag, loading_libraries
from riskmin.wire import NEEDS_WSL, can_serve

if TYPE_CHECKING:
    from riskmin.service.settings import Settings

_DATA_DIR = flag(
    "--data-dir", type=Path, help="Where data is kept. Default: RISKMIN_DATA_DIR, else ./riskmin-data."
)


def _count(text: str) -> int:
    with suppress(ValueError):
        if (number := int(text)) >= 0:
            return number
    raise ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")


def _port(text: str) -> int:
    if (number := _count(text)) > 65535:
        raise ArgumentTypeError("the highest port is 65535")
    return number


@command(
    flag("--host", default="127.0.0.1", help="The address to listen on. Default: %(default)s."),
    flag("--port", type=_port, default=8000, help="Default: %(default)s."),
    _DATA_DIR,
    flag("--workers", type=_count, default=1, help="Local workers; 0 for the API alone. Default: 1."),
    flag("--allow-no-key", action="store_true", help="Serve beyond loopback without API keys."),
    # riskmin.private_server passes these: a listening socket, and whether to delete the data at the end.
    flag("--private-socket", type=int, help=SUPPRESS),
    flag("--temporary", action="store_true", help=SUPPRESS),
)
def serve_command(arguments: Namespace) -> None:
    settings, host = read_settings(arguments), arguments.host
    from riskmin.workers.supervisor import supervise

    if not (settings.api_keys or arguments.allow_no_key or _is_loopback(host)):
        sys.exit(
            f"On {host}, others could read and delete all data. Set RISKMIN_API_KEYS, or pass --allow-no-key."
        )
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: sys.exit(0))  # unwinds the block below, stopping the workers
    # -P keeps the current folder off the worker's sys.path.
    worker = [sys.executable, "-P", "-m", "riskmin", "worker", "--supervised"]
    with ExitStack() as stack:
        listener = None
        if arguments.private_socket is not None:
            listener = socket.socket(fileno=arguments.private_socket)
            if arguments.temporary:
                stack.callback(shutil.rmtree, settings.data_dir, ignore_errors=True)
            threading.Thread(target=_stop_with_parent, daemon=True).start()
        stack.enter_context(supervise(worker, arguments.workers, settings))
        with loading_libraries():
            _update_database(settings)  # meanwhile the workers load theirs, which takes longer
            from riskmin.service.api import server

        server.run(settings, host, arguments.port, listener)


@command(_DATA_DIR, flag("--supervised", action="store_true", help=SUPPRESS))  # passed by `serve`
def worker_command(arguments: Namespace) -> None:
    settings = read_settings(arguments)
    with loading_libraries():
        from riskmin.workers.worker import Worker

    Worker(settings).run(arguments.supervised)


@command(_DATA_DIR)
def migrate_command(arguments: Namespace) -> None:
    _update_database(read_settings(arguments))
    print("The database is up to date.")


@command()
def compile_command(arguments: Namespace) -> None:
    from riskmin.service.data.features import fingerprints
    from riskmin.solvers import warm_up

    warm_up.everything()
    fingerprints.warm_up()
    print("The kernels are compiled.")


def read_settings(arguments: Namespace) -> "Settings":
    if not can_serve():
        sys.exit(f"Error: {NEEDS_WSL}")

    from pydantic import ValidationError

    from riskmin.service import logs
    from riskmin.service.settings import Settings

    logs.configure()
    flags: dict[str, Any] = {"data_dir": arguments.data_dir} if getattr(arguments, "data_dir", None) else {}
    try:
        return Settings(**flags)
    except ValidationError as error:
        sys.exit(
            "\n".join(f"RISKMIN_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
        )


def _update_database(settings: "Settings") -> None:
    from alembic.util import CommandError
    from sqlalchemy.exc import DBAPIError

    from riskmin.service.store.database import connect
    from riskmin.service.store.migrate import migrate

    try:
        engine = connect(settings)
        migrate(engine)
        engine.dispose()
    except DBAPIError as error:
        sys.exit(f"Cannot use the database: {error.orig}")
    except OSError as error:
        sys.exit(f"Cannot use the data folder: {error}")
    except CommandError as error:
        sys.exit(f"Cannot migrate the database, which a later release may have written: {error}")


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the parent never writes, so this returns when it is gone
    os.kill(os.getpid(), signal.SIGTERM)


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
