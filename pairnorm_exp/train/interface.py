"""What a trainer is given and what it gives back."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from torch import Tensor, nn

from ..data import Graph
from ..plan.trial import Trial

State = dict[str, Any]  # tensors, and text


class NotFinite(ArithmeticError):
    def __init__(self) -> None:
        super().__init__("the loss is not finite; try a lower train.lr, norm.scale or depth")


@dataclass(frozen=True)
class Resources:
    threads: int
    memory: float  # bytes
    keep_representation: bool = False
    keep_state: bool = False
    diagnose: bool = False


@dataclass
class Fit:
    """A trained model at its best validation epoch."""

    logits: Tensor  # (nodes, classes)
    best_epoch: int  # from 1; 0 for a method without epochs
    representation: Tensor | None = None
    seconds: float = 0.0
    state: State | None = None  # what `Trainer.predict` needs; None if the model cannot score another graph
    history: Sequence[Sequence[float]] = ()  # `CURVES` for each epoch, if a diagnosis was asked for


class Shape(NamedTuple):
    """The sizes that time and memory depend on."""

    nodes: int
    entries: int  # of Â
    features: int
    nonzeros: int  # of the features
    classes: int
    train: int
    val: int

    @property
    def cells(self) -> int:
        return self.nodes * self.features

    @classmethod
    def of(cls, graph: Graph) -> "Shape":
        n, width = graph.num_nodes, graph.num_features
        nonzeros = n * width if graph.sparse_x is None else len(graph.sparse_x.rows)
        entries = graph.edge_index.shape[1] + n
        return cls(n, entries, width, nonzeros, graph.num_classes, len(graph.train), len(graph.val))


class Cost(NamedTuple):
    """A forecast for one trial."""

    core_seconds: float
    memory: float  # bytes beyond the libraries and the graph
    gpu_memory: float | None = None  # likewise on the plain torch path, where that needs more
    per_core: float = 0  # bytes that let the trainer use one more core
    shared: float = 0  # seconds of work that one call's trials share; the longest counts
    width: int = 0  # of the representation, if that is not the logits


Outcomes = Generator[tuple[Trial, Fit | Exception], None, None]


class Trainer(Protocol):
    """The trials of one call differ in depth and scale only."""

    def train(self, graph: Graph, trials: Sequence[Trial], resources: Resources) -> Outcomes: ...

    def predict(self, model: nn.Module, state: State, graph: Graph) -> Tensor:
        """The logits for any graph with the same columns. `model` is new; the labels of `graph.train` may be read."""

    def cost(self, shape: Shape, trial: Trial, sample: nn.Module) -> Cost:
        """`sample` is the trial's model at a small depth."""
