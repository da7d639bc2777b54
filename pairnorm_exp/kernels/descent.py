"""Computes the loss and takes the optimizer's step, for the trainers that do without autograd."""

import numpy as np

from .simd import inner

# The defaults of `torch.optim.Adam`.
_BETA1 = 0.9
_BETA2 = 0.999
_EPS = 1e-8


@inner
def cross_entropy(logits: np.ndarray, classes: int, nodes: np.ndarray, labels: np.ndarray, grad: np.ndarray) -> float:
    """Returns the mean cross-entropy of these nodes, and writes its gradient in the logits to `grad`.

    Only the first `classes` columns of the logits count; the others are padding.
    """
    loss = 0.0
    share = np.float32(1 / len(nodes))
    grad.fill(0)
    for i in range(len(nodes)):
        row = logits[nodes[i]]
        errors = grad[nodes[i]]
        total = np.float32(0)
        largest = row[0]
        for c in range(classes):
            largest = max(largest, row[c])
        for c in range(classes):
            errors[c] = np.exp(row[c] - largest)
            total += errors[c]
        # The gradient is the softmax minus the one-hot label.
        for c in range(classes):
            errors[c] *= share / total
        errors[labels[i]] -= share
        loss += np.log(total) + largest - row[labels[i]]
    return loss / len(nodes)


@inner
def adam(
    weights: np.ndarray, means: np.ndarray, squares: np.ndarray, grad: np.ndarray, step: int, lr: float, decay: float
) -> None:
    """Takes one step of `torch.optim.Adam` in place, on flat arrays of which `grad` may be the shortest."""
    f32 = np.float32
    corrected_lr = f32(lr / (1 - _BETA1**step))
    root_correction = f32(1 / np.sqrt(1 - _BETA2**step))
    for i in range(len(grad)):
        gradient = grad[i] + f32(decay) * weights[i]
        mean = means[i] + f32(1 - _BETA1) * (gradient - means[i])
        square = f32(_BETA2) * squares[i] + f32(1 - _BETA2) * gradient * gradient
        means[i] = mean
        squares[i] = square
        weights[i] -= corrected_lr * mean / (np.sqrt(square) * root_correction + f32(_EPS))
