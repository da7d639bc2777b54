"""Measures each layer's gradient and smoothness, before training and at the best epoch.

It works on a model of its own after the trial has ended, so it changes no result.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, nn

from ..data import Graph
from ..kernels import cores
from ..kernels.pointwise import pointwise
from ..kernels.randomness import seeded
from ..nn.functional import Deferred
from ..plan.records import Diagnosis, LayerRecord, Scores
from ..plan.task import Method
from .build import build_model, trainer_of
from .fitted import FittedMethod
from .loop import train_loss
from .procedures import trains_itself
from .scoring import smoothness_of
from .tracing import Step, kind_of_layers, trace

Stage = Literal["start", "best"]


class Examiner:
    """Diagnoses trials that were fitted on one graph, and that differ in depth and scale only."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # SGC's layers depend on no weights, so the trials of a scale share their measures. These are by layer.
        self._shared_by_scale: dict[float | None, dict[int, Scores]] = {}

    def diagnose(self, fitted: FittedMethod) -> Diagnosis:
        """Returns as much of the diagnosis as can be made, with the reason for what cannot."""
        graph = self.graph
        trial = fitted.trial
        history = [list(point) for point in fitted.history]
        layers: list[LayerRecord] = []
        try:
            with seeded(trial.repeat.seed):
                model = build_model(trial, graph.num_features, graph.num_classes, graph).to(graph.device)
                if trains_itself(model):
                    return Diagnosis([], [], obstacle="it has a training procedure of its own")
                with torch.no_grad():
                    kind = kind_of_layers(model.eval(), graph, max(trial.method.depth, 1))
                layers += self._examine(model, trial.method, kind, "start")
                if fitted.state is None:
                    return Diagnosis(history, layers, obstacle="its state_dict holds more than tensors")
                model.load_state_dict(fitted.state)
                layers += self._examine(model, trial.method, kind, "best")
        except Exception as error:  # a plug-in may raise anything, and its trial stands
            return Diagnosis(history, layers, obstacle=f"{type(error).__name__}: {error}".splitlines()[0])
        return Diagnosis(history, layers)

    def _examine(self, model: nn.Module, method: Method, kind: int, stage: Stage) -> list[LayerRecord]:
        _turn_off_dropout(model, is_untrained=stage == "start")
        shared = self._shared_by_scale.setdefault(method.scale, {}) if trainer_of(model) == "propagated" else {}
        watcher = _LayerWatcher(model, self.graph, kind, shared)
        logits = trace(model, self.graph, watcher.entering, watcher.leaving)
        layers = watcher.finish(logits)
        norms = _gradient_norms(train_loss(logits, self.graph, method.train), layers)
        return [
            LayerRecord(stage, number, {"grad_norm": norm, **(layer.measures or {})})
            for number, (layer, norm) in enumerate(zip(layers, norms, strict=True), 1)
        ]


@dataclass
class _Layer:
    weights: list[Tensor] = field(default_factory=list)
    output: Tensor | None = None
    measures: Scores | None = None


class _LayerWatcher:
    """Collects the layers of one forward pass, and measures each by what the next one reads.

    So a layer's output is taken after its norm, its activation and any residual connection.

    Args:
        kind: the kind of step that counts as a layer.
        shared: by layer, the measures of outputs that depend on no weights. It adds those that it lacks.
    """

    def __init__(self, model: nn.Module, graph: Graph, kind: int, shared: dict[int, Scores]) -> None:
        self.model = model
        self.graph = graph
        self.kind = kind
        self.shared = shared
        self.layers: list[_Layer] = []
        self.unclaimed_weights: list[Tensor] = []  # those of the steps since the last layer began

    def entering(self, step: Step, x: Any) -> None:
        is_layer = step.kind == self.kind
        is_head = step.module is not None and step.module is getattr(self.model, "head", None)
        if self.layers and (is_layer or is_head):
            self._measure_last_layer(x)
        if is_layer:
            # A bare propagation has no weights, so it counts those that led up to it.
            weights = self.unclaimed_weights if step.module is None else step.module.parameters()
            self.layers.append(_Layer(list(weights)))
            self.unclaimed_weights = []
        elif step.module is not None:
            self.unclaimed_weights.extend(step.module.parameters(recurse=False))

    def leaving(self, step: Step, output: Any) -> None:
        if step.kind == self.kind and self._has_row_per_node(output):
            self.layers[-1].output = output

    def finish(self, logits: Tensor) -> list[_Layer]:
        """Returns the layers. A model in which none was found counts as one."""
        if not self.layers:
            self.layers.append(_Layer(list(self.model.parameters())))
        last = self.layers[-1]
        last.weights = last.weights or self.unclaimed_weights
        if last.measures is None:
            self._measure_last_layer(logits)
        return self.layers

    def _measure_last_layer(self, handed_on: Any) -> None:
        cores.check()
        layer = self.layers[-1]
        h = pointwise(handed_on.x, handed_on.recipe) if isinstance(handed_on, Deferred) else handed_on
        if not self._has_row_per_node(h):
            h = layer.output
        if h is None or not h.isfinite().all():
            layer.measures = {}
        elif h.requires_grad:
            layer.measures = smoothness_of(h.detach(), self.graph)
        else:
            number = len(self.layers)
            if number not in self.shared:
                self.shared[number] = smoothness_of(h, self.graph)
            layer.measures = self.shared[number]
        if layer.output is not None and not layer.output.requires_grad:
            layer.output = None  # it has no gradient, and may be large

    def _has_row_per_node(self, h: Any) -> bool:
        return isinstance(h, Tensor) and h.dim() == 2 and len(h) == self.graph.num_nodes and h.is_floating_point()


def _turn_off_dropout(model: nn.Module, is_untrained: bool) -> None:
    """Puts the model in evaluation mode, but for two kinds of module.

    Running statistics mean nothing before the first step, and cuDNN differentiates an RNN only in training mode.
    """
    for module in model.eval().modules():
        module.training = isinstance(module, nn.RNNBase) or (is_untrained and hasattr(module, "running_mean"))


def _gradient_norms(loss: Tensor, layers: list[_Layer]) -> list[float | None]:
    """Returns the norm of the gradient for each layer's weights. If some layer has none, the outputs stand in."""
    weights = [[weight for weight in layer.weights if weight.requires_grad] for layer in layers]
    all_have_weights = all(weights)
    groups = [
        own_weights if all_have_weights or layer.output is None else [layer.output]
        for layer, own_weights in zip(layers, weights, strict=True)
    ]
    tensors = [tensor for group in groups for tensor in group]
    gradients = iter(torch.autograd.grad(loss, tensors, materialize_grads=True) if tensors else ())
    return [_joint_norm([next(gradients) for _ in group]) for group in groups]


def _joint_norm(gradients: list[Tensor]) -> float | None:
    if not gradients:
        return None
    norm = torch.stack([gradient.double().norm() for gradient in gradients]).norm()
    return float(norm) if norm.isfinite() else None
