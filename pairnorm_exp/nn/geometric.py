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
from ..kernels.groups import deviation_sums, scaled_and_shifted
from ..kernels.recipe import RELU
from ..plan.costs import Footprint, Shape
from ..plan.values import BelowOne, NotNegative, Positive, Share, Size
from .functional import activate, dropout, input_dropout
from .layers import Dense
from .models import Stack
from .norms import NormFactory, at_least_float32, no_norm, without_autocast


class MeanNorm(geometric.MeanSubtractionNorm):
    """Computes x_i − mean_j x_j (Yang et al., 2020)."""

    stateless = True


class DiffGroupNorm(geometric.DiffGroupNorm):
    """Computes X + λ Σ_g BatchNorm_g(s_g ⊙ X) with S = softmax(XW) (Zhou et al., 2020).

    The stock layer builds the tensor s_ig · x_if of nodes × groups × width. Its sums over the nodes, and its sum over
    the groups, are products of small matrices. So this one never builds it.
    """

    kept_tensors = 6

    def forward(self, x: Tensor) -> Tensor:
        with without_autocast(x):
            return self._normalized(at_least_float32(x)).to(x.dtype)

    def _normalized(self, x: Tensor) -> Tensor:
        # These are (groups, nodes), because softmax is slow over a short last axis.
        shares = (self.lin.weight.to(x.dtype) @ x.T).softmax(0)
        mean, variance = self._statistics(shares, x)
        gain = (variance + self.norm.eps).rsqrt()
        bias = torch.zeros_like(gain)
        if self.norm.affine:
            gain = gain * self.norm.weight.view_as(gain)
            bias = self.norm.bias.view_as(gain)
        shift = (bias - mean * gain).sum(0)
        # A node's shares add up to 1, so the 1 here stands for X itself.
        return scaled_and_shifted(x, shares, 1 + self.lamda * gain, self.lamda * shift)

    def _statistics(self, shares: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the mean and the variance to normalize with, each (groups, width), and updates the running ones."""
        norm = self.norm
        if not norm.training and norm.track_running_stats:
            return norm.running_mean.to(x).view(self.groups, -1), norm.running_var.to(x).view(self.groups, -1)
        mean, variance = _moments_of_products(shares, x)
        if norm.track_running_stats:
            norm.num_batches_tracked += 1
            share = 1 / float(norm.num_batches_tracked) if norm.momentum is None else norm.momentum
            unbiased = variance * len(x) / max(len(x) - 1, 1)
            for running, current in ((norm.running_mean, mean), (norm.running_var, unbiased)):
                running.lerp_(current.detach().flatten().to(running), share)
        return mean, variance


def _moments_of_products(s: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the mean and the variance over the nodes i of s_gi · x_if, each with the shape (groups, width).

    In a deep network the rows are nearly equal, so a mean square less a squared mean would be all rounding. With
    x = c + d for the mean row c, the variance is var(sd) + 2c · cov(sd, s) + c² · var(s), and each of these is small.
    """
    nodes = len(x)
    c = x.detach().mean(0)  # any constant would do, so it needs no gradient
    mean_s = s.mean(1)
    centred_s = s - mean_s[:, None]
    sums, square_sums = deviation_sums(x, c, torch.cat([s, s * centred_s]), s * s)
    mean_sd, covariance = (sums / nodes).chunk(2)
    variance_sd = square_sums / nodes - mean_sd.square()
    variance = variance_sd + 2 * c * covariance + centred_s.square().mean(1).outer(c.square())
    return mean_sd + mean_s.outer(c), variance.clamp(min=0)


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
