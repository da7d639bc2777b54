"""Models that first predict from each node's own features, and then learn how far to spread those predictions.

They are built and called as the models of `models.py` are. The norm acts on the hidden layer of their MLP.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import Matrix
from ..kernels.recipe import RELU
from ..plan.costs import Footprint, Shape
from ..plan.values import BelowOne, Share, Size
from .functional import activate, dropout, input_dropout
from .layers import Dense
from .norms import NormFactory, no_norm


class _Decoupled(nn.Module):
    """A two-layer MLP, and the powers of Â that spread its output."""

    def __init__(self, features: int, classes: int, depth: int, norm: NormFactory, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first = Dense(features, hidden)
        self.norm = norm(hidden)
        self.second = Dense(hidden, classes)
        self.depth = depth
        self.dropout = dropout

    def mlp(self, x: Matrix, graph: Graph) -> Tensor:
        p = self.dropout if self.training else 0.0
        return self.second(activate(self.first(input_dropout(x, graph, p)), self.norm, RELU, p))

    def hops(self, z: Tensor, graph: Graph) -> Tensor:
        """Returns Z, ÂZ, Â²Z and so on, with the shape (depth + 1, nodes, classes)."""
        powers = [z]
        for _ in range(self.depth):
            powers.append(graph.propagate(powers[-1]))
        return torch.stack(powers)

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        hidden = self.first.out_features
        return Footprint(hidden, tensors=5 * shape.classes / hidden, columns=4 * hidden + 3 * depth * shape.classes)


class DAGNN(_Decoupled):
    """Computes Σ_k σ(H_k s + b) ⊙ H_k with H_k = Â^k MLP(X), so a node weighs its own hops (Liu, Gao and Ji, 2020)."""

    sparse_input = threadsafe = True

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        norm: NormFactory = no_norm,
        hidden: Size = 64,
        dropout: BelowOne = 0.8,
    ) -> None:
        super().__init__(features, classes, depth, norm, hidden, dropout)
        self.score = nn.Linear(classes, 1)

    def forward(self, x: Matrix, graph: Graph) -> Tensor:
        hops = self.hops(self.mlp(x, graph), graph)
        return (self.score(hops).sigmoid() * hops).sum(0)


class GPRGNN(_Decoupled):
    """Computes Σ_k γ_k Â^k MLP(X), with weights γ that are learned and may be negative (Chien et al., 2021).

    Args:
        alpha: γ starts as the weights of personalized PageRank with this probability of returning.
        hop_dropout: the dropout of the MLP's output.
    """

    sparse_input = threadsafe = True

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        norm: NormFactory = no_norm,
        hidden: Size = 64,
        dropout: BelowOne = 0.5,
        alpha: Share = 0.1,
        hop_dropout: BelowOne = 0.5,
    ) -> None:
        super().__init__(features, classes, depth, norm, hidden, dropout)
        pagerank = [alpha * (1 - alpha) ** k for k in range(depth)] + [(1 - alpha) ** depth]
        self.gamma = nn.Parameter(torch.tensor(pagerank, dtype=torch.float32))
        self.hop_dropout = hop_dropout

    def parameter_groups(self) -> list[dict[str, Any]]:
        others = [weight for weight in self.parameters() if weight is not self.gamma]
        return [{"params": others}, {"params": [self.gamma], "weight_decay": 0.0}]

    def forward(self, x: Matrix, graph: Graph) -> Tensor:
        z = dropout(self.mlp(x, graph), self.hop_dropout if self.training else 0.0)
        return torch.tensordot(self.gamma, self.hops(z, graph), dims=1)
