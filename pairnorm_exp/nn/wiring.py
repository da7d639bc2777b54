"""Gives modules the graph in the form that their `forward` asks for."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from torch import nn

from ..data import Graph

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
PARTS = ("graph", "edge_index", "edge_weight")


@cache
def _parameters(forward: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(forward).parameters)[1:]


@cache
def _required(forward: Callable[..., Any]) -> list[str]:
    found = list(inspect.signature(forward).parameters.values())[1:]
    named = [one for one in found if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    return [one.name for one in named if one.default is one.empty]


def required_by(owner: Any) -> list[str]:
    """The arguments that a class's `forward` cannot do without."""
    return _required(getattr(owner, "forward", nn.Module.forward))


def takes(module: nn.Module, name: str) -> bool:
    return name in _parameters(type(module).forward)


def parts_for(module: nn.Module, graph: Graph) -> dict[str, Any]:
    """Weights that are all 1 are left out where they may be: some layers refuse any."""
    parts = {"graph": graph, "edge_index": graph.edge_index}
    if graph.weighted or "edge_weight" in required_by(type(module)):
        parts["edge_weight"] = graph.edge_weight
    return {name: one for name, one in parts.items() if takes(module, name)}


def is_norm(module: nn.Module) -> bool:
    return hasattr(module, "_wiring")


class Wiring:
    """Hands a model's norms the graph that the model was last called with, or built for. Callers write `norm(x)`."""

    def __init__(self, graph: Graph | None) -> None:
        self.graph, self.needed = graph, False

    def norm(self, norm: Any) -> Any:
        if isinstance(norm, nn.Module):
            vars(norm)["_wiring"] = None
            if takes(norm, "graph") or takes(norm, "edge_index"):
                self.needed = True
                norm.register_forward_pre_hook(self._complete, with_kwargs=True)
        return norm

    def model(self, model: nn.Module, geometric: bool) -> nn.Module:
        """Callers write `model(x, graph)`. geometric: whether it follows torch_geometric's conventions."""
        if self.needed:
            model.register_forward_pre_hook(self._note)
        if geometric or _parameters(type(model).forward)[1:2] == ("edge_index",):
            model.register_forward_pre_hook(_by_name, with_kwargs=True)
        return model

    def _note(self, model: nn.Module, args: tuple[Any, ...]) -> None:
        self.graph = args[1]

    def _complete(self, norm: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        assert self.graph is not None
        given = _parameters(type(norm).forward)[: len(args)]
        return args, {name: one for name, one in parts_for(norm, self.graph).items() if name not in given} | kwargs


def _by_name(model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    return args[:1], parts_for(model, args[1])
