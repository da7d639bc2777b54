"""Makes a model's probabilities honest on the validation nodes."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...data.target import are_numbers
from ...plan.metrics import Metric
from ...train.scale_and_bias import fit_scale_and_bias

_BIAS_PRIOR = 0.02


class Calibration(NamedTuple):
    """A factor on the logits, and a bias for each class."""

    scale: float
    bias: list[float]

    def apply(self, logits: Tensor) -> Tensor:
        return self.scale * logits.double() + torch.tensor(self.bias, dtype=torch.float64)


def calibrate(logits: Tensor, labels: Tensor, metric: Metric) -> Calibration:
    """Fits a calibration that keeps the decisions, or else the ranking. logits: (nodes, classes). labels: (nodes,).

    A temperature changes no decision (Guo et al., 2017). With two classes a bias changes no ranking, and a model that
    was chosen for its ranking needs one. A regression's numbers stay as they are.
    """
    if are_numbers(labels):
        return Calibration(scale=1.0, bias=[0.0])
    was_chosen_for_ranking = logits.shape[1] == 2 and metric.needs_two_classes and not metric.counts_decisions
    bias_prior = _BIAS_PRIOR if was_chosen_for_ranking else None
    # One node's worth of doubt (Platt, 1999). Otherwise a few nodes that are all right would lead to certainty.
    return Calibration(*fit_scale_and_bias(logits, labels, bias_prior, smoothing=1 / (len(labels) + 1)))
