"""The loss and the optimizer."""

import numpy as np

from .simd import inner

_BETAS, _EPS = (0.9, 0.999), 1e-8


@inner
def cross_entropy(logits: np.ndarray, classes: int, nodes: np.ndarray, labels: np.ndarray, grad: np.ndarray) -> float:
    """The mean over these nodes, from the first `classes` columns. `grad` receives its gradient."""
    loss, share = 0.0, np.float32(1 / len(nodes))
    grad.fill(0)
    for i in range(len(nodes)):
        row, errors, total = logits[nodes[i]], grad[nodes[i]], np.float32(0)
        top = row[0]
        for c in range(classes):
            top = max(top, row[c])
        for c in range(classes):
            errors[c] = np.exp(row[c] - top)
            total += errors[c]
        for c in range(classes):
            errors[c] *= share / total
        errors[labels[i]] -= share
        loss += np.log(total) + top - row[labels[i]]
    return loss / len(nodes)


@inner
def adam(
    weights: np.ndarray, means: np.ndarray, squares: np.ndarray, grad: np.ndarray, step: int, lr: float, decay: float
) -> None:
    """`torch.optim.Adam`'s step, on flat arrays of which `grad` may be the shortest."""
    f = np.float32
    rate, root = f(lr / (1 - _BETAS[0] ** step)), f(1 / np.sqrt(1 - _BETAS[1] ** step))
    for i in range(len(grad)):
        g = grad[i] + f(decay) * weights[i]
        mean = means[i] + f(1 - _BETAS[0]) * (g - means[i])
        square = f(_BETAS[1]) * squares[i] + f(1 - _BETAS[1]) * g * g
        means[i], squares[i] = mean, square
        weights[i] -= rate * mean / (np.sqrt(square) * root + f(_EPS))
