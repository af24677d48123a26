"""Finding the pairs of columns whose product explains what the model leaves."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.core.effects import Axis
from riskmin.solvers.families.additive import evidence, shapes
from riskmin.solvers.families.additive.evidence import Evidence
from riskmin.solvers.families.additive.knobs import K
from riskmin.solvers.families.additive.terms import Locator, Terms
from riskmin.solvers.matrix.arrays import Features

_BLOCK_ROWS = 4096


class PairSearch:
    """All pairs are judged at once, by the products of their columns' few smoothest shapes."""

    def __init__(self, features: Features, shares: np.ndarray, axes: Sequence[Axis]) -> None:
        terms = Terms.of([(axis,) for axis in axes])
        self.axes, self._hats = axes, Locator(terms).hats(features, shares > 0)
        self.shapes = [*map(shapes.of_axis, axes, terms.tables(shares @ self._hats))]
        leading = [np.argsort(-each.smoothness, kind="stable")[: K.search] for each in self.shapes]
        few = [
            shapes.Shapes(*(part[own] for part in each))
            for each, own in zip(self.shapes, leading, strict=True)
        ]
        self._by_place = sparse.block_diag([each.values for each in few], "csr").T.tocsr()
        owners = np.repeat(np.arange(len(axes)), [len(own) for own in leading])
        first, second = np.nonzero(owners[:, None] < owners)
        order = np.lexsort((owners[second], owners[first]))
        self._products = first, second = first[order], second[order]
        keys, self._starts = np.unique(owners[first] * len(axes) + owners[second], return_index=True)
        self.pairs = [divmod(key, len(axes)) for key in keys.tolist()]
        smoothness = np.concatenate([each.smoothness for each in few])
        self._rivals = evidence.rival_variances(smoothness[first] * smoothness[second])

    def log_factors(self, slopes: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
        """Pairs x points of the grid, from the derivatives of each row's negative log likelihood."""

        def of_block(rows: slice) -> np.ndarray:
            values = (self._hats[rows] @ self._by_place).astype(np.float32).toarray()
            return np.array(
                [
                    [
                        ((each.T * factors) @ each)[self._products]
                        for factors in by_row[rows].T.astype(np.float32)
                    ]
                    for each, by_row in ((values, slopes), (np.square(values), curvatures))
                ]
            )

        pull, precision = sum(threads.each(of_block, threads.chunks(len(slopes), _BLOCK_ROWS)))
        return evidence.log_factors(Evidence(-pull.T, precision.T), self._rivals, self._starts)
