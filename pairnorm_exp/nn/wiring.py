"""Gives modules the graph in the form that their `forward` asks for."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from torch import Tensor, nn

from ..data import Graph

Arguments = tuple[tuple[Any, ...], dict[str, Any]]  # positional, and by keyword
PARTS = ("graph", "edge_index", "edge_weight")  # the names by which a `forward` can ask for the graph


@cache
def _parameter_names(forward: Callable[..., Any]) -> tuple[str, ...]:
    """Returns the names of a method's parameters, without `self`."""
    return tuple(inspect.signature(forward).parameters)[1:]


@cache
def _required_names(forward: Callable[..., Any]) -> list[str]:
    """Returns the names of a method's parameters that have no default, without `self`."""
    parameters = list(inspect.signature(forward).parameters.values())[1:]
    named_kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    named = [parameter for parameter in parameters if parameter.kind in named_kinds]
    return [parameter.name for parameter in named if parameter.default is parameter.empty]


def required_by(owner: Any) -> list[str]:
    """Returns the names of the arguments that a class's `forward` cannot do without."""
    return _required_names(getattr(owner, "forward", nn.Module.forward))


def takes(module: nn.Module, name: str) -> bool:
    """Says whether the module's `forward` has a parameter of this name."""
    return name in _parameter_names(type(module).forward)


def parts_for(module: nn.Module, graph: Graph) -> dict[str, Any]:
    """Returns the parts of the graph that the module's `forward` asks for, by their names.

    Edge weights that are all 1 are left out unless they are required, because some layers refuse any.
    """
    parts = {"graph": graph, "edge_index": graph.edge_index}
    if graph.weighted or "edge_weight" in required_by(type(module)):
        parts["edge_weight"] = graph.edge_weight
    return {name: part for name, part in parts.items() if takes(module, name)}


def is_norm(module: nn.Module) -> bool:
    """Says whether `Wiring.wire_norm` has marked this module as one of a model's norms."""
    return hasattr(module, "_wiring")


class Wiring:
    """Hands a model's norms the graph that the model was last called with, or built for. Callers write `norm(x)`."""

    def __init__(self, graph: Graph | None) -> None:
        self.graph = graph
        self.norms_need_graph = False

    def wire_norm(self, norm: Any) -> Any:
        """Marks a module as a norm and returns it. If its `forward` asks for the graph, a hook will supply that."""
        if isinstance(norm, nn.Module):
            vars(norm)["_wiring"] = None
            if takes(norm, "graph") or takes(norm, "edge_index"):
                self.norms_need_graph = True
                norm.register_forward_pre_hook(self._supply_graph, with_kwargs=True)
        return norm

    def wire_model(self, model: nn.Module, geometric: bool) -> nn.Module:
        """Returns the model, with the hooks that let callers write `model(x, graph)`.

        Args:
            geometric: Whether the model is known to follow torch_geometric's conventions.
        """
        if self.norms_need_graph:
            model.register_forward_pre_hook(self._remember_graph)
        if geometric or _takes_edge_index_second(model):
            model.register_forward_pre_hook(_pass_graph_by_name, with_kwargs=True)
        return model

    def _remember_graph(self, model: nn.Module, args: tuple[Any, ...]) -> None:
        self.graph = args[1]

    def _supply_graph(self, norm: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        """Adds to a call of a norm the parts of the graph that its caller did not give."""
        assert self.graph is not None
        given = _parameter_names(type(norm).forward)[: len(args)]
        missing = {name: part for name, part in parts_for(norm, self.graph).items() if name not in given}
        return args, missing | kwargs


def _takes_edge_index_second(model: nn.Module) -> bool:
    names = _parameter_names(type(model).forward)
    return len(names) > 1 and names[1] == "edge_index"


def _pass_graph_by_name(model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """Turns a call `model(x, graph)` into one such as `model(x, edge_index=...)`."""
    x, graph = args[:2]
    return (x,), parts_for(model, graph)


class NormSlot(nn.Module):
    """Marks where a stock model puts its norm. Given a real one, the model would copy or share that instance."""

    def forward(self, x: Tensor) -> Tensor:
        return x


def fill_slots(model: nn.Module, norm: Callable[[], nn.Module]) -> None:
    """Replaces each `NormSlot` in the model by a new norm."""
    for path, module in list(model.named_modules(remove_duplicate=False)):
        if isinstance(module, NormSlot):
            parent, _, name = path.rpartition(".")
            setattr(model.get_submodule(parent), name, norm())
