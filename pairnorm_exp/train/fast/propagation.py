"""SGC's features, depth after depth, each step done once."""

import math

import torch
from torch import Tensor, nn

from ...data import Graph
from ...data.matrix import dense
from ...nn.promises import promises_of


class Propagation:
    """Applies any stateless norm. A trial's features are `factor(depth, scale) · at(depth)`."""

    def __init__(self, graph: Graph, norm: nn.Module) -> None:
        self.graph, self.norm = graph, norm
        self._depth, self._features = -1, torch.empty(0)
        self._behind: Propagation | None = None

    def at(self, depth: int) -> Tensor:
        """Depths must be asked for in rising order."""
        assert depth >= self._depth
        while self._depth < depth:
            self._depth += 1
            self._features = self._features if self._depth else dense(self.graph.features)
            self._step()
        return self._features

    def _step(self) -> None:
        if self._depth:
            self._features = self.graph.propagate(self._features)
        self._features = self.norm(self._features)

    def factor(self, depth: int, scale: float | None) -> float:
        return 1.0

    def again(self, depth: int) -> Tensor:
        """The features of a depth that `at` has passed, from a second walk; only one depth is ever held."""
        self._behind = self._behind or type(self)(self.graph, self.norm)
        return self._behind.at(depth)

    def projected(self, depth: int, weight: Tensor) -> Tensor:
        """`at(depth) @ weight` for all nodes."""
        return self.again(depth) @ weight


class LinearPropagation(Propagation):
    """No norm, or PairNorm at every scale at once.

    PairNorm centres and multiplies by one number, so at any scale the features are a multiple of
    the same matrix U_k. U_k is kept near unit size, and the multiple follows from a recursion on
    numbers alone, ε included.
    """

    def __init__(self, graph: Graph, norm: nn.Module) -> None:
        super().__init__(graph, norm)
        self.centred = promises_of(norm).linear == "centred"
        self.gains: list[float] = []  # U_k = centre(gains[k] · Â · U_k-1)
        self._sizes: list[float] = []  # the root mean square row length of U_k

    def _step(self) -> None:
        gain = 1 / self._sizes[-1] if self._sizes and self._sizes[-1] > 1e-30 else 1.0
        self.gains.append(gain)
        self._features = self._apply(self._features, self._depth)
        if self.centred:
            self._sizes.append(float(self._features.norm(dim=1).double().square().mean().sqrt()))

    def _apply(self, h: Tensor, step: int) -> Tensor:
        if not step:
            return h - h.mean(0) if self.centred else h
        adjacency = self.graph.adjacency
        h = adjacency.multiply(h, adjacency.values * self.gains[step])
        return h.sub_(h.mean(0)) if self.centred else h

    def factor(self, depth: int, scale: float | None) -> float:
        if not self.centred or scale is None or not self._sizes[depth]:  # zeros stay zeros, at any factor
            return 1.0
        factor, root_eps = 1.0, math.sqrt(getattr(self.norm, "eps"))  # noqa: B009 (a float, not a submodule)
        for gain, size in zip(self.gains[: depth + 1], self._sizes, strict=False):
            factor /= gain
            length = math.hypot(root_eps, factor * size)
            factor *= scale / length if length else math.nan
        return factor

    def projected(self, depth: int, weight: Tensor) -> Tensor:
        sparse = self.graph.sparse_x
        h = torch.mm(self.graph.x, weight) if sparse is None else sparse.multiply(weight)
        for step in range(depth + 1):
            h = self._apply(h, step)
        return h


def propagation_for(graph: Graph, norm: nn.Module) -> Propagation:
    return (LinearPropagation if promises_of(norm).linear else Propagation)(graph, norm)
