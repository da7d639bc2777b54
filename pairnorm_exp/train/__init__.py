"""Trainers: a graph and trials in, fits out. A model names its own in its `trainer` attribute."""

from torch import nn

from ..plan.numerics import is_as_recorded
from . import layered, procedure
from .fast import propagated
from .interface import Trainer

_TRAINERS: dict[str, Trainer] = {"layered": layered, "propagated": propagated, "procedure": procedure}


def trainer_for(model: nn.Module) -> Trainer:
    name = getattr(model, "trainer", "layered")
    # The propagated trainer never calls `forward`, so an edit loses it, and a subclass has to ask for it again.
    changed = "trainer" not in vars(type(model)) or not is_as_recorded()
    return layered if name == "propagated" and changed else _TRAINERS.get(name, layered)
