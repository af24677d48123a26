"""What the commands share that work on a server's own data: its settings and its database."""

import argparse
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from riskmin.wire import NEEDS_WSL, can_serve

if TYPE_CHECKING:
    from riskmin.service.settings import Settings


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir", type=Path, help="Where data is kept. Default: RISKMIN_DATA_DIR, else ./riskmin-data."
    )


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Imports make many objects and little garbage, so collecting among them only delays the start."""
    # The solvers give BLAS one thread. Unless told now, it starts one for each core, and they spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def read_settings(arguments: argparse.Namespace) -> "Settings":
    if not can_serve():
        sys.exit(f"Error: {NEEDS_WSL}")

    from pydantic import ValidationError

    from riskmin.service import logs
    from riskmin.service.settings import Settings

    logs.configure()
    flags: dict[str, Any] = {"data_dir": arguments.data_dir} if arguments.data_dir else {}
    try:
        return Settings(**flags)
    except ValidationError as error:
        sys.exit(
            "\n".join(f"RISKMIN_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        )


def update_database(settings: "Settings") -> None:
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
