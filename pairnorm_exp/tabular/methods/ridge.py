"""A ridge regression on dense and sparse columns side by side. It gives the first guess of a node's label."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

_STEPS = 15  # of conjugate gradients. They come near enough to the solution for a first guess


class Design(NamedTuple):
    """A matrix whose first columns are dense, and whose others are sparse."""

    dense: np.ndarray
    sparse: scipy.sparse.csr_array

    def of_rows(self, rows: np.ndarray) -> "Design":
        return Design(self.dense[rows], self.sparse[rows])

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        dense_width = self.dense.shape[1]
        return self.dense @ weights[:dense_width] + self.sparse @ weights[dense_width:]

    def multiply_transposed(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([self.dense.T @ values, self.sparse.T @ values])


def fit_ridge(design: Design, targets: np.ndarray) -> np.ndarray:
    """Returns the weights W that minimize ‖design · W − targets‖² + ‖W‖², for targets: (rows, outputs).

    It solves for all outputs at once, which neither scikit-learn nor scipy does for sparse columns.
    """
    column_squares = np.concatenate([np.square(design.dense).sum(0), design.sparse.power(2).sum(0)])
    preconditioner = (1 / np.sqrt(1 + column_squares)).astype(np.float32)[:, None]
    residual = design.multiply_transposed(targets)
    weights = np.zeros_like(residual)
    direction = preconditioner * residual
    size = _column_dots(residual, direction)
    for _ in range(_STEPS):
        image = design.multiply_transposed(design.multiply(direction)) + direction
        length = _quotient(size, _column_dots(direction, image))
        weights += length * direction
        residual -= length * image
        preconditioned = preconditioner * residual
        earlier_size, size = size, _column_dots(residual, preconditioned)
        direction = preconditioned + _quotient(size, earlier_size) * direction
    return weights


def _column_dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)


def _quotient(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Divides, and gives 0 for an output that has been solved exactly."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 1e-20)
