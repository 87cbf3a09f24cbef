"""A small Bayesian model of growth, averaged over its hyper-parameters.

    growth = drift + a fading trend + Σ elasticity × a driver's growth + shock + Δ(level noise)

Given the hyper-parameters everything is Gaussian, so each candidate's evidence and forecast have
a closed form. docs/forecast-models.md explains the priors.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from harness.messages import Message
from harness.models.adapter import Context, Lineage, Model, Tags
from harness.models.growth import Growth, typical

# A candidate is: the variances of the level noise and of the trend, relative to the shocks'; the
# trend's persistence; the share of an elasticity that wanders; and the elasticities' spread.
CANDIDATES = np.array(
    [
        (noise, *trend, *elasticities)
        for noise, trend, elasticities in product(
            (0, 1),
            ((0.05, 0.9), (0.3, 0.7), (0.5, 0.9), (3, 0.7), (3, 0.9), (20, 0.9)),
            ((0, 1), (0.5, 1), (1, 1), (0, 3)),
        )
    ]
)
PILOTS = np.array([(0.3, trend, 0.8, 0.5, 1) for trend in (0.1, 1, 10)])  # they find the outliers
SHOCKS = np.geomspace(0.005, 2, 22)  # standard deviations, relative to the target's typical change
DRIFT = 0.25  # its prior standard deviation, in the same unit
OWN, SHARED = 0.35, 0.6  # prior standard deviations of the sum of the elasticities
LEADERS = ((1, 0.2, 0.3), (0, 0.6, 0.2))  # one driver may lead: mean, deviation, probability
NOISE_MEMORY, ELASTICITY_MEMORY = 0.5, 0.75  # what is left of each after a period
TAIL_DEGREES = 4  # of the Student-t shocks
TEMPER = 0.75  # no candidate is the truth, so evidence counts for less than its face value


@dataclass(frozen=True)
class Posterior:
    """Posterior means, as they stand in the last period."""

    drift: float
    fading: np.ndarray  # parts of the next period's growth, each of which shrinks by
    persistence: np.ndarray  # this factor in every later one
    lasting: np.ndarray  # the elasticities' long-run values
    passing: np.ndarray  # and how far from those they have wandered
    surprises: np.ndarray  # each observed change's squared, standardised leave-one-out error

    def elasticities(self, steps: np.ndarray) -> np.ndarray:
        return self.lasting + np.outer(ELASTICITY_MEMORY**steps, self.passing)


class Inference:
    """The model for one series and the drivers in `used`."""

    def __init__(self, growth: Growth, used: np.ndarray) -> None:
        self.size, self.moves = growth.size, np.diff(growth.drivers, axis=0)
        periods = np.arange(len(self.moves))
        self.lag, self.age = np.abs(periods[:, None] - periods), periods[::-1]
        # Each observed change is the sum of the growth in the periods that it spans.
        self.spans = 1.0 * ((growth.seen[:-1, None] <= periods) & (periods < growth.seen[1:, None]))
        count = max(used.sum(), 1)
        # A driver that swings far more than the target does cannot have a large elasticity.
        self.reach = used / np.sqrt(1 + (typical(self.moves) / (2 * self.size)) ** 2)
        self.direction = np.where(growth.signs, growth.signs, growth.relative) * used
        self.own = (OWN * self.reach) ** 2 / count
        self.shared = SHARED * self.reach * self.direction / count
        self.expected = 0.5 * growth.signs * self.reach / count
        self.changes = np.diff(growth.levels) - self.spans @ self.moves @ self.expected
        self.leads = used / count

    def robust_posterior(self) -> Posterior:
        """Heavy tails, by giving a wider shock to each change that the others cannot explain."""
        widths = np.ones(len(self.changes))
        for _ in range(2):
            surprises = self.posterior(PILOTS, widths).surprises
            widths = np.maximum((TAIL_DEGREES + surprises * widths) / (TAIL_DEGREES + 1), 1)
        return self.posterior(CANDIDATES if self.leads.any() else _plain(CANDIDATES), widths)

    def posterior(self, candidates: np.ndarray, widths: np.ndarray) -> Posterior:
        """Arrays run over candidates, then shock sizes, then observed changes or drivers."""
        basis, spectrum, log_scale = self._diagonalised(candidates, widths)
        variance = (self.size * SHOCKS[:, None]) ** 2
        precision = 1 / (spectrum[:, None] + variance)
        y, X = (basis @ self.changes)[:, None], basis @ (self.spans @ self.moves)
        evidence = (np.log(precision) - precision * y**2).sum(-1) / 2 - log_scale[:, None]
        weight, led = self._with_leaders(evidence, (precision * y) @ X, precision @ X**2)
        # Every posterior mean is a prior covariance times these weighted residuals.
        residuals = (precision * (weight * y - led @ X.mT)) @ basis
        surprises = residuals.sum((0, 1)) ** 2 / (weight * precision @ basis**2).sum((0, 1))
        by_signal = residuals.sum(1) @ self.spans
        by_noise = (residuals * variance).sum(1) @ self.spans

        noise, trend, persistence, wander, spread = candidates.T
        total = 1 + 2 * noise + trend
        in_trend = (by_noise * persistence[:, None] ** (self.age + 1)).sum(1) * trend / total
        in_noise = (NOISE_MEMORY - 1) * (noise / total) @ by_noise @ NOISE_MEMORY**self.age
        lasting = (spread**2 * (1 - wander)) @ by_signal
        passing = (spread**2 * wander) @ by_signal * ELASTICITY_MEMORY**self.age
        return Posterior(
            drift=(DRIFT * self.size) ** 2 * by_signal.sum(),
            fading=np.r_[in_trend, in_noise],
            persistence=np.r_[persistence, NOISE_MEMORY],
            lasting=self.expected + led.sum((0, 1)) + self._prior_times(lasting @ self.moves),
            passing=self._prior_times(passing @ self.moves),
            surprises=surprises,
        )

    def _prior_times(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply by the elasticities' prior covariance."""
        return vectors * self.own + np.multiply.outer(vectors @ self.shared, self.shared)

    def _diagonalised(
        self, candidates: np.ndarray, widths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A basis in which the noise is white and the signal diagonal, for any size of shock."""
        noise, trend, persistence, wander, spread = candidates.T[..., None, None]
        lag, spans = self.lag, self.spans
        level_noise = np.where(lag, (NOISE_MEMORY - 1) * NOISE_MEMORY ** (lag - 1.0), 2)
        disturbance = np.diag(widths @ spans) + noise * level_noise + trend * persistence**lag
        driven = spread**2 * (self._prior_times(self.moves) @ self.moves.T)
        signal = (DRIFT * self.size) ** 2 + driven * (1 - wander + wander * ELASTICITY_MEMORY**lag)
        root = np.linalg.cholesky(spans @ (disturbance / (1 + 2 * noise + trend)) @ spans.T)
        whiten = np.linalg.inv(root)
        spectrum, axes = np.linalg.eigh(whiten @ spans @ signal @ spans.T @ whiten.mT)
        log_scale = np.log(root.diagonal(axis1=1, axis2=2)).sum(1)
        return axes.mT @ whiten, np.maximum(spectrum, 0), log_scale

    def _with_leaders(
        self, evidence: np.ndarray, xy: np.ndarray, xx: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Average in "this driver leads", for each: weights, and weighted extra elasticities."""
        mean, deviation, chance = np.array(LEADERS).T[..., None, None, None]
        mean, prior = mean * self.direction, (deviation * self.reach) ** 2
        left = xy - mean * xx
        shift = prior * left / (1 + prior * xx)
        gain = mean * xy + (shift * left - mean**2 * xx - np.log1p(prior * xx)) / 2
        plain, led = TEMPER * evidence[..., None], TEMPER * (evidence[..., None] + gain)
        top = led.max(initial=plain.max())
        led = np.exp(led - top) * chance * self.leads
        weight = np.exp(plain - top) * (1 - chance.sum()) + led.sum(0).sum(-1, keepdims=True)
        return weight / weight.sum(), (led * (mean + shift)).sum(0) / weight.sum()


def _plain(candidates: np.ndarray) -> np.ndarray:
    """One of each set of candidates that differ only in how they treat drivers."""
    return candidates[(candidates[:, 3] == 0) & (candidates[:, 4] == 1)]


class GrowthModel:
    """A series model that can state its elasticities."""

    context = Context()

    def elasticities(self) -> np.ndarray:
        """The % change in the next target for 1% more of each driver; NaN where undefined."""
        raise NotImplementedError

    def explain(self) -> dict[str, list[dict[str, Any]]]:
        pairs = zip(self.context.features, self.elasticities().tolist(), strict=False)
        return {"elasticities": [{"feature": name, "elasticity": value} for name, value in pairs]}


class BayesGrowth(GrowthModel):
    """With `logs=False`, or a target that is not positive, it models plain changes."""

    def __init__(self, logs: bool = True) -> None:
        self.logs = logs

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        growth = Growth(np.asarray(X, float), np.asarray(y, float), self.context, self.logs)
        self.growth_, used = growth, np.abs(growth.drivers).sum(axis=0) > 0
        if not np.diff(growth.levels).any():
            none, still = np.empty(0), np.zeros(len(used))
            self.posterior_ = Posterior(0.0, none, none, still, still, none)
            return self
        while True:  # a driver whose effect contradicts its declared sign is left out
            self.posterior_ = Inference(growth, used).robust_posterior()
            contrary = self.posterior_.elasticities(np.ones(1))[0] * growth.signs < 0
            if not contrary.any():
                return self
            used &= ~contrary

    def predict(self, X: np.ndarray) -> np.ndarray:
        growth, posterior, steps = self.growth_, self.posterior_, np.arange(len(X))
        elasticities = posterior.elasticities(steps + 1)
        elasticities[elasticities * growth.signs < 0] = 0
        moves = np.diff(growth.ahead(np.asarray(X, float)), axis=0, prepend=0)
        own = posterior.drift + posterior.persistence ** steps[:, None] @ posterior.fading
        return growth.restore(np.cumsum(own + (elasticities * moves).sum(axis=1)))

    def elasticities(self) -> np.ndarray:
        return self.growth_.as_elasticities(self.posterior_.elasticities(np.ones(1))[0])


BAYES_GROWTH = Model(
    "bayes-growth",
    regressor=BayesGrowth,
    summary=Message(
        "Bayesian growth: shrunk driver elasticities, a fading trend and passing noise"
    ),
    lineage=Lineage("statistical", complexity=2),
    stochastic=False,
    series=True,
    raw=True,
    min_rows=1,
    tags=Tags(needs_features=False, cost=0.1, explain_all_rows=True),
)
