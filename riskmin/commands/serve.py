"""`riskmin serve`."""

import argparse
import ipaddress
import signal
import sys
from contextlib import suppress

from riskmin import local


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="The address to listen on. Default: %(default)s.")
    parser.add_argument("--port", type=_port, default=8000, help="Default: %(default)s.")
    local.add_flags(parser)
    parser.add_argument(
        "--workers", type=_count, default=1, help="Local workers; 0 for the API alone. Default: %(default)s."
    )
    parser.add_argument("--allow-no-key", action="store_true", help="Serve beyond loopback without API keys.")


def run(arguments: argparse.Namespace) -> None:
    from workers.supervisor import supervise

    settings, host = local.read_settings(arguments), arguments.host
    if not (settings.api_keys or arguments.allow_no_key or _is_loopback(host)):
        sys.exit(
            f"On {host}, others could read and delete all data. Set RISKMIN_API_KEYS, or pass --allow-no-key."
        )
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: sys.exit(0))  # unwinds the block below, stopping the workers
    # -P keeps the current folder off the worker's sys.path.
    worker = [sys.executable, "-P", "-m", "riskmin", "worker", "--supervised"]
    with supervise(worker, arguments.workers, settings):
        with local.loading_libraries():
            local.update_database(settings)  # meanwhile the workers load theirs, which takes longer
            from service.api import server

        server.run(settings, host, arguments.port)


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
