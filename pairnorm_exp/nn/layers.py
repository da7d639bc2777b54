"""Defines layers that are called as `layer(x, graph)`, and initialized as in the PairNorm authors' code."""

import math

import torch
from torch import Tensor, nn

from ..data import Graph
from ..kernels.dense import affine
from .functional import Features


class Dense(nn.Linear):
    """Computes X · Wᵀ + b, and ignores the graph."""

    def forward(self, x: Features, graph: Graph | None = None) -> Tensor:
        if isinstance(x, Tensor):
            return affine(x, self.weight.T, self.bias)
        return x @ self.weight.T + self.bias


class GraphConv(nn.Module):
    """Computes Â · X · W + b (Kipf and Welling, 2017)."""

    def __init__(self, width_in: int, width_out: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(width_out)
        self.weight = nn.Parameter(torch.empty(width_in, width_out).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(width_out).uniform_(-bound, bound))

    def forward(self, x: Features, graph: Graph) -> Tensor:
        return graph.adjacency.multiply(x @ self.weight, bias=self.bias)


class LinearResidual(nn.Module):
    """Adds a linear map of a layer's input to its output, which keeps a node's values apart from its neighbours'."""

    def __init__(self, layer: nn.Module, width_in: int, width_out: int) -> None:
        super().__init__()
        self.layer = layer
        self.own = Dense(width_in, width_out)

    def forward(self, x: Features, graph: Graph) -> Tensor:
        return self.layer(x, graph) + self.own(x)
