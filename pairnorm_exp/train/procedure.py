"""Methods that train themselves, through `model.fit(graph, settings, select_by) -> Fit`.

One whose fit has a state also has `model.predict(state, graph) -> logits`.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..data import Graph
from ..plan.trial import Trial
from . import layered
from .interface import Cost, Outcomes, Resources, Shape, State


def train(graph: Graph, trials: Sequence[Trial], resources: Resources) -> Outcomes:
    return layered.one_by_one(graph, trials, lambda model, trial: model.fit(graph, trial.train, trial.select_by))


def predict(model: Any, state: State, graph: Graph) -> Tensor:
    return model.predict(state, graph)


def cost(shape: Shape, trial: Trial, sample: Any) -> Cost:
    return sample.cost(shape, trial) if hasattr(sample, "cost") else layered.cost(shape, trial, sample)
