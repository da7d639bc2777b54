"""A generated citation-like graph. It stands for no real dataset."""

import numpy as np
import torch

from ..errors import ConfigError
from ..kernels.sparse import Sparse
from ..plan.values import Positive, Several, Whole
from ..tables.limits import check_matrix_size
from .dataset import Dataset, Split, undirected

_SAME_CLASS = 0.65  # share of citations within a class
_WORDS, _ON_TOPIC = 12, 0.3


def citation_graph(
    num_nodes: Several = 1200,
    num_features: Several = 200,
    num_classes: Several = 5,
    degree: Positive = 4.0,
    seed: Whole = 0,
) -> Dataset:
    """Papers cite mostly within their class, popular ones more often, and use a few words of its topic.

    The split is shaped like Cora's: 20 train nodes per class, then validation and test nodes.
    """
    check_matrix_size(num_nodes, num_features, "dataset=synthetic", sparse=True)
    if num_nodes < 40 * num_classes or num_nodes * degree > 2e8:
        raise ConfigError("dataset=synthetic needs 40 nodes or more per class, and at most 100 million edges.")
    rng = np.random.default_rng(seed)
    y = np.arange(num_nodes) % num_classes

    edges = int(num_nodes * degree / 2)
    source = np.arange(edges) % num_nodes
    cited_class = np.where(rng.random(edges) < _SAME_CLASS, y[source], rng.integers(num_classes, size=edges))
    popularity = rng.permutation(num_nodes // num_classes)
    target = popularity[(rng.random(edges) ** 1.5 * len(popularity)).astype(int)] * num_classes + cited_class

    shape, topic_size = (num_nodes, _WORDS), max(1, num_features // num_classes)
    topical = (y[:, None] * topic_size + rng.integers(topic_size, size=shape)) % num_features
    words = np.where(rng.random(shape) < _ON_TOPIC, topical, rng.integers(num_features, size=shape))
    cells = torch.from_numpy(np.unique(np.arange(num_nodes)[:, None] * num_features + words))
    x = Sparse(cells // num_features, cells % num_features, torch.ones(len(cells)), (num_nodes, num_features))

    train, val, test = 20 * num_classes, num_nodes // 4, num_nodes // 3
    nodes = torch.arange(num_nodes)
    split = Split(nodes[:train], nodes[train : train + val], nodes[train + val :][-test:])
    names = [str(c) for c in range(num_classes)]
    note = "This graph is synthetic; its numbers say nothing about any real dataset."
    return Dataset(x, *undirected(source, target, None, num_nodes), torch.from_numpy(y), names, [split], notes=[note])
