"""Reproduces two details of the code behind the published figures on filling. docs/results.md says why."""

import numpy as np
import torch
from torch import Tensor

from pairnorm_exp.data.graph import Graph


def with_self_loops(graph: Graph, observed: Tensor, steps: int = 40) -> Tensor:
    """Fills by feature propagation with self-loops. Use adjacency=sym, so that a step is D^-½ (A + I) D^-½."""
    used = graph.x.any(0).nonzero().flatten()  # a column of zeros would stay zero
    filled = graph.x[:, used]
    known = observed[:, used]
    for _ in range(steps):
        filled = torch.where(known, filled, graph.propagate(filled))
    return torch.zeros_like(graph.x).index_copy_(1, used, filled)


def independently(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """Hides each node with probability `rate`, so the number that keep their features varies."""
    return torch.from_numpy(rng.random((graph.num_nodes, 1)) < rate)
