"""What training lowers: the loss on the train nodes, and any penalty."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..data import Graph
from ..errors import ConfigError, described, one_line
from ..plan import targets
from ..plan.component import Component
from ..plan.config import Training
from .forward import logits_of

_PENALTY_ARGUMENTS = ("model", "graph", "logits", "layers")


class Loss(nn.Module):
    """The loss that the settings ask for. It is called with the logits and the labels of some of the train nodes."""

    def __init__(self, graph: Graph, settings: Training) -> None:
        super().__init__()
        self.target = graph.target
        self.plug_in = settings.loss
        self.function: Callable[[Tensor, Tensor], Any]
        if settings.loss:
            self.function = targets.as_function(settings.loss)
        elif settings.class_weight or settings.label_smoothing:
            weight = _balanced_weights(graph.y[graph.train], graph.num_classes) if settings.class_weight else None
            self.function = partial(F.cross_entropy, weight=weight, label_smoothing=settings.label_smoothing)
        else:
            self.function = graph.target.loss
        self.to(graph.device)

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.plug_in is None:
            return self.function(logits, labels)
        loss = _checked_result(partial(self.function, self.target.for_loss(logits), labels), "train.loss", self.plug_in)
        if logits.requires_grad and not loss.requires_grad:
            raise ConfigError(
                f"train.loss._target_={self.plug_in.target} returned a number without a gradient. "
                "Compute it from the logits with torch's operations, and without .item() or .detach()."
            )
        return loss


def _balanced_weights(labels: Tensor, classes: int) -> Tensor:
    """Returns weights that give every class the same total, as scikit-learn's do. A class without nodes gets none."""
    counts = torch.bincount(labels, minlength=classes)
    return (len(labels) / (counts.count_nonzero() * counts)).where(counts > 0, 0)


class Objective:
    """Runs a model's forward pass for training, and returns the loss plus the penalty."""

    def __init__(
        self, model: nn.Module, graph: Graph, loss: Loss, penalty: Component | None, depth: int | None
    ) -> None:
        self.model = model
        self.loss = loss
        self.plug_in = penalty
        self.penalty = targets.as_function(penalty) if penalty else None
        if isinstance(self.penalty, nn.Module):
            self.penalty.to(graph.device)
        self.asked_for = targets.asked_for(self.penalty, _PENALTY_ARGUMENTS) if self.penalty else []
        self.with_layers: Callable[[Graph], tuple[Tensor, list[Tensor]]] | None = None
        if "layers" in self.asked_for:
            from .layer_outputs import logits_and_layer_outputs
            from .tracing import kind_of_layers

            self.with_layers = partial(logits_and_layer_outputs, model, kind=kind_of_layers(model, graph, depth))

    def parameters(self) -> list[nn.Parameter]:
        """Returns the weights that the loss or the penalty has of its own. They are trained too."""
        modules = [module for module in (self.loss, self.penalty) if isinstance(module, nn.Module)]
        return [parameter for module in modules for parameter in module.parameters()]

    def __call__(self, graph: Graph) -> Tensor:
        self.model.train()
        logits, layers = self.with_layers(graph) if self.with_layers else (logits_of(self.model, graph), [])
        loss = self.loss(logits[graph.train], graph.y[graph.train])
        if self.penalty is None or self.plug_in is None:
            return loss
        at_hand = {"model": self.model, "graph": graph, "logits": logits, "layers": layers}
        compute = partial(self.penalty, **{name: at_hand[name] for name in self.asked_for})
        penalty = _checked_result(compute, "train.penalty", self.plug_in)
        if loss.requires_grad and not penalty.requires_grad and penalty != 0:
            raise _penalty_without_gradient(self.plug_in, layers)
        return loss + penalty


def _penalty_without_gradient(plug_in: Component, layers: list[Tensor]) -> ConfigError:
    """Returns the refusal of a penalty that training cannot lower, with the likely fix."""
    if layers and not any(layer.requires_grad for layer in layers):
        fix = "This model's layers have no weights. Penalize the logits instead, or choose another model."
    else:
        fix = "Compute it with torch's operations, and without .item() or .detach()."
    setting = f"train.penalty._target_={plug_in.target}"
    return ConfigError(f"{setting} returned a number without a gradient, which would change nothing. {fix}")


def _checked_result(compute: Callable[[], Any], key: str, plug_in: Component) -> Tensor:
    """Returns the number that a user's loss or penalty computes. Any error names the plug-in."""
    try:
        value = compute()
    except Exception as error:  # a user's function may raise anything
        raise ConfigError(f"{key}._target_={plug_in.target} failed ({one_line(error)}).") from error
    if isinstance(value, int | float) and value == 0:  # as the sum over an empty list of layers is
        return torch.zeros(())
    if not isinstance(value, Tensor) or value.numel() != 1:
        raise ConfigError(
            f"{key}._target_={plug_in.target} returned {described(value)}. "
            "It has to return a tensor with one number, such as the result of .mean()."
        )
    return value.reshape(())


def check_objective(settings: Training) -> None:
    """Refuses a loss or a penalty that could not be called."""
    if settings.loss:
        targets.check_function("train.loss", settings.loss, given=("logits", "labels"))
    if settings.penalty:
        targets.check_function("train.penalty", settings.penalty, offered=_PENALTY_ARGUMENTS)
