"""Which columns have drifted: what is kept of a row and of a model for that, and the test.

The test needs neither the model nor the rows themselves, so a log can be judged when the model is gone.
"""

import math
import zlib
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from riskmin.service.data.features import fingerprints
from riskmin.service.data.features.source import FeatureSource, Series
from riskmin.service.models import abilities, chance
from riskmin.service.models.histograms import BINS, MARKS, QUANTILES, binned, counted, stability
from riskmin.service.models.prediction import Asked
from riskmin.service.models.profile import Sampling
from riskmin.service.models.trained import TrainedModel

CALM = 0.1  # a smaller stability index does not matter, however sure it is
MOST_ROWS = 10_000  # that are tested. More would add little, since training's are a sample too
_PRINT_BYTES = 8
_LEAST_PROFILED, _MOST_PROFILED = 500, 100_000
_MOST_CASES = 1e9  # beyond which the logarithms of factorials lose their digits
_FOR_MISSING = -1.2345e300


def bins(trained: TrainedModel, asked: Asked, rows: slice | None = None) -> np.ndarray:
    """Rows x bytes: the bin of each series, then a fingerprint. Instances must be `decoded`."""
    if trained.profile is None:
        count = len(asked) if isinstance(asked, list) else asked.rows
        return np.zeros((count, 0), np.uint8)[rows or slice(None)]
    source, columns = trained.preprocessor.source, trained.profile.inputs.columns
    if isinstance(asked, list):
        return bins_of(trained, source.series_of_instances(asked[rows or slice(None)], columns))
    return bins_of(trained, source.series(asked, rows, columns))


def bins_of(trained: TrainedModel, series: Series) -> np.ndarray:
    own = binned(abilities.profile(trained).inputs.marks, series)
    return packed(own, series, moving(trained.preprocessor.source, series.columns, trained.time))


def packed(own: np.ndarray, series: Series, moving: np.ndarray) -> np.ndarray:
    prints = fingerprints_of(series, moving).astype("<u8")
    return np.ascontiguousarray(np.hstack([own.T, prints[:, None].view(np.uint8)]))


def moving(source: FeatureSource, columns: np.ndarray, time: str | None) -> np.ndarray:
    """By series: whether it tells the time, and so moves by design."""
    by_column = [each.type == "date" or each.name == time for each in source.inputs]
    return np.array(by_column)[columns] if by_column else np.zeros(len(columns), bool)


def fingerprints_of(series: Series, moving: np.ndarray) -> np.ndarray:
    """Equal for a row that is asked again, whenever that is. An empty row gets 0: it is no copy."""
    if moving.all():
        return np.zeros(series.values.shape[1], np.uint64)
    is_missing = np.isnan(values := series.values[~moving].T)
    texts = [[zlib.crc32((cell or "").encode()) for cell in each.to_pylist()] for each in series.texts]
    cells = np.column_stack([np.where(is_missing, _FOR_MISSING, values), *texts])
    prints = fingerprints.of_matrix(np.ascontiguousarray(cells))
    return prints * ~is_missing.all(axis=1)


def prints_in(rows: np.ndarray) -> np.ndarray:
    """Of rows from `bins`."""
    return np.ascontiguousarray(rows[:, -_PRINT_BYTES:]).view("<u8")[:, 0]


def reference(trained: TrainedModel, validation: dict[str, Any] | None) -> dict[str, Any]:
    """As plain values, all that the model's logged rows are judged by. The fields are stored."""
    held_out = validation and {name: validation.get(name) for name in ("error_rate", "error_interval")}
    return {
        "target": trained.target.stored(),
        "positive_code": trained.settings.positive_code,
        "has_probabilities": trained.model.has_probabilities,
        "in_pairs": trained.model.in_pairs,
        "held_out": held_out,
        "group": trained.group,
        "time": trained.time,
        "watch": Watch.of(trained).stored() if trained.profile else None,
    }


class Watch(NamedTuple):
    """Training's side of the test."""

    names: list[str | int]  # by column. All other arrays are by series
    owners: np.ndarray  # the position of its column in `names`
    are_levels: np.ndarray
    moving: np.ndarray
    shares: np.ndarray
    sampling: Sampling

    @classmethod
    def of(cls, trained: TrainedModel) -> Self:
        source, profile = trained.preprocessor.source, abilities.profile(trained)
        columns, _, shares = profile.inputs
        positions, owners = np.unique(columns, return_inverse=True)
        levels = [at for at, each in enumerate(source.inputs) if each.type in ("category", "boolean")]
        return cls(
            [source.column_name(at) for at in positions.tolist()],
            owners,
            np.isin(columns, levels),
            moving(source, columns, trained.time),
            shares,
            profile.sampling or _least_sampling(trained, shares),
        )

    def stored(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in self._fields[1:-1]}
        return arrays | {"names": self.names, "sampling": list(self.sampling)}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        owners, are_levels, moving, shares = (np.array(fields[name]) for name in cls._fields[1:-1])
        return cls(fields["names"], owners, are_levels, moving, shares, Sampling(*fields["sampling"]))

    def with_known_groups(self) -> Self:
        """For rows whose units are their groups, so that the groups' size need not be training's."""
        return self._replace(sampling=self.sampling._replace(group_size=1.0))

    def drifted(
        self, rows: np.ndarray, units: np.ndarray | None, level: float, cases: np.ndarray | None = None
    ) -> list[str | int]:
        """The furthest moved first. Without any change, there is one with a probability of at most `level`.

        `rows` are from `bins`, in random order. Those of one unit, such as an id, are not independent.
        """
        cases = np.ones(len(rows), np.int64) if cases is None else cases
        counts, size = self._sample(rows, units, cases)
        psi = np.bincount(self.owners, stability(self.shares, counts)) / np.bincount(self.owners)
        tested = np.flatnonzero((psi[self.owners] >= CALM) & ~self.moving)
        if not len(tested):
            return []
        low, high = self._bounds(tested)
        new = _with_runs(counts[tested] / counts[0].sum(), self.are_levels[tested])
        rise = chance.of_rise(high, self.sampling.size, new, size)
        fall = chance.of_rise(1 - low, self.sampling.size, 1 - new, size)
        # Bonferroni's. A series has at most BINS different shares, and each can rise or fall.
        is_beyond = np.minimum(rise, fall).min(axis=1) * 2 * BINS * np.count_nonzero(~self.moving) <= level
        found = np.unique(self.owners[tested[is_beyond]])
        return [self.names[at] for at in found[np.argsort(-psi[found], kind="stable")]]

    def _sample(
        self, rows: np.ndarray, units: np.ndarray | None, cases: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The counts by series and bin, and how many independent cases they are worth."""
        own, kept = rows[:, :-_PRINT_BYTES], np.arange(len(rows))
        has_groups = units is not None and self.sampling.has_groups
        if units is not None and not has_groups:
            kept = np.unique(units, return_index=True)[1]
        if self.sampling.are_distinct:
            prints = prints_in(rows)[kept]
            counts_too = prints == 0
            counts_too[np.unique(prints, return_index=True)[1]] = True
            kept = kept[counts_too]
        size = max(float(cases[kept].sum()) / self.sampling.group_size, 1.0)
        if units is not None and has_groups:
            size = min(size, chance.worth(units[kept], cases[kept]))
        return counted(own[kept].T, cases[kept]), min(size, _MOST_CASES)

    def _bounds(self, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Training's shares, for a fall and for a rise.

        Some levels got their own bin by luck, and so will seem to lose rows to the bin of all others.
        """
        shares, are_levels = self.shares[series], self.are_levels[series]
        counts = shares[:, :MARKS] * self.sampling.size
        needed = np.where(shares[:, MARKS] > 0, counts.min(axis=1), 0.0)[:, None]
        is_lucky = are_levels[:, None] & (counts - 3 * np.sqrt(counts) <= needed)
        luck = is_lucky * np.minimum(counts, 2 * np.sqrt(counts)) / self.sampling.size
        low, high = shares.copy(), shares.copy()
        low[:, :MARKS] -= luck
        high[:, MARKS] += luck.sum(axis=1)
        return _with_runs(low, are_levels), _with_runs(high, are_levels)


def _with_runs(shares: np.ndarray, are_levels: np.ndarray) -> np.ndarray:
    """The bins, and for numbers the shares up to each decile too, which show a shift sooner."""
    own = shares[:, :QUANTILES]
    return np.hstack([shares, np.where(are_levels[:, None], own, own.cumsum(axis=1))])


def _least_sampling(trained: TrainedModel, shares: np.ndarray) -> Sampling:
    """For a profile that does not say. Its shares are whole numbers of rows, and held-out rows were rows."""
    fractions = (Fraction(each).limit_denominator(_MOST_PROFILED) for each in np.unique(shares).tolist())
    whole = min(math.lcm(*(each.denominator for each in fractions)), _MOST_PROFILED)
    held = sum(point["rows"] for point in (trained.curves or {}).get("reliability", ()))
    size = max(whole, min(max(held, len(trained.proof.get("labels", ()))), _LEAST_PROFILED))
    return Sampling(float(size), 1.0, False, bool(np.prod((shares**2).sum(axis=1)) < 1 / _MOST_PROFILED))
