"""Computes SGC's features depth after depth, and does each step once."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ...data import Graph
from ...data.matrix import dense
from ...nn.promises import promises_of


class Propagation:
    """Works with any stateless norm. A trial's features are `factor(depth, scale) · at(depth)`."""

    def __init__(self, graph: Graph, norm: nn.Module) -> None:
        self.graph = graph
        self.norm: Any = norm
        self._depth = -1
        self._features = torch.empty(0)
        self._second_walk: Propagation | None = None

    def at(self, depth: int) -> Tensor:
        """Returns the features of all nodes at a depth. Depths must be asked for in rising order."""
        assert depth >= self._depth
        if self._depth < 0:
            self._features = dense(self.graph.features)
        while self._depth < depth:
            self._depth += 1
            self._step()
        return self._features

    def _step(self) -> None:
        if self._depth > 0:
            self._features = self.graph.propagate(self._features)
        self._features = self.norm(self._features)

    def factor(self, depth: int, scale: float | None) -> float:
        """Returns the number that turns `at(depth)` into the features for a scale."""
        return 1.0

    def again(self, depth: int) -> Tensor:
        """Returns the features of a depth that `at` has passed. A second walk makes them, so that no depth is kept."""
        if self._second_walk is None:
            self._second_walk = type(self)(self.graph, self.norm)
        return self._second_walk.at(depth)

    def projected(self, depth: int, weight: Tensor) -> Tensor:
        """Returns `at(depth) @ weight`, for a depth that `at` has passed."""
        return self.again(depth) @ weight


class LinearPropagation(Propagation):
    """Serves no norm, or PairNorm at every scale at once.

    PairNorm centres and multiplies by one number, so at any scale the features of depth k are a multiple of the same
    matrix U_k. U_k is kept near unit size, and the multiple follows from a recursion on numbers alone, ε included.
    """

    def __init__(self, graph: Graph, norm: nn.Module) -> None:
        super().__init__(graph, norm)
        self.centred = promises_of(norm).linear == "centred"
        self.gains: list[float] = []  # U_k = centre(gains[k] · Â · U_k-1)
        self._sizes: list[float] = []  # the root mean square row length of U_k

    def _step(self) -> None:
        can_rescale = self._sizes and self._sizes[-1] > 1e-30
        self.gains.append(1 / self._sizes[-1] if can_rescale else 1.0)
        self._features = self._apply(self._features, self._depth)
        if self.centred:
            self._sizes.append(float(self._features.norm(dim=1).double().square().mean().sqrt()))

    def _apply(self, h: Tensor, step: int) -> Tensor:
        """Applies to h the linear map that makes U_step."""
        if step == 0:
            return h - h.mean(0) if self.centred else h
        adjacency = self.graph.adjacency
        h = adjacency.multiply(h, adjacency.values * self.gains[step])
        return h.sub_(h.mean(0)) if self.centred else h

    def factor(self, depth: int, scale: float | None) -> float:
        if not self.centred or scale is None or not self._sizes[depth]:  # zeros stay zeros, at any factor
            return 1.0
        root_eps = math.sqrt(self.norm.eps)
        factor = 1.0
        for gain, size in zip(self.gains[: depth + 1], self._sizes, strict=False):
            factor /= gain
            length = math.hypot(root_eps, factor * size)
            factor *= scale / length if length else math.nan
        return factor

    def projected(self, depth: int, weight: Tensor) -> Tensor:
        """Projects first, which is the same because every step is linear."""
        sparse = self.graph.sparse_x
        h = torch.mm(self.graph.x, weight) if sparse is None else sparse.multiply(weight)
        for step in range(depth + 1):
            h = self._apply(h, step)
        return h


def propagation_for(graph: Graph, norm: nn.Module) -> Propagation:
    """Returns the quickest kind of propagation that this norm allows."""
    if promises_of(norm).linear:
        return LinearPropagation(graph, norm)
    return Propagation(graph, norm)
