"""Training images on the device that trains, and batches of them that are altered at random."""

import math

import numpy as np
import torch
from torch.nn import functional

from riskmin.solvers.compute import threads
from riskmin.solvers.matrix.arrays import dense
from riskmin.solvers.matrix.matrix import Matrix

# The most that an image is altered: by a share of its side, in radians, and by a share of its size.
_SHIFT, _TURN, _ZOOM = 0.08, math.radians(12), 0.12


class Images:
    def __init__(
        self, features: Matrix, shares: np.ndarray, shape: tuple[int, int, int], device: torch.device
    ) -> None:
        means, squares = (
            features.rmatvec(shares[:, None], squared).reshape(-1, shape[2]).mean(axis=0)
            for squared in (False, True)
        )
        spread = np.sqrt(np.maximum(squares - means**2, 0.0))
        self.centre, self.spread = means, np.where(spread > 1e-6 * np.abs(means), spread, 1.0)
        self._are_bytes, self._device = features.values.dtype == np.uint8, device
        stored = np.empty((features.height, *shape), np.uint8 if self._are_bytes else np.float32)

        def fill(rows: slice) -> None:
            block = dense(features.values[rows], features.values.dtype.type).reshape(-1, *shape)
            stored[rows] = block if self._are_bytes else ((block - self.centre) / self.spread).clip(-1e6, 1e6)

        threads.each(fill, threads.chunks(features.height, 1 + 2**20 // features.width))
        self._stored = torch.from_numpy(stored).to(device)
        self._centre, self._spread = (
            torch.tensor(each, dtype=torch.float32, device=device) for each in (self.centre, self.spread)
        )

    def plain(self, rows: torch.Tensor) -> torch.Tensor:
        """Images x channels x height x width, with a pixel's channels together in memory."""
        images = self._stored[rows]
        return ((images - self._centre) / self._spread if self._are_bytes else images).permute(0, 3, 1, 2)

    def alterations(self, count: int, augment: str, random: np.random.Generator) -> torch.Tensor:
        """For so many images, the map from a new pixel's place to the old one's. Places run from -1 to 1."""
        turn, zoom_x, zoom_y, shift_x, shift_y, side = random.uniform(-1.0, 1.0, (6, count))
        cos, sin = np.cos(_TURN * turn), np.sin(_TURN * turn)
        across = (1.0 + _ZOOM * zoom_x) * (np.sign(side) if augment == "flip" else 1.0)
        down, ratio = 1.0 + _ZOOM * zoom_y, self._stored.shape[1] / self._stored.shape[2]
        maps = [
            [across * cos, -across * sin * ratio, 2 * _SHIFT * shift_x],
            [down * sin / ratio, down * cos, 2 * _SHIFT * shift_y],
        ]
        return torch.tensor(np.moveaxis(np.array(maps), 2, 0), dtype=torch.float32, device=self._device)

    def altered(self, rows: torch.Tensor, alterations: torch.Tensor) -> torch.Tensor:
        images = self.plain(rows)
        grid = functional.affine_grid(alterations, list(images.shape), align_corners=False)
        moved = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        return moved.contiguous(memory_format=torch.channels_last)
