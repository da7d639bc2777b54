"""Checks a method that trains itself, before its `fit` is called and after."""

from typing import Any

from torch import Tensor

from ..data import Graph
from ..errors import ConfigError, described
from ..plan import targets
from ..plan.trial import Trial
from .capabilities import capabilities_of
from .interface import Fit, Procedure


def check_procedure(model: Procedure, trial: Trial) -> None:
    """Refuses a model that trains itself, if it could not be called or would ignore a setting."""
    name = f"model={trial.method.model.name}"
    settings = trial.method.train
    taken = capabilities_of(model).takes_options
    ignored = [option for option in settings.changed_options if option not in taken]
    if ignored:
        option = ignored[0]
        key = f"{option}._target_" if option in settings.plug_ins else option
        fix = "Leave that key out."
        if option in ("batch_nodes", "sample_nodes"):
            fix += " With experiment=auto, set it for single methods in for_large_graphs.overrides."
        raise ConfigError(f"{name} trains itself, without train.{key}. {fix}")
    try:
        targets.bind_arguments(model.fit, ("graph", "settings", "select_by"), ())
    except TypeError as error:
        raise ConfigError(f"{name} trains itself, so it needs a method fit(graph, settings, select_by).") from error


def check_fit(fit: Any, trial: Trial, graph: Graph) -> None:
    """Refuses what a procedure's `fit` has returned, unless it is a `Fit` with logits for every node and class."""
    source = f"The fit of model={trial.method.model.name}"
    if not isinstance(fit, Fit):
        raise ConfigError(f"{source} returned {described(fit)}. It has to return Fit(logits, best_epoch).")
    if not isinstance(fit.logits, Tensor) or fit.logits.shape != (graph.num_nodes, graph.num_classes):
        raise ConfigError(
            f"{source} gave {described(fit.logits)} as its logits. "
            f"They have to be a tensor of the shape {(graph.num_nodes, graph.num_classes)}, with a row for each node."
        )
