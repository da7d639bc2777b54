"""What a trainer is given and what it gives back."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor, nn

from ..data import Graph
from ..plan.costs import Cost as Cost
from ..plan.costs import Shape as Shape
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


Outcomes = Generator[tuple[Trial, Fit | Exception], None, None]


class Trainer(Protocol):
    """The trials of one call differ in depth and scale only."""

    def train(self, graph: Graph, trials: Sequence[Trial], resources: Resources) -> Outcomes: ...

    def predict(self, model: nn.Module, state: State, graph: Graph) -> Tensor:
        """The logits for any graph with the same columns. `model` is new; the labels of `graph.train` may be read."""

    def cost(self, shape: Shape, trial: Trial, sample: nn.Module) -> Cost:
        """`sample` is the trial's model at a small depth."""
