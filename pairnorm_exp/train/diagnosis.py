"""Each layer's gradient and smoothness, before training and at the best epoch.

It works on a model of its own after the trial has ended, so it changes no result.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..data import Graph
from ..kernels import cores
from ..kernels.pointwise import pointwise
from ..nn.functional import Deferred
from ..plan.records import Diagnosis, LayerRecord, Scores
from ..plan.trial import Trial
from . import procedure
from .build import build_model, seeded
from .fast import propagated
from .interface import Fit, Trainer
from .scoring import measures
from .tracing import Step, kind_of_layers, trace


@dataclass
class _Layer:
    weights: list[Tensor] = field(default_factory=list)
    output: Tensor | None = None
    values: Scores | None = None


class Examiner:
    """For trials that differ in depth and scale only."""

    def __init__(self, graph: Graph, trainer: Trainer) -> None:
        self.graph, self.trainer = graph, trainer
        self.fixed: dict[tuple[float | None, int], Scores] = {}  # SGC's features, by scale and layer

    def diagnose(self, trial: Trial, fit: Fit) -> Diagnosis:
        if self.trainer is procedure:
            return Diagnosis([], [], "it has a training procedure of its own")
        graph, history, layers = self.graph, [list(point) for point in fit.history], list[LayerRecord]()
        try:
            with seeded(trial.inputs.seed):
                model = build_model(trial, graph.num_features, graph.num_classes, graph).to(graph.device)
                with torch.no_grad():
                    kind = kind_of_layers(model.eval(), graph, max(trial.depth, 1))
                _without_dropout(model, untrained=True)
                layers += [LayerRecord("start", *one) for one in enumerate(self._examine(model, trial, kind), 1)]
                if fit.state is None:
                    return Diagnosis(history, layers, "its state_dict holds more than tensors")
                model.load_state_dict(fit.state)
                _without_dropout(model, untrained=False)
                layers += [LayerRecord("best", *one) for one in enumerate(self._examine(model, trial, kind), 1)]
        except Exception as error:  # a plug-in may raise anything, and its trial stands
            return Diagnosis(history, layers, f"{type(error).__name__}: {error}".splitlines()[0])
        return Diagnosis(history, layers)

    def _examine(self, model: nn.Module, trial: Trial, kind: int) -> list[Scores]:
        graph, layers, loose = self.graph, list[_Layer](), list[Tensor]()

        def close(handed_on: Any) -> None:
            """A layer is measured by what the next one reads: after the norm, activation and residual."""
            cores.check()
            layer = layers[-1]
            h = pointwise(*handed_on) if isinstance(handed_on, Deferred) else handed_on
            h = h if self._is_matrix(h) else layer.output
            known = self.fixed if self.trainer is propagated and h is not None and not h.requires_grad else {}
            if (place := (trial.scale, len(layers))) not in known:
                known[place] = measures(h.detach(), graph) if h is not None and h.isfinite().all() else {}
            layer.values = known[place]
            layer.output = layer.output if layer.output is not None and layer.output.requires_grad else None

        def entering(step: Step, x: Any) -> None:
            if layers and (step.kind == kind or step.module is getattr(model, "head", False)):
                close(x)
            if step.kind == kind:  # a bare propagation counts the weights that led up to it
                layers.append(_Layer([*step.module.parameters()] if step.module is not None else loose.copy()))
                loose.clear()
            elif step.module is not None:
                loose.extend(step.module.parameters(recurse=False))

        def leaving(step: Step, output: Any) -> None:
            if step.kind == kind and self._is_matrix(output):
                layers[-1].output = output

        logits = trace(model, graph, entering, leaving)
        layers = layers or [_Layer([*model.parameters()])]
        layers[-1].weights = layers[-1].weights or loose
        if layers[-1].values is None:
            close(logits)
        loss = F.cross_entropy(logits[graph.train], graph.y[graph.train], label_smoothing=trial.train.label_smoothing)
        norms = _gradient_norms(loss, layers)
        return [{"grad_norm": norm, **(layer.values or {})} for layer, norm in zip(layers, norms, strict=True)]

    def _is_matrix(self, h: Any) -> bool:
        return isinstance(h, Tensor) and h.dim() == 2 and len(h) == self.graph.num_nodes and h.is_floating_point()


def _without_dropout(model: nn.Module, untrained: bool) -> None:
    """Running statistics mean nothing before the first step, and cuDNN differentiates an RNN only in training."""
    for module in model.eval().modules():
        module.training = isinstance(module, nn.RNNBase) or (untrained and hasattr(module, "running_mean"))


def _gradient_norms(loss: Tensor, layers: list[_Layer]) -> list[float | None]:
    """Of each layer's weights or, unless all have weights, of its output."""
    weights = [[one for one in layer.weights if one.requires_grad] for layer in layers]
    groups = [
        own if all(weights) or layer.output is None else [layer.output]
        for layer, own in zip(layers, weights, strict=True)
    ]
    wanted = [one for group in groups for one in group]
    gradients = iter(torch.autograd.grad(loss, wanted, materialize_grads=True) if wanted else ())
    norms = [
        torch.stack([next(gradients).double().norm() for _ in group]).norm() if group else None for group in groups
    ]
    return [float(norm) if norm is not None and norm.isfinite() else None for norm in norms]
