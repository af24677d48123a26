"""What a model knows of its training rows, so that they are not taken for new ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import special

from riskmin.service.data import storage
from riskmin.service.data.features import copies, fingerprints

_UNLIKELY, _DOUBTFUL = 1e-3, 0.2
_FEW = 0.02  # a share of the rows
_ROOM = 1.5  # a factor on the twins that the columns leave room for, which is a rough estimate
_RARE = 0.05  # a share of the rows with twins, up to which the columns alone may tell copies from chance
_MARGIN = 1.01  # a dataset that holds all training rows, and hardly more, is the training file


@dataclass(frozen=True, eq=False)
class SeenRows:
    fingerprints: np.ndarray  # with the labels, sorted, and as often as the file has each
    twin_share: np.ndarray  # one number: the share of the rows that have a twin which is no copy
    inputs: np.ndarray | None = None  # the distinct fingerprints without the labels, which may be corrected
    groups: np.ndarray | None = None  # the distinct ones of its column of groups
    checksum: np.ndarray | None = None  # if its rows count cases: one number, of the rows with their counts

    @classmethod
    def of(
        cls,
        rows: np.ndarray,
        labels: np.ndarray,
        repeats: np.ndarray,
        groups: np.ndarray | None = None,
        counts: np.ndarray | None = None,
    ) -> Self:
        """`rows` are fingerprints, and `repeats` say how many of the file's rows each stands for, if any."""
        own, present = fingerprints.with_labels(rows, labels), repeats > 0
        ordered = np.sort(own[present])
        is_twin = np.r_[False, ordered[1:] == ordered[:-1]]
        twin_share = np.mean(is_twin | np.roll(is_twin, -1))  # a new row's probability of one (Good, 1953)
        return cls(
            np.sort(own.repeat(repeats)) if repeats.max() > 1 else ordered,
            np.array(twin_share),
            _distinct(rows[present]),
            None if groups is None else _distinct(groups[present & (groups > 0)]),
            None if counts is None else _checksum(own, counts),
        )

    def trained_on(
        self, rows: copies.HashedRows, labels: np.ndarray, cases: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray | None:
        """By row: it was trained on that one or on its group. Twins that chance explains are new rows.

        A row's label does not decide, or only those that contradict the training rows would be left.
        """
        if self.inputs is None:
            return None
        is_seen = _is_among(rows.fingerprints, self.inputs) & (cases > 0)
        if is_seen.any() and not self._are_copies(rows, labels, cases, is_seen):
            is_seen[:] = False
        return is_seen if groups is None or self.groups is None else is_seen | _is_among(groups, self.groups)

    def _are_copies(
        self, rows: copies.HashedRows, labels: np.ndarray, cases: np.ndarray, has_twin: np.ndarray
    ) -> bool:
        present, own = np.flatnonzero(cases), fingerprints.with_labels(rows.fingerprints, labels)
        if self.checksum is None and self._is_training_file(own[present]):
            return True
        if self.checksum == _checksum(own, cases):  # other tables that count cases may have the same rows
            return True
        are_many = self.checksum is None and self.among(rows, labels, cases)[1]
        if rows.width == 1 and not rows.is_rich:  # which gives no estimate of the room for twins
            return are_many
        _, firsts, sizes = np.unique(rows.fingerprints[present], return_index=True, return_counts=True)
        twins = copies.expected_twins(rows, present[firsts], sizes) * len(self.fingerprints) / len(present)
        tail = special.gammainc(has_twin[present[firsts]].sum(), _ROOM * -np.expm1(-twins).sum())
        # To leave out a few new rows does little harm, so that takes less evidence.
        is_unlikely = tail < (_DOUBTFUL if has_twin[present].mean() < _FEW else _UNLIKELY)
        return bool(is_unlikely and (are_many or self.twin_share < _RARE))

    def _is_training_file(self, own: np.ndarray) -> bool:
        known = self.fingerprints
        if not len(own) >= len(known) >= len(own) / _MARGIN:
            return False
        distinct, sizes = np.unique(own, return_counts=True)
        in_training = np.searchsorted(known, distinct, "right") - np.searchsorted(known, distinct)
        return bool(np.minimum(sizes, in_training).sum() == len(known))

    def among(self, rows: copies.HashedRows, labels: np.ndarray, cases: np.ndarray) -> tuple[int, bool]:
        """How many of these cases it was trained on, and whether chance cannot explain that."""
        present, known = np.flatnonzero(cases), self.fingerprints
        own = fingerprints.with_labels(rows.fingerprints, labels)[present]
        distinct, firsts, places, sizes = np.unique(own, True, True, True)
        is_seen = _is_among(distinct, known)
        if not (count := int(cases[present] @ is_seen[places])):
            return 0, False
        if self._is_training_file(own):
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
        storage.write_arrays(folder, {name: each for name, each in vars(self).items() if each is not None})

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        return cls(**storage.map_arrays(folder)) if folder.is_dir() else None


def _distinct(values: np.ndarray) -> np.ndarray:
    """Sorted. For hashes, this is many times as quick as `np.unique`."""
    ordered = np.sort(values)
    return np.r_[ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]]


def _is_among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values)


def _checksum(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.array(rows @ counts.astype(np.uint64))
