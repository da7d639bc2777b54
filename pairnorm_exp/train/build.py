"""Builds a trial's model, and checks beforehand that it can be built."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn

from ..data import Graph
from ..data.missing import privileged_arguments
from ..errors import ConfigError
from ..kernels.randomness import lend_global_generator, seeded
from ..nn.sgc import SGC, HeadDropout
from ..nn.wiring import PARTS, NormSlot, Wiring, fill_slots, required_by
from ..plan import targets
from ..plan.component import Component
from ..plan.costs import Shape
from ..plan.signatures import is_geometric, uses
from ..plan.task import Method
from ..plan.trial import Trial
from .capabilities import capabilities_of
from .interface import Procedure

_KEEP_STATISTICS = "track_running_stats"


class _Call(NamedTuple):
    """A component, and the arguments that it gets beside its own options."""

    component: Component
    args: list[int]
    kwargs: dict[str, Any]

    def make(self) -> Any:
        return targets.call(self.component, *self.args, **self.kwargs)

    def check(self, group: str) -> None:
        targets.check_call(group, self.component, *self.args, **self.kwargs)


def build_model(trial: Trial, features: int, classes: int, graph: Graph | None = None) -> nn.Module:
    """Returns the trial's model with fresh weights. The caller seeds the generator.

    Args:
        graph: for the norms of a method that trains itself, since such a model is never called with a graph.
    """
    method = trial.method
    wiring = Wiring(graph)
    geometric = is_geometric(method.model)
    with lend_global_generator():
        model = _model_call(method, features, classes, wiring).make()
        if geometric:
            fill_slots(model, lambda: build_norm(method, method.model.options["hidden_channels"], wiring))
    if isinstance(model, SGC) and capabilities_of(model).propagates_once:
        model.head_dropout = HeadDropout(trial.repeat.seed)
    return wiring.wire_model(model, geometric)


def build_norm(method: Method, width: int, wiring: Wiring) -> nn.Module:
    """Returns the method's norm for one layer."""
    return wiring.wire_norm(_norm_call(method, width).make())


def build_sample(trial: Trial, shape: Shape) -> nn.Module:
    """Returns the trial's model with tensors that hold no data, to be asked what it needs."""
    try:
        with seeded(0), torch.device("meta"):
            return build_model(trial, shape.features, shape.classes)
    except ConfigError:
        raise
    except Exception as error:
        if _blames_the_options(trial.method, error):
            raise ConfigError(f"model={trial.method.model.name} cannot be built with these options: {error}") from error
        return nn.Module()  # a plug-in's exception belongs to its trials, which will report it


def _blames_the_options(method: Method, error: Exception) -> bool:
    """Says whether no code of the user's can have raised this error while the model was built."""
    names = [method.model.target, *targets.named_in(method.model.options)]
    is_stock = all(name.startswith(("pairnorm_exp.", "torch_geometric.")) for name in names)
    return is_stock and method.norm.built_in and (method.model.built_in or isinstance(error, TypeError | ValueError))


def check_arguments(trial: Trial) -> None:
    """Refuses options that the configured classes and functions do not take."""
    method = trial.method
    _norm_call(method, width=1).check("norm")
    model_call = _model_call(method, features=1, classes=1, wiring=Wiring(None))
    _check_classes(method)
    model_call.check("model")
    if method.train.plug_ins:
        from .descent import check_descent
        from .objective import check_objective

        with seeded(0):  # these build the user's classes, which may draw random numbers
            check_objective(method.train)
            check_descent(method.train)
    targets.check_call("impute", method.impute, None, None)
    pattern = trial.task.missing_pattern
    privileged = privileged_arguments(pattern, labels=None, test=None)
    targets.check_call("missing_pattern", pattern, None, None, None, **privileged)


def _norm_call(method: Method, width: int) -> _Call:
    """The width goes first, unless the norm has no place for it, as PairNorm has none."""
    first = next(iter(targets.parameters(method.norm).values()), None)
    wants_width = (
        first is not None
        and first.kind in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD)
        and first.name not in ("scale", *method.norm.options)
    )
    args = [width] if wants_width else []
    kwargs: dict[str, Any] = {} if method.scale is None else {"scale": method.scale}
    may_keep_statistics = _KEEP_STATISTICS in targets.parameters(method.norm).keys() - method.norm.options.keys()
    if method.train.batch_nodes and may_keep_statistics:  # a subgraph's statistics are not the whole graph's
        kwargs[_KEEP_STATISTICS] = True
    target = targets.QUICKER_NORMS.get(method.norm.target, method.norm.target)
    return _Call(replace(method.norm, target=target), args, kwargs)


def _model_call(method: Method, features: int, classes: int, wiring: Wiring) -> _Call:
    model = method.model
    if is_geometric(model):
        return _geometric_call(method, features, classes)
    kwargs: dict[str, Any] = {"depth": method.depth}
    if uses(model, "norm"):
        kwargs["norm"] = partial(build_norm, method, wiring=wiring)
    options = model.options
    if model.built_in and "conv" in options:
        kwargs["conv"] = targets.deferred(options.pop("conv"))
    return _Call(model.with_options(options), [features, classes], kwargs)


def _geometric_call(method: Method, features: int, classes: int) -> _Call:
    model = method.model
    depth_name = "num_layers" if "num_layers" in targets.parameters(model) else "depth"
    kwargs: dict[str, Any] = {"in_channels": features, "out_channels": classes, depth_name: method.depth}
    for name in kwargs:
        if name in model.options:
            raise ConfigError(f"model.{name} follows from the data and from depth. Leave it out.")
    if uses(model, "norm"):
        kwargs["norm"] = NormSlot()
    return _Call(model, [], kwargs)


def _check_classes(method: Method) -> None:
    """Refuses a model or a norm that could not be called."""
    model = method.model
    model_class: Any = targets.locate(model.target)
    has_no_forward = getattr(model_class, "forward", None) is nn.Module.forward
    if has_no_forward and hasattr(model_class, "fit") and not issubclass(model_class, Procedure):
        raise ConfigError(
            f"{model.name} has no forward. If it trains itself, subclass pairnorm_exp.train.interface.Procedure."
        )
    is_convolution = any(base.__name__ == "MessagePassing" for base in getattr(model_class, "__mro__", ()))
    if is_convolution and not is_geometric(model) and "depth" not in targets.parameters(model):
        raise ConfigError(f"{model.name} is one convolution. Write model.conv._target_={model.target}.")
    if required_by(model_class) == ["data"]:
        raise ConfigError(f"{model.name}.forward takes `data`. It has to take (x, graph) or (x, edge_index).")
    if model.built_in:
        for name in required_by(targets.locate(method.norm.target))[1:]:
            if name not in PARTS:
                raise ConfigError(
                    f"{method.norm.name}.forward needs `{name}`. After x, a norm may take {', '.join(PARTS)}."
                )
