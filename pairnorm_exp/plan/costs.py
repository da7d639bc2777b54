"""The sizes of a problem, and the memory that a job may use."""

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
