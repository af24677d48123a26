"""`riskmin serve`."""

import argparse
import ipaddress
import os
import shutil
import signal
import socket
import sys
import threading
from contextlib import ExitStack, suppress

from riskmin import local


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="The address to listen on. Default: %(default)s.")
    parser.add_argument("--port", type=_port, default=8000, help="Default: %(default)s.")
    local.add_flags(parser)
    parser.add_argument(
        "--workers", type=_count, default=1, help="Local workers; 0 for the API alone. Default: %(default)s."
    )
    parser.add_argument("--allow-no-key", action="store_true", help="Serve beyond loopback without API keys.")
    # riskmin.private_server passes these: a listening socket, and whether to delete the data at the end.
    parser.add_argument("--private-socket", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--temporary", action="store_true", help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> None:
    settings, host = local.read_settings(arguments), arguments.host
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
        with local.loading_libraries():
            local.update_database(settings)  # meanwhile the workers load theirs, which takes longer
            from riskmin.service.api import server

        server.run(settings, host, arguments.port, listener)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the parent never writes, so this returns when it is gone
    os.kill(os.getpid(), signal.SIGTERM)


def _count(text: str) -> int:
    with suppress(ValueError):
        if (number := int(text)) >= 0:
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")


def _port(text: str) -> int:
    if (number := _count(text)) > 65535:
        raise argparse.ArgumentTypeError("the highest port is 65535")
    return number


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
