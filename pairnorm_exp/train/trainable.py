"""What the training loop needs to know of a network and its data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from ..data import Graph
from ..nn.sgc import SGC
from ..plan.config import Training
from .capabilities import capabilities_of
from .forward import evaluate
from .interface import Extras
from .objective import Loss, Objective
from .sampled_labels import with_sampled_labels

Batch = TypeVar("Batch")

# These keys under `train` work for every `Trainable`. The others depend on what its batches are.
LOOP_OPTIONS = ("loss", "class_weight", "label_smoothing", "optimizer", "schedule", "clip_norm")


class Evaluation(NamedTuple):
    """What a network gives in evaluation mode."""

    val_logits: Tensor
    logits: Tensor  # of all the nodes that were evaluated
    representation: Tensor | None = None


class Trainable(ABC, Generic[Batch]):
    """A network, with the batches that it learns from and the way in which it is evaluated."""

    # These two hold unless the settings name others.
    optimizer: Callable[..., torch.optim.Optimizer] = torch.optim.Adam
    clip_norm: float | None = None

    validate_every = 1  # epochs
    is_averaged = False  # whether the average of the recent weights is what is validated and kept
    least_share = 0.0  # of one step in that average

    def __init__(self, network: nn.Module, graph: Graph, settings: Training) -> None:
        self.network = network
        self.graph = graph
        self.settings = settings
        self.loss = Loss(graph, settings)

    def further_parameters(self) -> list[nn.Parameter]:
        """Returns the weights that the objective has of its own. They are trained beside the network's."""
        return list(self.loss.parameters())

    @abstractmethod
    def batches(self) -> Iterable[Batch]:
        """Returns the batches of one epoch."""

    @abstractmethod
    def objective(self, batch: Batch) -> Tensor:
        """Runs the network in training mode, and returns the number that a step is to lower."""

    @abstractmethod
    def evaluate(self, extras: Extras) -> Evaluation:
        """Runs the network in evaluation mode, for the validation nodes at least."""


class OnGraph(Trainable[Graph]):
    """Any `model(x, graph)`. Its batch is the whole graph or, with `train.batch_nodes`, a subgraph.

    Args:
        depth: the model's, if it is known. It helps to find the layers for a penalty, and to draw subgraphs.
    """

    def __init__(self, model: nn.Module, graph: Graph, settings: Training, depth: int | None = None) -> None:
        graph = with_sampled_labels(graph, settings.sample_nodes)
        super().__init__(model, graph, settings)
        self.loss_and_penalty = Objective(model, graph, self.loss, settings.penalty, depth)
        self.sampler = None
        if settings.batch_nodes and settings.batch_nodes < graph.num_nodes:
            from .sampling import SubgraphSampler

            self.sampler = SubgraphSampler(graph, settings.batch_nodes, hops=depth)
            self.is_averaged = True
        if isinstance(model, SGC) and capabilities_of(model).propagates_once:
            model.propagate_once(graph)

    def further_parameters(self) -> list[nn.Parameter]:
        return self.loss_and_penalty.parameters()

    def batches(self) -> Iterable[Graph]:
        return self.sampler.of_epoch() if self.sampler else [self.graph]

    def objective(self, batch: Graph) -> Tensor:
        return self.loss_and_penalty(batch)

    def evaluate(self, extras: Extras) -> Evaluation:
        logits, representation = evaluate(self.network, self.graph, extras)
        return Evaluation(logits[self.graph.val], logits, representation)
