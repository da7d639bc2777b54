"""The plain training loop. It defines what training a network means, and every fast path has to give its numbers."""

import copy
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..data import Graph
from ..errors import Overflow
from ..kernels import cores, progress
from ..measures.scores import curve_point, validation_score
from ..plan.config import Training
from .averaging import WeightAverage
from .best_epoch import BestEpoch, nan_unless_finite
from .descent import Descent
from .forward import evaluate
from .interface import Extras, Fit, NotFinite, State
from .objective import Objective
from .sampling import SubgraphSampler, with_sampled_labels


class _Snapshot(NamedTuple):
    """What is kept of the best epoch so far."""

    logits: Tensor
    representation: Tensor | None
    state: State | None


def train_network(
    model: nn.Module, graph: Graph, settings: Training, select_by: str, extras: Extras, depth: int | None = None
) -> Fit:
    """Trains on the train nodes, validates after every epoch, and returns the best epoch.

    With `train.batch_nodes`, an epoch takes one step on each of several subgraphs. The average of the recent weights
    is then what is validated and kept, on the whole graph.

    Args:
        depth: the model's, if it is known. It helps to find the layers for a penalty, and to draw subgraphs.
    """
    graph = with_sampled_labels(graph, settings.sample_nodes)
    objective = Objective(model, graph, settings, depth)
    descent = Descent(model, settings, objective.parameters())
    sampler = None
    if settings.batch_nodes and settings.batch_nodes < graph.num_nodes:
        sampler = SubgraphSampler(graph, settings.batch_nodes, hops=depth)
    average = WeightAverage(model)
    val_labels = graph.y[graph.val]
    best = BestEpoch[_Snapshot](settings.patience, keep_last=graph.is_refit)
    history = []
    for epoch in range(1, settings.epochs + 1):
        losses = []
        for batch in sampler.of_epoch() if sampler else [graph]:
            cores.check()
            losses.append(descent.step(partial(objective, batch)))
            if sampler:
                average.add_step()
        loss = torch.stack(losses).mean()

        with average.in_place():
            logits, representation = evaluate(model, graph, extras)
            val_logits = logits[graph.val]
            witness = loss + val_logits.sum() + descent.largest_square()
            score = nan_unless_finite(validation_score(select_by, val_logits, val_labels), witness)
            best.offer_tensor(epoch, score, keep=partial(_snapshot, model, logits, representation, extras))
        if extras.history:
            history.append(curve_point(loss, val_logits, val_labels))
        progress.report_epoch(epoch, settings.epochs)
        if best.is_over:
            break
        descent.end_epoch(val_logits, val_labels, score, graph.target)
    best.catch_up()

    if best.has_failed:
        suspects = [plug_in.target for plug_in in (settings.loss, settings.penalty) if plug_in]
        raise Overflow if descent.largest_square().isinf() else NotFinite(*suspects)
    kept = best.kept
    points = [point.tolist() for point in history[: best.last_epoch]]
    return best.to_fit(kept.logits, representation=kept.representation, state=kept.state, history=points)


def _snapshot(model: nn.Module, logits: Tensor, representation: Tensor | None, extras: Extras) -> _Snapshot:
    """Copies what is wanted of this epoch. A model may return tensors that it goes on to change."""
    return _Snapshot(
        logits=logits.clone(),
        representation=None if representation is None else representation.clone(),
        state=_copy_of_state(model) if extras.state else None,
    )


def _copy_of_state(model: nn.Module) -> State | None:
    """Returns None for a state that holds more than tensors, since saving it would take a pickle."""
    state = model.state_dict()
    return copy.deepcopy(state) if all(isinstance(value, Tensor) for value in state.values()) else None
