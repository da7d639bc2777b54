"""Diagnoses a user's own torch module on their own graph, with no config and no training."""

import copy
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..data import Graph
from ..data.dataset import undirected
from ..errors import ConfigError, DataError, PairNormError, described, one_line
from ..kernels.randomness import seeded
from ..nn.wiring import Arguments, required_by, takes
from ..plan.records import LAYER_MEASURES, LayerRecord
from ..train.diagnosis import gradient_norms, layer_records, measure_layers, set_mode_for_measuring
from ..train.tracing import kind_of_layers
from .turns import ONE_AT_A_TIME

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VALUES = ["grad_norm", *LAYER_MEASURES]
_OPTIONAL_INPUTS = ("edge_weight", "edge_attr", "edge_type", "batch")


def diagnose(model: nn.Module, data: Any) -> pd.DataFrame:
    """Returns a row for each layer of the model, with its gradient's norm and its measures of smoothness.

    A copy of the model is run without dropout, so the model, its gradients and torch's generator stay as they
    were. `plot_layers` draws the result.

    Args:
        model: a module that is called as `model(x, edge_index)` or as `model(data)`, and returns a row for each node.
        data: a torch_geometric `Data`. The gradient is that of the cross-entropy on the nodes of its `train_mask`, or
            else on all labelled nodes. It is left empty if `data.y` holds no classes that the output has columns for.
    """
    if not isinstance(model, nn.Module):
        raise ConfigError(f"diagnose(model, data) was given {described(model)} as its model. Give a torch module.")
    if not all(isinstance(getattr(data, name, None), Tensor) for name in ("x", "edge_index")):
        raise DataError(f"diagnose(model, data) was given {described(data)}. Give a Data that has x and edge_index.")
    try:
        with ONE_AT_A_TIME, seeded(0), torch.enable_grad():
            layers = _measure(_copy_of(model), data)
    except PairNormError:
        raise
    except Exception as error:  # a user's model may raise anything
        raise ConfigError(
            f"{type(model).__name__} could not be diagnosed ({one_line(error)}). "
            "It is copied, and then called as model(x, edge_index) or model(data)."
        ) from error
    table = pd.DataFrame([layer.values for layer in layers], columns=_VALUES, dtype=float)
    table["at_floor"] = [" ".join(layer.at_floor or []) for layer in layers]
    table.insert(0, "stage", "given")
    table.insert(1, "epoch", pd.array([None] * len(table), dtype="Int64"))
    table.insert(2, "layer", table.index + 1)
    return table


def plot_layers(layers: pd.DataFrame) -> "Figure":
    """Returns a matplotlib figure of what `diagnose` has returned, with a panel for each measure."""
    from ..report.diagnosis_figures import layers_figure

    if not isinstance(layers, pd.DataFrame) or not {"layer", "at_floor", *_VALUES} <= set(layers):
        raise DataError("plot_layers takes the DataFrame that diagnose(model, data) returns.")
    return layers_figure(layers)


class _DetachingCopies(TorchFunctionMode):
    """Lets `deepcopy` copy the results of a forward pass, which torch refuses while they are part of a graph."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **(kwargs or {}))


def _copy_of(model: nn.Module) -> nn.Module:
    """Returns a deep copy, also of a model that has kept its last embeddings."""
    with _DetachingCopies():
        return copy.deepcopy(model)


def _measure(model: nn.Module, data: Any) -> list[LayerRecord]:
    graph = _graph_of(data)

    def own_arguments(module: nn.Module, args: Any, kwargs: Any) -> Arguments:
        fresh = data.clone()  # a model may change what it is given, and it is called twice
        if len(required_by(type(module))) == 1 and not takes(module, "edge_index"):
            return (fresh,), {}
        inputs = {name: getattr(fresh, name, None) for name in _OPTIONAL_INPUTS if takes(module, name)}
        return (fresh.x, fresh.edge_index), {name: value for name, value in inputs.items() if value is not None}

    model.register_forward_pre_hook(own_arguments, with_kwargs=True, prepend=True)
    kind = kind_of_layers(model, graph, depth=None)
    set_mode_for_measuring(model, is_untrained=False)
    output, layers, measured = measure_layers(model, graph, kind, shared={})
    return layer_records("start", measured, gradient_norms(_loss(output, data), layers))


def _graph_of(data: Any) -> Graph:
    """Returns the undirected graph that the measures are taken on. The model itself reads the user's own edges."""
    device = data.x.device
    source, target = data.edge_index.cpu().numpy()
    weight = getattr(data, "edge_weight", None)
    weight = None if weight is None else weight.detach().cpu().numpy()
    edge_index, edge_weight = undirected(source, target, weight, len(data.x))
    no_nodes = torch.empty(0, dtype=torch.long)
    return Graph(
        features=data.x,
        edge_index=edge_index.to(device),
        edge_weight=edge_weight.to(device),
        y=no_nodes,
        train=no_nodes,
        val=no_nodes,
        num_classes=0,
    )


def _loss(output: Tensor, data: Any) -> Tensor:
    """Returns the cross-entropy on the train nodes, or a constant if the data has no labels that fit the output."""
    labels = getattr(data, "y", None)
    is_a_class_for_each_node = (
        isinstance(labels, Tensor) and not labels.is_floating_point() and labels.numel() == len(output)
    )
    if labels is None or not is_a_class_for_each_node or output.dim() != 2 or labels.max() >= output.shape[1]:
        return torch.zeros(())
    labels = labels.flatten().long()
    nodes = labels >= 0
    train_mask = getattr(data, "train_mask", None)
    if train_mask is not None and len(train_mask) == len(labels):
        nodes &= train_mask.view(len(labels), -1)[:, 0].bool()  # of several splits, the first
    return F.cross_entropy(output[nodes], labels[nodes])
