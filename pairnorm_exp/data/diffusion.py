"""The fillings that diffuse the known values over the graph. They are called as those of `impute.py` are."""

from fractions import Fraction

import torch
from torch import Tensor

from ..kernels.sparse import Sparse
from ..plan.values import NotNegative, Share, Size
from .graph import Graph
from .impute import BLOCK_COLUMNS, needs


@needs(copies=3)
def feature_propagation(graph: Graph, observed: Tensor, steps: Size = 40) -> Tensor:
    """Diffuses with D^-½ A D^-½, and resets the known values after each step (Rossi et al., 2022).

    This equals torch_geometric's `FeaturePropagation`, which takes no edge weights and is slower.
    """
    links = graph.links
    root_degree = graph.degree.where(graph.degree > 0, 1).sqrt()  # with times, a sender may have the degree 0
    normalized = links.values / (root_degree[links.rows] * root_degree[links.columns])
    filled = torch.zeros_like(graph.x)
    for block in _in_blocks(_nonzero_columns(graph.x)):
        missing = (~observed[:, block]).float()
        filled[:, block] = _diffuse(links, graph.x[:, block], gate=missing, steps=steps, edge_values=normalized)
    return filled


@needs(copies=13)
def pcfi(graph: Graph, observed: Tensor, alpha: Share = 0.9, beta: NotNegative = 1.0, steps: Size = 100) -> Tensor:
    """Diffuses with weights by confidence, then corrects each value from correlated features (Um et al., 2023).

    A value's confidence is alpha to the power of its distance to a node that has the feature.
    """
    used = _nonzero_columns(graph.x)
    filled, confidence = torch.empty(2, graph.num_nodes, len(used))
    for block in _in_blocks(torch.arange(len(used))):
        known = observed[:, used[block]]
        block_confidence = _confidence(graph.links, known, alpha)
        confidence[:, block] = block_confidence
        filled[:, block] = _diffuse_by_confidence(graph.links, graph.x[:, used[block]], known, block_confidence, steps)
    centred = filled - filled.mean(0)
    unit = torch.nn.functional.normalize(centred, dim=0)
    sent = confidence * centred
    # This is sent @ R, for the correlation matrix R = unitᵀ · unit without its diagonal, in the cheaper order.
    received = sent @ (unit.T @ unit) if len(used) < graph.num_nodes else (sent @ unit.T) @ unit
    received -= sent * unit.square().sum(0)
    filled += beta * torch.where(confidence > 0, 1 - confidence, 0) * received
    return torch.zeros_like(graph.x).index_copy_(1, used, filled)


@needs(copies=6)
def fisf(
    graph: Graph, observed: Tensor, alpha: Share = 0.9, beta: Share = 0.9, gamma: Share = 0.7, steps: Size = 100
) -> Tensor:
    """Runs PCFI's diffusion, and again with a planted value in the share gamma of flattest columns (Um et al., 2025).

    The value is uniform in [0, 1), at one node that lacks the feature. Confidence then also falls by beta with each
    step away from that node. Such columns tell where a node lies in this one graph, and mean nothing in another.
    """
    links = graph.links
    filled = torch.zeros_like(graph.x)
    for block in _in_blocks(_nonzero_columns(graph.x)):
        known = observed[:, block]
        confidence = _confidence(links, known, alpha)
        filled[:, block] = _diffuse_by_confidence(links, graph.x[:, block], known, confidence, steps)

    flattest = filled.var(0).argsort(stable=True)[: int(Fraction(str(gamma)) * graph.num_features)]
    with_gaps = flattest[~observed.all(0)[flattest]]
    generator = torch.Generator().manual_seed(0)
    for block in _in_blocks(with_gaps):
        known = observed[:, block]
        nodes = torch.rand(known.shape, generator=generator).masked_fill(known, -1).argmax(0, keepdim=True)
        planted = torch.zeros_like(known).scatter(0, nodes, True)
        x = graph.x[:, block].scatter(0, nodes, torch.rand(nodes.shape, generator=generator))
        confidence = _confidence(links, known, alpha, no_path=1) * _confidence(links, planted, beta, no_path=1)
        filled[:, block] = _diffuse_by_confidence(links, x, known | planted, confidence, steps)
    return filled


def _nonzero_columns(x: Tensor) -> Tensor:
    """Returns the columns that are not all zero. Diffusion leaves the others as they are."""
    return x.any(0).nonzero().flatten()


def _in_blocks(columns: Tensor) -> tuple[Tensor, ...]:
    return columns.split(BLOCK_COLUMNS) if len(columns) else ()


def _confidence(links: Sparse, sources: Tensor, base: float, no_path: float = 0) -> Tensor:
    """Returns `base` to the power of each value's distance to a source in its column."""
    confidence = torch.full(sources.shape, float(no_path)).masked_fill(sources, 1)
    reached = sources
    level = 1.0
    while True:
        newly_reached = (links.multiply(reached.float()) > 0) & ~reached
        if not newly_reached.any():
            return confidence
        level *= base
        confidence[newly_reached] = level
        reached = reached | newly_reached


def _diffuse_by_confidence(links: Sparse, x: Tensor, known: Tensor, confidence: Tensor, steps: int) -> Tensor:
    """In each step, makes a missing value the mean of its neighbours' values, weighted by their confidence."""
    total = links.multiply(confidence)
    gate = torch.where(~known & (total > 1e-30), 1 / total, 0)
    return _diffuse(links, x, gate=gate, steps=steps, weight=confidence)


def _diffuse(
    links: Sparse, x: Tensor, gate: Tensor, steps: int, weight: Tensor | None = None, edge_values: Tensor | None = None
) -> Tensor:
    """Repeats h ← x + gate ⊙ links · (weight ⊙ h). x is zero wherever the gate is not.

    `edge_values` take the place of the links' own weights.
    """
    h = x
    for _ in range(steps):
        sent = h if weight is None else weight * h
        h = torch.addcmul(x, gate, links.multiply(sent, edge_values))
    return h
