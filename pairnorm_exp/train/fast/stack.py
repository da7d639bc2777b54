"""Trains the paper's GCN and GAT on a CPU without autograd. The kernels and the dropout masks are the modules' own."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import nn

from ...data import Graph
from ...errors import Overflow
from ...kernels import progress
from ...kernels.descent import adam
from ...kernels.recipe import fuses_product
from ...kernels.simd import padded, zeros
from ...measures.scores import curve_point, validation_score
from ...nn.models import GAT, GCN, Stack
from ...nn.promises import promises_of
from ...plan.config import Training
from ...plan.costs import FLOAT_BYTES, Shape
from ...plan.task import Method
from ...plan.trial import Trial
from ..best_epoch import BestEpoch
from ..each_trial import fit_each
from ..fitted import Outcomes
from ..forward import evaluate
from ..interface import Extras, Fit, NotFinite
from ..memory import COPIES_OF_WEIGHTS, input_values, weights_of
from .passes import REACH_BYTES, Passes
from .path import FastPath


class StackPath(FastPath):
    """Takes GCNs and one-head GATs whose norm and widths the kernels know."""

    known_settings = frozenset({"epochs", "lr", "weight_decay", "patience"})

    def computes(self, sample: nn.Module, device: torch.device) -> bool:
        if device.type != "cpu" or type(sample) not in (GCN, GAT):
            return False
        sample = cast(Stack, sample)
        if sample.needs_tensors or sample.initial_residual or sample.linear_residual or sample.drop_edge:
            return False
        if sample.jump is not None or (isinstance(sample, GAT) and sample.heads > 1):
            return False
        if any(promises_of(norm).fused is None for norm in sample.norms):
            return False
        hidden_widths = [sample.hidden for _ in sample.layers]
        classes = sample.head.get_parameter("weight").shape[1]
        if classes == 1:  # the kernels have no loss for a regression
            return False
        return fuses_product(*hidden_widths, padded(classes))

    def memory(self, shape: Shape, method: Method, sample: nn.Module) -> float:
        stack = cast(Stack, sample)
        layer = shape.nodes * stack.hidden
        per_layer = 2 * layer if stack.residual else layer
        if isinstance(stack, GAT):
            per_layer += layer + 2 * shape.entries
        scratch = 8 * layer + 6 * shape.nodes * (shape.classes + 8) + input_values(shape)
        weights = COPIES_OF_WEIGHTS * weights_of(stack, stack.hidden, method.depth)
        return FLOAT_BYTES * (method.depth * per_layer + scratch + weights) + REACH_BYTES * shape.entries

    def fit(self, graph: Graph, trials: Sequence[Trial], extras: Extras, memory: float) -> Outcomes:
        return fit_each(graph, trials, extras, _train)


PATH = StackPath()


def _train(model: nn.Module, graph: Graph, trial: Trial, extras: Extras) -> Fit:
    best, history = train_stack(cast(Stack, model), graph, trial.method.train, trial.task.select_by, extras)
    logits, representation = evaluate(model, graph, extras)
    return best.to_fit(logits, representation=representation, state=model.state_dict(), history=history)


def train_stack(
    model: Stack, graph: Graph, settings: Training, select_by: str, extras: Extras
) -> tuple[BestEpoch[np.ndarray], list[list[float]]]:
    """Leaves the model at its best epoch. Returns the record of that epoch, and the history if it is wanted."""
    passes = Passes(model, graph)
    train_reach = passes.reach(graph.train)
    val_reach = passes.reach(graph.val)
    train_nodes = graph.train.numpy()
    val_nodes = graph.val.numpy()
    train_labels = graph.y.numpy()[train_nodes]
    val_labels = graph.y[graph.val]
    first_moments = zeros(len(passes.flat))
    second_moments = zeros(len(passes.flat))

    best = BestEpoch[np.ndarray](settings.patience, keep_last=graph.is_refit)
    history = []
    for epoch in range(1, settings.epochs + 1):
        passes.forward(train_reach, training=True)
        loss = passes.backward(train_reach, train_nodes, train_labels)
        adam(passes.flat, first_moments, second_moments, passes.grad, epoch, settings.lr, settings.weight_decay)

        logits = passes.forward(val_reach, training=False)[val_nodes, : graph.num_classes]
        if not math.isfinite(loss + logits.sum(dtype=float) + second_moments.max()):
            best.offer(epoch, math.nan)
            break
        val_logits = torch.from_numpy(logits)
        best.offer(epoch, float(validation_score(select_by, val_logits, val_labels)), keep=passes.flat.copy)
        if extras.history:
            history.append(curve_point(torch.tensor(loss), val_logits, val_labels).tolist())
        progress.report_epoch(epoch, settings.epochs)
        if best.is_over:
            break

    if best.has_failed:
        raise Overflow if np.isinf(second_moments.max()) else NotFinite
    passes.flat[:] = best.kept
    passes.update_model()
    return best, history
