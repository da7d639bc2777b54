"""Penalties for `train.penalty._target_`. Each names the arguments that it wants of model, graph, logits and layers."""

import torch
from torch import Tensor

from ..data import Graph
from ..plan.values import Number


def dirichlet_energy(graph: Graph, layers: list[Tensor], weight: Number = 0.1) -> Tensor:
    """Returns `weight` times the layers' mean Dirichlet energy, as `measures.smoothness.dirichlet_energy` defines it.

    A positive weight makes neighbours more alike. A negative one rewards their differences, against oversmoothing.
    """
    return weight * torch.stack([_energy(graph, h) for h in layers]).mean()


def _energy(graph: Graph, h: Tensor) -> Tensor:
    """Returns the energy divided by ‖H‖². It is found by propagation, so that autograd keeps no row for each edge."""
    squared_lengths = h.square().sum(1, keepdim=True)
    energy = (h * (h - graph.propagate(h))).sum()
    if graph.normalization == "row":  # the columns of this Â do not sum to 1, as its rows do
        energy = energy + (graph.propagate(squared_lengths) - squared_lengths).sum() / 2
    return energy / (squared_lengths.sum() + 1e-12)
