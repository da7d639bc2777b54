"""Gives a saved model as torch modules, which are called as torch_geometric's are."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...data import Graph
from ...data.dataset import undirected
from ...data.geometric import without_offsets
from ...data.graph import number_in
from ...data.impute import adds_columns
from ...errors import DataError
from ...kernels.randomness import seeded
from ...nn.wiring import Arguments
from ...plan.trust import FolderCode
from ...train.build import build_model
from ...train.capabilities import capabilities_of
from ...train.ensemble import FittedEnsemble
from ...train.fitted import FittedMethod
from ...train.interface import State
from ...train.mixture import Mixture
from ..new_graph import check_reads_plain_edges
from ..scorer import graph_to_score
from .memory_files import read_memory
from .model import SavedModel


class FittedProcedure(nn.Module):
    """A method that trains itself, such as LightGBM, with what it has learned in `state`."""

    def __init__(self, method: Any, state: State) -> None:
        super().__init__()
        self.method = method
        self.state = state

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        """Returns the logits on the graph's device, wherever the method has to compute them."""
        device = torch.device("cpu") if capabilities_of(self.method).cpu_only else graph.device
        state = {name: value.to(device) if isinstance(value, Tensor) else value for name, value in self.state.items()}
        with seeded(0):
            return self.method.predict(state, graph.to(device)).to(graph.device)


class Members(nn.ModuleList):
    """An ensemble. It is called as its members are, and mixes their calibrated probabilities by `weights`."""

    def __init__(self, members: Iterable[nn.Module] = (), mixture: Mixture | None = None) -> None:
        super().__init__(members)
        self.mixture = mixture
        self.weights = mixture.weights if mixture else None

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        assert self.mixture, "a slice has no mixture"
        logits = torch.stack([member(*args, **kwargs) for member in self])
        return self.mixture.mix(logits.cpu()).to(logits.device)


def as_module(model: SavedModel, code: FolderCode) -> nn.Module:
    """Returns the saved model as a module, in evaluation mode."""
    check_reads_plain_edges(model)
    nodes = read_memory(code.folder, model).nodes
    if nodes is None and model.reads_labels:
        raise DataError("This model reads its train nodes' labels. Put the run's folder remembered/ beside model/.")
    labels = nodes.train_labels if nodes else torch.full((1,), model.target.no_label)
    with code.running():
        members = [_member_as_module(member, model, labels, code) for member, _ in model.fitted.weighted_members()]
    module = Members(members, model.fitted.mixture) if isinstance(model.fitted, FittedEnsemble) else members[0]
    if math.isfinite(model.floor):
        module.register_forward_hook(lambda _, __, numbers: numbers.clamp(min=model.floor))
    return module


def _member_as_module(fitted: FittedMethod, model: SavedModel, labels: Tensor, code: FolderCode) -> nn.Module:
    assert fitted.state is not None
    features = 2 * model.features if adds_columns(fitted.trial.method.impute) else model.features
    with seeded(fitted.trial.repeat.seed):
        module = build_model(fitted.trial, features, model.outputs)
    if capabilities_of(module).trains_itself:
        module = FittedProcedure(module, fitted.state)
    else:
        module.load_state_dict(fitted.state)
        number = number_in(fitted.scaler)
        if number:  # a network gives a regression's numbers in units of their spread
            module.register_forward_hook(lambda _, __, outputs: number.logits(outputs))
    prepare = partial(_prepare_arguments, fitted, model, labels, code)
    module.register_forward_pre_hook(prepare, prepend=True, with_kwargs=True)
    return module.eval()


def _prepare_arguments(
    fitted: FittedMethod, model: SavedModel, labels: Tensor, code: FolderCode, _: nn.Module, args: Any, kwargs: Any
) -> Arguments:
    """Turns the call `module(x, edge_index, edge_weight)` into one with the features and graph that training had."""
    given = dict(zip(("x", "edge_index", "edge_weight"), args, strict=False)) | kwargs
    x = given.get("x")
    ends = given.get("edge_index")
    if not (isinstance(x, Tensor) and isinstance(ends, Tensor)) or x.shape[1:] != (model.features,):
        raise DataError(f"Call the model as model(x, edge_index), with x of the shape (nodes, {model.features}).")
    source, target = ends.cpu().numpy()
    weight = None if given.get("edge_weight") is None else given["edge_weight"].detach().cpu().numpy()
    edge_index, edge_weight = undirected(source, target, weight, len(x))
    # The old nodes have their old numbers, and keep the labels that they were trained with.
    old_labels = labels[: len(x)]
    y = F.pad(old_labels, (0, len(x) - len(old_labels)), value=model.target.no_label)
    features = without_offsets(x, model.feature_offsets).float().cpu()
    raw = graph_to_score(features, edge_index, edge_weight, y=y, classes=model.outputs)
    with code.running():  # the filling may be a plug-in
        graph = fitted.prepared(raw).to(x.device)
    return (graph.x, graph), {}
