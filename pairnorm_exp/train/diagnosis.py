"""Measures each layer's gradient and smoothness, before training and at the best epoch.

It works on a model of its own after the trial has ended, so it changes no result.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor, nn

from ..data import Graph
from ..errors import one_line
from ..kernels import cores
from ..kernels.randomness import seeded
from ..measures.layers import measure_layer
from ..plan.records import Diagnosis, LayerRecord, Scores
from ..plan.task import Method
from .build import build_model
from .capabilities import capabilities_of
from .fitted import FittedMethod
from .forward import logits_of
from .interface import Fit
from .layer_outputs import Layer, watch_layers
from .objective import Loss
from .tracing import kind_of_layers

Stage = Literal["start", "best"]
Measured = tuple[Scores, list[str]]  # a layer's measures, and the names of those that are at their floor


class Examiner:
    """Diagnoses trials that were fitted on one graph, and that differ in depth and scale only.

    Args:
        only_quick: whether an untrained network gets only the quick measures. A trained one always gets them all.
    """

    def __init__(self, graph: Graph, only_quick: bool) -> None:
        self.graph = graph
        self.only_quick = only_quick
        # SGC's layers depend on no weights, so the trials of a scale share their measures. These are by layer.
        self._shared_by_scale: dict[float | None, dict[int, Measured]] = {}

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
                if trial.method.train.epochs == 0:
                    return Diagnosis([], self._examine_untrained(model, trial.method, kind))
                layers += self._examine(model, trial.method, kind, "start")
                if fitted.state is None:
                    return Diagnosis(history, layers, obstacle="its state_dict holds more than tensors")
                model.load_state_dict(fitted.state)
                layers += self._examine(model, trial.method, kind, "best")
        except Exception as error:  # a plug-in may raise anything, and its trial stands
            return Diagnosis(history, layers, obstacle=one_line(error))
        return Diagnosis(history, layers)

    def _examine(self, model: nn.Module, method: Method, kind: int, stage: Stage) -> list[LayerRecord]:
        set_mode_for_measuring(model, is_untrained=stage == "start")
        loss = Loss(self.graph, method.train)
        train, labels = self.graph.train, self.graph.y
        logits, layers, measured = measure_layers(model, self.graph, kind, self._shared(model, method))
        return layer_records(stage, measured, gradient_norms(loss(logits[train], labels[train]), layers))

    @torch.no_grad()
    def _examine_untrained(self, model: nn.Module, method: Method, kind: int) -> list[LayerRecord]:
        set_mode_for_measuring(model.double(), is_untrained=True)
        shared = self._shared(model, method)
        *_, measured = measure_layers(model, _in_float64(self.graph), kind, shared, self.only_quick)
        return layer_records("start", measured, [None] * len(measured))

    def _shared(self, model: nn.Module, method: Method) -> dict[int, Measured]:
        return self._shared_by_scale.setdefault(method.scale, {}) if capabilities_of(model).propagates_once else {}


@torch.no_grad()
def untrained_fit(model: nn.Module, graph: Graph) -> Fit:
    """Returns the logits of a network that trains for no epoch, in float64, as many layers may overflow float32."""
    set_mode_for_measuring(model.double(), is_untrained=True)
    return Fit(logits_of(model, _in_float64(graph)), best_epoch=0)


def _in_float64(graph: Graph) -> Graph:
    return replace(graph, features=graph.x.double(), edge_weight=graph.edge_weight.double())


def measure_layers(
    model: nn.Module, graph: Graph, kind: int, shared: dict[int, Measured], only_quick: bool = False
) -> tuple[Tensor, list[Layer], list[Measured]]:
    """Calls the model, and returns its logits, its layers and their measures of smoothness.

    Args:
        kind: the kind of step that counts as a layer.
        shared: a cache, by layer number, of the measures of outputs without a gradient. Share it only between models
            whose layers depend on no weights.
    """
    measured: list[Measured] = []

    def measure(layer: Layer, h: Tensor | None) -> None:
        cores.check()
        if h is None:
            measured.append(({}, []))
        elif h.requires_grad:
            measured.append(measure_layer(h.detach(), layer.result, graph, only_quick))
        else:
            if layer.number not in shared:
                shared[layer.number] = measure_layer(h, layer.result, graph, only_quick)
            measured.append(shared[layer.number])

    logits, layers = watch_layers(model, graph, kind, measure)
    return logits, layers, measured


def layer_records(stage: Stage, measured: list[Measured], norms: Sequence[float | None]) -> list[LayerRecord]:
    """Joins each layer's measures with the norm of its gradient."""
    return [
        LayerRecord(stage, number, {"grad_norm": norm, **values}, at_floor)
        for number, ((values, at_floor), norm) in enumerate(zip(measured, norms, strict=True), 1)
    ]


def set_mode_for_measuring(model: nn.Module, is_untrained: bool) -> None:
    """Puts the model in evaluation mode, but for two kinds of module.

    Running statistics mean nothing before the first step, and cuDNN differentiates an RNN only in training mode.
    """
    for module in model.eval().modules():
        module.training = isinstance(module, nn.RNNBase) or (is_untrained and hasattr(module, "running_mean"))


def gradient_norms(loss: Tensor, layers: list[Layer]) -> list[float | None]:
    """Returns the norm of the gradient for each layer's weights.

    If some layer has none, or if layers share them, the layers' outputs stand in.
    """
    if not loss.requires_grad:
        return [None] * len(layers)
    weights = [[weight for weight in layer.weights if weight.requires_grad] for layer in layers]
    owners = Counter(weight for own_weights in weights for weight in set(own_weights))
    each_has_its_own = all(weights) and max(owners.values()) == 1
    groups = [
        own_weights if each_has_its_own or layer.result is None else [layer.result]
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
