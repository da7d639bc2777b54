"""Ways for features to be missing.

Each returns a mask of hidden values, (nodes, 1) or (nodes, features). `rng` depends on the seed
alone, so all methods see the same mask, and a higher rate hides a superset of a lower one.
"""

from fractions import Fraction

import numpy as np
import torch
from torch import Tensor

from ..plan.values import Flag
from .graph import Graph
from .matrix import rows_at_once


def outside_train(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """The paper's: ⌊rate · m⌋ of the m nodes outside the train set."""
    return _first(graph, rate, _shuffled_outside_train(graph, rng))


def anywhere(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """Whole nodes, train nodes among them."""
    return _first(graph, rate, torch.from_numpy(rng.permutation(graph.num_nodes)))


def low_degree(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """Cold start: the nodes outside the train set with the fewest links, ties drawn at random."""
    nodes = _shuffled_outside_train(graph, rng)
    degree = torch.bincount(graph.edge_index[0], minlength=graph.num_nodes)
    return _first(graph, rate, nodes[degree[nodes].argsort(stable=True)])


def entries(graph: Graph, rate: float, rng: np.random.Generator, spare_train: Flag = True) -> Tensor:
    """Each single value with probability `rate`."""
    hidden = torch.empty(graph.num_nodes, graph.num_features, dtype=torch.bool)
    for block in hidden.split(rows_at_once(graph.num_features)):
        block.copy_(torch.from_numpy(rng.random(block.shape, dtype=np.float32) < rate))
    if spare_train:
        hidden[graph.train] = False
    return hidden


def _shuffled_outside_train(graph: Graph, rng: np.random.Generator) -> Tensor:
    nodes = torch.from_numpy(rng.permutation(graph.num_nodes))
    return nodes[~torch.isin(nodes, graph.train)]


def _first(graph: Graph, rate: float, nodes: Tensor) -> Tensor:
    hidden = torch.zeros(graph.num_nodes, 1, dtype=torch.bool)
    hidden[nodes[: int(Fraction(str(rate)) * len(nodes))]] = True  # in floats, 0.29 · 100 rounds down to 28
    return hidden
