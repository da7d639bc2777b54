"""Which trainer a trial gets and what it will cost, known before anything is allocated."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import nn

from ..data.dataset import Dataset
from ..data.graph import SPARSE_DENSITY
from ..errors import ConfigError, TooLarge
from ..plan.config import Config
from ..plan.trial import NO_IMPUTATION, Trial
from . import trainer_for
from .build import build_model, check_arguments, seeded
from .interface import Shape, Trainer
from .machine import free_gpu_memory, resolve_device

GIB = 2**30
_LIBRARIES = 0.6 * GIB  # torch, torch_geometric, numba and matplotlib, once imported


class Forecast(NamedTuple):
    trainer: Trainer
    core_seconds: dict[str, float]  # by trial key
    room: float  # bytes that the trainer may take
    peak: float


def forecast(config: Config, dataset: Dataset, trials: list[Trial], here: bool = True) -> Forecast:
    """Also refuses arguments that the model or norm does not take, and a job over the memory budget.

    here: whether the job runs on this machine, so that its GPU is the one to ask.
    """
    fills = trials[0].inputs.impute != NO_IMPUTATION and (config.missing_rate > 0 or dataset.has_gaps)
    (nodes, features), split = dataset.x.shape, dataset.splits[0]
    cells = nodes * features
    nonzeros = int(dataset.nonzeros * (1 - config.missing_rate * (1 - len(split.train) / nodes)))
    nonzeros = cells if fills or nonzeros >= SPARSE_DENSITY * cells else nonzeros
    entries, classes = dataset.edge_index.shape[1] + nodes, len(dataset.class_names)
    shape = Shape(nodes, entries, features, nonzeros, classes, len(split.train), len(split.val))

    check_arguments(trials[0])
    # The smallest depths show whatever is wrong with the options, without building a large model.
    *_, sample = (_sample(replace(trials[0], depth=d), shape) for d in sorted({min(t.depth, 2) for t in trials}))
    trainer = trainer_for(sample)
    costs = {trial.key: trainer.cost(shape, trial, sample) for trial in trials}
    resident = _LIBRARIES + 9 * cells + 110 * entries + (70 * nonzeros if nonzeros < cells else 0)
    extra = 8 * cells if config.measure else 0
    peak = resident + max(max(cost.memory for cost in costs.values()) + extra, (24 if fills else 2) * cells)
    job = f"dataset={config.dataset.loader.name} model={config.model.name} depth={max(config.depth)}"
    if peak > config.memory_gb * GIB:
        raise TooLarge(
            f"{job} needs about {peak / GIB:.1f} GiB, and memory_gb={config.memory_gb:g}. "
            "Raise memory_gb, or use a smaller model."
        )
    room = config.memory_gb * GIB - resident
    if here and resolve_device(config.device).type == "cuda":
        free, graph = free_gpu_memory(), 5 * cells + 100 * entries
        needed = graph + extra + max(cost.gpu_memory or cost.memory for cost in costs.values())
        if needed > free:
            raise TooLarge(
                f"{job} needs about {needed / GIB:.1f} GiB on the GPU, which has {free / GIB:.1f} GiB free. "
                "Use a smaller model, or device=cpu."
            )
        room = min(room, free - graph)
    return Forecast(trainer, {key: cost.core_seconds for key, cost in costs.items()}, room, peak)


def _sample(trial: Trial, shape: Shape) -> nn.Module:
    try:
        with seeded(0), torch.device("meta"):
            return build_model(trial, shape.features, shape.classes)
    except ConfigError:
        raise
    except Exception as error:
        if trial.model.built_in and trial.norm.built_in:
            raise ConfigError(f"model={trial.model.name} cannot be built with these options: {error}") from error
        return nn.Module()  # a plug-in's exception belongs to its trials, which will report it
