"""Radial-basis-function networks, in PyTorch. Import this module only to fit one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from harness.models.adapter import require_between

KMEANS_ROUNDS = 10
KMEANS_ROWS_PER_CENTRE = 20
CMEANS_ROUNDS = 50
CMEANS_ROWS = 5_000


@dataclass
class RBFNetwork:
    """Gaussian units on k-means centres, under a linear output with the ridge penalty `alpha`.

    `width` is the units' standard deviation, as a multiple of the rows' own radius.
    """

    centres: int = 10
    width: float = 1.0
    alpha: float = 1e-3
    random_state: int | None = None

    def __post_init__(self) -> None:
        require_between("centres", self.centres, 1, 2_000, whole=True)
        require_between("width", self.width, 1e-3, 1e3)
        require_between("alpha", self.alpha, 0)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rows, rng = _tensor(X), np.random.default_rng(self.random_state)
        self.network_ = self._train(rows, _tensor(y), rows.new_ones(len(rows)), rows, rng)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.network_(_tensor(X)).numpy()

    def _train(
        self, rows: Tensor, y: Tensor, weights: Tensor, members: Tensor, rng: np.random.Generator
    ) -> "_Network":
        """Place the units among `members`, and solve the output weights on the weighted rows."""
        centres = _kmeans(members, self.centres, rng)
        radius = float(rows.var(dim=0, correction=0).sum().sqrt()) or 1.0
        sigma = self.width * radius
        hidden = _gaussians(rows, centres, sigma)
        shares = weights / weights.sum()
        mean_hidden, mean_y = shares @ hidden, shares @ y
        root = weights.sqrt()
        hidden.sub_(mean_hidden).mul_(root[:, None])
        gram = hidden.T @ hidden
        floor = 1e-13 * max(float(gram.trace()), 1)  # wide units are all but collinear
        gram.diagonal().add_(max(self.alpha, floor))
        output = torch.linalg.solve(gram, hidden.T @ (root * (y - mean_y)))
        return _Network(centres, sigma, output, mean_y - mean_hidden @ output)


@dataclass
class ClusteredRBF(RBFNetwork):
    """Fuzzy c-means, then a network per cluster. Memberships weight both training and output."""

    clusters: int = 2
    fuzziness: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between("clusters", self.clusters, 1, 50, whole=True)
        require_between("fuzziness", self.fuzziness, 1.05, 10)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rows, target, rng = _tensor(X), _tensor(y), np.random.default_rng(self.random_state)
        prototypes = _cmeans(rows, self.clusters, self.fuzziness, rng)
        # Prototypes can coincide, and one that is no row's nearest has no place for its units
        self.prototypes_ = prototypes[_squared_distances(rows, prototypes).argmin(dim=1).unique()]
        shares = _memberships(rows, self.prototypes_, self.fuzziness)
        closest = shares.max(dim=1).values
        self.networks_ = [
            self._train(rows, target, share**self.fuzziness, rows[share >= closest - 1e-9], rng)
            for share in shares.T
        ]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        rows = _tensor(X)
        outputs = torch.stack([network(rows) for network in self.networks_], dim=1)
        return (outputs * _memberships(rows, self.prototypes_, self.fuzziness)).sum(dim=1).numpy()


@dataclass(frozen=True)
class _Network:
    centres: Tensor
    sigma: float
    output: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return _gaussians(rows, self.centres, self.sigma) @ self.output + self.bias


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=float, order="C"))


def _squared_distances(rows: Tensor, centres: Tensor) -> Tensor:
    partial = torch.addmm(centres.square().sum(dim=1), rows, centres.T, alpha=-2)
    return partial.add_(rows.square().sum(dim=1, keepdim=True)).clamp_(min=0)


def _gaussians(rows: Tensor, centres: Tensor, sigma: float) -> Tensor:
    # The floor keeps clear of subnormal numbers, on which arithmetic is many times slower
    return _squared_distances(rows, centres).div_(-2 * sigma**2).clamp_(min=-200).exp_()


def _sample(rows: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    return rows[rng.choice(len(rows), min(count, len(rows)), replace=False)]


def _kmeans(rows: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """Up to `count` centres, by Lloyd's rounds on a sample. A centre without rows is dropped."""
    rows = _sample(rows, count * KMEANS_ROWS_PER_CENTRE, rng)
    starts = np.sort(np.unique(rows.numpy(), axis=0, return_index=True)[1])[:count]
    centres = rows[starts]
    for _ in range(KMEANS_ROUNDS):
        nearest = _squared_distances(rows, centres).min(dim=1).indices
        sizes = nearest.bincount(minlength=len(centres))
        sums = torch.zeros_like(centres).index_add_(0, nearest, rows)
        centres, previous = (sums / sizes[:, None])[sizes > 0], centres
        if centres.equal(previous):
            break
    return centres


def _cmeans(rows: Tensor, count: int, fuzziness: float, rng: np.random.Generator) -> Tensor:
    rows = _sample(rows, CMEANS_ROWS, rng)
    prototypes = _kmeans(rows, count, rng)
    for _ in range(CMEANS_ROUNDS):
        weights = _memberships(rows, prototypes, fuzziness).T ** fuzziness
        prototypes, previous = weights @ rows / weights.sum(dim=1, keepdim=True), prototypes
        if (prototypes - previous).abs().max() < 1e-3:
            break
    return prototypes


def _memberships(rows: Tensor, prototypes: Tensor, fuzziness: float) -> Tensor:
    """Each row's shares, which go as distance to the power −2 / (fuzziness − 1)."""
    distances = _squared_distances(rows, prototypes).clamp_(min=1e-12)
    return (distances.log_() / (1 - fuzziness)).softmax(dim=1)
