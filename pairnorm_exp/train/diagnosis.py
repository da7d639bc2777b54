"""Measures each layer's gradient and smoothness, before training and at the best epoch.

It works on a model of its own after the trial has ended, so it changes no result.
"""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from ..data import Graph
from ..errors import one_line
from ..kernels import cores
from ..kernels.randomness import seeded
from ..plan.records import Diagnosis, LayerRecord, Scores
from ..plan.task import Method
from .build import build_model
from .capabilities import capabilities_of
from .fitted import FittedMethod
from .layer_outputs import Layer, watch_layers
from .objective import Loss
from .scoring import smoothness_of
from .tracing import kind_of_layers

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
                if capabilities_of(model).trains_itself:
                    return Diagnosis([], [], obstacle="it has a training procedure of its own")
                kind = kind_of_layers(model, graph, trial.method.depth)
                layers += self._examine(model, trial.method, kind, "start")
                if fitted.state is None:
                    return Diagnosis(history, layers, obstacle="its state_dict holds more than tensors")
                model.load_state_dict(fitted.state)
                layers += self._examine(model, trial.method, kind, "best")
        except Exception as error:  # a plug-in may raise anything, and its trial stands
            return Diagnosis(history, layers, obstacle=one_line(error))
        return Diagnosis(history, layers)

    def _examine(self, model: nn.Module, method: Method, kind: int, stage: Stage) -> list[LayerRecord]:
        turn_off_dropout(model, is_untrained=stage == "start")
        shared = self._shared_by_scale.setdefault(method.scale, {}) if capabilities_of(model).propagates_once else {}
        loss = Loss(self.graph, method.train)
        train, labels = self.graph.train, self.graph.y
        values = measure_layers(model, self.graph, kind, lambda logits: loss(logits[train], labels[train]), shared)
        return [LayerRecord(stage, number, of_layer) for number, of_layer in enumerate(values, 1)]


def measure_layers(
    model: nn.Module, graph: Graph, kind: int, loss: Callable[[Tensor], Tensor], shared: dict[int, Scores]
) -> list[Scores]:
    """Returns each layer's `grad_norm` and measures of smoothness.

    Args:
        kind: the kind of step that counts as a layer.
        loss: the function of the logits whose gradient is taken.
        shared: by layer, the measures of outputs that depend on no weights. It adds those that it lacks.
    """
    measures: list[Scores] = []

    def measure(layer: Layer, h: Tensor | None) -> None:
        cores.check()
        if h is None or not h.isfinite().all():
            measures.append({})
        elif h.requires_grad:
            measures.append(smoothness_of(h.detach(), graph))
        else:
            if layer.number not in shared:
                shared[layer.number] = smoothness_of(h, graph)
            measures.append(shared[layer.number])

    logits, layers = watch_layers(model, graph, kind, measure)
    norms = _gradient_norms(loss(logits), layers)
    return [{"grad_norm": norm, **of_layer} for norm, of_layer in zip(norms, measures, strict=True)]


def turn_off_dropout(model: nn.Module, is_untrained: bool) -> None:
    """Puts the model in evaluation mode, but for two kinds of module.

    Running statistics mean nothing before the first step, and cuDNN differentiates an RNN only in training mode.
    """
    for module in model.eval().modules():
        module.training = isinstance(module, nn.RNNBase) or (is_untrained and hasattr(module, "running_mean"))


def _gradient_norms(loss: Tensor, layers: list[Layer]) -> list[float | None]:
    """Returns the norm of the gradient for each layer's weights. If some layer has none, the outputs stand in."""
    if not loss.requires_grad:
        return [None] * len(layers)
    weights = [[weight for weight in layer.weights if weight.requires_grad] for layer in layers]
    all_have_weights = all(weights)
    groups = [
        own_weights if all_have_weights or layer.result is None else [layer.result]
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
