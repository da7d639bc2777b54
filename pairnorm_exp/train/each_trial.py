"""Fits trials that share no work, one after the other. The plain path and two of the fast ones do that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from ..data import Graph
from ..errors import ConfigError, described
from ..kernels import clock, progress
from ..kernels.randomness import seeded
from ..plan.trial import Trial
from .build import build_model
from .fitted import FittedMethod, Outcomes
from .interface import Extras, Fit

Train = Callable[[nn.Module, Graph, Trial, Extras], Fit]  # trains a trial's newly built model


def fit_each(graph: Graph, trials: Sequence[Trial], extras: Extras, train: Train) -> Outcomes:
    """Builds each trial's model with the trial's seed, and has `train` train it."""
    for trial in trials:
        try:
            yield trial, _fit_trial(graph, trial, extras, train)
        except Exception as error:  # one trial's failure must not cost the others
            yield trial, error


def _fit_trial(graph: Graph, trial: Trial, extras: Extras, train: Train) -> FittedMethod:
    began = clock.now()
    with seeded(trial.repeat.seed), progress.training(trial.key):
        model = build_model(trial, graph.num_features, graph.num_classes, graph).to(graph.device)
        fit = train(model, graph, trial, extras)
    _check_fit(fit, trial, graph)
    fit = replace(fit, parameters=fit.parameters or _trained_parameters(model) or None)
    return FittedMethod.of(trial, graph, fit, seconds=clock.now() - began)


def _trained_parameters(model: nn.Module) -> int:
    return sum(weight.numel() for weight in model.parameters() if weight.requires_grad and not is_lazy(weight))


def _check_fit(fit: Any, trial: Trial, graph: Graph) -> None:
    """Refuses what a procedure's `fit` has returned, unless it is a `Fit` with logits for every node and class."""
    source = f"The fit of model={trial.method.model.name}"
    if not isinstance(fit, Fit):
        raise ConfigError(f"{source} returned {described(fit)}. It has to return Fit(logits, best_epoch).")
    if not isinstance(fit.logits, Tensor) or fit.logits.shape != (graph.num_nodes, graph.num_classes):
        raise ConfigError(
            f"{source} gave {described(fit.logits)} as its logits. "
            f"They have to be a tensor of the shape {(graph.num_nodes, graph.num_classes)}, with a row for each node."
        )
