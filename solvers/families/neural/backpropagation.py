"""A mini-batch's gradient. Threads share out its rows, and then each layer's weights."""

from collections.abc import Callable
from functools import partial

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.families.neural.network import Layer, activations
from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.products import times
from riskmin.solvers.objective import losses

# Takes a layer's depth, some of its inputs (None for the biases), and the gradient there. It may change them.
Use = Callable[[int, slice | None, np.ndarray], None]

_WORK_A_BLOCK = (
    100  # times what `threads.split` asks for, as these products are that much quicker than a loop
)


def backpropagate(
    layers: list[Layer], loss: losses.Loss, batch: Features, labels: np.ndarray, shares: np.ndarray, use: Use
) -> tuple[np.ndarray, np.ndarray]:
    """Hands `use` the gradient of shares @ losses. Returns the rows' losses and scores."""
    dtype, count = layers[0].weights.dtype, len(labels)
    values, scores = np.empty(count), np.empty((count, len(layers[-1].biases)))
    outputs, slopes = ([np.empty((count, len(layer.biases)), dtype) for layer in layers] for _ in range(2))

    def through(rows: slice) -> None:
        for output, own in zip(outputs, activations(layers, batch[rows]), strict=True):
            output[rows] = own
        scores[rows] = own
        values[rows], residuals = losses.evaluate(loss, labels[rows], scores[rows])
        residuals[np.abs(residuals) < 1e-12] = 0.0  # or products would be subnormal, and slow
        slopes[-1][rows] = shares[rows, None] * residuals
        for depth in range(len(layers) - 1, 0, -1):
            below = slopes[depth][rows] @ layers[depth].weights.T
            np.multiply(below, outputs[depth - 1][rows] > 0, out=slopes[depth - 1][rows])

    def of_weights(depth: int, inputs: slice) -> None:
        use(depth, inputs, times(transposed[depth][inputs], slopes[depth]))

    def of_biases(depth: int) -> None:
        use(depth, None, np.ones(count, dtype) @ slopes[depth])

    works = [count * layer.weights.size / _WORK_A_BLOCK for layer in layers]
    threads.each(through, threads.split(count, sum(works), most=2 + count // 256))
    transposed = [
        batch.T if isinstance(batch, np.ndarray) else batch.T.tocsr(),
        *(each.T for each in outputs),
    ]
    tasks = [
        partial(of_weights, depth, inputs)
        for depth, (layer, work) in enumerate(zip(layers, works, strict=True))
        for inputs in threads.split(len(layer.weights), work, most=4)
    ]
    tasks += [partial(of_biases, depth) for depth in range(len(layers))]
    groups = [[task] for task in tasks] if len(tasks) > 2 * len(layers) else [tasks]
    threads.each(lambda group: [task() for task in group], groups)
    return values, scores
