"""Calls any network on a graph."""

from typing import Any

import torch
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import Matrix
from .capabilities import capabilities_of
from .interface import Extras, State


def model_input(model: nn.Module, graph: Graph) -> Matrix:
    """Returns the graph's features in the form that this model reads."""
    return graph.features if capabilities_of(model).sparse_input else graph.x


def logits_of(model: nn.Module, graph: Graph) -> Tensor:
    """Calls the model on the graph's features, and returns its logits."""
    return as_logits(model(model_input(model, graph), graph), graph)


def as_logits(outputs: Any, graph: Graph) -> Tensor:
    """Returns the logits for what a model's `forward` has returned."""
    if not isinstance(outputs, Tensor):
        raise TypeError(f"forward has to return the logits alone, not a {type(outputs).__name__}")
    return graph.target.logits(outputs)


@torch.no_grad()
def evaluate(model: nn.Module, graph: Graph, extras: Extras) -> tuple[Tensor, Tensor | None]:
    """Returns the logits in evaluation mode and, if the representation is wanted, the input of the model's `head`."""
    head = getattr(model, "head", None)
    if not (extras.representation and isinstance(head, nn.Module)):
        return logits_of(model.eval(), graph), None
    head_inputs = []
    with head.register_forward_pre_hook(lambda _, arguments: head_inputs.append(arguments[0])):
        logits = logits_of(model.eval(), graph)
    if not head_inputs:
        return logits, None
    # The head of a one-layer model reads the features, which may be sparse.
    return logits, head_inputs[-1] if isinstance(head_inputs[-1], Tensor) else graph.x


def predict_with(network: nn.Module, state: State, graph: Graph) -> Tensor:
    """Loads the state into the network, and returns its logits in evaluation mode."""
    network.load_state_dict(state)
    logits, _ = evaluate(network, graph, Extras())
    return logits
