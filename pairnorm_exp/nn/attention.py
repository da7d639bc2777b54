"""The layer of a GAT. It is called as `layer(x, graph)`, and initialized as in the PairNorm authors' code."""

import math

import torch
from torch import Tensor, nn

from ..data import Graph
from ..errors import ConfigError
from ..kernels.attention import attend
from .functional import Features


class GraphAttention(nn.Module):
    """Attends over each node and its neighbours (Veličković et al., 2018). The heads share the width."""

    def __init__(self, width_in: int, width_out: int, heads: int = 1, dropout: float = 0.6) -> None:
        super().__init__()
        if width_out % heads:
            raise ConfigError(f"model.heads={heads} does not divide model.hidden={width_out}. Change one of them.")
        self.dropout = dropout
        head_width = width_out // heads
        gain = nn.init.calculate_gain("relu")
        # Xavier-normal for each head's own (width_in, head_width) matrix and (1, 2 · head_width) vector.
        weight_deviation = math.sqrt(2 / (width_in + head_width))
        score_deviation = math.sqrt(2 / (1 + 2 * head_width))
        self.weight = nn.Parameter(torch.randn(width_in, width_out) * gain * weight_deviation)
        self.score = nn.Parameter(torch.randn(heads, 2, head_width) * gain * score_deviation)

    def forward(self, x: Features, graph: Graph) -> Tensor:
        h = x @ self.weight
        p = self.dropout if self.training else 0.0
        heads = len(self.score)
        if heads == 1:
            return attend(graph.adjacency, h, self.score.squeeze(0), p=p)
        by_head = zip(h.chunk(heads, dim=1), self.score, strict=True)
        outputs = [attend(graph.adjacency, columns, score, p=p) for columns, score in by_head]
        return torch.cat(outputs, dim=1)
