"""LSTM and GRU networks over a window of past periods. One network serves all groups of a panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from harness.errors import unknown
from harness.models.adapter import Context, require_between
from harness.models.networks.batched import one_thread

CELLS = {"lstm": nn.LSTM, "gru": nn.GRU}
EPOCHS, MOST_STEPS = 50, 500  # by default, training ends at whichever comes first
WINDOW, LONGEST_SEASON = 3, 12  # by default, the window is one cycle of seasons, within these


@dataclass
class Recurrent:
    """A step of the window holds one period's drivers, and the target of the period before it.

    Rows with no order are windows of one step, which hold only the row's own features.
    """

    cell: str = "lstm"
    window: int | None = None
    hidden: int = 8
    layers: int = 1
    rate: float = 0.02
    decay: float = 1.0  # as for the other networks: against the loss summed over the rows
    epochs: int | None = None
    batch: int = 256
    random_state: int = 0
    context: Context = field(default_factory=Context)

    def __post_init__(self) -> None:
        if self.cell not in CELLS:
            raise unknown("cell", self.cell, CELLS)
        for name, most in (("hidden", 1000), ("layers", 10), ("batch", 10**6)):
            require_between(name, getattr(self, name), 1, most, whole=True)
        for name, most in (("window", 1000), ("epochs", 10**6)):
            if getattr(self, name) is not None:
                require_between(name, getattr(self, name), 1, most, whole=True)
        require_between("rate", self.rate, 0, 10)
        require_between("decay", self.decay, 0, 10**6)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        (self.group_,) = self.fit_panel([(X, y)])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.group_.predict(X)

    def fit_panel(self, histories: Sequence[tuple[np.ndarray, np.ndarray]]) -> list["_Group"]:
        context = self.context
        window = self.window or min(max(context.season, WINDOW), LONGEST_SEASON)
        network = _Network(self, histories[0][0].shape[1] + 1)
        groups = [
            _Group(network, X, y, window if context.ordered else 1, context) for X, y in histories
        ]
        windows = np.concatenate([group.windows() for group in groups])
        self._train(network, windows, np.concatenate([group.scaled[:, -1] for group in groups]))
        return groups

    def _train(self, network: "_Network", windows: np.ndarray, targets: np.ndarray) -> None:
        """Adam on one vector of weights. Importing `torch.optim` takes as long as 50 small fits."""
        rng, parts = np.random.default_rng(self.random_state), list(network.parameters())
        drawn = rng.uniform(-1, 1, sum(part.numel() for part in parts))
        weights = _tensor(drawn / self.hidden**0.5)  # PyTorch's own range
        nn.utils.vector_to_parameters(weights, parts)  # the parts are now views of it
        mean, square = torch.zeros_like(weights), torch.zeros_like(weights)
        per_epoch = -(-len(targets) // self.batch)
        steps = self.epochs * per_epoch if self.epochs else min(EPOCHS * per_epoch, MOST_STEPS)
        batches = _batches(_tensor(windows), _tensor(targets), per_epoch, rng)
        with one_thread(), torch.inference_mode(False), torch.enable_grad():
            for step, (inputs, wanted) in enumerate(islice(batches, steps), 1):
                outputs = network(inputs)
                errors = (outputs.detach() - wanted) / len(wanted)
                slopes = torch.autograd.grad(outputs, parts, errors)
                slope = torch.cat([each.flatten() for each in slopes])
                slope.add_(weights, alpha=self.decay / len(targets))
                mean.lerp_(slope, 0.1)
                square.lerp_(slope * slope, 0.001)
                spread = (square / (1 - 0.999**step)).sqrt_().add_(1e-8)
                weights.addcdiv_(mean, spread, value=-self.rate / (1 - 0.9**step))


class _Network(nn.Module):
    def __init__(self, settings: Recurrent, inputs: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):  # these draws are replaced by seeded ones
            cell = CELLS[settings.cell]
            self.cell = cell(inputs, settings.hidden, settings.layers, batch_first=True)
            self.output = nn.Linear(settings.hidden, 1)

    def forward(self, windows: Tensor) -> Tensor:
        return self.output(self.cell(windows)[0][:, -1])[:, 0]

    def outputs(self, windows: np.ndarray) -> np.ndarray:
        with one_thread():
            return self(_tensor(windows)).double().numpy()


class _Group:
    """One group's columns as the network sees them, and the way back to the target's units.

    In the growth form a column becomes its growth rates, or its differences if it is not always
    positive. Each is then standardised, with a mean for each season.
    """

    def __init__(
        self, network: _Network, X: np.ndarray, y: np.ndarray, window: int, context: Context
    ) -> None:
        self.network, self.window, self.ordered = network, window, context.ordered
        self.levels, self.growth = np.column_stack([X, y]), context.form == "growth"
        self.logged = np.logical_and(self.growth, (self.levels > 0).all(axis=0))
        values = self._in_form(self.levels)
        self.cycle = context.season if len(values) >= 2 * context.season else 1
        seen = values if len(values) else np.zeros_like(self.levels)
        self.centres = np.array([seen[at :: self.cycle].mean(axis=0) for at in range(self.cycle)])
        spread = (seen - self._centres(0, len(seen))).std(axis=0)
        self.scale = np.where(spread > 1e-9 * np.abs(seen).max(axis=0), spread, 0)
        self.scaled = self._scaled(values, 0)

    def windows(self, scaled: np.ndarray | None = None) -> np.ndarray:
        """One for each period. Before the first period, everything is at its mean."""
        scaled = self.scaled if scaled is None else scaled
        steps = np.vstack([np.zeros((self.window, scaled.shape[1])), scaled])
        steps[1:, -1] = steps[:-1, -1] * self.ordered
        return sliding_window_view(steps, self.window, axis=0)[1:].transpose(0, 2, 1)

    @property
    def fitted_(self) -> np.ndarray:
        """Each one step on from the true values before it."""
        values = self._unscaled(self.network.outputs(self.windows()), 0)
        if not self.growth:
            return values
        return np.r_[np.nan, self._after(self.levels[:-1, -1], values)]

    def predict(self, X: np.ndarray) -> np.ndarray:
        ahead, known = np.column_stack([X, np.full(len(X), np.nan)]), len(self.scaled)
        levels = np.vstack([self.levels[-1], ahead]) if self.growth else ahead
        scaled = self._scaled(self._in_form(levels), known)
        if not self.ordered:
            return self._unscaled(self.network.outputs(self.windows(scaled)), 0)
        scaled = np.vstack([self.scaled, scaled])
        for at in range(known, len(scaled)):  # each prediction is an input of the next
            latest = self.windows(scaled[max(at - self.window, 0) : at + 1])[-1:]
            scaled[at, -1] = self.network.outputs(latest)[0]
        values = self._unscaled(scaled[known:, -1], known)
        return self._after(self.levels[-1, -1], values.cumsum()) if self.growth else values

    def _in_form(self, levels: np.ndarray) -> np.ndarray:
        if not self.growth:
            return levels
        logs = np.log(np.where(levels > 0, levels, np.nan))
        return np.diff(np.where(self.logged, logs, levels), axis=0)

    def _after(self, level: np.ndarray, change: np.ndarray) -> np.ndarray:
        return level * np.exp(change) if self.logged[-1] else level + change

    def _centres(self, first: int, periods: int) -> np.ndarray:
        return self.centres[(first + np.arange(periods)) % self.cycle]

    def _scaled(self, values: np.ndarray, first: int) -> np.ndarray:
        """A constant column, and a change that has no growth rate, are at the mean."""
        centred = values - self._centres(first, len(values))
        return np.nan_to_num(centred / np.where(self.scale > 0, self.scale, np.inf))

    def _unscaled(self, outputs: np.ndarray, first: int) -> np.ndarray:
        return outputs * self.scale[-1] + self._centres(first, len(outputs))[:, -1]


def _batches(
    windows: Tensor, targets: Tensor, per_epoch: int, rng: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    while True:
        if per_epoch == 1:
            yield windows, targets
        else:
            for rows in np.array_split(rng.permutation(len(targets)), per_epoch):
                yield windows[rows], targets[rows]


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32, order="C"))
