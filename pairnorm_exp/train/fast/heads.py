"""Adam steps for several linear heads that share a start and a dropout mask.

`advance` returns the weights after each epoch, (epochs, heads, features + 1, classes) with the
bias as last row, and the train losses, (epochs, heads).
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...kernels import lanes, masks
from ...kernels.simd import LANES, TILE, array, span, zeros
from ...measures import scores
from ...plan.config import Training

_REGISTER_CLASSES = 12  # sums for so many classes fit AVX2's sixteen registers


def mask_keys(seed: int, epochs: int) -> np.ndarray:
    """One dropout key per epoch, and a spare. More epochs extend the same sequence."""
    return np.random.default_rng([seed, 1]).integers(2**63 - 1, size=epochs + 1)


class TorchHeads:
    """Batched products on any device. rows: each head's (train nodes, features)."""

    def __init__(
        self, rows: Sequence[Tensor], labels: Tensor, start: Tensor, p: float, settings: Training, seed: int
    ) -> None:
        self.x, self.labels, self.p = torch.stack(list(rows)) / (1 - p), labels, p
        self.smoothing = settings.label_smoothing
        self.keys = iter(mask_keys(seed, settings.epochs).tolist())
        self.weights = start.repeat(len(rows), 1, 1).requires_grad_()
        self.optimizer = torch.optim.Adam([self.weights], lr=settings.lr, weight_decay=settings.weight_decay)

    def advance(self, epochs: int) -> tuple[Tensor, Tensor]:
        history, losses = [], []
        for _ in range(epochs):
            kept = self.x * masks.keep_mask(next(self.keys), self.x.shape[1:], self.p, self.x.device)
            logits = kept @ self.weights[:, :-1] + self.weights[:, -1:]
            loss = scores.loss(logits, self.labels)
            if self.smoothing:
                loss = (1 - self.smoothing) * loss - self.smoothing * logits.log_softmax(-1).mean((1, 2))
            self.optimizer.zero_grad()
            loss.sum().backward()
            self.optimizer.step()
            history.append(self.weights.detach().clone())
            losses.append(loss.detach())
        return torch.stack(history), torch.stack(losses)

    def overflowed(self) -> Tensor:
        """(heads,): whether a squared gradient was beyond float32, after which Adam stands still."""
        return ~self.optimizer.state[self.weights]["exp_avg_sq"].flatten(1).isfinite().all(1)


class LaneHeads:
    """The same through `kernels.lanes`, for up to `LANES` heads on one CPU thread."""

    def __init__(
        self, rows: Sequence[Tensor], labels: Tensor, start: Tensor, p: float, settings: Training, seed: int
    ) -> None:
        (nodes, features), classes = rows[0].shape, start.shape[1]
        self.count, self.shape, self.labels, self.settings = (len(rows), (features, classes), array(labels), settings)
        self.keys, self.cut, self.done = mask_keys(seed, settings.epochs), masks.threshold(p), 0

        blocks, row_blocks = features // TILE + 1, -(-nodes // TILE)
        tiles = torch.from_numpy(zeros(blocks, row_blocks, TILE, TILE, LANES))
        for lane, x in enumerate(rows):
            x = F.pad(F.pad(x / (1 - p), (0, 1), value=1), (0, blocks * TILE - features - 1, 0, -nodes % TILE))
            tiles[..., lane] = x.view(row_blocks, TILE, blocks, TILE).permute(2, 0, 3, 1)
        self.tiles = tiles.numpy()

        passes = -(-classes // _REGISTER_CLASSES)
        self.width = span(-(-classes // passes) * LANES)
        state = torch.zeros(3, blocks * TILE, passes * len(self.width) // LANES, LANES)
        state[0, : features + 1, :classes] = start[..., None]
        self.state = state.flatten(2).numpy()
        self.history = self.state[:0]
        self.logits = torch.zeros(nodes, self.state.shape[2]).numpy()
        for block in range(blocks):
            lanes.add_logits(
                self.width, self.tiles, block, features, self.keys[0], self.cut, self.state[0], self.logits
            )

    def advance(self, epochs: int) -> tuple[Tensor, Tensor]:
        """The weights are a view of `history`, which the next call overwrites."""
        if len(self.history) != epochs:
            self.history = torch.empty(epochs, *self.state.shape[1:]).numpy()
        losses = torch.zeros(epochs, LANES)
        optimizer = (self.done, self.settings.lr, self.settings.weight_decay)
        problem = (self.width, self.tiles, self.labels, self.shape, self.keys[self.done :], self.cut)
        lanes.train_epochs(*problem, optimizer, self.state, self.logits, self.history, losses.numpy())
        self.done += epochs
        weights = torch.from_numpy(self.history).unflatten(2, (-1, LANES)).permute(0, 3, 1, 2)
        return weights[:, : self.count, : self.shape[0] + 1, : self.shape[1]], losses[:, : self.count]

    def overflowed(self) -> Tensor:
        return ~torch.from_numpy(self.state).view(-1, LANES).isfinite().all(0)[: self.count]
