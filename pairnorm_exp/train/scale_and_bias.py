"""Fits a factor on the logits and a bias for each class, so that the probabilities become honest."""

import numpy as np
from torch import Tensor

_LEAST_FACTOR = 1e-3  # the factor stays positive, so that it changes no order
_FACTOR_PRIOR = 0.1


def fit_scale_and_bias(
    logits: Tensor, labels: Tensor, bias_prior: float | None, smoothing: float = 0.0
) -> tuple[float, list[float]]:
    """Returns the factor and the biases of least log loss, for logits: (nodes, classes) and labels: (nodes,).

    Priors keep both finite where a class is absent or the classes are separated.

    Args:
        bias_prior: the penalty on the squared biases. With None, they stay zero.
        smoothing: the share of each label that is spread evenly over all classes.
    """
    from scipy.optimize import minimize  # it is slow to import, and most runs need no calibration

    classes = logits.shape[1]
    centred = logits.double().T.contiguous().numpy()  # (classes, nodes), since NumPy is slow along a short last axis
    centred = centred - centred.mean(0)
    # An underfitted model's logits may be a thousand times too small, so the factor is sought at unit size.
    size = min(max(float(centred.std()), 1e-6), 1.0)
    unit_logits = centred / size
    one_hot = (1 - smoothing) * (np.arange(classes)[:, None] == labels.numpy()) + smoothing / classes
    # The parameters are the factor, followed by the biases.
    start = np.array([1.0, *np.zeros(classes)])
    prior = np.array([_FACTOR_PRIOR, *np.full(classes, bias_prior or 0)])

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scores = parameters[0] * unit_logits + parameters[1:, None]
        scores -= scores.max(0)
        odds = np.exp(scores)
        totals = odds.sum(0)
        error = odds / totals - one_hot
        moved = parameters - start
        loss = prior @ moved**2 + np.log(totals).sum() - np.einsum("cn,cn", scores, one_hot)
        gradient = np.array([np.einsum("cn,cn", error, unit_logits), *error.sum(1)]) + 2 * prior * moved
        return loss / len(labels), gradient / len(labels)

    bias_bounds = (None, None) if bias_prior else (0, 0)
    bounds = [(_LEAST_FACTOR, None)] + [bias_bounds] * classes
    factor, *biases = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x.tolist()
    return factor / size, biases
