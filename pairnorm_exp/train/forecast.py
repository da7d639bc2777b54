"""Which trainer a trial gets and what it will cost, known before anything is allocated."""

import math
import re
from dataclasses import dataclass, replace

import torch
from torch import nn

from ..data.dataset import Dataset
from ..data.impute import filling_cost
from ..data.matrix import is_sparse
from ..errors import ConfigError, TooLarge
from ..kernels.sparse import Sparse
from ..nn.promises import promises_of
from ..plan.config import Config
from ..plan.targets import named_in
from ..plan.trial import NO_IMPUTATION, Trial
from . import costs, procedure, trainer_for
from .build import build_model, check_arguments, seeded
from .fast import propagated
from .interface import Cost, Shape, Trainer
from .machine import free_gpu_memory, resolve_device

GIB = 2**30
_LIBRARIES = 0.75 * GIB  # torch, torch_geometric, LightGBM and matplotlib, and numba while it compiles
_THREAD = 0.03 * GIB  # its stack, and the buffers of the matrix products
_MOST_COPIES = 25  # of the features; a job that needs more is large for another reason
_STOCK_NORM = re.compile(r"torch(_geometric)?\.nn\.\w*Norm\w*")


@dataclass(frozen=True)
class Forecast:
    """In bytes, and in seconds of one core."""

    trainer: Trainer
    threadsafe: bool  # whether the trials may run beside others
    costs: dict[int, Cost]  # by depth, with the measures
    preparation: float  # seconds for a seed's graph
    overhead: float  # seconds: each trial's part of what a seed's trials share
    resident: float  # the libraries and the dataset
    graph: float  # a seed's graph, once it is prepared
    preparing: float  # beyond that, while it is prepared
    room: float  # what the running trials may take together

    def cost(self, trial: Trial) -> Cost:
        return self.costs[trial.depth]

    def seconds(self, trial: Trial) -> float:
        return self.cost(trial).core_seconds + self.overhead

    def memory(self, trial: Trial) -> float:
        """Beside others."""
        return _THREAD + self.graph + max(self.cost(trial).memory, self.preparing)

    @property
    def peak(self) -> float:
        """With one trial at a time."""
        return self.resident + self.graph + max(self.preparing, *(cost.memory for cost in self.costs.values()))


def forecast(config: Config, dataset: Dataset, trials: list[Trial], here: bool = True) -> Forecast:
    """Also refuses arguments that the model or norm does not take, and a job over the memory budget.

    here: whether the job runs on this machine, so that its GPU is the one to ask.
    """
    first, (nodes, features), split = trials[0], dataset.features.shape, dataset.splits[0]
    cells, entries = nodes * features, dataset.edge_index.shape[1] + nodes
    lacks = config.missing_rate > 0 or dataset.has_gaps
    fills = lacks and first.inputs.impute != NO_IMPUTATION
    spared = len(split.train) / nodes * (first.inputs.missing_pattern.name != "anywhere")
    nonzeros = int(dataset.nonzeros * (1 - config.missing_rate * (1 - spared)))
    spreads = fills or (first.inputs.feature_norm == "standardize" and not dataset.binary)
    nonzeros = nonzeros if is_sparse(nonzeros, cells) and not spreads else cells
    shape = Shape(nodes, entries, features, nonzeros, len(dataset.class_names), len(split.train), len(split.val))

    check_arguments(first)
    # The smallest depths show whatever is wrong with the options, without building a large model.
    *_, sample = (_sample(replace(first, depth=d), shape) for d in sorted({min(t.depth, 2) for t in trials}))
    trainer, on_gpu = trainer_for(sample), here and resolve_device(config.device).type == "cuda"
    if trainer is procedure and first.train.label_smoothing:
        raise ConfigError(f"model={first.model.name} trains itself, without label smoothing. Leave that key out.")
    by_depth = {trial.depth: trial for trial in trials}
    own = {d: _measured(trainer.cost(shape, trial, sample), shape, config.measure) for d, trial in by_depth.items()}
    if config.diagnose and trainer is not procedure:
        own = {d: _diagnosed(own[d], shape, trial, sample, trainer is propagated) for d, trial in by_depth.items()}

    held = isinstance(dataset.features, Sparse)
    reads_sparse = promises_of(sample).sparse_input and not getattr(sample, "needs_tensors", False)
    dense = spreads or on_gpu or not held or not (reads_sparse or (trainer is propagated and not config.diagnose))
    masks = lacks and (dataset.has_gaps or fills or first.inputs.missing_pattern.name == "entries")
    resident = _LIBRARIES + (20 * dataset.nonzeros if held else 4 * cells) + 20 * entries + 100 * nodes
    graph = (4 * dense + masks) * cells + 90 * entries + 100 * nonzeros * (nonzeros < cells)
    filling = filling_cost(first.inputs.impute, shape) if fills else Cost(0, 0)
    preparing = filling.memory + 3 * cells * masks + 60 * entries + 50 * dataset.nonzeros * held
    preparation = filling.core_seconds + cells * 4e-9 * dense + (entries + dataset.nonzeros * held) * 4e-8
    overhead = (preparation + max(cost.shared for cost in own.values())) * len({t.inputs for t in trials}) / len(trials)
    threadsafe = not on_gpu and promises_of(sample).threadsafe and _all_stock(first)
    room = config.memory_gb * GIB - resident
    expected = Forecast(trainer, threadsafe, own, preparation, overhead, resident, graph, preparing, room)

    job = f"dataset={config.dataset.loader.name} model={config.model.name} depth={max(config.depth)}"
    if expected.peak > config.memory_gb * GIB:
        cause = "dataset.feature_norm=standardize" if spreads else f"model={config.model.name}"
        cause = f"impute={config.impute.name}" if fills else cause
        densifies = held and (dense or trainer is propagated) and not on_gpu
        fix = _advice(expected, cause if densifies else None, 4 * cells)
        raise TooLarge(f"{job} needs about {gib(expected.peak)}, and memory_gb={config.memory_gb:g}. {fix}")
    if not on_gpu:
        return expected
    free, moved = free_gpu_memory(), 5 * cells + 100 * entries
    if (needed := moved + max(cost.gpu_memory or cost.memory for cost in own.values())) > free:
        raise TooLarge(
            f"{job} needs about {gib(needed)} on the GPU, which has {free / GIB:.1f} GiB free. "
            "Use a smaller model, or device=cpu."
        )
    return replace(expected, room=min(room, free - moved + graph))


def _advice(expected: Forecast, densifier: str | None, copy: int) -> str:
    """densifier: the setting that makes sparse features dense, at `copy` bytes."""
    if expected.room <= 0:
        return f"The libraries and the data alone take {gib(expected.resident)}. Raise memory_gb."
    if densifier and _MOST_COPIES * copy > expected.peak - expected.resident:
        return (
            f"{densifier} makes the sparse features dense, at {gib(copy)} a copy. Raise memory_gb, or use "
            "model=gcn or gat with neither filling nor standardizing."
        )
    return "Raise memory_gb, or use a smaller model."


def gib(size: float) -> str:
    """Rounded up, so that it will do as `memory_gb`."""
    return f"{math.ceil(10 * size / GIB - 1e-9) / 10:.1f} GiB"


def _measured(cost: Cost, shape: Shape, measure: bool) -> Cost:
    if not measure:
        return cost
    extra = costs.of_measures(shape, cost.width or shape.classes)
    on_gpu = cost.gpu_memory and cost.gpu_memory + extra.memory
    return cost._replace(
        core_seconds=cost.core_seconds + extra.core_seconds, memory=cost.memory + extra.memory, gpu_memory=on_gpu
    )


def _diagnosed(cost: Cost, shape: Shape, trial: Trial, sample: nn.Module, fixed: bool) -> Cost:
    """fixed: whether the layers' outputs depend on no weights, so that the trials of a scale share their measures."""
    each = costs.of_measures(shape, cost.width or shape.classes)
    if fixed:
        seconds, shared = cost.core_seconds + 3 * cost.shared, cost.shared + trial.depth * each.core_seconds
        return cost._replace(core_seconds=seconds, shared=shared, memory=cost.memory + 20 * shape.cells + each.memory)
    by_autograd = costs.of_network(shape, trial, sample).memory + 8 * trial.depth * shape.nodes * cost.width
    return cost._replace(
        core_seconds=cost.core_seconds + 2 * trial.depth * each.core_seconds,
        memory=max(cost.memory, by_autograd) + each.memory,
        gpu_memory=cost.gpu_memory and cost.gpu_memory + each.memory,
    )


def _all_stock(trial: Trial) -> bool:
    """Other code may use the global random generators, or other state."""
    return all(
        (one.built_in or _STOCK_NORM.fullmatch(one.target)) and "_target_" not in one.arguments
        for one in trial.components
    )


def _sample(trial: Trial, shape: Shape) -> nn.Module:
    try:
        with seeded(0), torch.device("meta"):
            return build_model(trial, shape.features, shape.classes)
    except ConfigError:
        raise
    except Exception as error:
        names = [trial.model.target, *named_in(trial.model.options)]
        stock = all(name.startswith(("pairnorm_exp.", "torch_geometric.")) for name in names)
        if stock and trial.norm.built_in and (trial.model.built_in or isinstance(error, TypeError | ValueError)):
            raise ConfigError(f"model={trial.model.name} cannot be built with these options: {error}") from error
        return nn.Module()  # a plug-in's exception belongs to its trials, which will report it
