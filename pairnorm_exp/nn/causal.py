"""PairNorm and its variants for a graph with times. A row's statistics are taken over itself and the earlier rows.

A trial gets these in place of the usual ones if `dataset.time_column` is set. So no later row changes a row's output.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ..data import Graph
from ..plan.values import NotNegative
from .norms import at_least_float32


def mean_so_far(h: Tensor, timeline: tuple[Tensor, Tensor]) -> Tensor:
    """Returns, for each row of h: (nodes, width), the mean of that row and of all strictly earlier rows.

    Args:
        timeline: a graph's `timeline`.
    """
    order, earlier = timeline
    sums = torch.cat([h.new_zeros(1, h.shape[1]), h[order]]).cumsum(0, dtype=torch.float64)[earlier]
    return ((sums + h) / (earlier[:, None] + 1)).to(h.dtype)


class _CausalNorm(nn.Module):
    """Takes the arguments of PairNorm. Those that are about running statistics have no effect."""

    kept_tensors = 6

    def __init__(self, scale: float = 1.0, eps: NotNegative = 1e-6, **_: Any) -> None:
        super().__init__()
        self.scale = scale
        self.eps = eps

    def _scaled(self, h: Tensor, squared_length: Tensor) -> Tensor:
        return h * (self.scale / (self.eps + squared_length).sqrt())


def _squared_lengths(h: Tensor) -> Tensor:
    return h.square().sum(1, keepdim=True)


class CausalPairNorm(_CausalNorm):
    """Computes `PairNorm`, with both of its means taken over the row and all strictly earlier rows."""

    stateless = True

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        h = at_least_float32(x)
        centred = h - mean_so_far(h, graph.timeline)
        return self._scaled(centred, mean_so_far(_squared_lengths(centred), graph.timeline)).to(x.dtype)


class CausalPairNormSI(_CausalNorm):
    """Computes `PairNormSI`, with its mean taken over the row and all strictly earlier rows."""

    stateless = True

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        h = at_least_float32(x)
        centred = h - mean_so_far(h, graph.timeline)
        return self._scaled(centred, _squared_lengths(centred)).to(x.dtype)


class CausalPairNormSCS(_CausalNorm):
    """Computes `PairNormSCS`, with its mean taken over the row and all strictly earlier rows."""

    stateless = True

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        h = at_least_float32(x)
        return (self._scaled(h, _squared_lengths(h)) - mean_so_far(h, graph.timeline)).to(x.dtype)
