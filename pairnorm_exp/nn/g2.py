"""Gradient gating on a GCN. It is built and called as the models of `models.py` are."""

import torch
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import Matrix
from ..kernels.gating import gated_step
from ..plan.costs import Footprint, Shape
from ..plan.values import BelowOne, Size
from .functional import dropout, input_dropout
from .layers import Dense
from .norms import NormFactory, no_norm


class G2(nn.Module):
    """Computes `depth` times H ← (1 − τ) ⊙ H + τ ⊙ ReLU(ÂHW + b), between two linear layers (Rusch et al., 2023).

    A node's rates are τ_i = tanh(mean_j |G_i − G_j|^power) over its neighbours j, where G = ReLU(ÂHW' + b'). So a node
    stops changing once it is like its neighbours. As in the authors' code, all layers share their weights. Each
    has a norm of its own, which acts on ÂHW + b.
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
        power: Size = 2,
    ) -> None:
        super().__init__()
        self.first = Dense(features, hidden)
        self.update = Dense(hidden, hidden)
        self.gate = Dense(hidden, hidden)
        self.norms = nn.ModuleList(norm(hidden) for _ in range(depth))
        self.head = Dense(hidden, classes)
        self.dropout = dropout
        self.power = power

    def forward(self, x: Matrix, graph: Graph) -> Tensor:
        p = self.dropout if self.training else 0.0
        h = torch.relu(self.first(input_dropout(x, graph, p)))
        for norm in self.norms:
            spread = graph.propagate(h)
            h = gated_step(h, norm(self.update(spread)), self.gate(spread), graph.links, self.power)
        return self.head(dropout(h, p))

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return Footprint(self.first.out_features, tensors=6)
