"""The model and the file that a command is about, on a server or without one."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from riskmin import flags, local, remote
from riskmin.wire import Json

if TYPE_CHECKING:
    from riskmin.offline import OfflineModel

Reply = TypeVar("Reply")


def add_flags(parser: argparse.ArgumentParser, **about_file: Any) -> None:
    remote.add_model_flags(parser, takes_bundle=True)
    remote.add_upload_flags(parser, **about_file)


def load_bundle(arguments: argparse.Namespace) -> "OfflineModel":
    with local.loading_libraries():
        from riskmin import offline

    return offline.load(arguments.model_id)


def examine(arguments: argparse.Namespace, method: Callable[..., Reply]) -> tuple[Reply, Json]:
    """What one of `Answering`'s methods gives for the file, and the model's `info`."""
    fields = flags.given(arguments, "request")
    if remote.names_bundle(arguments):
        with remote.brief_errors():
            offline = load_bundle(arguments)
            return method(offline, arguments.file, **fields, **flags.given(arguments, "upload")), offline.info
    with remote.session(arguments) as client:
        model = remote.pinned(client, arguments)
        with remote.uploaded_for(model, arguments) as dataset:
            return method(model, dataset, **fields), model.info
