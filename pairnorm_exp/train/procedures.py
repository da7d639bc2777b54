"""Gives every model the interface of a `Procedure`: a network, a built-in procedure, or a user's own."""

from typing import Any

from torch import Tensor, nn

from ..data import Graph
from ..errors import ConfigError, described
from ..plan import targets
from ..plan.config import Training
from ..plan.task import Method
from ..plan.trial import Trial
from . import costs
from .build import trainer_of
from .forward import evaluate
from .interface import Cost, Extras, Fit, Procedure, Shape, State
from .loop import train_network
from .trainable import OnGraph

_NO_EXTRAS = Extras()


def procedure_for(model: nn.Module, extras: Extras = _NO_EXTRAS, depth: int | None = None) -> Procedure:
    """Returns the procedure that trains this model. The other arguments are for the training loop."""
    if isinstance(model, Procedure):
        return model
    if trains_itself(model):
        return _DeclaredProcedure(model)
    return NetworkProcedure(model, extras, depth)


def trains_itself(model: nn.Module) -> bool:
    """Says whether the model has a `fit` of its own, and so is not trained by the loop."""
    return trainer_of(model) == "procedure"


def can_predict(model: nn.Module) -> bool:
    """Says whether the model can score another graph than the one that it was fitted on."""
    return not trains_itself(model) or getattr(type(model), "predict", Procedure.predict) is not Procedure.predict


def check_procedure(model: nn.Module, trial: Trial) -> None:
    """Refuses a model that trains itself, if it could not be called or would ignore a setting."""
    name = f"model={trial.method.model.name}"
    settings = trial.method.train
    ignored = [option for option in settings.changed_options if option not in getattr(model, "takes_options", ())]
    if ignored:
        option = ignored[0]
        key = f"{option}._target_" if option in settings.plug_ins else option
        fix = "Leave that key out."
        if option in ("batch_nodes", "sample_nodes"):
            fix += " With experiment=auto, set it for single methods in for_large_graphs.overrides."
        raise ConfigError(f"{name} trains itself, without train.{key}. {fix}")
    try:
        targets.bind_arguments(getattr(model, "fit", None), ("graph", "settings", "select_by"), ())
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


class NetworkProcedure(Procedure):
    """Trains any `model(x, graph)` with the plain loop."""

    def __init__(self, network: nn.Module, extras: Extras = _NO_EXTRAS, depth: int | None = None) -> None:
        super().__init__()
        self.network = network
        self.extras = extras
        self.depth = depth

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        return train_network(OnGraph(self.network, graph, settings, self.depth), select_by, self.extras)

    def predict(self, state: State, graph: Graph) -> Tensor:
        self.network.load_state_dict(state)
        logits, _ = evaluate(self.network, graph, _NO_EXTRAS)
        return logits

    def cost(self, shape: Shape, method: Method) -> Cost:
        batch_nodes = method.train.batch_nodes
        if batch_nodes and batch_nodes < shape.nodes:
            return costs.of_network_in_batches(shape, method, self.network, batch_nodes)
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
