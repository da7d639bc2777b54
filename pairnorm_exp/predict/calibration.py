"""Makes a model's probabilities, or its interval, honest on the validation nodes."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..data.target import are_numbers
from ..plan.metrics import Metric
from ..plan.records import Interval
from ..train.scale_and_bias import fit_scale_and_bias
from .interval import Bounds, bounds_of, fit_interval

_BIAS_PRIOR = 0.02


class Calibration(NamedTuple):
    """A factor on the logits, and a bias for each class. A regression's numbers stay, and get an interval."""

    scale: float
    bias: list[float]
    interval: Interval | None = None

    def apply(self, logits: Tensor) -> Tensor:
        return self.scale * logits.double() + torch.tensor(self.bias)

    def bounds(self, logits: Tensor, has_features: Tensor) -> Bounds | None:
        """Returns each node's interval, or None for classes."""
        if self.interval is None:
            return None
        return bounds_of(self.interval, logits[:, 0].double().numpy(), has_features.numpy())


def calibrate(logits: Tensor, labels: Tensor, metric: Metric, has_features: Tensor) -> Calibration:
    """Fits a calibration that keeps the decisions, or else the ranking. logits: (nodes, classes). labels: (nodes,).

    A temperature changes no decision (Guo et al., 2017). With two classes a bias changes no ranking, and a model that
    was chosen for its ranking needs one.
    """
    if are_numbers(labels):
        interval = fit_interval(logits[:, 0].double().numpy(), labels.double().numpy(), has_features.numpy())
        return Calibration(scale=1.0, bias=[0.0], interval=interval)
    was_chosen_for_ranking = logits.shape[1] == 2 and metric.needs_two_classes and not metric.counts_decisions
    return Calibration(*fit_scale_and_bias(logits, labels, _BIAS_PRIOR if was_chosen_for_ranking else None))
