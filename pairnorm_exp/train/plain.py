"""The plain path. The loop trains a trial's model, unless that is a `Procedure`."""

from collections.abc import Sequence

from torch import nn

from ..data import Graph
from ..plan.trial import Trial
from .each_trial import fit_each
from .fitted import Outcomes
from .interface import Extras, Fit, Procedure
from .loop import train_network
from .machine import load_optimizers
from .trainable import OnGraph


def fit_plainly(graph: Graph, trials: Sequence[Trial], extras: Extras) -> Outcomes:
    """Fits each trial on the graph that `prepare` has made for their inputs."""
    load_optimizers()
    return fit_each(graph, trials, extras, _train)


def _train(model: nn.Module, graph: Graph, trial: Trial, extras: Extras) -> Fit:
    settings, select_by = trial.method.train, trial.task.select_by
    if isinstance(model, Procedure):
        return model.fit(graph, settings, select_by)
    if settings.epochs == 0:
        from .diagnosis import untrained_fit

        return untrained_fit(model, graph)
    return train_network(OnGraph(model, graph, settings, trial.method.depth), select_by, extras)
