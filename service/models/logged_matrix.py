"""What callers sent to the alias of a matrix's model, as a matrix or as pictures."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from riskmin.service.data.datasets.building.joining import Joiner
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.features import fingerprints
from riskmin.service.data.features.genotypes import GenotypeFeatures
from riskmin.service.data.features.pictures import PictureFeatures, file_of, is_picture
from riskmin.service.data.formats import pictures
from riskmin.service.data.formats.picture_files import PictureFiles
from riskmin.service.data.matrices import compact
from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.models.logged_rows import TITLE, Batch, Batches
from riskmin.service.models.trained import TrainedModel
from riskmin.service.targets.target import spelled
from riskmin.solvers.compute import threads

_PIXELS_AT_ONCE = 2**20


def save_logged_matrix(trained: TrainedModel, batches: Batches, joiner: Joiner) -> None:
    source = trained.preprocessor.source
    if isinstance(source, GenotypeFeatures) or not isinstance(source, PictureFeatures):
        message = "The live model reads genotypes, and a dataset of those can only come from PLINK's files."
        raise Conflict("unsupported", f"{message} Upload the new people in a .bed.")
    # Unlike an encoder's, this gives pixels for a picture.
    reader, shape = (
        PictureFeatures(source.columns, None, source.image_shape, source.pixel_range),
        source.image_shape,
    )
    has_names = (
        shape and pictures.can_make(shape) and source.pixel_range and source.pixel_range.scale == (0, 255)
    )
    kinds = {type(label) for batch in batches() for label in (*batch.labels, *trained.classes)} - {type(None)}
    are_words = not (kinds <= {int, float} or kinds == {bool})

    def piece(batch: Batch, rows: slice) -> MatrixDataset:
        instances, labels = list(map(orjson.loads, batch.instances[rows])), batch.labels[rows]
        try:
            (values,), _ = reader.read_instances(reader.decoded(instances, joiner.limits))
        except InvalidInput:
            message = "alias: the log has rows of an earlier model, which the live one cannot read."
            raise Conflict("other_inputs", f"{message} Leave them out with `since`, or erase them.") from None
        filled = [trained.classes[0] if each is None else each for each in labels]
        matrix = MatrixDataset(
            compact(values),
            np.array(list(map(spelled, filled)) if are_words else filled),
            any(isinstance(each, dict) and not is_picture(each) for each in instances),
            [],
            {"format": "jsonl"},
            image_shape=shape,
            files=np.array(batch.ids[rows]) if has_names else None,
            unlabelled=np.array([each is None for each in labels]),
            log_ids=fingerprints.of_strings(batch.ids[rows]),
        )
        return replace(matrix, pictures=_files(instances)) if shape else matrix

    def pieces() -> Iterator[tuple[str, MatrixDataset]]:
        for batch in batches():
            at_once = 1 + _PIXELS_AT_ONCE // source.columns if shape else len(batch.ids)
            yield from ((TITLE, piece(batch, rows)) for rows in threads.chunks(len(batch.ids), at_once))

    joiner.save_matrix(pieces())


def _files(instances: list[Any]) -> PictureFiles:
    """An encoder reads these, and not the pixels."""
    files = [file_of(each["image"], 0) if is_picture(each) else b"" for each in instances]
    ends = np.cumsum([0, *map(len, files)])
    return PictureFiles(np.frombuffer(b"".join(files), np.uint8), np.c_[ends[:-1], ends[1:]])
