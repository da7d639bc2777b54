"""DeepWalk (Perozzi et al., 2014) embeds the nodes by random walks, then fits a linear head. It uses no features."""

import numpy as np
import torch

from ...data import Graph
from ...kernels import cores, progress
from ...kernels.masks import draw_key
from ...kernels.skipgram import train_skipgram
from ...nn.models import check_depth
from ...plan.config import Training
from ...plan.costs import Footprint, Shape
from ...plan.values import Several, Size
from ..interface import Fit, Procedure
from .logistic import logistic_regression

_FIRST_RATE = 0.025  # word2vec's; it falls linearly to zero
_WALKS_AT_ONCE = 4096


def random_walks(graph: Graph, first: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Returns (walks, length) node numbers. Each walk starts at one of `first`, which all have a neighbour.

    A step takes an edge in proportion to its weight.
    """
    starts, columns, weights = graph.links.csr
    cumulative = np.concatenate([[0], weights.cumsum(dtype=np.float64)])
    steps = [first]
    for _ in range(length - 1):
        first_edge = starts[steps[-1]]
        end_edge = starts[steps[-1] + 1]
        drawn = rng.uniform(cumulative[first_edge], cumulative[end_edge])
        edges = cumulative.searchsorted(drawn, side="right") - 1
        steps.append(columns[edges.clip(first_edge, end_edge - 1)])
    return np.stack(steps, 1)


class DeepWalk(Procedure):
    """Its `depth` is the window. Negative sampling takes the place of the paper's hierarchical softmax."""

    threadsafe = sparse_input = cpu_only = True

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        hidden: Size = 128,
        walks: Size = 80,
        walk_length: Several = 40,
        negatives: Size = 5,
    ) -> None:
        super().__init__()
        check_depth(depth)
        self.window = depth
        self.hidden = hidden
        self.walks = walks
        self.walk_length = walk_length
        self.negatives = negatives

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        """The fit has no state, because the embedding knows this graph's nodes only."""
        embedding = torch.from_numpy(self._embed(graph))
        head = logistic_regression(embedding, graph)
        return Fit(head(embedding), best_epoch=0, representation=embedding)

    def _embed(self, graph: Graph) -> np.ndarray:
        rng = np.random.default_rng(draw_key())
        embedding = (rng.random((graph.num_nodes, self.hidden), np.float32) - 0.5) / self.hidden
        frequency = graph.degree.double().numpy() ** 0.75  # a walk visits a node in proportion to its degree
        linked = np.flatnonzero(frequency)
        if not len(linked):
            return embedding
        context = np.zeros_like(embedding)
        scratch = np.empty(self.hidden, np.float32)
        for rounds_done in range(self.walks):
            noise = rng.choice(graph.num_nodes, 50_000 + 4 * graph.num_nodes, p=frequency / frequency.sum())
            rate = _FIRST_RATE * (1 - rounds_done / self.walks)
            from_every_node = random_walks(graph, rng.permutation(linked), self.walk_length, rng)
            for walks in np.array_split(from_every_node, len(linked) // _WALKS_AT_ONCE + 1):
                cores.check()
                progress.report_epoch(rounds_done, self.walks)
                windows = rng.integers(1, self.window + 1, walks.shape)
                train_skipgram(walks, windows, noise, self.negatives, rate, embedding, context, scratch)
        return embedding

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return Footprint(self.hidden, columns=4 * self.walk_length)
