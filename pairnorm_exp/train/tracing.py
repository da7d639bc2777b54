"""Finds the layers of any model by watching one forward pass."""

import copy
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from torch import Tensor, nn

from ..data import Graph
from ..nn.wiring import is_norm
from .layered import model_input

LINEAR, OTHER = 10**6, -1


class Step(NamedTuple):
    """A call of a module or, with None, of `graph.propagate`."""

    module: nn.Module | None
    kind: int  # if it reads the graph, how many such calls enclose it; else LINEAR or OTHER


Watcher = Callable[[Step, Any], None]


def trace(model: nn.Module, graph: Graph, entering: Watcher, leaving: Watcher) -> Tensor:
    """The logits. The watchers get each step outside the norms, with its first argument and with its output."""
    x, traced, enclosing = model_input(model, graph), copy.copy(graph), list[Step | None]()

    def enter(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        given = [*args, *kwargs.values(), None]
        if None in enclosing or is_norm(module):
            enclosing.append(None)
            return
        if module is None or hasattr(module, "propagate") or any(v is traced or v is graph.edge_index for v in given):
            kind = sum(step is not None and step.kind not in (LINEAR, OTHER) for step in enclosing)
        else:
            kind = LINEAR if any(one.dim() > 1 for one in module.parameters(recurse=False)) else OTHER
        enclosing.append(step := Step(module, kind))
        entering(step, given[0])

    def leave(module: Any, args: Any, output: Any) -> None:
        if step := enclosing.pop():
            leaving(step, output)

    def propagate(x: Tensor) -> Tensor:
        enter(None, (x,), {})
        leave(None, (x,), output := graph.propagate(x))
        return output

    vars(traced)["propagate"] = propagate
    with ExitStack() as hooks:
        for module in list(model.modules())[1:]:
            hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(leave))
        return model(x, traced)


def kind_of_layers(model: nn.Module, graph: Graph, depth: int) -> int:
    """The outermost steps that read the graph and are `depth` or more; failing that, the linear maps."""
    counts = Counter[int]()
    trace(model, graph, lambda step, _: counts.update([step.kind]), lambda *_: None)
    return max(sorted(counts.keys() - {OTHER}), key=lambda kind: min(counts[kind], depth), default=LINEAR)
