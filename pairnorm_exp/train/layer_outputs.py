"""Collects the layers of one forward pass, each with its weights and with what it hands on to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from ..data import Graph
from ..kernels.recipe import pointwise
from ..nn.functional import Deferred
from ..nn.models import Stack
from .forward import model_input
from .tracing import Step, trace


@dataclass
class Layer:
    """One layer of a traced forward pass."""

    number: int  # from 1
    weights: list[Tensor] = field(default_factory=list)
    result: Tensor | None = None  # of its own call, before any norm or activation
    is_complete: bool = False


# It is told of each layer as soon as its output is known. The output is None unless it has a row for each node.
Listener = Callable[[Layer, Tensor | None], None]


def watch_layers(model: nn.Module, graph: Graph, kind: int, listener: Listener) -> tuple[Tensor, list[Layer]]:
    """Calls the model, and returns its logits and its layers.

    A layer's output is what the next one reads, so it is taken after the norm, the activation and any residual.

    Args:
        kind: the kind of step that counts as a layer, as `kind_of_layers` gives it.
    """
    watcher = _Watcher(model, graph, kind, listener)
    logits = trace(model, graph, watcher.entering, watcher.leaving)
    return logits, watcher.finish(logits)


def logits_and_layer_outputs(model: nn.Module, graph: Graph, kind: int) -> tuple[Tensor, list[Tensor]]:
    """Calls the model, and returns its logits and the output of each layer, all of them differentiable."""
    outputs: list[Tensor] = []
    if type(model).forward is Stack.forward:  # a Stack gives them before dropout; tracing sees them only after it
        return graph.target.logits(model(model_input(model, graph), graph, outputs)), outputs

    def collect(layer: Layer, output: Tensor | None) -> None:
        if output is not None:
            outputs.append(output)

    logits, _ = watch_layers(model, graph, kind, collect)
    return logits, outputs


class _Watcher:
    def __init__(self, model: nn.Module, graph: Graph, kind: int, listener: Listener) -> None:
        self.model = model
        self.graph = graph
        self.kind = kind
        self.listener = listener
        self.layers: list[Layer] = []
        self.unclaimed_weights: list[Tensor] = []  # those of the steps since the last layer began

    def entering(self, step: Step, x: Any) -> None:
        is_layer = step.kind == self.kind
        is_head = step.module is not None and step.module is getattr(self.model, "head", None)
        if self.layers and (is_layer or is_head):
            self._complete_last_layer(x)
        if is_layer:
            # A bare propagation has no weights, so it counts those that led up to it.
            weights = self.unclaimed_weights if step.module is None else step.module.parameters()
            self.layers.append(Layer(len(self.layers) + 1, list(weights)))
            self.unclaimed_weights = []
        elif step.module is not None:
            self.unclaimed_weights.extend(step.module.parameters(recurse=False))

    def leaving(self, step: Step, output: Any) -> None:
        if step.kind == self.kind and self._has_row_per_node(output):
            self.layers[-1].result = output

    def finish(self, logits: Tensor) -> list[Layer]:
        """Returns the layers. A model in which none was found counts as one."""
        if not self.layers:
            self.layers.append(Layer(1, list(self.model.parameters())))
        last = self.layers[-1]
        last.weights = last.weights or self.unclaimed_weights
        self._complete_last_layer(logits)
        return self.layers

    def _complete_last_layer(self, handed_on: Any) -> None:
        layer = self.layers[-1]
        if layer.is_complete:
            return
        layer.is_complete = True
        output = pointwise(handed_on.x, handed_on.recipe) if isinstance(handed_on, Deferred) else handed_on
        self.listener(layer, output if self._has_row_per_node(output) else layer.result)
        if layer.result is not None and not layer.result.requires_grad:
            layer.result = None  # it has no gradient, and may be large

    def _has_row_per_node(self, h: Any) -> bool:
        return isinstance(h, Tensor) and h.dim() == 2 and len(h) == self.graph.num_nodes and h.is_floating_point()
