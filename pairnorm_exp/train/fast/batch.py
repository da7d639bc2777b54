"""Trains one batch of SGC heads to the end, and finds each one's best validation epoch."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ...data import Graph
from ...kernels import lanes
from ...kernels.simd import array, has_kernel
from ...measures.scores import curve_point, validation_score
from ...plan.trial import Trial
from ..interface import Shape
from .heads import LaneHeads, TorchHeads
from .propagation import LinearPropagation, Propagation


def epochs_per_chunk(shape: Shape) -> int:
    """Enough for a large product, few enough to bound memory and to answer Ctrl-C within a second."""
    per_epoch = shape.classes * max(
        shape.features * (shape.train + shape.val) / 1e9, (shape.features + shape.val) / 1e6
    )
    return int(min(32, max(1, 1 / per_epoch)))


def in_lanes(graph: Graph, trial: Trial) -> bool:
    return has_kernel(graph.edge_weight) and not trial.train.label_smoothing


@dataclass
class Head:
    weights: Tensor  # (features + 1, classes), the bias last
    best_epoch: int = 0
    best_score: float = -np.inf
    running: bool = True
    broken: bool = False
    overflowed: bool = False
    history: list[list[float]] = field(default_factory=list)


class Batch:
    """Takes its rows from the propagation when it is made; `fit` may then run in another thread."""

    def __init__(self, trials: Sequence[Trial], propagation: Propagation, project_first: bool) -> None:
        self.trials, self.propagation, self.project_first = trials, propagation, project_first
        self.graph = graph = propagation.graph
        self.train_rows: dict[int, Tensor] = {}
        self.val_rows: dict[int, Tensor] = {}
        for depth in dict.fromkeys(trial.depth for trial in trials):
            self.train_rows[depth] = propagation.at(depth)[graph.train]
            if not project_first:
                self.val_rows[depth] = propagation.at(depth)[graph.val]
        self.factors = [propagation.factor(trial.depth, trial.scale) for trial in trials]
        self.seconds = 0.0

    def fit(self, start: Tensor, p: float, chunk: int, stop: threading.Event, curves: bool = False) -> list[Head]:
        began, first, graph = time.perf_counter(), self.trials[0], self.graph
        torch.set_flush_denormal(True)  # it holds per thread; weight decay drives unused weights there
        rows = [self.train_rows[trial.depth] * factor for trial, factor in zip(self.trials, self.factors, strict=True)]
        stepper = (LaneHeads if in_lanes(graph, first) else TorchHeads)(
            rows, graph.y[graph.train], start, p, first.train, first.inputs.seed
        )
        del rows, self.train_rows
        heads = [Head(start) for _ in self.trials]
        for done in range(0, first.train.epochs, chunk):
            if stop.is_set() or not any(head.running for head in heads):
                break
            weights, losses = stepper.advance(min(chunk, first.train.epochs - done))
            logits = self._projected_logits(stepper) if self.project_first else self._dense_logits(weights)
            scores = validation_score(first.select_by, logits, graph.y[graph.val])
            by_lane = scores.where((losses + logits.sum((2, 3))).isfinite(), torch.nan).T.tolist()
            overflowed = stepper.overflowed().tolist()
            points = curve_point(losses, logits, graph.y[graph.val]) if curves else None
            for lane, head in enumerate(heads):
                head.overflowed |= head.running and overflowed[lane]
                lived = _follow(head, by_lane[lane], done, first.train.patience)
                head.history += [] if points is None else points[:lived, lane].tolist()
                if head.best_epoch > done:
                    head.weights = weights[head.best_epoch - done - 1, lane].clone(
                        memory_format=torch.contiguous_format
                    )
        del self.val_rows
        self.seconds = time.perf_counter() - began
        return heads

    def _dense_logits(self, weights: Tensor) -> Tensor:
        """(epochs, heads, validation nodes, classes), from one product per head for all the epochs."""
        epochs, heads, _, classes = weights.shape
        out = weights.new_empty(epochs, heads, len(self.graph.val), classes)
        for lane, (trial, factor) in enumerate(zip(self.trials, self.factors, strict=True)):
            wide = weights[:, lane].transpose(0, 1).reshape(-1, epochs * classes).contiguous()
            logits = (self.val_rows[trial.depth] @ wide[:-1]).mul_(factor).add_(wide[-1])
            out[:, lane] = logits.view(-1, epochs, classes).transpose(0, 1)
        return out

    def _projected_logits(self, stepper: LaneHeads | TorchHeads) -> Tensor:
        graph, propagation = self.graph, self.propagation
        assert isinstance(stepper, LaneHeads) and isinstance(propagation, LinearPropagation) and graph.sparse_x
        starts, _, values = graph.adjacency.csr
        depths = np.array([trial.depth for trial in self.trials])
        out = torch.empty(len(stepper.history), len(depths), len(graph.val), graph.num_classes)
        lanes.propagate_logits(
            stepper.width,
            graph.sparse_x.csr,
            graph.adjacency.csr,
            np.add.reduceat(values, starts[:-1]),
            np.array(propagation.gains[: depths.max() + 1]),
            propagation.centred,
            stepper.history,
            graph.num_features,
            depths,
            torch.tensor(self.factors).numpy(),
            array(graph.val),
            out.numpy(),
        )
        return out


def _follow(head: Head, scores: list[float], done: int, patience: int | None) -> int:
    """Returns how many of these epochs the head ran."""
    for epoch, score in enumerate(scores, done + 1):
        if not head.running:
            return epoch - done - 1
        if score > head.best_score:
            head.best_score, head.best_epoch = score, epoch
        head.broken = bool(np.isnan(score))
        head.running = not head.broken and (patience is None or epoch - head.best_epoch < patience)
    return len(scores)
