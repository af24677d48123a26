"""Adam (Kingma and Ba, 2015), or gradient descent with momentum, in float32."""

import math

import numpy as np

from riskmin.solvers.compute.jit import compiled
from riskmin.solvers.families.neural.network import Layer

SQUARES_DECAY = 0.999
_WARM_UP = 0.03  # of the schedule


class Optimiser:
    def __init__(
        self, layers: list[Layer], adapts: bool, step: float, momentum: float, decays: list[float]
    ) -> None:
        """`decays` is the penalty's curvature in each layer's weights."""
        self._layers = layers
        self._adapts = adapts
        self._longest = step
        self._momentum = momentum
        self._decays = decays
        self._means, self._squares = (
            [Layer(*(np.zeros(part.shape, part.dtype) for part in layer)) for layer in layers]
            for _ in range(2)
        )
        self._steps, self._step = 0, 0.0
        self._moved_at = np.zeros(len(layers[0].weights))  # the last step of each input, for `move_some`

    def advance(self, done: float) -> None:
        """Begin a step, with this share of the schedule done. Steps rise briefly, then fall as a cosine."""
        self._steps += 1
        self._step = self._longest * min(done / _WARM_UP, (1.0 + math.cos(math.pi * done)) / 2)
        self._step /= 1.0 - self._momentum**self._steps
        if self._adapts:
            self._step *= math.sqrt(1.0 - SQUARES_DECAY**self._steps)

    def move(self, depth: int, inputs: slice | None, gradient: np.ndarray) -> None:
        values, means, squares = (
            (each[depth].biases if inputs is None else each[depth].weights[inputs]).reshape(-1)
            for each in (self._layers, self._means, self._squares)
        )
        step, momentum, decay = map(
            np.float32, (self._step, self._momentum, self._decays[depth] if inputs else 0)
        )
        _move(values, gradient.reshape(-1), means, squares, step, momentum, decay, self._adapts)

    def move_some(self, columns: np.ndarray, depth: int, inputs: slice | None, gradient: np.ndarray) -> None:
        """`move`, for a batch that was narrowed to `columns`. The other inputs' weights wait for their turn.

        An input's penalty then counts once for each step that it has waited.
        """
        if depth or inputs is None:
            return self.move(depth, inputs, gradient)
        own = columns[inputs]
        decays = np.minimum(self._decays[0] * (self._steps - self._moved_at[own]), 1e30).astype(np.float32)
        self._moved_at[own] = self._steps
        values, means, squares = (each[0].weights for each in (self._layers, self._means, self._squares))
        step, momentum = np.float32(self._step), np.float32(self._momentum)
        return move_rows(own, values, gradient, means, squares, step, momentum, decays, self._adapts)


@compiled
def move_rows(
    rows: np.ndarray,
    values: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    step: np.float32,
    momentum: np.float32,
    decays: np.ndarray,
    adapts: bool,
) -> None:
    for index, row in enumerate(rows):
        _move(values[row], gradient[index], means[row], squares[row], step, momentum, decays[index], adapts)


@compiled
def _move(
    values: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    step: np.float32,
    momentum: np.float32,
    decay: np.float32,
    adapts: bool,
) -> None:
    """The penalty is taken implicitly, so that no lambda makes a step unstable.

    Whatever fades is set to 0 before it is subnormal, which would be many times slower.
    """
    zero = np.float32(0.0)
    one = np.float32(1.0)
    tiny = np.float32(1e-15)
    fade = np.float32(1.0 - SQUARES_DECAY)
    for index in range(len(values)):
        slope = gradient[index]
        mean = slope + momentum * (means[index] - slope)
        means[index] = mean if abs(mean) > tiny else zero
        divisor = one
        if adapts:
            squares[index] += fade * (slope * slope + tiny - squares[index])
            divisor = np.sqrt(squares[index])
        value = (values[index] * divisor - step * mean) / (divisor + step * decay)
        values[index] = zero if abs(value) < tiny else value
