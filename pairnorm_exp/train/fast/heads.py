"""Adam's steps for several linear heads that share their first weights and their dropout masks.

Both classes begin at the weights `start`, which are (features + 1, classes) with the bias as the last row. `advance`
returns the weights after each epoch, (epochs, heads, classes, features + 1), and the train losses, (epochs, heads).
Labels that are numbers have to be standardized.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...data.target import are_numbers
from ...kernels import lanes, masks
from ...kernels.simd import FLOAT_BYTES, LANES, TILE, array, span, zeros
from ...measures import scores
from ...nn.sgc import HeadDropout
from ...plan.config import Training

_MOST_REGISTERS = 12  # for sums, out of AVX2's sixteen
_CACHE_BYTES = 2**25  # a usual size of the last-level cache


class Inputs(NamedTuple):
    """Holds an entry for each head, which reads its factor times its rows."""

    rows: Sequence[Tensor]  # (train nodes, features)
    factors: Sequence[float]


class TorchHeads:
    """Steps the heads with batched products, on any device."""

    def __init__(self, inputs: Inputs, labels: Tensor, start: Tensor, p: float, settings: Training, seed: int) -> None:
        self.x = torch.stack([rows * factor for rows, factor in zip(*inputs, strict=True)]) / (1 - p)
        self.labels = labels
        self.p = p
        self.smoothing = settings.label_smoothing
        self.dropout = HeadDropout(seed)
        self.weights = start.repeat(len(self.x), 1, 1).requires_grad_()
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

    def largest_squares(self) -> Tensor:
        """Returns each head's largest running mean of a squared gradient. Once that overflows, Adam stands still."""
        return self.optimizer.state[self.weights]["exp_avg_sq"].flatten(1).amax(1)


class LaneHeads:
    """Steps up to `LANES` heads on one CPU thread, with `kernels.lanes`."""

    def __init__(self, inputs: Inputs, labels: Tensor, start: Tensor, p: float, settings: Training, seed: int) -> None:
        nodes, features = inputs.rows[0].shape
        classes = start.shape[1]
        self.heads = len(inputs.rows)
        self.labels = array(torch.empty(0, dtype=torch.long) if are_numbers(labels) else labels)
        self.targets = array(labels if are_numbers(labels) else torch.empty(0))
        self.settings = settings
        # An epoch's pass also computes the next epoch's products, so the last one needs a spare key.
        self.keys = HeadDropout(seed).draw_keys(settings.epochs + 1)
        self.cut = masks.threshold(p)
        self.epochs_done = 0

        shares_rows = is_worth_sharing(nodes, features) and all(x is inputs.rows[0] for x in inputs.rows)
        matrices = 1 if shares_rows else LANES
        slots = self.heads if shares_rows else LANES
        self.tiles = _tiled(inputs.rows[:matrices], p, matrices)
        # The columns are summed in equal passes, each of which fits the registers.
        registers = math.ceil(classes * slots / LANES)
        passes = math.ceil(registers / _MOST_REGISTERS)
        width = math.ceil(registers / passes) * LANES
        self.layout = lanes.Layout(span(width), span(matrices), features, classes, slots=slots)

        self.state = zeros(3, len(self.tiles) * TILE, passes * width)  # the weights, and Adam's two moments
        self._by_head(self.state[0])[: features + 1] = start[..., None]
        self.factors = zeros(passes * width)
        self._by_head(self.factors)[:, : self.heads] = torch.tensor(inputs.factors)
        self.history = zeros(self.heads, 0, 0, 0)
        self.products = zeros(nodes, passes * width)
        self.masks = np.zeros(self.tiles.shape[:3], np.uint64)
        weights = self.state[0]
        for block in range(len(self.tiles)):
            lanes.add_products(
                self.layout, self.tiles, block, self.keys[0], self.cut, weights, self.masks, self.products
            )

    def _by_head(self, columns: np.ndarray) -> Tensor:
        """Returns a view in which the last dimension is split into classes and heads."""
        shape = self.layout.classes, self.layout.slots
        return torch.from_numpy(columns)[..., : math.prod(shape)].unflatten(-1, shape)

    def advance(self, epochs: int) -> tuple[Tensor, Tensor]:
        """Trains for so many epochs. The weights are a view of `history`, which the next call overwrites."""
        if self.history.shape[1] != epochs:
            self.history = zeros(self.heads, epochs, self.layout.classes, self.state.shape[1])
        losses = torch.zeros(epochs, LANES)
        lanes.train_epochs(
            self.layout,
            self.tiles,
            self.factors,
            self.labels,
            self.targets,
            self.keys[self.epochs_done :],
            self.cut,
            (self.epochs_done, self.settings.lr, self.settings.weight_decay),
            self.state,
            self.products,
            self.masks,
            self.history,
            losses.numpy(),
        )
        self.epochs_done += epochs
        weights = torch.from_numpy(self.history).transpose(0, 1)
        return weights[..., : self.layout.features + 1], losses[:, : self.heads]

    def largest_squares(self) -> Tensor:
        """Returns each head's largest running mean of a squared gradient. Once that overflows, Adam stands still."""
        _, _, squares = self.state
        return self._by_head(squares.max(0)).amax(0)[: self.heads]


def is_worth_sharing(nodes: int, features: int) -> bool:
    """Says whether heads of one depth should share one copy of these train rows, and so form a batch of their own.

    It pays once a copy for each of `LANES` heads would have to be read from main memory in every epoch.
    """
    return nodes * features * LANES * FLOAT_BYTES > _CACHE_BYTES


def _tiled(rows: Sequence[Tensor], p: float, matrices: int) -> np.ndarray:
    """Returns the rows, times dropout's gain, in the tiles of `lanes.train_epochs`. They leave room for the bias."""
    nodes, features = rows[0].shape
    feature_blocks = math.ceil((features + 1) / TILE)
    node_blocks = math.ceil(nodes / TILE)
    padding = (0, feature_blocks * TILE - features, 0, node_blocks * TILE - nodes)
    tiles = torch.from_numpy(zeros(feature_blocks, node_blocks, TILE, lanes.TILE_ROOM, matrices))
    for place, x in enumerate(rows):
        in_blocks = F.pad(x / (1 - p), padding).view(node_blocks, TILE, feature_blocks, TILE)
        tiles[..., :TILE, place] = in_blocks.permute(2, 0, 3, 1)
    return tiles.numpy()
