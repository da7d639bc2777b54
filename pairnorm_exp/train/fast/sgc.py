"""Trains SGC by propagating once, and then training the heads of all depths and scales in batches.

Nothing before SGC's head is trained, so its features are the same in every epoch. The trials of a seed share their
first weights and their dropout masks, so their heads can be stepped together.
"""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import nn

from ...data import Graph
from ...errors import Overflow
from ...kernels import clock, cores
from ...kernels.randomness import seeded
from ...kernels.simd import LANES, has_kernel
from ...nn.promises import promises_of
from ...nn.wiring import Wiring
from ...plan.costs import FLOAT_BYTES, Shape
from ...plan.task import Method
from ...plan.trial import Trial
from ..build import build_model, build_norm
from ..capabilities import capabilities_of
from ..fitted import FittedMethod, Outcomes
from ..interface import Extras, NotFinite
from ..machine import torch_threads
from ..sampled_labels import with_sampled_labels
from .batch import Batch, Head, epochs_per_chunk, in_lanes, is_screened
from .heads import is_worth_sharing
from .path import FastPath
from .propagation import propagation_for

_GPU_HEADS = 128  # the most in one batch
_POLL = 0.2  # seconds
_SPARSE_PENALTY = 3  # a gathered multiply-add costs about this many in a dense product


class _Started(NamedTuple):
    """A batch that is being trained on another thread."""

    batch: Batch
    propagation_seconds: float
    heads: Future[list[Head]]


class SGCPath(FastPath):
    """Takes an SGC that may propagate once."""

    known_settings = frozenset({"epochs", "lr", "weight_decay", "patience", "label_smoothing", "sample_nodes"})
    shares_work = True
    reads_sparse = True

    def computes(self, sample: nn.Module, device: torch.device) -> bool:
        return capabilities_of(sample).propagates_once

    def memory(self, shape: Shape, method: Method, sample: nn.Module) -> float:
        return _propagation_bytes(shape, _has_linear_norm(sample), measured=False) + _batch_bytes(shape)

    def fit(self, graph: Graph, trials: Sequence[Trial], extras: Extras, memory: float) -> Outcomes:
        with seeded(trials[0].repeat.seed):
            model: Any = build_model(trials[0], graph.num_features, graph.num_classes)
            graph = with_sampled_labels(graph, trials[0].method.train.sample_nodes)
        shape = shape_of(graph)
        start = torch.cat([model.head.weight.T, model.head.bias[None]]).detach().to(graph.device)
        linear = _has_linear_norm(model)

        room = memory - _propagation_bytes(shape, linear, measured=extras.representation)
        affordable = max(1, int(room // _batch_bytes(shape)))
        if has_kernel(start):
            heads_per_batch = LANES
            batches_at_once = min(cores.available(), affordable)
        else:
            heads_per_batch = min(_GPU_HEADS, LANES * affordable)
            batches_at_once = 1

        stop = threading.Event()
        running: deque[_Started] = deque()
        with torch_threads(1):  # with one thread of torch's for each batch, the results do not depend on the cores
            try:
                began = clock.now()
                for batch in batches(graph, trials, linear, heads_per_batch):
                    heads = cores.submit(batch.fit, start, model.dropout, epochs_per_chunk(shape), stop, extras.history)
                    running.append(_Started(batch, clock.now() - began, heads))
                    while len(running) >= batches_at_once or (running and running[0].heads.done()):
                        yield from _finish(running.popleft(), extras)
                    began = clock.now()
                while running:
                    yield from _finish(running.popleft(), extras)
            finally:
                stop.set()


PATH = SGCPath()


def shape_of(graph: Graph) -> Shape:
    return Shape(
        nodes=graph.num_nodes,
        entries=graph.edge_index.shape[1] + graph.num_nodes,
        features=graph.num_features,
        nonzeros=graph.num_nodes * graph.num_features if graph.sparse_x is None else len(graph.sparse_x.rows),
        classes=graph.num_classes,
        train=len(graph.train),
        val=len(graph.val),
    )


def batches(graph: Graph, trials: Sequence[Trial], linear: bool, size: int) -> Iterator[Batch]:
    """Yields the trials in batches of up to `size`, by rising depth, and propagates as far as each batch needs."""
    shape = shape_of(graph)

    def propagation_key(trial: Trial) -> float:
        """With a linear norm, one propagation serves all scales. With any other, each scale has its own."""
        return 0 if linear else trial.method.scale or 0

    def projects_first(trial: Trial) -> bool:
        """The trial alone decides this, so that its rounding is the same in every batch."""
        is_possible = linear and in_lanes(graph, trial) and graph.sparse_x is not None and not is_screened(graph, trial)
        return is_possible and _projected_work(shape, trial.method.depth) < shape.val * shape.features

    ordered = sorted(trials, key=lambda trial: (propagation_key(trial), trial.method.depth))
    for _, group in groupby(ordered, propagation_key):
        sharing = list(group)
        propagation = propagation_for(graph, build_norm(sharing[0].method, shape.features, Wiring(graph)))
        for project_first, alike in groupby(sharing, projects_first):
            for members in _in_batches(list(alike), graph, size):
                yield Batch(members, propagation, project_first)


def _in_batches(trials: list[Trial], graph: Graph, size: int) -> Iterator[list[Trial]]:
    """Splits trials, which are sorted by depth. If sharing rows pays, each depth gets batches of its own."""
    by_depth = [list(alike) for _, alike in groupby(trials, lambda trial: trial.method.depth)]
    can_share = in_lanes(graph, trials[0]) and is_worth_sharing(len(graph.train), graph.num_features)
    has_several_scales = len(by_depth) < len(trials)
    groups = by_depth if can_share and has_several_scales else [trials]
    for group in groups:
        for first in range(0, len(group), size):
            yield group[first : first + size]


def _finish(started: _Started, extras: Extras) -> Outcomes:
    """Waits for a batch. Only then are the logits of all nodes computed, once, with each head's best weights."""
    batch = started.batch
    while not wait([started.heads], _POLL).done:
        cores.check()
    error = started.heads.exception()
    if isinstance(error, Exception):
        for trial in batch.trials:
            yield trial, error
        return
    seconds = (started.propagation_seconds + batch.seconds) / len(batch.trials)
    for trial, factor, head in zip(batch.trials, batch.factors, started.heads.result(), strict=True):
        if head.best.has_failed:
            yield trial, Overflow() if head.has_overflowed else NotFinite()
            continue
        depth = trial.method.depth
        weight, bias = head.weights[:-1], head.weights[-1]
        fit = head.best.to_fit(
            logits=batch.graph.target.logits(batch.propagation.projected(depth, weight) * factor + bias),
            representation=batch.propagation.again(depth) * factor if extras.representation else None,
            state={"head.weight": weight.T, "head.bias": bias},
            history=head.history,
            parameters=head.weights.numel(),
        )
        yield trial, FittedMethod.of(trial, batch.graph, fit, seconds)


def _has_linear_norm(model: Any) -> bool:
    return bool(promises_of(model.norms[0]).linear)


def _projected_work(shape: Shape, depth: int) -> int:
    """Returns the work, for each class, of projecting the sparse features first and then propagating the logits."""
    return _SPARSE_PENALTY * (shape.nonzeros + shape.nodes + depth * shape.entries)


def _propagation_bytes(shape: Shape, linear: bool, measured: bool) -> int:
    copies = 2 if linear else 4
    if measured:
        copies += 2
    return FLOAT_BYTES * copies * shape.cells


def _batch_bytes(shape: Shape) -> int:
    rows = shape.features * (3 * shape.train + shape.val)
    per_epoch = shape.classes * (shape.features + 3 * shape.val)
    return FLOAT_BYTES * LANES * (rows + epochs_per_chunk(shape) * per_epoch + 2 * shape.nodes * shape.classes)
