"""Many networks of one shape at once: a row of `weights` is one network's whole parameter vector.

Derivatives are written out, because on small tables autograd's bookkeeping costs more than the
arithmetic, and Levenberg-Marquardt needs them row by row. Each trainer yields all the networks'
weights per epoch, until they converge.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, pairwise

import numpy as np
import torch
from torch import Tensor

HALF = torch.tensor(0.5)  # a Python number would be converted in every call
ROBUST_SCALE = 0.05  # in standard deviations of the target: beyond it, errors count linearly
TOLERANCE = 1e-5  # on the gradient's norm, per training row
MOMENTUM = 0.9
SCG_LAMBDA, SCG_SIGMA = 5e-7, 5e-5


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


def _converged(objective: Objective, gradient: Tensor) -> bool:
    return float(gradient.norm(dim=1).max()) < TOLERANCE * objective.inputs.shape[1]


def gradient_descent(objective: Objective, weights: Tensor, rate: float) -> Iterator[Tensor]:
    """With momentum, on the mean loss."""
    velocity, rows = torch.zeros_like(weights), objective.inputs.shape[1]
    while not _converged(objective, gradient := objective.gradient(weights)[1]):
        velocity = MOMENTUM * velocity - (rate / rows) * gradient
        weights = weights + velocity
        yield weights


def levenberg_marquardt(objective: Objective, weights: Tensor) -> Iterator[Tensor]:
    """A step that fails is taken back, and the next one is damped more."""
    value, identity = objective.value(weights), torch.eye(weights.shape[1], dtype=weights.dtype)
    damping, moved = torch.ones_like(value), True
    while damping.min() < 1e10:
        if moved:
            gradient, curvature = objective.gauss_newton(weights)
            if _converged(objective, gradient):
                return
        step = torch.linalg.solve(curvature + damping[:, None, None] * identity, gradient)
        tried = objective.value(weights - step)
        better = tried < value
        weights = torch.where(better[:, None], weights - step, weights)
        value = torch.where(better, tried, value)
        damping = torch.where(better, damping / 3, damping * 4).clamp_(1e-9, 1e10)
        moved = bool(better.any())
        yield weights


def scaled_conjugate_gradient(objective: Objective, weights: Tensor) -> Iterator[Tensor]:
    """Møller (1993). A rejected step measures the same curvature again, which saves his λ̄."""
    value, gradient = objective.gradient(weights)
    direction, scale = -gradient, torch.full_like(value, SCG_LAMBDA)
    dot = torch.linalg.vecdot
    for epoch in count(1):
        if _converged(objective, gradient):
            return
        length = dot(direction, direction).clamp_(min=1e-30)
        sigma = SCG_SIGMA / length.sqrt()
        probe = objective.gradient(weights + sigma[:, None] * direction)[1]
        bend = dot(direction, probe - gradient) / sigma
        scale = torch.where(bend + scale * length <= 0, -2 * bend / length, scale)
        delta, mu = bend + scale * length, -dot(direction, gradient)
        moved = weights + (mu / delta)[:, None] * direction
        new_value, new_gradient = objective.gradient(moved)
        agreement = (2 * delta * (value - new_value) / mu.square()).nan_to_num_(-1, -1, -1)
        accepted = (agreement >= 0)[:, None]
        beta = dot(new_gradient, new_gradient - gradient) / mu * (epoch % weights.shape[1] != 0)
        direction = torch.where(accepted, beta[:, None] * direction - new_gradient, direction)
        weights = torch.where(accepted, moved, weights)
        gradient = torch.where(accepted, new_gradient, gradient)
        value = torch.where(accepted[:, 0], new_value, value)
        raised = scale + delta * (1 - agreement) / length
        scale = torch.where(
            agreement >= 0.75, scale / 4, torch.where(agreement < 0.25, raised, scale)
        )
        scale.clamp_(1e-15, 1e30)
        yield weights
