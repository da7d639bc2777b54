"""SGC: propagate once, then train the heads of all depths and scales in batches, one batch per thread.

Equals one `torch.optim.Adam` loop per trial on cached features; that loop is in the tests.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import groupby
from typing import Any

import torch

from ...data import Graph
from ...errors import Overflow
from ...kernels import cores
from ...kernels.simd import LANES, has_kernel
from ...nn.promises import promises_of
from ...nn.wiring import Wiring
from ...plan.trial import Trial
from .. import layered
from ..build import build_model, build_norm, seeded
from ..interface import Cost, Fit, NotFinite, Outcomes, Resources, Shape
from .batch import Batch, Head, epochs_per_chunk, in_lanes
from .propagation import propagation_for

_GPU_HEADS = 128
_POLL = 0.2  # seconds
_SPARSE_PENALTY = 3  # a gathered multiply-add costs about this many in a dense product


def train(graph: Graph, trials: Sequence[Trial], resources: Resources) -> Outcomes:
    shape = shape_of(graph)
    with seeded(trials[0].inputs.seed):
        model: Any = build_model(trials[0], shape.features, shape.classes)
    start = torch.cat([model.head.weight.T, model.head.bias[None]]).detach().to(graph.device)
    linear = bool(promises_of(model.norms[0]).linear)
    room = resources.memory - _walk_bytes(shape, linear, resources.keep_representation)
    affordable = max(1, int(room // _batch_bytes(shape)))
    on_cpu = has_kernel(start)
    size = LANES if on_cpu else min(_GPU_HEADS, LANES * affordable)
    workers = min(resources.threads, affordable) if on_cpu else 1

    stop, threads = threading.Event(), torch.get_num_threads()
    pending: deque[tuple[Batch, float, Future[list[Head]]]] = deque()
    torch.set_num_threads(1)  # also makes the results independent of the thread count
    with ThreadPoolExecutor(workers) as pool:
        try:
            began = time.perf_counter()
            for batch in _batches(graph, trials, shape, linear, size):
                future = pool.submit(batch.fit, start, model.dropout, epochs_per_chunk(shape), stop, resources.diagnose)
                pending.append((batch, time.perf_counter() - began, future))
                while len(pending) >= workers or (pending and pending[0][2].done()):
                    yield from _finish(*pending.popleft(), resources)
                began = time.perf_counter()
            while pending:
                yield from _finish(*pending.popleft(), resources)
        finally:
            stop.set()
            torch.set_num_threads(threads)


def shape_of(graph: Graph) -> Shape:
    n, width = graph.num_nodes, graph.num_features
    nonzeros = n * width if graph.sparse_x is None else len(graph.sparse_x.rows)
    entries = graph.edge_index.shape[1] + n
    return Shape(n, entries, width, nonzeros, graph.num_classes, len(graph.train), len(graph.val))


def _batches(graph: Graph, trials: Sequence[Trial], shape: Shape, linear: bool, size: int) -> Iterator[Batch]:
    def walk(trial: Trial) -> float:
        return 0 if linear else trial.scale or 0

    def project_first(trial: Trial) -> bool:
        """Decided from the trial alone, so that its rounding is the same in every batch."""
        possible = linear and in_lanes(graph, trial) and graph.sparse_x is not None
        return possible and _projected_work(shape, trial.depth) < shape.val * shape.features

    for _, group in groupby(sorted(trials, key=lambda trial: (walk(trial), trial.depth)), walk):
        sharing = list(group)
        propagation = propagation_for(graph, build_norm(sharing[0], shape.features, Wiring(graph)))
        for projected, alike in groupby(sharing, project_first):
            members = list(alike)
            for first in range(0, len(members), size):
                yield Batch(members[first : first + size], propagation, projected)


def _finish(batch: Batch, preparation: float, future: Future[list[Head]], resources: Resources) -> Outcomes:
    """Only now are the test rows computed, once, with the best epoch's weights."""
    while not wait([future], _POLL).done:
        cores.check()
    if isinstance(error := future.exception(), Exception):
        yield from ((trial, error) for trial in batch.trials)
        return
    seconds = (preparation + batch.seconds) / len(batch.trials)
    for trial, factor, head in zip(batch.trials, batch.factors, future.result(), strict=True):
        if head.broken or head.overflowed:
            yield trial, NotFinite() if head.broken else Overflow()
            continue
        logits = batch.propagation.projected(trial.depth, head.weights[:-1]) * factor + head.weights[-1]
        features = batch.propagation.again(trial.depth) * factor if resources.keep_representation else None
        state = {"head.weight": head.weights[:-1].T, "head.bias": head.weights[-1]}
        yield trial, Fit(logits, head.best_epoch, features, seconds, state, head.history)


predict = layered.predict  # the module itself, with the head's weights


def _projected_work(shape: Shape, depth: int) -> int:
    return _SPARSE_PENALTY * (shape.nonzeros + shape.nodes + depth * shape.entries)


def _walk_bytes(shape: Shape, linear: bool, measured: bool) -> int:
    return 4 * shape.nodes * shape.features * ((2 if linear else 4) + 2 * measured)


def _batch_bytes(shape: Shape) -> int:
    rows = shape.features * (3 * shape.train + shape.val)
    per_epoch = shape.classes * (shape.features + 3 * shape.val)
    return 4 * LANES * (rows + epochs_per_chunk(shape) * per_epoch + 2 * shape.nodes * shape.classes)


def cost(shape: Shape, trial: Trial, sample: Any) -> Cost:
    linear = bool(promises_of(sample.norms[0]).linear)
    validation = min(shape.val * shape.features, _projected_work(shape, trial.depth) if linear else 2**62)
    per_epoch = shape.classes * (shape.train * (2 * shape.features + 200) + validation + 200 * shape.val) / 2.2e10
    memory = _walk_bytes(shape, linear, False) + _batch_bytes(shape)
    own = trial.train.epochs * per_epoch + trial.depth * shape.propagation_seconds(shape.classes)
    walk = trial.depth * shape.propagation_seconds(shape.features) * (2 if linear else 6)
    return Cost(own, memory, per_core=_batch_bytes(shape), shared=walk, width=shape.features)
