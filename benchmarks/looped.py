"""Feature propagation on a graph that was given self-loops first. docs/imputation.md says why it is here."""

import torch
from torch import Tensor

from pairnorm_exp.data.graph import Graph


def with_self_loops(graph: Graph, observed: Tensor, steps: int = 40) -> Tensor:
    """For adjacency=sym, where `propagate` multiplies by D^-½ (A + I) D^-½."""
    used = graph.x.any(0).nonzero().flatten()
    filled, known = graph.x[:, used], observed[:, used]
    for _ in range(steps):
        filled = torch.where(known, filled, graph.propagate(filled))
    return torch.zeros_like(graph.x).index_copy_(1, used, filled)
