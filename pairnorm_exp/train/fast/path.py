"""What a fast path implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields

import torch
from torch import nn

from ...data import Graph
from ...plan.config import Training
from ...plan.costs import Shape
from ...plan.task import Method
from ...plan.trial import Trial
from ..fitted import Outcomes
from ..interface import Extras


class FastPath(ABC):
    """A quicker way to the numbers that `loop.train_network` gives for some models."""

    known_settings: frozenset[str]  # the fields of `Training` that it implements
    shares_work = False  # whether trials that differ in depth and scale are cheaper together than apart
    reads_sparse = False  # whether it spares the graph a dense copy of its features, though the model needs one

    def knows(self, settings: Training) -> bool:
        """Says whether every setting that it does not implement has its default. So a new option is declined."""
        unknown = [field for field in fields(settings) if field.name not in self.known_settings]
        return all(getattr(settings, field.name) == field.default for field in unknown)

    @abstractmethod
    def computes(self, sample: nn.Module, device: torch.device) -> bool:
        """Says whether it computes the same function as this model, on this device."""

    @abstractmethod
    def memory(self, shape: Shape, method: Method, sample: nn.Module) -> float:
        """Returns a coarse upper bound of one trial's bytes, beside the graph."""

    @abstractmethod
    def fit(self, graph: Graph, trials: Sequence[Trial], extras: Extras, memory: float) -> Outcomes:
        """Does what `group.fit_group` describes."""
