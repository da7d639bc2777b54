"""Averages a network's weights over its recent steps, which takes out most of the noise of small batches."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn

_RECENCY = 4  # step t of T counts about (t / T) to this power, so the average reaches back about a fifth of the steps


class WeightAverage:
    """Holds the average of a model's parameters and running statistics.

    Args:
        least_share: the least weight that a new step has in the average, which bounds how far that reaches back.
    """

    def __init__(self, model: nn.Module, least_share: float = 0.0) -> None:
        self.model = model
        self.least_share = least_share
        self.steps = 0
        self.averages: list[Tensor] = []

    def _tensors(self) -> list[Tensor]:
        tensors = [*self.model.parameters(), *self.model.buffers()]
        return [tensor.detach() for tensor in tensors if tensor.is_floating_point()]

    def add_step(self) -> None:
        """Adds the present weights. Some tensors get their shape only in the first step, so none is copied before."""
        self.steps += 1
        if self.steps == 1:
            self.averages = [tensor.clone() for tensor in self._tensors()]
        share = max(self.least_share, (_RECENCY + 1) / (self.steps + _RECENCY))
        for average, present in zip(self.averages, self._tensors(), strict=True):
            average.lerp_(present, share)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Gives the model the averaged weights for the length of the block. Without any step, it keeps its own."""
        if not self.steps:
            yield
            return
        own = [tensor.clone() for tensor in self._tensors()]
        self._load(self.averages)
        try:
            yield
        finally:
            self._load(own)

    def _load(self, values: list[Tensor]) -> None:
        for tensor, value in zip(self._tensors(), values, strict=True):
            tensor.copy_(value)
