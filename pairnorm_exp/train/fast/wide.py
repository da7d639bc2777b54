"""Trains wide GCNs, the tuned GCN and GraphSAGE, and a GCN with any norm, on a CPU. The loop is the plain one."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from ...data import Graph
from ...kernels.simd import TILE
from ...nn.models import GCN, Stack
from ...nn.tuned import TunedGCN, TunedSAGE
from ...plan.costs import FLOAT_BYTES, Shape
from ...plan.task import Method
from ...plan.trial import Trial
from ..each_trial import fit_each
from ..fitted import Outcomes
from ..forward import evaluate
from ..interface import Extras, Fit
from ..loop import train_network
from ..machine import load_optimizers
from ..memory import of_training
from ..trainable import OnGraph
from .path import FastPath
from .wide_network import WideNetwork

_ENTRY_BYTES = 170  # for each entry of Â: its parts for training and for evaluation, and GraphSAGE's own matrix


class WidePath(FastPath):
    """Takes stacks of the built-in convolutions whose width is a multiple of `TILE`."""

    known_settings = frozenset({"epochs", "lr", "weight_decay", "patience"})

    def computes(self, sample: nn.Module, device: torch.device) -> bool:
        if device.type != "cpu" or type(sample) not in (GCN, TunedGCN, TunedSAGE):
            return False
        stack = cast(Stack, sample)
        if stack.needs_tensors or stack.residual or stack.initial_residual or stack.drop_edge or stack.jump is not None:
            return False
        if not all(isinstance(value, Tensor) for value in stack.state_dict().values()):  # the loop keeps no other
            return False
        return len(stack.layers) > 0 and stack.hidden % TILE == 0

    def memory(self, shape: Shape, method: Method, sample: nn.Module) -> float:
        padded_features = FLOAT_BYTES * shape.nodes * TILE
        return of_training(shape, method, sample) + padded_features + _ENTRY_BYTES * shape.entries

    def fit(self, graph: Graph, trials: Sequence[Trial], extras: Extras, memory: float) -> Outcomes:
        load_optimizers()
        return fit_each(graph, trials, extras, _train)


PATH = WidePath()


def _train(model: nn.Module, graph: Graph, trial: Trial, extras: Extras) -> Fit:
    network = WideNetwork(cast(Stack, model), graph)
    wanted = Extras(state=True, history=extras.history)
    fit = train_network(OnGraph(network, graph, trial.method.train), trial.task.select_by, wanted)
    assert fit.state is not None
    network.load_state_dict(fit.state)
    fit.state = model.state_dict()
    if extras.representation or not network.evaluates_all_nodes:
        logits, fit.representation = evaluate(model, graph, extras)
        if not network.evaluates_all_nodes:
            fit.logits = logits
    return fit
