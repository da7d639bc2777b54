"""The plain training loop. It defines what training a network means, and every fast path has to give its numbers."""

import copy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import Overflow
from ..kernels import cores, progress
from ..measures.scores import curve_point, validation_score
from .averaging import WeightAverage
from .best_epoch import BestEpoch, nan_unless_finite
from .descent import Descent
from .interface import Extras, Fit, NotFinite, State
from .trainable import Evaluation, Trainable

_Snapshot = tuple[Tensor, Tensor | None, State | None]  # the logits, the representation and the state


def train_network(trainable: Trainable[Any], select_by: str, extras: Extras) -> Fit:
    """Takes one step on each batch of each epoch, validates, and returns the best epoch."""
    network, graph, settings = trainable.network, trainable.graph, trainable.settings
    descent = Descent(network, settings, trainable.further_parameters(), trainable.optimizer, trainable.clip_norm)
    average = WeightAverage(network, trainable.least_share)
    val_labels = graph.y[graph.val]
    best = BestEpoch[_Snapshot](settings.patience, keep_last=graph.is_refit)
    history = []
    for epoch in range(1, settings.epochs + 1):
        losses = []
        for batch in trainable.batches():
            cores.check()
            losses.append(descent.step(partial(trainable.objective, batch)))
            if trainable.is_averaged:
                average.add_step()
        loss = torch.stack(losses).mean()

        if epoch % trainable.validate_every == 0 or epoch == settings.epochs:
            with torch.no_grad(), average.in_place():
                evaluation = trainable.evaluate(extras)
                val_logits = evaluation.val_logits
                witness = loss + val_logits.sum() + descent.largest_square()
                score = nan_unless_finite(validation_score(select_by, val_logits, val_labels), witness)
                best.offer_tensor(epoch, score, keep=partial(_snapshot, network, evaluation, extras))
            descent.watch_for_plateau(val_logits, val_labels, score, graph.target)
            if extras.history:
                history.append(curve_point(loss, val_logits, val_labels))
        progress.report_epoch(epoch, settings.epochs)
        if best.is_over:
            break
        descent.end_epoch()
    best.catch_up()

    if best.has_failed:
        suspects = [plug_in.target for plug_in in (settings.loss, settings.penalty) if plug_in]
        raise Overflow if descent.largest_square().isinf() else NotFinite(*suspects)
    logits, representation, state = best.kept
    points = [point.tolist() for point in history[: best.last_epoch]]
    return best.to_fit(logits, representation=representation, state=state, history=points)


def _snapshot(network: nn.Module, evaluation: Evaluation, extras: Extras) -> _Snapshot:
    """Copies what is wanted of this epoch. A network may return tensors that it goes on to change."""
    representation = None if evaluation.representation is None else evaluation.representation.clone()
    return evaluation.logits.clone(), representation, _copy_of_state(network) if extras.state else None


def _copy_of_state(network: nn.Module) -> State | None:
    """Returns None for a state that holds more than tensors, since saving it would take a pickle."""
    state = network.state_dict()
    return copy.deepcopy(state) if all(isinstance(value, Tensor) for value in state.values()) else None
