"""A bundle is a model in one file. docs/export.md describes the format.

`archive` packs and unpacks a model's folder, and `soundness` checks what came out of it.
"""

import json
from dataclasses import replace
from typing import IO, Any, NamedTuple

from riskmin.service.data.options import Limits
from riskmin.service.encoders import files
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.models.bundles import archive, soundness
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.models import Model
from riskmin.service.temporary import temporary_folder
from riskmin.solvers.core.errors import Damaged

VERSION = 2
SUFFIX = ".riskmin"
_ABOUT = "bundle.json"
# What Python and the libraries raise when a field or an array is absent, or of another kind than was written.
_OF_DAMAGE = (
    Damaged,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    FileNotFoundError,
    NotADirectoryError,
    IsADirectoryError,
    FileExistsError,
)


class Bundle(NamedTuple):
    trained: TrainedModel
    about: dict[str, Any]  # the API's Model, as on the server that trained it


def write(bundle: Bundle, file: IO[bytes], with_encoder: bool = False) -> None:
    """Without the certificate, the fingerprints and the held-out rows, which tell of single training rows."""
    about = Model.model_validate(bundle.about).model_dump(mode="json", by_alias=True)
    encoders = [ENCODERS[name] for name in bundle.trained.preprocessor.encoders if with_encoder]
    with temporary_folder() as folder:
        trained = bundle.trained
        replace(trained, proof={}, duality_gap=None, seen=None, held_out=None).save(folder)
        (folder / _ABOUT).write_text(json.dumps({"version": VERSION, "model": about}))
        archive.pack(folder, file, encoders)


def read(file: IO[bytes], limits: Limits) -> Bundle:
    """Nothing in the file is trusted. The model's encoder is installed: from the file, if that holds it."""
    # Large arrays are mapped, and stay readable when their files are gone.
    with temporary_folder() as folder:
        try:
            with archive.opened(file, _ABOUT) as packed:
                about = archive.json_member(packed, _ABOUT)
                if about["version"] > VERSION:
                    raise Conflict(
                        "newer_format",
                        f"This bundle has format {about['version']}, and this release reads up to {VERSION}. "
                        "Upgrade riskmin.",
                    )
                archive.unpack(packed, folder, limits)
                trained = soundness.load(folder, limits)
                description = soundness.description(about["model"], trained)
                for name in trained.preprocessor.encoders:
                    files.install(ENCODERS[name], archive.encoder_files(packed, name))
            return Bundle(trained, description)
        except files.Unavailable:
            raise
        except Conflict as error:
            raise InvalidInput(error.code, f"The bundle is from a later release. {error.message}") from None
        except _OF_DAMAGE as error:
            cause = (
                str(error) if isinstance(error, Damaged) else "a part of it is missing or of the wrong kind"
            )
            raise archive.damaged(cause) from error
