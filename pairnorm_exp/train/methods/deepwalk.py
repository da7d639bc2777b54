"""DeepWalk (Perozzi et al., 2014): embeddings of random walks, then a linear head. It uses no features."""

import numpy as np
import torch
from torch import nn

from ...data import Graph
from ...kernels import cores
from ...kernels.masks import draw_key
from ...kernels.skipgram import train_skipgram
from ...nn.models import check_depth
from ...plan.config import Training
from ...plan.trial import Trial
from ...plan.values import Several, Size
from ..interface import Cost, Fit, Shape
from .logistic import logistic_regression

_FIRST_RATE = 0.025  # word2vec's; it falls linearly to zero
_WALKS_AT_ONCE = 4096


def random_walks(graph: Graph, first: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """(walks, length) node numbers, from nodes that have a neighbour. Steps follow the edge weights."""
    starts, columns, weights = graph.links.csr
    cumulative = np.concatenate([[0], weights.cumsum(dtype=np.float64)])
    walks = [first]
    for _ in range(length - 1):
        lo, hi = starts[walks[-1]], starts[walks[-1] + 1]
        edges = cumulative.searchsorted(rng.uniform(cumulative[lo], cumulative[hi]), side="right") - 1
        walks.append(columns[edges.clip(lo, hi - 1)])
    return np.stack(walks, 1)


class DeepWalk(nn.Module):
    """`depth` is the window. Negative sampling takes the place of the paper's hierarchical softmax."""

    trainer, threadsafe, sparse_input = "procedure", True, True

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
        self.window, self.hidden, self.walks, self.walk_length, self.negatives = (
            depth,
            hidden,
            walks,
            walk_length,
            negatives,
        )

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        rng, on_cpu = np.random.default_rng(draw_key()), graph.to("cpu")
        embedding = (rng.random((graph.num_nodes, self.hidden), np.float32) - 0.5) / self.hidden
        context, scratch = np.zeros_like(embedding), np.empty(self.hidden, np.float32)
        frequency = on_cpu.degree.double().numpy() ** 0.75  # a walk visits a node in proportion to its degree
        linked = np.flatnonzero(frequency)
        for round_ in range(self.walks if len(linked) else 0):
            noise = rng.choice(graph.num_nodes, 50_000 + 4 * graph.num_nodes, p=frequency / frequency.sum())
            rate = _FIRST_RATE * (1 - round_ / self.walks)
            everyone = random_walks(on_cpu, rng.permutation(linked), self.walk_length, rng)
            for walks in np.array_split(everyone, len(linked) // _WALKS_AT_ONCE + 1):
                cores.check()
                windows = rng.integers(1, self.window + 1, walks.shape)
                train_skipgram(walks, windows, noise, self.negatives, rate, embedding, context, scratch)
        h = torch.from_numpy(embedding).to(graph.device)
        return Fit(logistic_regression(h, graph)(h), 0, h)

    def cost(self, shape: Shape, trial: Trial) -> Cost:
        pairs = shape.nodes * self.walks * self.walk_length * (min(trial.depth, self.walk_length) + 1)
        return Cost(
            pairs * (self.negatives + 1) * self.hidden * 4e-10, shape.nodes * (12 * self.hidden + 16 * self.walk_length)
        )
