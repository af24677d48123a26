"""What a model knows of its training rows, so that they are not taken for new ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import special

from riskmin.service.data import storage
from riskmin.service.data.features import copies, fingerprints

_UNLIKELY = 1e-3
_MARGIN = 1.01  # a dataset that holds all training rows, and hardly more, is the training file


@dataclass(frozen=True, eq=False)
class SeenRows:
    fingerprints: np.ndarray  # with the labels, sorted, and as often as the file has each
    twin_share: np.ndarray  # one number: the share of the rows that have a twin which is no copy

    @classmethod
    def of(cls, rows: np.ndarray, labels: np.ndarray, repeats: np.ndarray) -> Self:
        """`rows` are fingerprints, and `repeats` say how many of the file's rows each stands for, if any."""
        own = fingerprints.with_labels(rows, labels)
        ordered = np.sort(own[repeats > 0])
        is_twin = np.r_[False, ordered[1:] == ordered[:-1]]
        twin_share = np.mean(is_twin | np.roll(is_twin, -1))  # a new row's probability of one (Good, 1953)
        return cls(np.sort(own.repeat(repeats)) if repeats.max() > 1 else ordered, np.array(twin_share))

    def among(self, rows: copies.HashedRows, labels: np.ndarray, cases: np.ndarray) -> tuple[int, bool]:
        """How many of these cases it was trained on, and whether chance cannot explain that."""
        present, known = np.flatnonzero(cases), self.fingerprints
        own = fingerprints.with_labels(rows.fingerprints, labels)[present]
        distinct, firsts, places, sizes = np.unique(own, True, True, True)
        in_training = np.searchsorted(known, distinct, "right") - np.searchsorted(known, distinct)
        is_seen = in_training > 0
        if not (count := int(cases[present] @ is_seen[places])):
            return 0, False
        if np.minimum(sizes, in_training).sum() == len(known) >= len(own) / _MARGIN:
            return count, True

        def is_beyond(share: float) -> bool:
            """That share is itself estimated from the training rows, so both are samples."""
            found, size = sizes @ is_seen, 1.0 / (1.0 / len(own) + 2.0 / len(known))
            rate = found / len(own)
            return bool(special.betainc(rate * size, (1 - rate) * size + 1, min(share, 1.0)) < _UNLIKELY)

        if self.twin_share or is_beyond(3.0 / len(known)):
            return count, is_beyond(float(self.twin_share) + 3.0 / len(known))
        # No two training rows are equal. Do the columns leave room for a few such accidents?
        by_chance = copies.expected_twins(rows, present[firsts], sizes).sum() * len(known) / len(own)
        return count, bool(special.gammainc(is_seen.sum(), by_chance) < _UNLIKELY)  # Poisson's tail

    def save(self, folder: Path) -> None:
        storage.write_arrays(folder, vars(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        return cls(**storage.map_arrays(folder)) if folder.is_dir() else None
