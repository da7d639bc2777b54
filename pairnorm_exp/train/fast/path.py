"""What a fast path implements."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import fields

import torch
from torch import nn

from ...data import Graph
from ...kernels import clock, progress
from ...kernels.randomness import seeded
from ...plan.config import Training
from ...plan.costs import Shape
from ...plan.task import Method
from ...plan.trial import Trial
from ..build import build_model
from ..fitted import FittedMethod, load_optimizers, with_parameter_count
from ..interface import Extras, Fit

Outcomes = Generator[tuple[Trial, FittedMethod | Exception], None, None]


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


class TrialByTrial(FastPath):
    """A fast path whose trials share no work."""

    uses_torch_optimizer = False

    @abstractmethod
    def train(self, model: nn.Module, graph: Graph, trial: Trial, extras: Extras) -> Fit:
        """Trains the trial's newly built model, and returns its best epoch."""

    def fit(self, graph: Graph, trials: Sequence[Trial], extras: Extras, memory: float) -> Outcomes:
        for trial in trials:
            try:
                yield trial, self._fit_trial(graph, trial, extras)
            except Exception as error:  # one trial's failure must not cost the others
                yield trial, error

    def _fit_trial(self, graph: Graph, trial: Trial, extras: Extras) -> FittedMethod:
        if self.uses_torch_optimizer:
            load_optimizers()
        began = clock.now()
        with seeded(trial.repeat.seed), progress.training(trial.key):
            model = build_model(trial, graph.num_features, graph.num_classes, graph)
            fit = self.train(model, graph, trial, extras)
        return FittedMethod.of(trial, graph, with_parameter_count(fit, model), seconds=clock.now() - began)
