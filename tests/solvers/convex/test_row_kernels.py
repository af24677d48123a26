import numpy as np

from riskmin.solvers.convex.row_kernels import weigh


def test_a_sum_does_not_depend_on_where_its_arrays_lie():
    def total(values, gap):
        count = values.shape[1]
        memory = np.zeros(3 * (count + gap))
        residuals, shares, factors = (memory[at * (count + gap) :][:count] for at in range(3))
        residuals[:], shares[:], totals = *values, np.zeros(1)
        weigh(residuals.reshape(-1, 1), shares, factors.reshape(-1, 1), totals)
        return totals[0]

    for count in range(4, 40):
        values = np.random.default_rng(count).normal(size=(2, count))
        assert total(values, 0) == total(values, 1000)
