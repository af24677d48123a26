"""A text column as an encoder's outputs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.matrices import Rows
from riskmin.service.encoders.catalogue import ENCODERS

_BYTES_A_TOKEN, _MARKS = 4.2, 2  # the marks are tokens that begin and end each text


def work(dataset: TableDataset, column: str, name: str) -> float:
    encoder = ENCODERS[name]
    lengths = dataset.kept(
        ("distinct lengths", column),
        lambda: pc.binary_length(pc.unique(dataset.text(column)).drop_null()).to_numpy(),
    )
    return encoder.work * float(np.minimum(lengths / _BYTES_A_TOKEN + _MARKS, encoder.tokens).sum())


def of_texts(texts: pa.Array, name: str) -> np.ndarray:
    from riskmin.service.encoders.running import encode_texts

    return encode_texts(ENCODERS[name], texts)


def of_dataset(dataset: TableDataset, column: str, rows: Rows, name: str) -> np.ndarray:
    """All rows are encoded once, for all folds, candidates and later jobs. Some rows are not kept."""
    from riskmin.service.encoders.running import encode_texts

    if rows is not None:
        return of_texts(dataset.text(column, rows), name)
    return dataset.kept(
        ("encoded", column, name), lambda: encode_texts(ENCODERS[name], dataset.text(column), dataset.cache)
    )
