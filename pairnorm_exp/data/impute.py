"""Ways to fill missing features.

Each gets a graph whose missing values are already zero, and observed: (nodes, features) bool. None
can see a hidden value.
"""

import torch
from torch import Tensor

from ..kernels.sparse import Sparse
from ..plan.values import NotNegative, Share, Size
from .graph import Graph

_COLUMNS = 128  # diffusion treats each feature alone, so it runs on blocks that stay in cache


def zero(graph: Graph, observed: Tensor) -> Tensor:
    return graph.x


def mean(graph: Graph, observed: Tensor) -> Tensor:
    """Each feature's mean over the nodes that have it."""
    return torch.where(observed, graph.x, graph.x.sum(0) / observed.sum(0).clamp(min=1))


def neighbor_mean(graph: Graph, observed: Tensor) -> Tensor:
    """The weighted mean over the neighbours that have the feature; zero if there is none."""
    links = graph.links
    weights = links.multiply(observed.float())
    return torch.where(observed, graph.x, links.multiply(graph.x) / weights.where(weights > 0, 1))


def feature_propagation(graph: Graph, observed: Tensor, steps: Size = 40) -> Tensor:
    """Rossi et al., 2022: diffuse with D^-½ A D^-½ and reset the known values after each step.

    Equals torch_geometric's `FeaturePropagation`, which takes no edge weights and is slower.
    """
    links = graph.links
    root = graph.degree.sqrt()
    values = links.values / (root[links.rows] * root[links.columns])
    blocks = []
    for x, known in zip(graph.x.split(_COLUMNS, 1), observed.split(_COLUMNS, 1), strict=True):
        blocks.append(_diffuse(links, values, x.contiguous(), (~known).float(), None, steps))
    return torch.cat(blocks, 1)


def pcfi(graph: Graph, observed: Tensor, alpha: Share = 0.9, beta: NotNegative = 1.0, steps: Size = 100) -> Tensor:
    """Um et al., 2023: diffusion weighted by confidence, then a correction from correlated features.

    A value's confidence is alpha to the power of its distance to a node that has the feature.
    """
    links = graph.links
    blocks, confidences = [], []
    for x, known in zip(graph.x.split(_COLUMNS, 1), observed.split(_COLUMNS, 1), strict=True):
        confidence, reached, level = known.float(), known, 1.0
        while (fresh := (links.multiply(reached.float()) > 0) & ~reached).any():
            level *= alpha
            confidence[fresh], reached = level, reached | fresh
        total = links.multiply(confidence)
        gate = torch.where(~known & (total > 1e-30), 1 / total, 0)
        blocks.append(_diffuse(links, None, x.contiguous(), gate, confidence, steps))
        confidences.append(confidence)
    filled, confidence = torch.cat(blocks, 1), torch.cat(confidences, 1)
    centred = filled - filled.mean(0)
    unit = torch.nn.functional.normalize(centred, dim=0)
    sent = confidence * centred
    # sent @ R for the correlation matrix R = unitᵀ·unit with its diagonal removed
    received = torch.linalg.multi_dot([sent, unit.T, unit]) - sent * unit.square().sum(0)
    return filled + beta * torch.where(confidence > 0, 1 - confidence, 0) * received


def _diffuse(
    links: Sparse, values: Tensor | None, x: Tensor, gate: Tensor, weight: Tensor | None, steps: int
) -> Tensor:
    """Repeats h ← x + gate ⊙ links·(weight ⊙ h). x is zero wherever gate is not."""
    h = x
    for _ in range(steps):
        h = torch.addcmul(x, gate, links.multiply(h if weight is None else weight * h, values))
    return h
