"""How large a dataset's features will be, and how long they take to make, estimated without making them."""

import math

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.examples import Roles, feature_columns
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.features.encoder import Preparation
from riskmin.service.data.features.matrix import used_columns
from riskmin.solvers.core.family import Size

_WORK_AN_ENTRY, _WORK_A_WORD, _WORK_A_LONGER_NGRAM = 100.0, 600.0, 700.0


def estimate(dataset: Dataset, roles: Roles, preparation: Preparation, classes: int) -> Size:
    if isinstance(dataset, GenotypeDataset):
        entries = dataset.values.size
        if preparation.stays_packed:  # each variant has four numbers of its own, and a scale
            return Size(dataset.rows, dataset.width, entries, classes, 1, 48 * dataset.width, is_packed=True)
        # They are unpacked variant by variant, and then copied into rows.
        return Size(dataset.rows, dataset.width, entries, classes, 1, 16 * entries, 10.0 * entries)
    if isinstance(dataset, MatrixDataset):
        width = len(used_columns(dataset)) if preparation.narrows else dataset.width
        size = Size(dataset.rows, width, dataset.values.size, classes, 1)
        if preparation.scale in ("auto", "none") and not preparation.deskew:
            return size
        entry_bytes = 8 if isinstance(dataset.values, np.ndarray) else 12
        return size._replace(
            feature_bytes=entry_bytes * size.entries, encoding_work=_WORK_AN_ENTRY * size.entries
        )
    width, entries, work = 0, 0, 0.0
    for column in feature_columns(dataset, roles):
        if column.type == "text":
            # The vocabulary grows about as the root of the words, and longer n-grams in step.
            words, longer = dataset.text(column.name).nbytes // 7, preparation.text.ngrams - 1
            width += min(words, 70 * math.isqrt(words)) + longer * words // 2
            entries += words * (1 + longer)
            work += words * (_WORK_A_WORD + longer * _WORK_A_LONGER_NGRAM)
        else:
            length, is_one_hot = (
                dataset.length(column),
                column.type in ("category", "boolean") and preparation.one_hot,
            )
            width += len(dataset.coded(column.name)[0]) if is_one_hot else length
            entries += dataset.rows * length
            work += _WORK_AN_ENTRY * dataset.rows * length
    return Size(dataset.rows, width, entries, classes, 1, min(8 * dataset.rows * width, 24 * entries), work)
