"""Trial → its model."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from ..kernels.randomness import drawing, own, private
from ..plan import targets
from ..plan.trial import Trial, uses


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds every global generator that a plug-in might use, and gives the caller's states back afterwards.

    Beside other trials, it seeds this thread's own.
    """
    if own() is not None:
        with private(torch.Generator().manual_seed(seed)):
            yield
        return
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
        for set_seed in (torch.manual_seed, random.seed, np.random.seed):
            set_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])


def _norm_arguments(trial: Trial, width: int) -> tuple[list[int], dict[str, Any]]:
    """The width goes first, unless the norm has no place for it, as PairNorm has none."""
    first = next(iter(targets.parameters(trial.norm).values()), None)
    wants_width = (
        first is not None
        and first.kind in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD)
        and first.name not in ("scale", *trial.norm.options)
    )
    return [width] * wants_width, {} if trial.scale is None else {"scale": trial.scale}


def build_norm(trial: Trial, width: int) -> nn.Module:
    args, kwargs = _norm_arguments(trial, width)
    return targets.call(trial.norm, *args, **kwargs)


def _model_arguments(trial: Trial) -> dict[str, Any]:
    norm = {"norm": lambda width: build_norm(trial, width)} if uses(trial.model, "norm") else {}
    return {"depth": trial.depth, **norm}


def build_model(trial: Trial, features: int, classes: int) -> nn.Module:
    with drawing():
        return targets.call(trial.model, features, classes, **_model_arguments(trial))


def check_arguments(trial: Trial) -> None:
    """Refuses options that the configured classes and functions do not take."""
    args, kwargs = _norm_arguments(trial, 1)
    targets.check_call("norm", trial.norm, *args, **kwargs)
    targets.check_call("model", trial.model, 1, 1, **_model_arguments(trial))
    targets.check_call("impute", trial.inputs.impute, None, None)
    targets.check_call("missing_pattern", trial.inputs.missing_pattern, None, None, None)
