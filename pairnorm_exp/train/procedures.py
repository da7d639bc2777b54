"""Gives every model the interface of a `Procedure`: a network, a built-in procedure, or a user's own."""

from typing import Any

from torch import Tensor, nn

from ..data import Graph
from ..plan.config import Training
from ..plan.task import Method
from . import costs
from .build import trainer_of
from .interface import Cost, Extras, Fit, Procedure, Shape, State
from .loop import evaluate, train_network

_NO_EXTRAS = Extras()


def procedure_for(model: nn.Module, extras: Extras = _NO_EXTRAS) -> Procedure:
    """Returns the procedure that trains this model."""
    if isinstance(model, Procedure):
        return model
    if trains_itself(model):
        return _DeclaredProcedure(model)
    return NetworkProcedure(model, extras)


def trains_itself(model: nn.Module) -> bool:
    """Says whether the model has a `fit` of its own, and so is not trained by the loop."""
    return trainer_of(model) == "procedure"


class NetworkProcedure(Procedure):
    """Trains any `model(x, graph)` with the plain loop."""

    def __init__(self, network: nn.Module, extras: Extras = _NO_EXTRAS) -> None:
        super().__init__()
        self.network = network
        self.extras = extras

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        return train_network(self.network, graph, settings, select_by, self.extras)

    def predict(self, state: State, graph: Graph) -> Tensor:
        self.network.load_state_dict(state)
        logits, _ = evaluate(self.network, graph, _NO_EXTRAS)
        return logits

    def cost(self, shape: Shape, method: Method) -> Cost:
        return costs.of_network(shape, method, self.network)


class _DeclaredProcedure(Procedure):
    """Wraps a user's class that declares `trainer = "procedure"` without inheriting from `Procedure`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        return self.model.fit(graph, settings, select_by)

    def predict(self, state: State, graph: Graph) -> Tensor:
        return self.model.predict(state, graph)

    def cost(self, shape: Shape, method: Method) -> Cost:
        if hasattr(self.model, "cost"):
            return self.model.cost(shape, method)
        return costs.of_network(shape, method, self.model)
