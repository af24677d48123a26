"""One network in PyTorch, and its weights as the arrays that `model.py` scores with."""

import numpy as np
import torch
from torch import nn

from riskmin.solvers.families.convolutional.layout import SIDE, Block
from riskmin.solvers.families.convolutional.model import Convolution, Network


class TorchNetwork(nn.Module):
    """It has an output for each class, even if there are only two."""

    def __init__(self, channels: int, blocks: list[Block], classes: int) -> None:
        super().__init__()
        self.layout, self.blocks = blocks, nn.Sequential()
        for outputs, pool in blocks:
            convolution = nn.Conv2d(channels, outputs, SIDE, padding=SIDE // 2, bias=False)
            block = nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
            self.blocks.append(block if pool == (1, 1) else block.insert(2, nn.MaxPool2d(pool)))
            channels = outputs
        self.head = nn.Linear(channels, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.blocks(images).mean((2, 3)))

    def exported(self, sharpening: float) -> Network:
        """With its scores multiplied by `sharpening`."""
        convolutions = []
        for (convolution, norm, *_), block in zip(self.blocks, self.layout, strict=True):
            factors = _array(norm.weight) / np.sqrt(_array(norm.running_var) + norm.eps)
            kernels = _array(convolution.weight).transpose(2, 3, 1, 0) * factors
            biases = _array(norm.bias) - factors * _array(norm.running_mean)
            convolutions.append(
                Convolution(
                    np.ascontiguousarray(kernels, np.float32), biases.astype(np.float32), np.array(block.pool)
                )
            )
        coef, intercept = (
            as_scores(sharpening * _array(each).T) for each in (self.head.weight, self.head.bias)
        )
        return Network(convolutions, np.ascontiguousarray(coef), intercept)


def as_scores(outputs: np.ndarray) -> np.ndarray:
    """Along the last axis. Two classes have one score."""
    return np.diff(outputs) if outputs.shape[-1] == 2 else outputs


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().double().cpu().numpy()
