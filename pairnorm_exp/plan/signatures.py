"""Which settings a model or a norm uses. A built-in one says so in its YAML, and a plug-in's signature tells."""

import inspect
import re

from . import targets
from .component import Component

# These norms of torch_geometric's take no width. Each is listed under the short form of its name.
_NORMS_WITHOUT_WIDTH = {"pair": "PairNorm", "meansubtraction": "MeanSubtractionNorm", "graphsize": "GraphSizeNorm"}


def uses(component: Component, setting: str) -> bool:
    """Says whether the component is to be given this setting, such as a model its `norm` or a norm its `scale`."""
    if setting in component.ignores:
        return False
    if component.built_in:
        return True
    parameters = targets.parameters(component)
    if is_geometric(component):  # the user may have set its own `norm`, or that may be a mere switch
        is_open = setting in parameters and setting not in component.options
        return is_open and not isinstance(parameters[setting].default, bool)
    # A model's **kwargs pass the norm on to its base class. A norm's are mostly those of nn.Module, which takes none.
    has_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return setting in parameters or (setting == "norm" and has_kwargs)


def is_geometric(model: Component) -> bool:
    """Says whether the model is built as torch_geometric's models are, and not as one of its convolutions."""
    if model.built_in:
        return False
    names = list(targets.parameters(model))
    return {"in_channels", "hidden_channels", "out_channels"} <= set(names) and names[1] != "out_channels"


def with_own_norm_built(model: Component) -> Component:
    """Returns the model with a `_target_` in place of the name of a norm that takes no width.

    torch_geometric passes the hidden width to whatever norm a name stands for, and PairNorm would take it as its scale.
    """
    options = model.options
    if not isinstance(options.get("norm"), str) or not is_geometric(model):
        return model
    short_name = re.sub(r"[-_ ]", "", options["norm"].lower()).removesuffix("norm")
    if short_name not in _NORMS_WITHOUT_WIDTH:
        return model
    arguments = options.pop("norm_kwargs", None) or {}
    options["norm"] = {"_target_": f"torch_geometric.nn.{_NORMS_WITHOUT_WIDTH[short_name]}", **arguments}
    return model.with_options(options)


def uses_features(model: Component) -> bool:
    """Says whether the model reads the features' values. One that ignores the filling reads their ranks, or nothing."""
    return "features" not in model.ignores and "impute" not in model.ignores


def may_read_graph(norm: Component) -> bool:
    """Says whether a plug-in norm may ask for the graph."""
    if norm.built_in:
        return False
    forward = getattr(targets.locate(norm.target), "forward", None)
    if forward is None:  # a function may return any module
        return True
    parameters = inspect.signature(forward).parameters
    return "graph" in parameters or "edge_index" in parameters
