"""How large a dataset's features will be, estimated without making them."""

import math

from service.data.dataset import Dataset, MatrixDataset
from service.data.examples import Roles, feature_columns
from service.data.features.encoder import Preparation


def width_and_entries(dataset: Dataset, roles: Roles, preparation: Preparation) -> tuple[int, int]:
    if isinstance(dataset, MatrixDataset):
        return dataset.width, dataset.values.size
    width = entries = 0
    for name, kind, _ in feature_columns(dataset, roles):
        if kind == "text":  # the vocabulary grows about as the root of the words, and longer n-grams in step
            words, longer = dataset.text(name).nbytes // 7, preparation.text.ngrams - 1
            width += min(words, 70 * math.isqrt(words)) + longer * words // 2
            entries += words * (1 + longer)
        else:
            is_single = kind in ("number", "date") or not preparation.one_hot
            width += 1 if is_single else len(dataset.text(name).unique())
            entries += dataset.rows
    return width, entries
