"""The `riskmin` command. Each subcommand imports what it needs, so that `--help` is quick."""

import ipaddress
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from service.settings import Settings

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

# These commands make their flags from the API's schemas, which are too slow to import for every command.
_OWN_FLAGS: dict[str, Any] = {
    "add_help_option": False,
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
}

DataDir = Annotated[
    Path | None,
    typer.Option(help="Where data is kept.", show_default="RISKMIN_DATA_DIR, else ./riskmin-data"),
]


@app.callback()
def main() -> None:
    """Train classifiers by empirical risk minimisation, with a proof of optimality."""


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    data_dir: DataDir = None,
    workers: Annotated[int, typer.Option(min=0, help="Local workers; 0 for the API alone.")] = 1,
    allow_no_key: Annotated[
        bool, typer.Option("--allow-no-key", help="Serve beyond loopback without API keys.")
    ] = False,
) -> None:
    """Run the API and local workers, after bringing the database up to date."""
    from workers.supervisor import supervise

    settings = _settings(data_dir)
    if not (settings.api_keys or allow_no_key or _is_loopback(host)):
        _exit(
            f"On {host}, others could read and delete all data. Set RISKMIN_API_KEYS, or pass --allow-no-key."
        )
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: sys.exit(0))  # unwinds the block below, stopping the workers
    # -P keeps the current folder off the worker's sys.path.
    with supervise([sys.executable, "-P", "-m", "riskmin", "worker", "--supervised"], workers, settings):
        _migrate(settings)  # meanwhile the workers load their libraries, which takes longer
        from service.api.server import run

        run(settings, host, port)


@app.command()
def worker(data_dir: DataDir = None, supervised: Annotated[bool, typer.Option(hidden=True)] = False) -> None:
    """Run one worker, on any machine that reaches the database, the broker and the storage."""
    settings = _settings(data_dir)
    from workers.worker import Worker

    Worker(settings).run(supervised)


@app.command(**_OWN_FLAGS)
def train(context: typer.Context) -> None:
    """Upload a file to a server, and train on it."""
    from riskmin import remote

    remote.train(context.args)


@app.command(**_OWN_FLAGS)
def predict(context: typer.Context) -> None:
    """Write a model's predictions for a file, as CSV."""
    from riskmin import remote

    remote.predict(context.args)


@app.command()
def migrate(data_dir: DataDir = None) -> None:
    """Bring the database's tables up to date."""
    _migrate(_settings(data_dir))
    typer.echo("The database is up to date.")


@app.command("compile")
def compile_kernels() -> None:
    """Compile every solver kernel into the cache, so that no job waits for the compiler."""
    from solvers import warm_up

    warm_up.everything()
    typer.echo("The kernels are compiled.")


def _settings(data_dir: Path | None) -> "Settings":
    from pydantic import ValidationError

    from service import logs
    from service.settings import Settings

    logs.configure()
    flags: dict[str, Any] = {"data_dir": data_dir} if data_dir else {}
    try:
        return Settings(**flags)
    except ValidationError as error:
        _exit(
            "\n".join(f"RISKMIN_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        )


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _migrate(settings: "Settings") -> None:
    from alembic.util import CommandError
    from sqlalchemy.exc import DBAPIError

    from service.store.database import connect
    from service.store.migrate import migrate

    try:
        engine = connect(settings)
        migrate(engine)
        engine.dispose()
    except DBAPIError as error:
        _exit(f"Cannot use the database: {error.orig}")
    except OSError as error:
        _exit(f"Cannot use the data folder: {error}")
    except CommandError as error:
        _exit(f"Cannot migrate the database, which a later release may have written: {error}")


def _exit(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(1)
