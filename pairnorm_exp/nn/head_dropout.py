"""The dropout of a linear head on fixed features, such as SGC's."""

import numpy as np
from torch import Tensor

from ..kernels.masks import keep_mask


class HeadDropout:
    """Drops values of the train nodes' rows only, since no other row reaches the loss.

    An epoch's mask depends on the seed alone. So the trials of a seed share it, whatever their depth and scale, and a
    fast path can train their heads together.
    """

    def __init__(self, seed: int) -> None:
        self._generator = np.random.default_rng([seed, 1])

    def draw_keys(self, epochs: int) -> np.ndarray:
        """Returns the keys of the next so many epochs' masks."""
        return self._generator.integers(2**63 - 1, size=epochs)

    def apply(self, x: Tensor, train: Tensor, p: float) -> Tensor:
        """Applies the next epoch's mask to x: (nodes, features)."""
        [key] = self.draw_keys(1).tolist()
        rows = x[train]
        return x.index_copy(0, train, rows * keep_mask(key, rows.shape, p, x.device) / (1 - p))
