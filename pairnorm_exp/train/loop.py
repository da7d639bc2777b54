"""The plain training loop. It defines what training a network means, and every fast path has to give its numbers."""

import copy
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import Matrix
from ..errors import Overflow
from ..kernels import cores
from ..measures.scores import curve_point, validation_score
from ..nn.promises import promises_of
from ..plan.config import Training
from .best_epoch import BestEpoch, nan_unless_finite
from .interface import Extras, Fit, NotFinite, State


def train_network(model: nn.Module, graph: Graph, settings: Training, select_by: str, extras: Extras) -> Fit:
    """Trains on the train nodes with Adam, validates after every epoch, and returns the best epoch."""
    optimizer = _optimizer(model, settings)
    val_labels = graph.y[graph.val]
    best = BestEpoch[Fit](settings.patience)
    history = []
    for epoch in range(1, settings.epochs + 1):
        cores.check()
        optimizer.zero_grad()
        loss = train_loss(_logits(model.train(), graph), graph, settings)
        loss.backward()
        optimizer.step()

        logits, representation = evaluate(model, graph, extras)
        val_logits = logits[graph.val]
        score = nan_unless_finite(validation_score(select_by, val_logits, val_labels), loss + val_logits.sum())
        best.offer_tensor(epoch, score, keep=partial(_snapshot, model, epoch, logits, representation, extras))
        if extras.history:
            history.append(curve_point(loss, val_logits, val_labels))
        if best.is_over:
            break
    best.catch_up()

    if best.has_diverged:
        raise NotFinite
    if not all(moments["exp_avg_sq"].isfinite().all() for moments in optimizer.state.values()):
        raise Overflow
    best.kept.history = [point.tolist() for point in history[: best.last_epoch]]
    return best.kept


def train_loss(logits: Tensor, graph: Graph, settings: Training) -> Tensor:
    """Returns the loss that training lowers, from the logits of all nodes."""
    return F.cross_entropy(logits[graph.train], graph.y[graph.train], label_smoothing=settings.label_smoothing)


@torch.no_grad()
def evaluate(model: nn.Module, graph: Graph, extras: Extras) -> tuple[Tensor, Tensor | None]:
    """Returns the logits in evaluation mode and, if the representation is wanted, the input of the model's `head`."""
    head = getattr(model, "head", None)
    if not (extras.representation and isinstance(head, nn.Module)):
        return _logits(model.eval(), graph), None
    head_inputs = []
    with head.register_forward_pre_hook(lambda _, arguments: head_inputs.append(arguments[0])):
        logits = _logits(model.eval(), graph)
    if not head_inputs:
        return logits, None
    # The head of a one-layer model reads the features, which may be sparse.
    return logits, head_inputs[-1] if isinstance(head_inputs[-1], Tensor) else graph.x


def model_input(model: nn.Module, graph: Graph) -> Matrix:
    """Returns the graph's features in the form that this model reads."""
    return graph.features if promises_of(model).sparse_input else graph.x


def _logits(model: nn.Module, graph: Graph) -> Tensor:
    logits = model(model_input(model, graph), graph)
    if not isinstance(logits, Tensor):
        raise TypeError(f"forward has to return the logits alone, not a {type(logits).__name__}")
    return logits


def _optimizer(model: nn.Module, settings: Training) -> torch.optim.Optimizer:
    groups: Any = getattr(model, "parameter_groups", model.parameters)()
    return torch.optim.Adam(groups, lr=settings.lr, weight_decay=settings.weight_decay, fused=True)


def _snapshot(model: nn.Module, epoch: int, logits: Tensor, representation: Tensor | None, extras: Extras) -> Fit:
    """Copies what is wanted of this epoch. A model may return tensors that it goes on to change."""
    return Fit(
        logits=logits.clone(),
        best_epoch=epoch,
        representation=None if representation is None else representation.clone(),
        state=_copy_of_state(model) if extras.state else None,
    )


def _copy_of_state(model: nn.Module) -> State | None:
    """Returns None for a state that holds more than tensors, since saving it would take a pickle."""
    state = model.state_dict()
    return copy.deepcopy(state) if all(isinstance(value, Tensor) for value in state.values()) else None
