"""The sizes of a problem, and what a trial of that size is expected to cost."""

from typing import NamedTuple

GIB = 2**30
FLOAT_BYTES = 4


class Shape(NamedTuple):
    """The sizes that time and memory depend on."""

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

    def propagation_seconds(self, width: int) -> float:
        """Returns the rough time of one product of Â with a matrix of this width."""
        return width * (self.entries * 1.2e-10 + self.nodes * 1e-9)


class Cost(NamedTuple):
    """A rough time, and a coarse upper bound of the memory. `scripts/benchmark memory` checks the bounds."""

    core_seconds: float
    memory: float  # bytes beyond the libraries and the graph
    gpu_memory: float | None = None  # the same on a GPU, where that is another figure
    per_core: float = 0  # further bytes that let the trial use one more core
    shared: float = 0  # seconds of work that the trials of one group share; the longest counts
    width: int = 0  # of the representation, if that is not the logits


class Budget(NamedTuple):
    """The memory that a job may use, with the words for a job that needs more."""

    size: float  # in bytes
    limit: str  # says where the size comes from, as in "memory_gb=4"
    remedy: str  # says how to get more, as in "Raise memory_gb"
