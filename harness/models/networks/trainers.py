"""Full-batch trainers. Each yields all the networks' weights per epoch, until they converge."""

from collections.abc import Iterator
from itertools import count

import torch
from torch import Tensor

from harness.models.networks.batched import Objective

TOLERANCE = 1e-5  # on the gradient's norm, per training row
MOMENTUM = 0.9
SCG_LAMBDA, SCG_SIGMA = 5e-7, 5e-5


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
