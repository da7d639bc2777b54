"""Fast paths, which give the plain loop's numbers, up to rounding, in less time. `take` is the only way in."""

from collections.abc import Sequence

import torch
from torch import nn

from ...plan import numerics
from ...plan.trial import Trial
from .path import FastPath
from .sgc import SGCPath
from .stack import StackPath
from .wide import WidePath

_PATHS = (SGCPath(), StackPath(), WidePath())


def take(trials: Sequence[Trial], sample: nn.Module, device: torch.device) -> FastPath | None:
    """Returns the fast path that will fit these trials, or None to leave them to the plain path.

    Args:
        trials: they share a model and its training settings.
        sample: their model, as `build_sample` gives it.
    """
    if numerics.loop_is_edited():
        return None
    for path in _PATHS:
        if all(path.knows(trial.method.train) for trial in trials) and path.computes(sample, device):
            return path
    return None
