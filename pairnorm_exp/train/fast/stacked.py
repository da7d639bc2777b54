"""Trains the paper's GCN and GAT on a CPU without autograd. Equals `layered.fit_module`, which serves all else."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from ...data import Graph
from ...errors import Overflow
from ...kernels.descent import adam
from ...kernels.pointwise import fuses_product
from ...kernels.simd import padded, zeros
from ...measures.scores import curve_point, validation_score
from ...nn.layers import LinearResidual
from ...nn.models import Stack
from ...nn.promises import promises_of
from ...plan.config import Training
from ...plan.numerics import is_as_recorded
from ...plan.trial import Trial
from .. import costs
from ..interface import Cost, NotFinite, Shape
from .passes import REACH_BYTES, Passes


def takes(model: nn.Module, settings: Training) -> bool:
    if not (isinstance(model, Stack) and promises_of(model).by_kernels and is_as_recorded()):
        return False
    if (
        model.needs_tensors
        or model.initial_residual
        or isinstance(model.head, LinearResidual)
        or settings.label_smoothing
    ):
        return False
    widths = [layer.get_parameter("weight").shape[1] for layer in (*model.layers[:1], model.head)]
    plain = model.jump is None and not model.drop_edge and getattr(model, "heads", 1) == 1
    fused = all(promises_of(norm).fused is not None for norm in model.norms[:1])
    return plain and fused and fuses_product(*widths[:-1], padded(widths[-1]))


def fit(model: Stack, graph: Graph, settings: Training, select_by: str, history: list[Any] | None = None) -> int:
    """Leaves the model at its first best epoch, and returns that. history: gets each epoch's `curve_point`."""
    passes = Passes(model, graph)
    (train, for_train), (val, for_val) = ((nodes.numpy(), passes.reach(nodes)) for nodes in (graph.train, graph.val))
    labels, val_labels, classes = graph.y.numpy()[train], graph.y[graph.val], graph.num_classes
    means, squares, best = (zeros(len(passes.flat)) for _ in range(3))
    best_score, best_epoch = -np.inf, 0
    for epoch in range(1, settings.epochs + 1):
        passes.forward(for_train, True)
        loss = passes.backward(for_train, train, labels)
        adam(passes.flat, means, squares, passes.grad, epoch, settings.lr, settings.weight_decay)
        logits = passes.forward(for_val, False)[val, :classes]
        if not math.isfinite(loss + logits.sum(dtype=float)):
            raise NotFinite
        if history is not None:
            history.append(curve_point(torch.tensor(loss), torch.from_numpy(logits), val_labels).tolist())
        if (score := float(validation_score(select_by, torch.from_numpy(logits), val_labels))) > best_score:
            best_score, best_epoch, best[:] = score, epoch, passes.flat
        if epoch - best_epoch == settings.patience:
            break
    if not np.isfinite(squares).all():
        raise Overflow
    passes.flat[:] = best
    passes.update_model()
    return best_epoch


def cost(shape: Shape, trial: Trial, sample: Stack) -> Cost:
    footprint = sample.footprint(shape, trial.depth)
    attends = hasattr(sample, "heads")
    layer = shape.nodes * footprint.width
    kept = trial.depth * ((1 + attends + bool(sample.residual)) * layer + 2 * shape.entries * attends)
    values = (
        kept + 8 * layer + 6 * shape.nodes * (shape.classes + 8) + costs.input_values(shape) + 7 * footprint.weights
    )
    seconds = costs.expected_epochs(trial) * (2e-4 + (1 + 0.8 * attends) * costs.product_seconds(shape, footprint))
    on_gpu = costs.of_network(shape, trial, sample).gpu_memory
    return Cost(seconds, 4 * values + REACH_BYTES * shape.entries, on_gpu, width=footprint.width)
