"""These are the patterns in which features can be missing.

Each returns a mask of hidden values, as (nodes, 1) or (nodes, features). `rng` depends on the seed alone, so all
methods see the same mask, and a higher rate hides a superset of what a lower one hides.
"""

from fractions import Fraction

import numpy as np
import torch
from torch import Tensor

from ..plan.values import Flag
from .graph import Graph
from .matrix import rows_at_once


def outside_train(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """Hides ⌊rate · m⌋ of the m nodes outside the train set, as the PairNorm paper does."""
    return _hide_first_nodes(graph, rate, _shuffled_outside_train(graph, rng))


def anywhere(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """Hides whole nodes, which may be train nodes too."""
    return _hide_first_nodes(graph, rate, _shuffled_nodes(graph, rng))


def low_degree(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """Hides the nodes outside the train set that have the fewest links, as in a cold start. Ties fall at random."""
    nodes = _shuffled_outside_train(graph, rng)
    degree = torch.bincount(graph.edge_index[0], minlength=graph.num_nodes)
    fewest_links_first = nodes[degree[nodes].argsort(stable=True)]
    return _hide_first_nodes(graph, rate, fewest_links_first)


def entries(graph: Graph, rate: float, rng: np.random.Generator, spare_train: Flag = True) -> Tensor:
    """Hides each single value with probability `rate`. With `spare_train`, the train nodes keep all theirs."""
    hidden = torch.empty(graph.num_nodes, graph.num_features, dtype=torch.bool)
    for block in hidden.split(rows_at_once(graph.num_features)):  # all draws at once would take four bytes a value
        draws = rng.random(block.shape, dtype=np.float32)
        block.copy_(torch.from_numpy(draws < rate))
    if spare_train:
        hidden[graph.train] = False
    return hidden


def _shuffled_nodes(graph: Graph, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.permutation(graph.num_nodes))


def _shuffled_outside_train(graph: Graph, rng: np.random.Generator) -> Tensor:
    nodes = _shuffled_nodes(graph, rng)
    return nodes[~torch.isin(nodes, graph.train)]


def _hide_first_nodes(graph: Graph, rate: float, nodes: Tensor) -> Tensor:
    count = int(Fraction(str(rate)) * len(nodes))  # in floats, 0.29 · 100 rounds down to 28
    hidden = torch.zeros(graph.num_nodes, 1, dtype=torch.bool)
    hidden[nodes[:count]] = True
    return hidden
