"""Adam's steps for several linear heads that share their first weights and their dropout masks.

Both classes take rows: each head's (train nodes, features), and start: (features + 1, classes), with the bias as the
last row. `advance` returns the weights after each epoch, (epochs, heads, classes, features + 1), and the train losses,
(epochs, heads). Labels that are numbers have to be standardized.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...data.target import are_numbers
from ...kernels import lanes, masks
from ...kernels.simd import LANES, TILE, array, span, zeros
from ...measures import scores
from ...nn.head_dropout import HeadDropout
from ...plan.config import Training

_REGISTER_CLASSES = 12  # the sums for so many classes fit AVX2's sixteen registers


class TorchHeads:
    """Steps the heads with batched products, on any device."""

    def __init__(
        self, rows: Sequence[Tensor], labels: Tensor, start: Tensor, p: float, settings: Training, seed: int
    ) -> None:
        self.x = torch.stack(list(rows)) / (1 - p)
        self.labels = labels
        self.p = p
        self.smoothing = settings.label_smoothing
        self.dropout = HeadDropout(seed)
        self.weights = start.repeat(len(rows), 1, 1).requires_grad_()
        self.optimizer = torch.optim.Adam([self.weights], lr=settings.lr, weight_decay=settings.weight_decay)

    def advance(self, epochs: int) -> tuple[Tensor, Tensor]:
        history = []
        losses = []
        for key in self.dropout.draw_keys(epochs).tolist():
            kept = self.x * masks.keep_mask(key, self.x.shape[1:], self.p, self.x.device)
            logits = kept @ self.weights[:, :-1] + self.weights[:, -1:]
            loss = scores.loss(logits, self.labels)
            if self.smoothing:
                loss = (1 - self.smoothing) * loss - self.smoothing * logits.log_softmax(-1).mean((1, 2))
            self.optimizer.zero_grad()
            loss.sum().backward()
            self.optimizer.step()
            history.append(self.weights.detach().transpose(1, 2).clone())
            losses.append(loss.detach())
        return torch.stack(history), torch.stack(losses)

    def overflowed(self) -> Tensor:
        """Says for each head whether a squared gradient was beyond float32, after which Adam stands still."""
        return ~self.optimizer.state[self.weights]["exp_avg_sq"].flatten(1).isfinite().all(1)


class LaneHeads:
    """Steps up to `LANES` heads on one CPU thread, each in one SIMD lane of `kernels.lanes`."""

    def __init__(
        self, rows: Sequence[Tensor], labels: Tensor, start: Tensor, p: float, settings: Training, seed: int
    ) -> None:
        nodes, self.features = rows[0].shape
        self.classes = start.shape[1]
        self.heads = len(rows)
        self.labels = array(torch.empty(0, dtype=torch.long) if are_numbers(labels) else labels)
        self.numbers = array(labels if are_numbers(labels) else torch.empty(0))
        self.settings = settings
        # An epoch's pass also computes the next epoch's logits, so the last one needs a spare key.
        self.keys = HeadDropout(seed).draw_keys(settings.epochs + 1)
        self.cut = masks.threshold(p)
        self.epochs_done = 0
        self.tiles = _tiled(rows, p).numpy()

        passes = math.ceil(self.classes / _REGISTER_CLASSES)
        classes_per_pass = math.ceil(self.classes / passes)
        self.width = span(classes_per_pass * LANES)
        state = torch.zeros(3, len(self.tiles) * TILE, passes * classes_per_pass, LANES)
        state[0, : self.features + 1, : self.classes] = start[..., None]
        self.state = state.flatten(2).numpy()  # the weights, and Adam's two moments
        self.history = zeros(LANES, 0, 0, 0)
        self.logits = torch.zeros(nodes, self.state.shape[2]).numpy()
        self.masks = np.zeros(self.tiles.shape[:3], np.uint64)
        weights = self.state[0]
        for block in range(len(self.tiles)):
            lanes.add_logits(
                self.width, self.tiles, block, self.features, self.keys[0], self.cut, weights, self.masks, self.logits
            )

    def advance(self, epochs: int) -> tuple[Tensor, Tensor]:
        """The weights that it returns are a view of `history`, which the next call overwrites."""
        if self.history.shape[1] != epochs:
            self.history = zeros(LANES, epochs, self.classes, self.state.shape[1])
        losses = torch.zeros(epochs, LANES)
        lanes.train_epochs(
            self.width,
            self.tiles,
            self.labels,
            self.numbers,
            (self.features, self.classes),
            self.keys[self.epochs_done :],
            self.cut,
            (self.epochs_done, self.settings.lr, self.settings.weight_decay),
            self.state,
            self.logits,
            self.masks,
            self.history,
            losses.numpy(),
        )
        self.epochs_done += epochs
        weights = torch.from_numpy(self.history).transpose(0, 1)
        return weights[:, : self.heads, :, : self.features + 1], losses[:, : self.heads]

    def overflowed(self) -> Tensor:
        """Says for each head whether a squared gradient was beyond float32, after which Adam stands still."""
        return ~torch.from_numpy(self.state).view(-1, LANES).isfinite().all(0)[: self.heads]


def _tiled(rows: Sequence[Tensor], p: float) -> Tensor:
    """Returns the rows, with dropout's gain and a column of ones for the bias, in square tiles.

    The shape is (blocks of features, blocks of nodes, `TILE` features, `TILE` nodes, `LANES`).
    """
    nodes, features = rows[0].shape
    feature_blocks = math.ceil((features + 1) / TILE)
    node_blocks = math.ceil(nodes / TILE)
    padding = (0, feature_blocks * TILE - (features + 1), 0, node_blocks * TILE - nodes)
    tiles = torch.from_numpy(zeros(feature_blocks, node_blocks, TILE, TILE, LANES))
    for lane, x in enumerate(rows):
        with_ones = F.pad(x / (1 - p), (0, 1), value=1)
        tiles[..., lane] = F.pad(with_ones, padding).view(node_blocks, TILE, feature_blocks, TILE).permute(2, 0, 3, 1)
    return tiles
