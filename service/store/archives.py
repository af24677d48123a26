"""Several sets of named arrays in one .npz, whose checksums show any damage."""

import json
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from riskmin.solvers.matrix.arrays import Arrays


def write(file: IO[bytes], sets: Sequence[Arrays], about: Any = None) -> None:
    manifest = np.frombuffer(json.dumps([len(sets), about]).encode(), np.uint8)
    arrays = {f"{at}/{name}": array for at, own in enumerate(sets) for name, array in own.items()}
    np.savez(file, allow_pickle=False, manifest=manifest, **arrays)


def read(file: IO[bytes]) -> tuple[list[Arrays], Any]:
    with np.load(file, allow_pickle=False) as stored:
        if stored.zip.testzip():  # numpy reads no further than a header says, and so may miss a checksum
            raise ValueError
        arrays = dict(stored)
    count, about = json.loads(arrays.pop("manifest").tobytes())
    sets: list[Arrays] = [{} for _ in range(count)]
    for key, array in arrays.items():
        at, _, name = key.partition("/")
        sets[int(at)][name] = array
    return sets, about
