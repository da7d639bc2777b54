"""Trial → its model."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data import Graph
from ..errors import ConfigError
from ..kernels.randomness import lend_global_generator, thread_generator, using_generator
from ..nn.foreign import NormSlot, fill_slots
from ..nn.wiring import PARTS, Wiring, required_by
from ..plan import targets
from ..plan.config import Component
from ..plan.trial import Trial, is_geometric, uses


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds every global generator that a plug-in might use, and gives the caller's states back afterwards.

    Beside other trials, it seeds this thread's own.
    """
    if thread_generator() is not None:
        with using_generator(torch.Generator().manual_seed(seed)):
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


def build_norm(trial: Trial, width: int, wiring: Wiring | None = None) -> nn.Module:
    args, kwargs = _norm_arguments(trial, width)
    return (wiring or Wiring(None)).norm(targets.call(trial.norm, *args, **kwargs))


def _model_call(
    trial: Trial, features: int, classes: int, wiring: Wiring
) -> tuple[Component, list[int], dict[str, Any]]:
    model, options = trial.model, trial.model.options
    if is_geometric(model):
        depth = "num_layers" if "num_layers" in targets.parameters(model) else "depth"
        if given := [name for name in ("in_channels", "out_channels", depth) if name in options]:
            raise ConfigError(f"model.{given[0]} follows from the data and from depth. Leave it out.")
        kwargs: dict[str, Any] = {"in_channels": features, "out_channels": classes, depth: trial.depth}
        return model, [], kwargs | ({"norm": NormSlot()} if uses(model, "norm") else {})
    kwargs = {"depth": trial.depth}
    if uses(model, "norm"):
        kwargs["norm"] = partial(build_norm, trial, wiring=wiring)
    if model.built_in and "conv" in options:
        kwargs["conv"] = targets.deferred(options.pop("conv"))
    return replace(model, arguments=json.dumps(options)), [features, classes], kwargs


def build_model(trial: Trial, features: int, classes: int, graph: Graph | None = None) -> nn.Module:
    """graph: for the norms of a method that trains itself, and so is never called with one."""
    wiring = Wiring(graph)
    with lend_global_generator():
        component, args, kwargs = _model_call(trial, features, classes, wiring)
        model = targets.call(component, *args, **kwargs)
        if geometric := is_geometric(component):
            fill_slots(model, lambda: build_norm(trial, component.options["hidden_channels"], wiring))
    return wiring.model(model, geometric)


def _check_forward(trial: Trial) -> None:
    model, norm = (targets.locate(one.target) for one in (trial.model, trial.norm))
    if any(base.__name__ == "MessagePassing" for base in getattr(model, "__mro__", ())) and not (
        is_geometric(trial.model) or "depth" in targets.parameters(trial.model)
    ):
        raise ConfigError(f"{trial.model.name} is one convolution. Write model.conv._target_={trial.model.target}.")
    if required_by(model) == ["data"]:
        raise ConfigError(f"{trial.model.name}.forward takes `data`. It has to take (x, graph) or (x, edge_index).")
    if trial.model.built_in and (unknown := [name for name in required_by(norm)[1:] if name not in PARTS]):
        raise ConfigError(
            f"{trial.norm.name}.forward needs `{unknown[0]}`. After x, a norm may take {', '.join(PARTS)}."
        )


def check_arguments(trial: Trial) -> None:
    """Refuses options that the configured classes and functions do not take."""
    args, kwargs = _norm_arguments(trial, 1)
    targets.check_call("norm", trial.norm, *args, **kwargs)
    model, args, kwargs = _model_call(trial, 1, 1, Wiring(None))
    _check_forward(trial)
    targets.check_call("model", model, *args, **kwargs)
    targets.check_call("impute", trial.inputs.impute, None, None)
    targets.check_call("missing_pattern", trial.inputs.missing_pattern, None, None, None)
