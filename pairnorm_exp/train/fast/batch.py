"""Trains one batch of SGC heads to the end, and finds each one's best validation epoch."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ...data import Graph
from ...kernels import clock, lanes, progress
from ...kernels.simd import array, has_kernel
from ...measures.scores import curve_point, validation_score
from ...plan import numerics
from ...plan.costs import Shape
from ...plan.trial import Trial
from ..best_epoch import BestEpoch, nan_unless_finite
from .heads import Inputs, LaneHeads, TorchHeads
from .propagation import LinearPropagation, Propagation
from .screening import Screen, logits_by_epoch

_LONGEST_CHUNK = 32  # epochs
_CHUNK_PRODUCTS = 4e9  # multiply-adds for one head
_CHUNK_VALUES = 2e6  # weights and logits that are held for one head


def epochs_per_chunk(shape: Shape) -> int:
    """Returns how many epochs are validated at once.

    They are enough for a large product, and few enough to bound the memory and to answer Ctrl-C within a second.
    """
    share_of_products = shape.features * (shape.train + shape.val) / _CHUNK_PRODUCTS
    share_of_values = (shape.features + shape.val) / _CHUNK_VALUES
    share_per_epoch = shape.classes * max(share_of_products, share_of_values)
    return int(min(_LONGEST_CHUNK, max(1, 1 / share_per_epoch)))


def in_lanes(graph: Graph, trial: Trial) -> bool:
    """Says whether `LaneHeads` can train this trial. Otherwise `TorchHeads` does."""
    return has_kernel(graph.edge_weight) and not trial.method.train.label_smoothing


def is_screened(graph: Graph, trial: Trial) -> bool:
    """Says whether a `Screen` can find this trial's best epoch. Early stopping would need every epoch's score.

    A screen counts the errors itself, and `agreement.py` does not check it. So it is off if either count is edited.
    """
    return (
        has_kernel(graph.edge_weight)
        and trial.task.select_by == "val_acc"
        and trial.method.train.patience is None
        and not graph.is_refit
        and not {"measures/scores.py", "train/fast/screening.py"} & set(numerics.edited_files())
    )


@dataclass
class Head:
    """One trial's linear layer, as of its best epoch so far."""

    weights: Tensor  # (features + 1, classes), with the bias as the last row
    best: BestEpoch[None]
    has_overflowed: bool = False
    history: list[list[float]] = field(default_factory=list)


class Batch:
    """Holds some SGC trials whose heads are trained together.

    It takes its rows from the propagation when it is made, so that `fit` may then run on another thread.

    Args:
        project_first: validate by projecting the sparse features and then propagating the few columns of logits.
    """

    def __init__(self, trials: Sequence[Trial], propagation: Propagation, project_first: bool) -> None:
        self.trials = trials
        self.propagation = propagation
        self.project_first = project_first
        self.graph = propagation.graph
        self.depths = [trial.method.depth for trial in trials]
        self.train_rows: dict[int, Tensor] = {}  # by depth
        self.val_rows: dict[int, Tensor] = {}
        for depth in dict.fromkeys(self.depths):
            self.train_rows[depth] = propagation.at(depth)[self.graph.train]
            if not project_first:
                self.val_rows[depth] = propagation.at(depth)[self.graph.val]
        self.factors = [propagation.factor(trial.method.depth, trial.method.scale) for trial in trials]
        self.seconds = 0.0
        self.listeners = [progress.listener_for(trial.key) for trial in trials]

    def fit(self, start: Tensor, dropout: float, chunk: int, stop: threading.Event, with_history: bool) -> list[Head]:
        """Trains the heads from the weights `start`, `chunk` epochs at a time, and returns them."""
        began = clock.now()
        settings = self.trials[0].method.train
        select_by = self.trials[0].task.select_by
        val_labels = self.graph.y[self.graph.val]
        stepper = self._stepper(start, dropout)
        heads = [Head(start, BestEpoch(settings.patience, keep_last=self.graph.is_refit)) for _ in self.trials]
        screens = []
        if is_screened(self.graph, self.trials[0]) and not with_history:
            of_heads = zip(self.depths, self.factors, strict=True)
            screens = [Screen(self.val_rows[depth], factor, val_labels) for depth, factor in of_heads]
        for epochs_done in range(0, settings.epochs, chunk):
            if stop.is_set() or all(head.best.is_over for head in heads):
                break
            for tell_progress in self.listeners:
                tell_progress(epochs_done, settings.epochs)
            weights, losses = stepper.advance(min(chunk, settings.epochs - epochs_done))
            largest_squares = stepper.largest_squares()
            witnesses = losses + largest_squares  # such a sum is finite only if both parts are
            if chunk > 1 and not witnesses.isfinite().all():
                # Only single steps show in which epoch a head diverged. That is rare, so the batch starts again.
                del stepper, weights
                return self.fit(start, dropout, chunk=1, stop=stop, with_history=with_history)
            points = None
            if screens:
                scores = torch.stack([screen.accuracies(weights[:, lane]) for lane, screen in enumerate(screens)], 1)
            else:
                outputs = self._projected_logits(stepper) if self.project_first else self._dense_logits(weights)
                logits = self.graph.target.logits(outputs)
                scores = nan_unless_finite(validation_score(select_by, logits, val_labels), logits.sum((2, 3)))
                if with_history:
                    points = curve_point(losses, logits, val_labels)
            scores_by_lane = nan_unless_finite(scores, witnesses).T.tolist()
            overflowed = largest_squares.isinf().tolist()
            for lane, head in enumerate(heads):
                if head.best.is_over:
                    continue
                head.has_overflowed |= overflowed[lane]
                for epoch, score in enumerate(scores_by_lane[lane], epochs_done + 1):
                    head.best.offer(epoch, score)
                if head.best.epoch > epochs_done:  # the weights are copied once for a chunk, not for each better epoch
                    best_weights = weights[head.best.epoch - epochs_done - 1, lane].T
                    head.weights = best_weights.clone(memory_format=torch.contiguous_format)
                if points is not None:
                    head.history += points[: head.best.last_epoch - epochs_done, lane].tolist()
        self.train_rows.clear()
        self.val_rows.clear()
        self.seconds = clock.now() - began
        return heads

    def _stepper(self, start: Tensor, dropout: float) -> LaneHeads | TorchHeads:
        first = self.trials[0]
        inputs = Inputs([self.train_rows[depth] for depth in self.depths], self.factors)
        kind = LaneHeads if in_lanes(self.graph, first) else TorchHeads
        labels = self.graph.target.standardized(self.graph.y[self.graph.train])
        return kind(inputs, labels, start=start, p=dropout, settings=first.method.train, seed=first.repeat.seed)

    def _dense_logits(self, weights: Tensor) -> Tensor:
        """Returns (epochs, heads, validation nodes, classes)."""
        of_heads = zip(self.depths, self.factors, weights.unbind(1), strict=True)
        return torch.stack([logits_by_epoch(self.val_rows[depth], factor, own) for depth, factor, own in of_heads], 1)

    def _projected_logits(self, stepper: LaneHeads | TorchHeads) -> Tensor:
        """Returns what `_dense_logits` does, as L(X·W) in place of L(X)·W. L is linear once the factor is known."""
        graph = self.graph
        assert isinstance(stepper, LaneHeads) and isinstance(self.propagation, LinearPropagation) and graph.sparse_x
        starts, _, values = graph.adjacency.csr
        row_sums = np.add.reduceat(values, starts[:-1])
        out = torch.empty(stepper.history.shape[1], len(self.depths), len(graph.val), graph.num_classes)
        lanes.propagate_logits(
            stepper.layout.width,
            graph.sparse_x.csr,
            graph.adjacency.csr,
            row_sums,
            np.array(self.propagation.gains[: max(self.depths) + 1]),
            self.propagation.centred,
            stepper.history,
            graph.num_features,
            np.array(self.depths),
            torch.tensor(self.factors).numpy(),
            array(graph.val),
            out.numpy(),
        )
        return out
