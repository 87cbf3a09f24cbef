"""Many networks of one shape at once: a row of `weights` is one network's whole parameter vector.

Derivatives are written out, because on small tables autograd's bookkeeping costs more than the
arithmetic, and Levenberg-Marquardt needs them row by row.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

HALF = torch.tensor(0.5)  # a Python number would be converted in every call
ROBUST_SCALE = 0.05  # in standard deviations of the target: beyond it, errors count linearly


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums round differently across threads, and a saved model must refit to the same weights."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(threads)


class Networks:
    """The architecture. Activations are shaped (networks, units, rows)."""

    def __init__(self, sizes: Sequence[int], activation: str) -> None:
        self.shapes = [(after, before) for before, after in pairwise(sizes)]
        self.lengths = [size for after, before in self.shapes for size in (after * before, after)]
        self.size = sum(self.lengths)
        self.tanh = activation == "tanh"

    def random_weights(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Glorot's uniform start."""
        bounds = [(6 / (after + before)) ** 0.5 for after, before in self.shapes for _ in "wb"]
        return rng.uniform(-1, 1, (count, self.size)) * np.repeat(bounds, self.lengths)

    def layers(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        parts = weights.split_with_sizes(self.lengths, 1)
        return [
            (parts[2 * at].view(-1, *shape), parts[2 * at + 1].unsqueeze(2))
            for at, shape in enumerate(self.shapes)
        ]

    def forward(self, weights: Tensor, inputs: Tensor) -> list[Tensor]:
        """Every layer's activations, from `inputs` (features, rows) to the outputs."""
        return self.through(self.layers(weights), inputs.expand(weights.shape[0], -1, -1))

    def through(self, layers: list[tuple[Tensor, Tensor]], inputs: Tensor) -> list[Tensor]:
        activations = [inputs]
        for matrix, bias in layers:
            if len(activations) > 1:
                activations[-1].tanh_() if self.tanh else activations[-1].sigmoid_()
            activations.append(torch.baddbmm(bias, matrix, activations[-1]))
        return activations

    def backward(
        self, weights: Tensor, activations: list[Tensor], delta: Tensor
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """From the last layer to the first: the derivative by its sums, and its inputs."""
        layers = self.layers(weights)
        for at in reversed(range(len(layers))):
            below = activations[at]
            yield delta, below
            if at:
                slope = (
                    torch.ops.aten.tanh_backward if self.tanh else torch.ops.aten.sigmoid_backward
                )
                delta = slope(torch.bmm(layers[at][0].mT, delta), below)


@dataclass
class Objective:
    """The summed loss over the rows, plus `decay` times half the squared weights."""

    networks: Networks
    inputs: Tensor  # (features, rows)
    targets: Tensor  # (outputs, rows); one-hot for classes
    decay: float
    loss: str  # squared, robust or classes

    def errors(self, weights: Tensor) -> Tensor:
        """Each network's loss, without the decay."""
        return self._summed(self.networks.forward(weights, self.inputs)[-1])

    def flock_errors(self) -> Callable[[np.ndarray], np.ndarray]:
        """`errors` for a search: in single precision, through buffers that are sliced only once."""
        single = replace(self, inputs=self.inputs.float(), targets=self.targets.float())

        @cache
        def buffer(count: int) -> tuple[np.ndarray, list[tuple[Tensor, Tensor]], Tensor]:
            weights, inputs = (
                torch.empty(count, self.networks.size, dtype=torch.float32),
                single.inputs,
            )
            return weights.numpy(), self.networks.layers(weights), inputs.expand(count, -1, -1)

        def errors(flock: np.ndarray) -> np.ndarray:
            weights, layers, inputs = buffer(len(flock))
            weights[:] = flock
            return single._summed(self.networks.through(layers, inputs)[-1]).numpy()

        return errors

    def value(self, weights: Tensor) -> Tensor:
        return self.errors(weights) + self._penalty(weights)

    def gradient(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The value and its gradient."""
        activations = self.networks.forward(weights, self.inputs)
        outputs, parts = activations[-1], list[Tensor]()
        if self.loss == "classes":
            slope = outputs.softmax(1) - self.targets
        else:
            slope = outputs - self.targets
            slope = slope * self._row_weights(slope) if self.loss == "robust" else slope
        for delta, below in self.networks.backward(weights, activations, slope):
            parts[:0] = torch.bmm(delta, below.mT).flatten(1), delta.sum(2)
        gradient = torch.cat(parts, 1).add_(weights, alpha=self.decay)
        return self._summed(outputs) + self._penalty(weights), gradient

    def gauss_newton(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient and the Gauss-Newton curvature, for one numeric output."""
        activations = self.networks.forward(weights, self.inputs)
        error, parts = activations[-1] - self.targets, list[Tensor]()
        root = self._row_weights(error).sqrt() if self.loss == "robust" else torch.ones_like(error)
        for delta, below in self.networks.backward(weights, activations, root):
            parts[:0] = (delta.unsqueeze(2) * below.unsqueeze(1)).flatten(1, 2), delta
        jacobian = torch.cat(parts, 1)
        gradient = torch.bmm(jacobian, (error * root).mT).squeeze(2) + self.decay * weights
        curvature = torch.bmm(jacobian, jacobian.mT)
        curvature.diagonal(dim1=1, dim2=2).add_(self.decay)
        return gradient, curvature

    def _summed(self, outputs: Tensor) -> Tensor:
        if self.loss == "classes":
            return -(outputs.log_softmax(1) * self.targets).sum((1, 2))
        error = outputs - self.targets
        if self.loss == "robust":  # the absolute error, rounded off near zero
            return (1 / self._row_weights(error) - ROBUST_SCALE).sum((1, 2))
        return error.mul_(error).sum((1, 2)).mul_(HALF)

    def _row_weights(self, error: Tensor) -> Tensor:
        return error.square().add_(ROBUST_SCALE**2).rsqrt_()

    def _penalty(self, weights: Tensor) -> Tensor:
        return torch.linalg.vecdot(weights, weights).mul_(0.5 * self.decay)
