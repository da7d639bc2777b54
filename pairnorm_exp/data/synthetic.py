"""Generates a graph that is like a citation network. It stands for no real dataset."""

import numpy as np
import torch

from ..errors import ConfigError
from ..kernels.sparse import Sparse
from ..plan.values import Positive, Several, Share, Whole
from .dataset import Dataset, Split, undirected
from .limits import check_matrix_size

_SAME_CLASS_SHARE = 0.65  # of citations, which are made to stay within a class
_POPULARITY_SKEW = 1.5  # at 1, all papers would be cited equally often
_WORDS_PER_PAPER = 12
_ON_TOPIC_SHARE = 0.3  # of a paper's words

_TRAIN_PER_CLASS = 20
_FEWEST_NODES_PER_CLASS = 40
_MOST_EDGES = 100_000_000


def citation_graph(
    num_nodes: Several = 1200,
    num_features: Several = 200,
    num_classes: Several = 5,
    degree: Positive = 4.0,
    seed: Whole = 0,
    homophily: Share | None = None,
) -> Dataset:
    """Returns papers that cite mostly within their class, popular ones more often, and use a few words of its topic.

    The split is shaped like Cora's: 20 train nodes per class, then validation and test nodes.

    Args:
        homophily: the share of citations within a class. By default 65 % stay within theirs, and the others go to any
            class, their own too. That makes 72 % with five classes.
    """
    check_matrix_size(num_nodes, num_features, "dataset=synthetic", sparse=True)
    citations = num_nodes * degree / 2
    if num_nodes < _FEWEST_NODES_PER_CLASS * num_classes or citations > _MOST_EDGES:
        raise ConfigError("dataset=synthetic needs 40 nodes or more per class, and at most 100 million edges.")

    rng = np.random.default_rng(seed)
    y = np.arange(num_nodes) % num_classes
    source, target = _draw_citations(y, num_classes=num_classes, count=int(citations), homophily=homophily, rng=rng)
    features = _draw_words(y, num_classes=num_classes, num_features=num_features, rng=rng)
    edge_index, edge_weight = undirected(source=source, target=target, weight=None, nodes=num_nodes)
    return Dataset(
        features=features,
        edge_index=edge_index,
        edge_weight=edge_weight,
        y=torch.from_numpy(y),
        class_names=[str(label) for label in range(num_classes)],
        splits=[_split_like_coras(num_nodes, num_classes)],
        notes=["This graph is synthetic; its numbers say nothing about any real dataset."],
    )


def _draw_citations(
    y: np.ndarray, num_classes: int, count: int, homophily: float | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the citing and the cited paper of each citation."""
    num_nodes = len(y)
    source = np.arange(count) % num_nodes
    stays_in_class = rng.random(count) < (_SAME_CLASS_SHARE if homophily is None else homophily)
    if homophily is None:
        other_class = rng.integers(num_classes, size=count)
    else:
        other_class = (y[source] + rng.integers(1, num_classes, size=count)) % num_classes
    cited_class = np.where(stays_in_class, y[source], other_class)

    class_size = num_nodes // num_classes
    most_popular_first = rng.permutation(class_size)
    popularity_rank = (rng.random(count) ** _POPULARITY_SKEW * class_size).astype(int)
    # The classes take turns, so paper i of class c is node i · num_classes + c.
    target = most_popular_first[popularity_rank] * num_classes + cited_class
    return source, target


def _draw_words(y: np.ndarray, num_classes: int, num_features: int, rng: np.random.Generator) -> Sparse:
    """Returns a matrix with a 1 for each word that a paper uses. Each class has a range of words as its topic."""
    num_nodes = len(y)
    shape = (num_nodes, _WORDS_PER_PAPER)
    topic_size = max(1, num_features // num_classes)
    topic_words = (y[:, None] * topic_size + rng.integers(topic_size, size=shape)) % num_features
    is_on_topic = rng.random(shape) < _ON_TOPIC_SHARE
    words = np.where(is_on_topic, topic_words, rng.integers(num_features, size=shape))

    # Numbering the cells lets one sort put them in order and drop a word that was drawn twice.
    cells = torch.from_numpy(np.unique(np.arange(num_nodes)[:, None] * num_features + words))
    return Sparse(cells // num_features, cells % num_features, torch.ones(len(cells)), shape=(num_nodes, num_features))


def _split_like_coras(num_nodes: int, num_classes: int) -> Split:
    """Returns the first nodes to train, the next quarter of all to validate, and at most the last third to test."""
    train_end = _TRAIN_PER_CLASS * num_classes
    val_end = train_end + num_nodes // 4
    test_start = max(val_end, num_nodes - num_nodes // 3)
    nodes = torch.arange(num_nodes)
    return Split(nodes[:train_end], nodes[train_end:val_end], nodes[test_start:])
