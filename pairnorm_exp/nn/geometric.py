"""Models and norms that are made of torch_geometric's layers.

The layers keep their own weights and numbers. They propagate with the graph's sparse product, which reuses its
transpose in the backward pass.
"""

from typing import Any

import torch
import torch_geometric.nn as geometric
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import Matrix
from ..kernels.dense import affine
from ..kernels.recipe import RELU
from ..plan.costs import Footprint, Shape
from ..plan.values import BelowOne, NotNegative, Positive, Share, Size
from .functional import activate, dropout, input_dropout
from .layers import Dense
from .models import Stack
from .norms import NormFactory, no_norm


class MeanNorm(geometric.MeanSubtractionNorm):
    """Computes x_i − mean_j x_j (Yang et al., 2020)."""

    stateless = True


class _SAGEConv(geometric.SAGEConv):
    def propagate(self, graph: Graph, x: tuple[Tensor, Tensor], size: Any = None) -> Tensor:
        links = graph.links
        return links.multiply(x[0], links.values / graph.degree[links.rows])


class SAGE(Stack):
    """GraphSAGE, with the mean over all neighbours (Hamilton et al., 2017)."""

    threadsafe = True
    needs_tensors = True
    kept_tensors = 4.5

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        return _SAGEConv(width_in, width_out)


class _PageRank(geometric.APPNP):
    """Drops edges afresh in each step. The stock `dropout` compounds over the steps, which ruins deep models."""

    def over(self, graph: Graph, x: Tensor, p: float) -> Tensor:
        """Propagates x over the graph, with the share p of its edges dropped in each step."""
        self.graph = graph
        self.p = p
        return self(x, graph.edge_index, graph.adjacency.values)

    def propagate(self, edge_index: Tensor, x: Tensor, edge_weight: Tensor) -> Tensor:
        if not self.p:
            return self.graph.propagate(x)
        return self.graph.adjacency.multiply(x, dropout(edge_weight.view(1, -1), self.p).view(-1))


class APPNP(nn.Module):
    """A two-layer MLP, followed by `depth` steps of personalized PageRank (Gasteiger et al., 2019).

    The norm acts on the MLP's hidden layer. As in the paper, only the first layer has weight decay.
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
    ) -> None:
        super().__init__()
        self.first = Dense(features, hidden)
        self.norm = norm(hidden)
        self.second = Dense(hidden, classes)
        self.pagerank = _PageRank(depth, alpha, normalize=False)
        self.dropout = dropout

    def parameter_groups(self) -> list[dict[str, Any]]:
        others = [*self.norm.parameters(), *self.second.parameters()]
        return [{"params": self.first.parameters()}, {"params": others, "weight_decay": 0.0}]

    def forward(self, x: Matrix, graph: Graph) -> Tensor:
        p = self.dropout if self.training else 0.0
        h = activate(self.first(input_dropout(x, graph, p)), self.norm, RELU, p)
        return self.pagerank.over(graph, self.second(h), p)

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        hidden = self.first.out_features
        return Footprint(hidden, tensors=2 * shape.classes / hidden, per_edge=2, columns=4 * hidden)


class _GCN2Conv(geometric.GCN2Conv):
    def forward(self, x: Tensor, restart: Tensor, graph: Graph) -> Tensor:
        """Returns ((1 − α) ÂX + α X₀) ((1 − β) I + β W), given α X₀ as `restart`."""
        adjacency = graph.adjacency
        mixed = adjacency.multiply(x, (1 - self.alpha) * adjacency.values).add_(restart)
        identity = torch.eye(self.channels, device=x.device, dtype=x.dtype)
        return affine(mixed, identity.lerp(self.weight1, self.beta))


class GCNII(nn.Module):
    """`depth` convolutions with an initial residual and an identity mapping (Chen et al., 2020)."""

    sparse_input = threadsafe = True

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        norm: NormFactory = no_norm,
        hidden: Size = 64,
        dropout: BelowOne = 0.6,
        alpha: Share = 0.1,
        theta: Positive = 0.5,
        conv_weight_decay: NotNegative = 0.01,
    ) -> None:
        super().__init__()
        self.first = Dense(features, hidden)
        self.head = Dense(hidden, classes)
        self.convs = nn.ModuleList(_GCN2Conv(hidden, alpha, theta, i + 1, normalize=False) for i in range(depth))
        self.norms = nn.ModuleList(norm(hidden) for _ in range(depth))
        self.dropout = dropout
        self.alpha = alpha
        self.conv_weight_decay = conv_weight_decay

    def parameter_groups(self) -> list[dict[str, Any]]:
        others = [*self.first.parameters(), *self.head.parameters(), *self.norms.parameters()]
        return [{"params": others}, {"params": self.convs.parameters(), "weight_decay": self.conv_weight_decay}]

    def forward(self, x: Matrix, graph: Graph) -> Tensor:
        p = self.dropout if self.training else 0.0
        initial = torch.relu(self.first(input_dropout(x, graph, p)))
        restart = self.alpha * initial
        h = dropout(initial, p)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = activate(conv(h, restart, graph), norm, RELU, p)
        return self.head(h)

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return Footprint(self.first.out_features, tensors=5)
