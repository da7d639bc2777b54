"""What a way of training implements. Users' own procedures import these names from here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from ..data import Graph
from ..measures.scores import validation_score
from ..plan.config import Training

__all__ = ["Extras", "Fit", "NotFinite", "Procedure", "State", "validation_score"]

State = dict[str, Any]  # its values are tensors or text


class NotFinite(ArithmeticError):
    """Fails a trial whose training has diverged before it had an epoch to keep.

    Args:
        suspects: the user's own losses and penalties that had a part in it.
    """

    def __init__(self, *suspects: str) -> None:
        check = f"check {' and '.join(suspects)}, or " if suspects else ""
        super().__init__(f"the loss is not finite; {check}try a lower train.lr, norm.scale or depth")


@dataclass(frozen=True)
class Extras:
    """What is wanted of training beyond the logits. Each costs memory or time, and none changes a number."""

    representation: bool = False
    state: bool = False
    history: bool = False


@dataclass
class Fit:
    """Holds what a procedure has learned, as of its best epoch.

    Args:
        logits: (nodes, classes). For a regression they are the predicted numbers, (nodes, 1).
        best_epoch: counted from 1. A method without epochs has 0.
        representation: what `measure=true` measures, if that is not the logits.
        seconds: the time of training. A procedure need not set it, since the runner times it.
        state: what `predict` needs, as a dict of tensors and texts. Without it, the model cannot score another graph.
        history: for each epoch, the columns of history.csv that follow `epoch`.
        epochs: how many were trained, for costs.csv.
        parameters: their number, for costs.csv. By default, the runner counts those of the model.
        diverged_at: the epoch in which training ended because its numbers were no longer finite.
    """

    logits: Tensor
    best_epoch: int
    representation: Tensor | None = None
    seconds: float = 0.0
    state: State | None = None
    history: Sequence[Sequence[float]] = ()
    epochs: int | None = None
    parameters: int | None = None
    diverged_at: int | None = None


class Procedure(nn.Module, ABC):
    """A way of training. It is built as `Model(features, classes, depth=, ...)`, as a network is."""

    cpu_only = False  # if so, it is given graphs on the CPU whatever `device` says
    # A method is refused for a regression, and for a table with times, unless it says that it can do these.
    predicts_numbers = False
    respects_time = False  # no row's logits depend on a later row, or on another row of the same time
    trains_in_phases = False  # if so, `best_epoch` is no value for `train.epochs`, and a refit leaves that as it is
    takes_options: tuple[str, ...] = ()  # the training loop's options that `fit` implements too, such as "batch_nodes"

    @abstractmethod
    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        """Learns from the labels of `graph.train`. Those of `graph.val` may decide when to stop."""

    def predict(self, state: State, graph: Graph) -> Tensor:
        """Returns the logits for any graph with the same columns. The labels of `graph.train` may be read.

        It is called on a newly built instance, and only if `fit` gave a state.
        """
        raise NotImplementedError
