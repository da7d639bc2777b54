"""A saved model as torch modules that are called as torch_geometric's are."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..data import Graph
from ..data.dataset import undirected
from ..data.prepare import scale_and_fill
from ..errors import DataError
from ..nn.wiring import Arguments
from ..plan.trial import Trial
from ..store.model import PYTHON, model_folder, read_model
from ..train import procedure, trainer_for
from ..train.build import build_model, seeded
from ..train.ensemble import Mixture
from ..train.interface import State
from .scorer import importing_from


class Fitted(nn.Module):
    """A method that trains itself, such as LightGBM, with what it learned in `state`."""

    def __init__(self, method: Any, state: State) -> None:
        super().__init__()
        self.method, self.state = method, state

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        with seeded(0):
            return self.method.predict(self.state, graph)


class Members(nn.ModuleList):
    """An ensemble. Called as its members are, it mixes their calibrated probabilities by `weights`."""

    def __init__(self, members: Iterable[nn.Module] = (), mixture: Mixture | None = None) -> None:
        super().__init__(members)
        self.mixture, self.weights = mixture, mixture.weights if mixture else None

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        assert self.mixture, "a slice has no mixture"
        return self.mixture(torch.stack([member(*args, **kwargs).cpu() for member in self]))


def load_module(folder: Path) -> nn.Module:
    saved = read_model(folder := model_folder(folder))
    about, members = saved.description, []
    for trial, scaler, state in zip(about.members, saved.scalers, saved.states, strict=True):
        with seeded(trial.inputs.seed), importing_from(folder / PYTHON):
            module = build_model(trial, about.features, len(about.classes))
        if trainer_for(module) is procedure:
            module = Fitted(module, state)
        else:
            module.load_state_dict(state)
        prepare = partial(_from_tensors, trial, scaler, saved.nodes.labels, about.features, len(about.classes))
        module.register_forward_pre_hook(prepare, prepend=True, with_kwargs=True)
        members.append(module.eval())
    return members[0] if about.mixture is None else Members(members, Mixture.of(about.mixture))


def _from_tensors(
    trial: Trial, scaler: Tensor, labels: list[int], width: int, classes: int, _: nn.Module, args: Any, kwargs: Any
) -> Arguments:
    """`module(x, edge_index, edge_weight)` → the features and graph that the trial was given."""
    given = dict(zip(("x", "edge_index", "edge_weight"), args, strict=False)) | kwargs
    x, ends, weight = given.get("x"), given.get("edge_index"), given.get("edge_weight")
    if not (isinstance(x, Tensor) and isinstance(ends, Tensor)) or x.shape[1:] != (width,):
        raise DataError(f"Call the model as model(x, edge_index), with x of the shape (nodes, {width}).")
    source, target = ends.cpu().numpy()
    links = undirected(source, target, None if weight is None else weight.detach().cpu().numpy(), len(x))
    y = torch.tensor([*labels, *[-1] * (len(x) - len(labels))])[: len(x)]
    train = (y >= 0).nonzero().flatten()
    raw = Graph(x.float().cpu(), *links, y, train, train[:0], classes, trial.inputs.adjacency)
    graph = scale_and_fill(raw, ~x.cpu().isnan(), trial.inputs, scaler)[0].to(x.device)
    return (graph.x, graph), {}
