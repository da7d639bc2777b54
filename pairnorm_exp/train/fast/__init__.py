"""Fast paths, which give the plain loop's numbers, up to rounding, in less time."""

from collections.abc import Sequence
from importlib import import_module

import torch
from torch import nn

from ...plan import numerics
from ...plan.trial import Trial
from .path import FastPath

# For each class of model, these modules have a `PATH` that is offered its trials in turn. The others are not imported.
_MODULES = {
    "SGC": ["sgc"],
    "GCN": ["stack", "wide"],
    "GAT": ["stack"],
    "TunedGCN": ["wide"],
    "TunedSAGE": ["wide"],
}


def take(trials: Sequence[Trial], sample: nn.Module, device: torch.device) -> FastPath | None:
    """Returns the fast path that will fit these trials, or None to leave them to the plain path.

    Args:
        trials: they share a model and its training settings.
        sample: their model, as `build_sample` gives it.
    """
    if numerics.loop_is_edited() or trials[0].method.train.epochs == 0:
        return None
    for model_class in type(sample).__mro__:
        for module in _MODULES.get(model_class.__name__, []):
            path: FastPath = import_module(f".{module}", __name__).PATH
            if all(path.knows(trial.method.train) for trial in trials) and path.computes(sample, device):
                return path
    return None
