"""Works out, before anything is allocated, a job's paths and devices, and whether its trials fit in memory."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module

import torch
from torch import nn

from ..data.dataset import Dataset
from ..data.prepare import has_scoring_graph
from ..errors import BusyGPU, ConfigError, TooLarge
from ..plan.config import Config
from ..plan.costs import FLOAT_BYTES, GIB, Budget, Shape
from ..plan.task import Method
from ..plan.trial import Trial
from . import fast, memory
from .build import build_sample, check_arguments
from .capabilities import Capabilities, capabilities_of
from .fast.path import FastPath
from .machine import CPU, GPU, can_use_gpu, check_device, free_gpu_memory, total_gpu_memory
from .suitability import check_suitability

_THREAD = 0.03 * GIB  # its stack, and the buffers of the matrix products
_MOST_COPIES = 25  # of the features; a job that needs more is large for another reason
_USUAL_BATCH = 10_000  # nodes
_SAMPLE_DEPTH = 2  # shows whatever is wrong with the options, without building a large model
_STOCK = re.compile(r"torch(_geometric)?\.nn\.\w*Norm\w*|torch\.optim\.[\w.]+")


@dataclass(frozen=True)
class Forecast:
    """Where the trials of one part of a job train, and the most bytes that they need."""

    model: Capabilities
    paths: dict[int, FastPath | None]  # by depth; None is the plain path
    training: dict[int, float]  # by depth, with the measures and the diagnosis
    gpu_bytes: dict[int, float]  # by depth, for those that train on the GPU
    threadsafe: bool  # whether the trials may run beside others
    resident: float  # the libraries and the dataset
    graph: float  # one seed's graph, once it is prepared
    preparation: float  # what preparing it takes besides
    room: float  # what the running trials may take together

    @property
    def plain_depths(self) -> set[int]:
        """The depths at which the model is a network that the plain loop trains."""
        return {depth for depth, path in self.paths.items() if path is None and not self.model.trains_itself}

    @property
    def peak(self) -> float:
        """The main memory of the whole process, with one trial at a time. What a GPU holds is no part of it."""
        on_cpu = [size for depth, size in self.training.items() if depth not in self.gpu_bytes]
        return self.resident + self.graph + max([self.preparation, *on_cpu])

    def path(self, trial: Trial) -> FastPath | None:
        return self.paths[trial.method.depth]

    def device(self, trial: Trial) -> torch.device:
        return GPU if trial.method.depth in self.gpu_bytes else CPU

    def memory(self, trial: Trial) -> float:
        """Returns what a trial takes on a thread of its own, beside other trials."""
        return _THREAD + self.graph + max(self.training[trial.method.depth], self.preparation)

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
        training = max(self.training[trial.method.depth] for trial in trials)
        return self.graph + training + self.spare_gpu_memory(trials)


def forecast(config: Config, dataset: Dataset, trials: list[Trial], budget: Budget, here: bool = True) -> Forecast:
    """Returns the forecast for the trials of one part of a job.

    It refuses arguments that the model or the norm does not take, and a job that would not fit in memory.

    Args:
        here: whether the job runs on this machine, so that its GPU is the one to ask.
    """
    first = trials[0]
    check_arguments(first)
    shape = memory.shape_for(dataset, first)
    by_depth: dict[int, list[Trial]] = {}
    for trial in trials:
        by_depth.setdefault(trial.method.depth, []).append(trial)
    methods = {depth: group[0].method for depth, group in by_depth.items()}
    samples = _samples(first, sorted(by_depth), shape)
    deepest = max(by_depth)  # a shallow model may have no norm
    check_suitability(by_depth[deepest][0], samples[deepest], dataset)
    can = capabilities_of(samples[deepest])

    setting = config.device if here and not can.cpu_only else "cpu"
    check_device(setting)
    device_of_paths = GPU if setting == "cuda" else CPU  # under `auto`, a fast path on the CPU comes first
    paths = {depth: fast.take(group, samples[depth], device_of_paths) for depth, group in by_depth.items()}
    if None in paths.values():  # the loop is loaded now, so that an edit during the run cannot reach these trials
        import_module(".plain", __package__)
    calls_the_model = config.diagnose or has_scoring_graph(dataset, first.task.missing_pattern)

    def bound(depth: int, on_gpu: bool) -> float:
        return _training_bytes(config, shape, methods[depth], samples[depth], paths[depth], on_gpu, calls_the_model)

    job = f"dataset={config.dataset.loader.name} model={config.model.name} depth={max(config.depth)}"
    wanting_gpu = [depth for depth in by_depth if setting == "cuda" or paths[depth] is None]
    gpu_bytes = _depths_on_gpu(setting, {depth: bound(depth, on_gpu=True) for depth in wanting_gpu}, shape, job)
    path_reads_sparse = not calls_the_model and all(path and path.reads_sparse for path in paths.values())
    data = memory.of_data(dataset, first, reads_sparse=not gpu_bytes and (can.sparse_input or path_reads_sparse))
    expected = Forecast(
        model=can,
        paths=paths,
        training={depth: bound(depth, on_gpu=False) for depth in by_depth},
        gpu_bytes=gpu_bytes,
        threadsafe=can.threadsafe and not gpu_bytes and _is_all_stock(first),
        resident=data.resident,
        graph=data.graph,
        preparation=data.preparation,
        room=budget.size - data.resident,
    )

    if expected.peak > budget.size:
        densifier = None if gpu_bytes else memory.of_data(dataset, first, can.sparse_input).densifier
        advice = _advice(expected, shape, budget, densifier)
        if not can.trains_itself and not gpu_bytes and _would_fit_in_batches(config, dataset, trials, budget, here):
            advice += f" With train.batch_nodes={_USUAL_BATCH}, it would fit."
        raise TooLarge(f"{job} needs about {gib(expected.peak)}, and {budget.limit}. {advice}")
    return expected


def gib(size: float) -> str:
    """Writes a number of bytes in GiB. It rounds up, so that the figure will do as `memory_gb`."""
    return f"{math.ceil(10 * size / GIB - 1e-9) / 10:.1f} GiB"


def _samples(trial: Trial, depths: list[int], shape: Shape) -> dict[int, nn.Module]:
    """Returns a sample of the trial's model for each depth. All the greater depths share one."""
    built: dict[int, nn.Module] = {}
    for depth in sorted({min(depth, _SAMPLE_DEPTH) for depth in depths}):
        built[depth] = build_sample(replace(trial, method=replace(trial.method, depth=depth)), shape)
    return {depth: built[min(depth, _SAMPLE_DEPTH)] for depth in depths}


def _training_bytes(
    config: Config,
    shape: Shape,
    method: Method,
    sample: nn.Module,
    path: FastPath | None,
    on_gpu: bool,
    calls_the_model: bool,
) -> float:
    """Returns the bound for one trial, beside its graph.

    Args:
        calls_the_model: whether the plain model is called after a fast path has trained it.
    """
    size = path.memory(shape, method, sample) if path else 0
    if path is None or config.diagnose:
        size = max(size, memory.of_training(shape, method, sample, on_gpu, config.diagnose))
    elif calls_the_model:  # once, and without gradients, so it holds one layer at a time
        size = max(size, memory.of_training(shape, replace(method, depth=1), sample, on_gpu))
    if config.measure or config.diagnose:
        size += memory.of_measures(shape, memory.footprint_of(sample, shape, method).width)
    return size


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


def _depths_on_gpu(setting: str, training: dict[int, float], shape: Shape, job: str) -> dict[int, float]:
    """Returns those of these depths that train on the GPU, each with the bytes that it needs there.

    Only the total memory counts, so that other programs change neither a trial's device nor an ensemble's members.
    """
    if not training or not can_use_gpu(setting):
        return {}
    total = total_gpu_memory()
    graph = 5 * shape.cells + 100 * shape.entries
    needs = {depth: graph + size for depth, size in training.items()}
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
