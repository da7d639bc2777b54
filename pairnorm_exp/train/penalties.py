"""Penalties for `train.penalty._target_`. Each names the arguments that it wants of model, graph, logits and layers."""

import torch
from torch import Tensor

from ..data import Graph
from ..plan.values import Number


def dirichlet_energy(graph: Graph, layers: list[Tensor], weight: Number = 0.1) -> Tensor:
    """Returns `weight` times the layers' mean of tr Hᵀ(I − Â)H / ‖H‖², which is 0 if propagation leaves H as it is.

    A positive weight makes neighbours more alike. A negative one rewards their differences, against oversmoothing.
    """
    energies = [(h * (h - graph.propagate(h))).sum() / (h.square().sum() + 1e-12) for h in layers]
    return weight * torch.stack(energies).mean()
