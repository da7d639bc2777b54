"""Works out, before anything is allocated, which path a job's trials take and what they will cost."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import nn

from ..data.dataset import Dataset
from ..data.impute import adds_columns, filling_cost, fisf
from ..data.matrix import is_sparse
from ..data.missing import traits_of
from ..data.prepare import has_scoring_graph
from ..errors import BusyGPU, ConfigError, TooLarge
from ..kernels.sparse import Sparse
from ..plan.config import Config
from ..plan.costs import FLOAT_BYTES, GIB, Budget, Cost, Shape
from ..plan.targets import locate
from ..plan.task import Method
from ..plan.trial import NO_IMPUTATION, Trial
from . import costs, fast
from .build import build_sample, check_arguments
from .capabilities import Capabilities, capabilities_of
from .fast.path import FastPath
from .interface import Procedure
from .machine import CPU, GPU, can_use_gpu, check_device, free_gpu_memory, total_gpu_memory
from .procedures import check_procedure
from .sampling import check_caches_no_graph
from .suitability import check_suitability

_LIBRARIES = 0.75 * GIB  # torch, torch_geometric, LightGBM and matplotlib, and numba while it compiles
_THREAD = 0.03 * GIB  # its stack, and the buffers of the matrix products
_MOST_COPIES = 25  # of the features; a job that needs more is large for another reason
# These two count tensors of the size of a layer's output.
_PENALTY_TENSORS = 8  # for each layer
_FORWARD_TENSORS = 6
_USUAL_BATCH = 10_000  # nodes
_SAMPLE_DEPTH = 2  # shows whatever is wrong with the options, without building a large model
_STOCK = re.compile(r"torch(_geometric)?\.nn\.\w*Norm\w*|torch\.optim\.[\w.]+")


@dataclass(frozen=True)
class Forecast:
    """What the trials of one part of a job need. Memory is in bytes, and time in seconds of one core."""

    gpu_bytes: dict[int, float]  # by depth, for those that train on the GPU
    paths: dict[int, FastPath | None]  # by depth; None is the plain path
    costs: dict[int, Cost]  # by depth, with the measures and the diagnosis
    is_network: bool  # else the model trains itself
    threadsafe: bool  # whether the trials may run beside others
    preparation: Cost  # of one seed's graph, beyond the graph itself
    overhead: float  # each trial's part of the time that the trials of a seed share
    resident: float  # the libraries and the dataset
    graph: float  # one seed's graph, once it is prepared
    room: float  # what the running trials may take together

    @property
    def plain_depths(self) -> set[int]:
        """The depths at which the model is a network that the plain loop trains."""
        return {depth for depth, path in self.paths.items() if self.is_network and path is None}

    def device(self, trial: Trial) -> torch.device:
        return GPU if trial.method.depth in self.gpu_bytes else CPU

    def spare_gpu_memory(self, trials: Sequence[Trial]) -> float:
        """Returns the GPU's free bytes beyond what each of these trials needs there, or raises if it has too few."""
        needed = max(self.gpu_bytes[trial.method.depth] for trial in trials)
        free = free_gpu_memory()
        if needed > free:
            raise BusyGPU(f"model={trials[0].method.model.name} needs {gib(needed)}, and {free / GIB:.1f} GiB are free")
        return free - needed

    def room_for(self, trials: Sequence[Trial]) -> float:
        """Returns the bytes that trials on one device may take, with their graph."""
        if self.device(trials[0]) == CPU:
            return self.room
        forecast = self.graph + max(self.cost(trial).memory for trial in trials)
        return forecast + self.spare_gpu_memory(trials)

    def path(self, trial: Trial) -> FastPath | None:
        return self.paths[trial.method.depth]

    def cost(self, trial: Trial) -> Cost:
        return self.costs[trial.method.depth]

    def seconds(self, trial: Trial) -> float:
        return self.cost(trial).core_seconds + self.overhead

    def memory(self, trial: Trial) -> float:
        """Returns what a trial takes on a thread of its own, beside other trials."""
        return _THREAD + self.graph + max(self.cost(trial).memory, self.preparation.memory)

    @property
    def peak(self) -> float:
        """The main memory of the whole process, with one trial at a time. What a GPU holds is no part of it."""
        training = max((cost.memory for depth, cost in self.costs.items() if depth not in self.gpu_bytes), default=0)
        return self.resident + self.graph + max(self.preparation.memory, training)


@dataclass(frozen=True)
class _Features:
    """What becomes of a dataset's features on their way to the model."""

    width: int  # as the model sees them
    stored_nonzeros: int  # of the dataset's sparse matrix; 0 if it is held dense
    is_held_sparse: bool
    are_filled: bool
    lose_their_zeros: bool  # by filling or by standardizing
    have_masks: bool  # whether each single value gets a flag that says if it is missing
    are_read_to_hide: bool  # whether the missing pattern makes a dense copy of them
    has_scoring_graph: bool  # whether the test nodes are scored on a graph of their own
    nonzeros: int  # as the model sees them

    @property
    def graphs(self) -> int:
        return 2 if self.has_scoring_graph else 1

    @classmethod
    def of(cls, dataset: Dataset, trial: Trial) -> "_Features":
        nodes, width = dataset.features.shape
        rate = trial.task.missing_rate
        pattern = traits_of(trial.task.missing_pattern)
        have_gaps = rate > 0 or dataset.has_gaps
        are_doubled = adds_columns(trial.method.impute)
        if are_doubled:
            width *= 2
        are_filled = are_doubled or (have_gaps and trial.method.impute != NO_IMPUTATION)
        lose_their_zeros = are_filled or (trial.method.feature_norm == "standardize" and not dataset.binary)
        # Which values a pattern hides may depend on them, or come too late to make training cheaper.
        may_keep_all = pattern.reads_values or pattern.after_training
        spared = len(dataset.splits[0].train) / nodes if pattern.spares_train else 0
        nonzeros = dataset.nonzeros if may_keep_all else int(dataset.nonzeros * (1 - rate * (1 - spared)))
        is_held_sparse = isinstance(dataset.features, Sparse)
        return cls(
            width=width,
            stored_nonzeros=dataset.nonzeros if is_held_sparse else 0,
            is_held_sparse=is_held_sparse,
            are_filled=are_filled,
            lose_their_zeros=lose_their_zeros,
            have_masks=dataset.has_gaps or are_filled or (have_gaps and pattern.single_values),
            are_read_to_hide=pattern.reads_values and trial.task.missing_pattern.built_in,
            has_scoring_graph=has_scoring_graph(dataset, trial.task.missing_pattern),
            nonzeros=nonzeros if is_sparse(nonzeros, nodes * width) and not lose_their_zeros else nodes * width,
        )


def forecast(config: Config, dataset: Dataset, trials: list[Trial], budget: Budget, here: bool = True) -> Forecast:
    """Returns the forecast for the trials of one part of a job.

    It refuses arguments that the model or the norm does not take, and a job that would not fit in memory.

    Args:
        here: whether the job runs on this machine, so that its GPU is the one to ask.
    """
    first = trials[0]
    features = _Features.of(dataset, first)
    shape = _shape(dataset, features)

    check_arguments(first)
    by_depth: dict[int, list[Trial]] = {}
    for trial in trials:
        by_depth.setdefault(trial.method.depth, []).append(trial)
    samples = _samples(first, sorted(by_depth), shape)
    sample = samples[max(by_depth)]
    can = capabilities_of(sample)
    if isinstance(sample, Procedure):
        check_procedure(sample, first)
    elif first.method.train.batch_nodes:
        check_caches_no_graph(sample)
    check_suitability(by_depth[max(by_depth)][0], can, dataset)  # a shallow model may have no norm
    if features.has_scoring_graph:
        _check_scores_another_graph(can, first, dataset)
    setting = config.device if here and not can.cpu_only else "cpu"
    check_device(setting)
    device_of_paths = GPU if setting == "cuda" else CPU  # under `auto`, a fast path on the CPU comes first
    paths = {depth: fast.take(group, samples[depth], device_of_paths) for depth, group in by_depth.items()}
    depth_costs = {
        depth: _trial_cost(config, shape, group[0].method, samples[depth], paths[depth], features.has_scoring_graph)
        for depth, group in by_depth.items()
    }
    job = f"dataset={config.dataset.loader.name} model={config.model.name} depth={max(config.depth)}"
    wanting_gpu = {depth: cost for depth, cost in depth_costs.items() if setting == "cuda" or paths[depth] is None}
    gpu_bytes = _depths_on_gpu(setting, wanting_gpu, shape, job)
    on_gpu = bool(gpu_bytes)
    path_reads_sparse = all(path and path.reads_sparse for path in paths.values())
    model_reads_sparse = can.sparse_input
    can_stay_sparse = features.is_held_sparse and not features.lose_their_zeros and not on_gpu
    calls_the_model = config.diagnose or features.has_scoring_graph or not path_reads_sparse
    stays_sparse = can_stay_sparse and (model_reads_sparse or not calls_the_model)
    preparation = _preparation(shape, features, first.method, stays_sparse)
    shared_seconds = preparation.core_seconds + max(cost.shared for cost in depth_costs.values())
    resident = _resident(shape, features)
    expected = Forecast(
        gpu_bytes=gpu_bytes,
        paths=paths,
        costs=depth_costs,
        is_network=not can.trains_itself,
        threadsafe=not on_gpu and can.threadsafe and _is_all_stock(first),
        preparation=preparation,
        overhead=shared_seconds * len({trial.inputs for trial in trials}) / len(trials),
        resident=resident,
        graph=features.graphs * _graph_bytes(shape, features, stays_sparse),
        room=budget.size - resident,
    )

    if expected.peak > budget.size:
        is_made_dense = features.is_held_sparse and not on_gpu and not (can_stay_sparse and model_reads_sparse)
        advice = _advice(expected, shape, budget, _densifier(config, features) if is_made_dense else None)
        if expected.is_network and not on_gpu and _would_fit_in_batches(config, dataset, trials, budget, here):
            advice += f" With train.batch_nodes={_USUAL_BATCH}, it would fit."
        raise TooLarge(f"{job} needs about {gib(expected.peak)}, and {budget.limit}. {advice}")
    return expected


def gib(size: float) -> str:
    """Writes a number of bytes in GiB. It rounds up, so that the figure will do as `memory_gb`."""
    return f"{math.ceil(10 * size / GIB - 1e-9) / 10:.1f} GiB"


def _shape(dataset: Dataset, features: _Features) -> Shape:
    nodes = len(dataset.y)
    context = dataset.context
    return Shape(
        nodes=nodes,
        entries=dataset.edge_index.shape[1] + nodes,
        features=features.width,
        nonzeros=features.nonzeros,
        classes=dataset.outputs,
        train=len(dataset.splits[0].train),
        val=len(dataset.splits[0].val),
        relations=max(1, len(context.relations)),
        words=0 if context.words is None else context.words.nnz,
        has_times=context.times is not None,
    )


def _samples(trial: Trial, depths: list[int], shape: Shape) -> dict[int, nn.Module]:
    """Returns a sample of the trial's model for each depth. All the greater depths share one."""
    built: dict[int, nn.Module] = {}
    for depth in sorted({min(depth, _SAMPLE_DEPTH) for depth in depths}):
        built[depth] = build_sample(replace(trial, method=replace(trial.method, depth=depth)), shape)
    return {depth: built[min(depth, _SAMPLE_DEPTH)] for depth in depths}


def _check_scores_another_graph(can: Capabilities, trial: Trial, dataset: Dataset) -> None:
    """Refuses a method that knows only the graph that it was fitted on."""
    if not can.scores_other_graphs:
        culprit = f"model={trial.method.model.name}"
    elif locate(trial.method.impute.target) is fisf:
        culprit = "impute=fisf"
    else:
        return
    setting = "dataset.inductive=true" if dataset.inductive else f"missing_pattern={trial.task.missing_pattern.name}"
    raise ConfigError(f"{setting} scores on another graph than it trains on, which {culprit} cannot. Leave one out.")


def _trial_cost(
    config: Config, shape: Shape, method: Method, sample: nn.Module, path: FastPath | None, scores_another_graph: bool
) -> Cost:
    if path:
        cost = path.cost(shape, method, sample)
    elif isinstance(sample, Procedure):
        cost = sample.cost(shape, method)
    elif method.train.batch_nodes and method.train.batch_nodes < shape.nodes:
        cost = costs.of_network_in_batches(shape, method, sample, method.train.batch_nodes)
    else:
        cost = costs.of_network(shape, method, sample)
    if scores_another_graph and path:  # one forward pass of the plain model, without gradients
        seconds = 2 * method.depth * shape.propagation_seconds(cost.width)
        cost = _plus(cost, seconds, _FORWARD_TENSORS * FLOAT_BYTES * shape.nodes * cost.width)
    if method.train.penalty:  # it may hold each layer's output, and a few tensors that it makes of each
        nodes = min(shape.nodes, method.train.batch_nodes or shape.nodes)
        cost = _plus(cost, 0, _PENALTY_TENSORS * FLOAT_BYTES * max(method.depth, 1) * nodes * cost.width)
    measures = costs.of_measures(shape, cost.width or shape.classes)
    if config.measure:
        cost = _plus(cost, measures.core_seconds, measures.memory)
    if not config.diagnose or isinstance(sample, Procedure):
        return cost
    if path and path.shares_work:  # the layers depend on no weights, so the trials of a scale share their measures
        cost = _plus(cost, 3 * cost.shared, 5 * FLOAT_BYTES * shape.cells + measures.memory)
        return cost._replace(shared=cost.shared + method.depth * measures.core_seconds)
    # A diagnosis runs autograd whatever the path was, and holds each layer's output and its gradient.
    outputs = 2 * FLOAT_BYTES * method.depth * shape.nodes * cost.width
    cost = cost._replace(memory=max(cost.memory, costs.of_network(shape, method, sample).memory + outputs))
    return _plus(cost, 2 * method.depth * measures.core_seconds, measures.memory)


def _plus(cost: Cost, seconds: float, memory: float) -> Cost:
    gpu_memory = None if cost.gpu_memory is None else cost.gpu_memory + memory
    return cost._replace(core_seconds=cost.core_seconds + seconds, memory=cost.memory + memory, gpu_memory=gpu_memory)


# The numbers in the next three functions are bytes, or seconds, for each value, edge or node.


def _resident(shape: Shape, features: _Features) -> float:
    values = 20 * features.stored_nonzeros if features.is_held_sparse else FLOAT_BYTES * shape.cells
    return _LIBRARIES + values + 20 * shape.entries + 100 * shape.nodes


def _graph_bytes(shape: Shape, features: _Features, stays_sparse: bool) -> float:
    total = 90 * shape.entries
    if not stays_sparse:
        total += FLOAT_BYTES * shape.cells
    if features.have_masks:
        total += shape.cells
    if shape.nonzeros < shape.cells:  # the sparse form, with its transpose
        total += 100 * shape.nonzeros
    return total


def _preparation(shape: Shape, features: _Features, method: Method, stays_sparse: bool) -> Cost:
    seconds = 4e-8 * (shape.entries + features.stored_nonzeros)
    memory: float = 50 * features.stored_nonzeros
    largest_step: float = 60 * shape.entries  # the work on the edges is over before the filling starts
    if not stays_sparse:
        seconds += 4e-9 * shape.cells
    if features.have_masks:
        memory += 3 * shape.cells
    if features.are_read_to_hide:
        seconds += 2e-7 * shape.cells
        memory += FLOAT_BYTES * shape.cells + 0.1 * GIB
    if features.are_filled:
        filling = filling_cost(method.impute, shape)
        seconds += filling.core_seconds
        largest_step = max(largest_step, filling.memory)
    return Cost(features.graphs * seconds, memory + largest_step)


def _densifier(config: Config, features: _Features) -> str:
    """Returns the setting that makes sparse features dense."""
    if features.are_filled:
        return f"impute={config.impute.name}"
    if features.lose_their_zeros:
        return "dataset.feature_norm=standardize"
    return f"model={config.model.name}"


def _advice(expected: Forecast, shape: Shape, budget: Budget, densifier: str | None) -> str:
    """Says what to do about a job that is too large."""
    if expected.room <= 0:
        return f"The libraries and the data alone take {gib(expected.resident)}. {budget.remedy}."
    one_copy = FLOAT_BYTES * shape.cells
    if densifier and _MOST_COPIES * one_copy > expected.peak - expected.resident:
        return (
            f"{densifier} makes the sparse features dense, at {gib(one_copy)} a copy. {budget.remedy}, or use "
            "model=gcn or gat with neither filling nor standardizing."
        )
    return f"{budget.remedy}, or use a smaller model."


def _would_fit_in_batches(config: Config, dataset: Dataset, trials: list[Trial], budget: Budget, here: bool) -> bool:
    if trials[0].method.train.batch_nodes:
        return False
    in_batches = []
    for trial in trials:
        settings = replace(trial.method.train, batch_nodes=_USUAL_BATCH)
        in_batches.append(replace(trial, method=replace(trial.method, train=settings)))
    try:
        forecast(config, dataset, in_batches, budget, here)
    except (TooLarge, ConfigError):
        return False
    return True


def _depths_on_gpu(setting: str, costs_by_depth: dict[int, Cost], shape: Shape, job: str) -> dict[int, float]:
    """Returns those of these depths that train on the GPU, each with the bytes that it needs there.

    Only the total memory counts, so that other programs change neither a trial's device nor an ensemble's members.
    """
    if not costs_by_depth or not can_use_gpu(setting):
        return {}
    total = total_gpu_memory()
    graph = 5 * shape.cells + 100 * shape.entries
    needs = {depth: graph + (cost.gpu_memory or cost.memory) for depth, cost in costs_by_depth.items()}
    if setting == "cuda" and max(needs.values()) > total:
        raise TooLarge(
            f"{job} needs about {gib(max(needs.values()))} on the GPU, which has {total / GIB:.1f} GiB. "
            "Use a smaller model, or device=cpu."
        )
    return {depth: needed for depth, needed in needs.items() if needed <= total}


def _is_all_stock(trial: Trial) -> bool:
    """Says whether the trial runs only our code, and torch's norms and optimizers. Others may use global state."""
    return all(
        (component.built_in or _STOCK.fullmatch(component.target)) and "_target_" not in component.arguments
        for component in trial.components
    )
