"""Makes probabilities honest on the validation nodes. logits: (nodes, classes); labels: (nodes,)."""

import numpy as np
from scipy.special import log_softmax
from torch import Tensor

from ..plan.metrics import Metric

_LEAST = 1e-3  # a factor stays positive, so that it changes no order


def calibrate(logits: Tensor, labels: Tensor, metric: Metric) -> tuple[float, list[float]]:
    """A factor on the logits and a bias for each class, which leave the metric as it is.

    A temperature changes no decision (Guo et al., 2017). With two classes a bias changes no ranking, and a model that
    was chosen for its ranking needs one.
    """
    ranks = logits.shape[1] == 2 and metric.needs_two_classes and not metric.counts_decisions
    return fit_scale_and_bias(logits, labels, 0.02 if ranks else None)


def fit_scale_and_bias(logits: Tensor, labels: Tensor, bias_prior: float | None) -> tuple[float, list[float]]:
    """Of least log loss. Priors keep both finite where a class is absent or the classes are separated.

    bias_prior: the penalty on the squared biases; None for no bias.
    """
    from scipy.optimize import minimize  # slow to import, and most runs need no calibration

    z = logits.double().numpy()
    z = z - z.mean(1, keepdims=True)
    # An underfitted model's logits may be a thousand times too small, so the factor is sought at unit size.
    size = min(max(float(z.std()), 1e-6), 1.0)
    z, truth = z / size, np.eye(z.shape[1])[labels.numpy()]
    start, prior = np.r_[1.0, np.zeros(z.shape[1])], np.r_[0.1, np.full(z.shape[1], bias_prior or 0)]

    def loss(at: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(at[0] * z + at[1:], axis=1)
        error, away = np.exp(log_p) - truth, at - start
        gradient = np.r_[(error * z).sum(), error.sum(0)] + 2 * prior * away
        return (prior @ away**2 - (log_p * truth).sum()) / len(z), gradient / len(z)

    bounds = [(_LEAST, None), *[(None, None) if bias_prior else (0, 0)] * z.shape[1]]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(found[0] / size), found[1:].tolist()
