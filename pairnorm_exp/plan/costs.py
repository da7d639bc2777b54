"""The sizes of a problem, what a model holds for it, and the memory that a job may use."""

import math
from typing import NamedTuple

GIB = 2**30
FLOAT_BYTES = 4


class Shape(NamedTuple):
    """The sizes that memory depends on."""

    nodes: int
    entries: int  # of the adjacency Â, with its self-loops
    features: int
    nonzeros: int  # among the features; all cells if they are held dense
    classes: int  # 1 for a regression
    train: int
    val: int
    relations: int = 1
    words: int = 0  # the entries of the text columns' TF-IDF
    has_times: bool = False

    @property
    def cells(self) -> int:
        """The number of values in the dense feature matrix."""
        return self.nodes * self.features

    def with_sampled_labels(self, count: int | None) -> "Shape":
        """Returns the shape with at most so many train nodes, and as many validation nodes."""
        return self if count is None else self._replace(train=min(self.train, count), val=min(self.val, count))


class Budget(NamedTuple):
    """The memory that a job may use, with the words for a job that needs more."""

    size: float  # in bytes
    limit: str  # says where the size comes from, as in "memory_gb=4"
    remedy: str  # says how to get more, as in "Raise memory_gb"


class Footprint(NamedTuple):
    """A coarse count of numbers, which a model's `footprint(shape, depth)` gives. Its norms have their own.

    It says what a built-in model holds while it trains, and `train/memory.py` turns it into a bound of the memory.
    """

    width: int  # of a layer
    tensors: float = 0  # of the shape (nodes, width), which autograd keeps for each layer
    per_edge: float = 0  # what it keeps for each layer and entry of Â
    heads: int = 0  # of attention
    columns: float = 0  # what it holds for each node beside its layers, such as a table of inputs


def batches_per_epoch(nodes: int, batch_nodes: int) -> int:
    """Returns how many batches it takes to add up to the graph's nodes."""
    return math.ceil(nodes / batch_nodes)
