"""Makes a model's probabilities, or its numbers, honest on the validation nodes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...data.target import Number, Target
from ...plan.metrics import Metric
from ...train.scale_and_bias import fit_scale_and_bias
from .interval import Interval, Margins, fit_interval, fit_margins

_BIAS_PRIOR = 0.02


class Calibration(NamedTuple):
    """A factor on the logits, and a bias for each class."""

    scale: float
    bias: list[float]

    def apply(self, logits: Tensor) -> Tensor:
        return self.scale * logits.double() + torch.tensor(self.bias, dtype=torch.float64)


class Calibrator(ABC):
    """Fits and judges calibrations for one kind of target. logits: (nodes, width). labels: (nodes,)."""

    @abstractmethod
    def fit(self, logits: Tensor, labels: Tensor) -> Calibration:
        """Returns the calibration for nodes like those that the model was chosen on."""

    def fit_to_rare_nodes(self, logits: Tensor, labels: Tensor) -> Calibration:
        """Returns the calibration for nodes of a kind that the model has hardly seen."""
        return self.fit(logits, labels)

    def interval(self, logits: Tensor, labels: Tensor, has_features: Tensor) -> Interval | None:
        """Returns the interval around all nodes' predictions, or None for a target that has none."""
        return None

    def margins(self, logits: Tensor, labels: Tensor) -> Margins | None:
        """Does what `interval` does, for the nodes of one situation."""
        return None

    @abstractmethod
    def base_rates(self, labels: Tensor) -> Tensor:
        """Returns the logits, (width,), for a node of which nothing is known."""

    @abstractmethod
    def gains(self, before: Tensor, after: Tensor, labels: Tensor) -> Tensor:
        """Returns by how much each node's log likelihood rises from the logits `before` to those `after`."""


@dataclass(frozen=True)
class _OfClasses(Calibrator):
    classes: int
    metric: Metric

    def fit(self, logits: Tensor, labels: Tensor) -> Calibration:
        """Keeps the decisions, or else the ranking.

        A temperature changes no decision (Guo et al., 2017). With two classes a bias changes no ranking, and a model
        that was chosen for its ranking needs one.
        """
        scores_ranking = self.metric.needs_two_classes and not self.metric.counts_decisions
        bias_prior = _BIAS_PRIOR if self.classes == 2 and scores_ranking else None
        # One node's worth of doubt (Platt, 1999). Otherwise a few nodes that are all right would lead to certainty.
        return Calibration(*fit_scale_and_bias(logits, labels, bias_prior, smoothing=1 / (len(labels) + 1)))

    def base_rates(self, labels: Tensor) -> Tensor:
        counts = labels.bincount(minlength=self.classes).double().clamp(min=0.5)  # no class is ruled out
        return (counts / counts.sum()).log()

    def gains(self, before: Tensor, after: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(before, labels, reduction="none") - F.cross_entropy(after, labels, reduction="none")


class _OfNumbers(Calibrator):
    def fit(self, logits: Tensor, labels: Tensor) -> Calibration:
        """Leaves the numbers as they are."""
        return Calibration(scale=1.0, bias=[0.0])

    def fit_to_rare_nodes(self, logits: Tensor, labels: Tensor) -> Calibration:
        """Returns the factor, which is not negative, and the offset of least squared error."""
        predicted, true = logits[:, 0].double().numpy(), labels.double().numpy()
        varies = predicted.std() > 1e-6 * true.std()
        slope = max(float(np.cov(predicted, true, bias=True)[0, 1] / predicted.var()), 0.0) if varies else 0.0
        return Calibration(scale=slope, bias=[float(true.mean() - slope * predicted.mean())])

    def interval(self, logits: Tensor, labels: Tensor, has_features: Tensor) -> Interval:
        return fit_interval(logits, labels, has_features)

    def margins(self, logits: Tensor, labels: Tensor) -> Margins:
        return fit_margins(logits[:, 0].numpy(), labels.double().numpy())

    def base_rates(self, labels: Tensor) -> Tensor:
        return labels.double().mean(0, keepdim=True)

    def gains(self, before: Tensor, after: Tensor, labels: Tensor) -> Tensor:
        """Takes the errors to be normal."""
        squares_before, squares_after = ((logits[:, 0] - labels).square() for logits in (before, after))
        return (squares_before - squares_after) / (2 * squares_after.mean()).clamp(min=1e-300)


def calibrator_for(target: Target, metric: Metric) -> Calibrator:
    """Returns the target's calibrator, for a model that was chosen by this metric."""
    return _OfNumbers() if isinstance(target, Number) else _OfClasses(target.width, metric)
