"""Makes probabilities honest on the validation nodes. logits: (nodes, classes); labels: (nodes,)."""

import numpy as np
from scipy.special import log_softmax
from torch import Tensor

_LEAST = 1e-3  # a factor stays positive, so that it changes no order


def fit_sharpness(logits: Tensor, labels: Tensor) -> float:
    """The factor on the logits that minimizes the log loss: temperature scaling (Guo et al., 2017)."""
    return fit_scale_and_bias(logits, labels, bias=False)[0]


def fit_scale_and_bias(logits: Tensor, labels: Tensor, bias: bool = True) -> tuple[float, list[float]]:
    """Weak priors keep both finite where a class is absent or the classes are separated."""
    from scipy.optimize import minimize  # slow to import, and most runs need no calibration

    z = logits.double().numpy()
    z = z - z.mean(1, keepdims=True)
    # An underfitted model's logits may be a thousand times too small, so the factor is sought at unit size.
    size = min(max(float(z.std()), 1e-6), 1.0)
    z, truth = z / size, np.eye(z.shape[1])[labels.numpy()]
    start, prior = np.r_[1.0, np.zeros(z.shape[1])], np.r_[0.1, np.ones(z.shape[1])]

    def loss(at: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(at[0] * z + at[1:], axis=1)
        error, away = np.exp(log_p) - truth, at - start
        gradient = np.r_[(error * z).sum(), error.sum(0)] + 2 * prior * away
        return (prior @ away**2 - (log_p * truth).sum()) / len(z), gradient / len(z)

    bounds = [(_LEAST, None), *[(None, None) if bias else (0, 0)] * z.shape[1]]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(found[0] / size), found[1:].tolist()
