"""Ways to fill missing features.

Each gets a graph whose missing values are already zero, and observed: (nodes, features) bool. None
can see a hidden value.
"""

from fractions import Fraction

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
    links, filled = graph.links, torch.zeros_like(graph.x)
    root = graph.degree.sqrt()
    values = links.values / (root[links.rows] * root[links.columns])
    for block in _blocks(_used(graph.x)):
        filled[:, block] = _diffuse(links, values, graph.x[:, block], (~observed[:, block]).float(), None, steps)
    return filled


def pcfi(graph: Graph, observed: Tensor, alpha: Share = 0.9, beta: NotNegative = 1.0, steps: Size = 100) -> Tensor:
    """Um et al., 2023: diffusion weighted by confidence, then a correction from correlated features.

    A value's confidence is alpha to the power of its distance to a node that has the feature.
    """
    used = _used(graph.x)
    filled, confidence = torch.empty(2, graph.num_nodes, len(used))
    for block in _blocks(torch.arange(len(used))):
        x, known = graph.x[:, used[block]], observed[:, used[block]]
        confidence[:, block] = own = _confidence(graph.links, known, alpha)
        filled[:, block] = _diffuse_by(graph.links, x, known, own, steps)
    centred = filled - filled.mean(0)
    unit = torch.nn.functional.normalize(centred, dim=0)
    sent = confidence * centred
    # sent @ R for the correlation matrix R = unitᵀ·unit with its diagonal removed
    received = sent @ (unit.T @ unit) if len(used) < graph.num_nodes else (sent @ unit.T) @ unit
    received -= sent * unit.square().sum(0)
    filled += beta * torch.where(confidence > 0, 1 - confidence, 0) * received
    return torch.zeros_like(graph.x).index_copy_(1, used, filled)


def fisf(
    graph: Graph, observed: Tensor, alpha: Share = 0.9, beta: Share = 0.9, gamma: Share = 0.7, steps: Size = 100
) -> Tensor:
    """Um et al., 2025: PCFI's diffusion, and again with a planted value in the share gamma of flattest columns.

    The value is uniform in [0, 1), at one node that lacks the feature. Confidence then also falls by beta with each
    step away from that node. Such columns tell where a node lies in this one graph, and mean nothing in another.
    """
    links, filled = graph.links, torch.zeros_like(graph.x)
    for block in _blocks(_used(graph.x)):
        known = observed[:, block]
        filled[:, block] = _diffuse_by(links, graph.x[:, block], known, _confidence(links, known, alpha), steps)
    flattest = filled.var(0).argsort(stable=True)[: int(Fraction(str(gamma)) * graph.num_features)]
    generator = torch.Generator().manual_seed(0)
    for block in _blocks(flattest[~observed.all(0)[flattest]]):
        known = observed[:, block]
        nodes = torch.rand(known.shape, generator=generator).masked_fill(known, -1).argmax(0, keepdim=True)
        planted = torch.zeros_like(known).scatter(0, nodes, True)
        x = graph.x[:, block].scatter(0, nodes, torch.rand(nodes.shape, generator=generator))
        confidence = _confidence(links, known, alpha, no_path=1) * _confidence(links, planted, beta, no_path=1)
        filled[:, block] = _diffuse_by(links, x, known | planted, confidence, steps)
    return filled


def _used(x: Tensor) -> Tensor:
    """The columns that are not all zero. Diffusion leaves the others so."""
    return x.any(0).nonzero().flatten()


def _blocks(columns: Tensor) -> tuple[Tensor, ...]:
    return columns.split(_COLUMNS) if len(columns) else ()


def _confidence(links: Sparse, sources: Tensor, base: float, no_path: float = 0) -> Tensor:
    """base to the power of each value's distance to a source in its column."""
    confidence, reached, level = torch.full(sources.shape, float(no_path)).masked_fill(sources, 1), sources, 1.0
    while (fresh := (links.multiply(reached.float()) > 0) & ~reached).any():
        level *= base
        confidence[fresh], reached = level, reached | fresh
    return confidence


def _diffuse_by(links: Sparse, x: Tensor, known: Tensor, confidence: Tensor, steps: int) -> Tensor:
    """Each step makes a missing value the mean of its neighbours', weighted by their confidence."""
    total = links.multiply(confidence)
    return _diffuse(links, None, x, torch.where(~known & (total > 1e-30), 1 / total, 0), confidence, steps)


def _diffuse(
    links: Sparse, values: Tensor | None, x: Tensor, gate: Tensor, weight: Tensor | None, steps: int
) -> Tensor:
    """Repeats h ← x + gate ⊙ links·(weight ⊙ h). x is zero wherever gate is not."""
    h = x
    for _ in range(steps):
        h = torch.addcmul(x, gate, links.multiply(h if weight is None else weight * h, values))
    return h
