"""Layers called as `layer(x, graph)`, initialized as in the PairNorm authors' code."""

import math

import torch
from torch import Tensor, nn

from ..data import Graph
from ..errors import ConfigError
from ..kernels.attention import attend
from .functional import Features


class Dense(nn.Linear):
    """A linear layer that ignores the graph."""

    def forward(self, x: Features, graph: Graph | None = None) -> Tensor:
        return x @ self.weight.T + self.bias


class GraphConv(nn.Module):
    """Â · X · W + b (Kipf and Welling, 2017)."""

    def __init__(self, width_in: int, width_out: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(width_out)
        self.weight = nn.Parameter(torch.empty(width_in, width_out).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(width_out).uniform_(-bound, bound))

    def forward(self, x: Features, graph: Graph) -> Tensor:
        return graph.adjacency.multiply(x @ self.weight, bias=self.bias)


class GraphAttention(nn.Module):
    """Attention over each node and its neighbours (Veličković et al., 2018). The heads share the width."""

    def __init__(self, width_in: int, width_out: int, heads: int = 1, dropout: float = 0.6) -> None:
        super().__init__()
        if width_out % heads:
            raise ConfigError(f"model.heads={heads} does not divide model.hidden={width_out}. Change one of them.")
        width, gain = width_out // heads, nn.init.calculate_gain("relu")
        self.dropout = dropout
        # Xavier-normal for each head's own (width_in, width) matrix and (1, 2 · width) vector.
        self.weight = nn.Parameter(torch.randn(width_in, width_out) * gain * math.sqrt(2 / (width_in + width)))
        self.score = nn.Parameter(torch.randn(heads, 2, width) * gain * math.sqrt(2 / (1 + 2 * width)))

    def forward(self, x: Features, graph: Graph) -> Tensor:
        h, p = x @ self.weight, self.dropout * self.training
        if len(self.score) == 1:
            return attend(graph.adjacency, h, self.score.squeeze(0), p)
        heads = zip(h.chunk(len(self.score), dim=1), self.score, strict=True)
        return torch.cat([attend(graph.adjacency, part, score, p) for part, score in heads], 1)


class LinearResidual(nn.Module):
    """A layer plus a linear map of its input, which keeps a node's own values apart from its neighbours'."""

    def __init__(self, layer: nn.Module, width_in: int, width_out: int) -> None:
        super().__init__()
        self.layer, self.own = layer, Dense(width_in, width_out)

    def forward(self, x: Features, graph: Graph) -> Tensor:
        return self.layer(x, graph) + self.own(x)
