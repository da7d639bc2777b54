"""Calls any model on a graph, and finds its layers by watching one forward pass."""

import copy
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..data import Graph
from ..nn.wiring import is_norm
from .forward import as_logits, model_input

# These are the kinds of step that do not read the graph. LINEAR sorts after all that do, so it is the last resort.
LINEAR = 10**6
OTHER = -1


class Step(NamedTuple):
    """A call of a module, or of `graph.propagate`."""

    module: nn.Module | None  # None for `graph.propagate`
    kind: int  # for a call that reads the graph, the number of such calls that enclose it; else LINEAR or OTHER

    @property
    def reads_graph(self) -> bool:
        return self.kind not in (LINEAR, OTHER)


Watcher = Callable[[Step, Any], None]


def _is_edge_index(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype == torch.long and value.dim() == 2 and len(value) == 2


def trace(model: nn.Module, graph: Graph, entering: Watcher, leaving: Watcher) -> Tensor:
    """Calls the model, and returns its logits.

    For each step outside the norms, `entering` gets the step's first argument, and `leaving` its output.
    """
    x = model_input(model, graph)
    watched_graph = copy.copy(graph)
    open_steps: list[Step | None] = []  # None stands for a norm, and for any call inside one

    def kind_of(module: nn.Module | None, arguments: list[Any]) -> int:
        is_given_graph = any(value is watched_graph or _is_edge_index(value) for value in arguments)
        if module is None or hasattr(module, "propagate") or is_given_graph:
            return sum(step is not None and step.reads_graph for step in open_steps)
        has_matrix = any(parameter.dim() > 1 for parameter in module.parameters(recurse=False))
        return LINEAR if has_matrix else OTHER

    def enter(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if None in open_steps or is_norm(module):
            open_steps.append(None)
            return
        arguments = [*args, *kwargs.values()]
        step = Step(module, kind_of(module, arguments))
        open_steps.append(step)
        entering(step, arguments[0] if arguments else None)

    def leave(module: Any, args: Any, output: Any) -> None:
        step = open_steps.pop()
        if step is not None:
            leaving(step, output)

    def propagate(x: Tensor) -> Tensor:
        enter(None, (x,), {})
        output = graph.propagate(x)
        leave(None, (x,), output)
        return output

    vars(watched_graph)["propagate"] = propagate
    with ExitStack() as hooks:
        for module in model.modules():
            if module is not model:
                hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(leave))
        return as_logits(model(x, watched_graph), graph)


@torch.no_grad()
def kind_of_layers(model: nn.Module, graph: Graph, depth: int | None) -> int:
    """Returns the kind of step that counts as a layer of this model, which it leaves in evaluation mode.

    If steps that read the graph are nested, the outermost level with at least `depth` of them is used. If no level has
    that many, the kind that comes nearest is, and that may be the linear maps. Without a depth, the outermost
    level with several steps is used, and the linear maps only if no step reads the graph.
    """
    counts: Counter[int] = Counter()
    trace(model.eval(), graph, entering=lambda step, _: counts.update([step.kind]), leaving=lambda *_: None)
    kinds = sorted(counts.keys() - {OTHER})
    if depth is None:
        kinds = [kind for kind in kinds if kind != LINEAR]
    steps_wanted = 2 if depth is None else max(depth, 1)  # a single step may only wrap the real layers
    return max(kinds, key=lambda kind: min(counts[kind], steps_wanted), default=LINEAR)
