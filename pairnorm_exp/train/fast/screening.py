"""Finds a linear head's epoch of the best validation accuracy, without computing every epoch's.

An epoch cannot win once it is known to make as many errors as the best one. From epoch to epoch, mostly the same nodes
are wrong, and they lose to the same class. So two logits of each of those nodes rule out most epochs.
"""

import math

import numpy as np
import torch
from torch import Tensor

from ...kernels.dots import row_products
from ...kernels.simd import array, has_kernel

_SUSPECTS_PER_ERROR = 1.2  # the nodes that are only just right are watched too
_FURTHER_SUSPECTS = 10


class Screen:
    """Validates one head, a chunk of epochs at a time.

    Args:
        rows: (validation nodes, features). The head reads `factor` times these.
    """

    def __init__(self, rows: Tensor, factor: float, labels: Tensor) -> None:
        self.rows = rows
        self.factor = factor
        self.labels = labels
        self.fewest_errors = math.inf  # of any epoch so far
        self.suspects = labels[:0]  # the nodes that were wrong, or nearly so, in the last epoch that led
        self.rival_classes = labels[:0]  # for each of them, the class that it may lose to

    def accuracies(self, weights: Tensor) -> Tensor:
        """Returns each epoch's accuracy, or -inf for one that is ruled out because it cannot beat the best epoch.

        An epoch that is not ruled out gets NaN if one of its logits is not finite.

        Args:
            weights: (epochs, classes, features + 1), with the bias last.
        """
        errors = torch.full((len(weights),), math.inf, dtype=torch.float64)
        sure_errors = self._sure_errors(weights)
        if (sure_errors < self.fewest_errors).any():
            # The most promising epoch goes first, since it may rule out the others. Of several, that is the latest.
            leader = int((sure_errors == sure_errors.min()).nonzero()[-1])
            logits = self._logits(weights[leader : leader + 1])
            errors[leader] = self._errors(logits)[0]
            self._choose_suspects(logits[0])
            if self._may_win(sure_errors, errors[leader], leader).any():  # the new suspects may rule out more
                sure_errors = sure_errors.maximum(self._sure_errors(weights))
            may_win = self._may_win(sure_errors, errors[leader], leader)
            if may_win.any():
                errors[may_win] = self._errors(self._logits(weights[may_win]))
            self.fewest_errors = min(self.fewest_errors, float(errors.min()))
        return (len(self.labels) - errors) / len(self.labels)

    def _may_win(self, sure_errors: Tensor, leaders_errors: Tensor, leader: int) -> Tensor:
        """Says which other epochs may beat both the leader and the earlier chunks. A tie goes to the earlier epoch."""
        is_earlier = torch.arange(len(sure_errors)) < leader
        loses_to_leader = torch.where(is_earlier, sure_errors > leaders_errors, sure_errors >= leaders_errors)
        is_ruled_out = loses_to_leader | (sure_errors >= self.fewest_errors)
        is_ruled_out[leader] = True  # it has been scored already
        return ~is_ruled_out

    def _sure_errors(self, weights: Tensor) -> Tensor:
        """Returns, for each epoch, how many suspects lose to their rival class. That is a lower bound of its errors."""
        nodes = self.suspects.repeat(2).numpy()
        classes = torch.cat([self.labels[self.suspects], self.rival_classes]).numpy()
        rows, by_class = array(self.rows), weights.numpy().swapaxes(0, 1)
        logits = np.empty((len(nodes), len(weights)), np.float32)
        for label in np.unique(classes):
            has_label = classes == label
            logits[has_label] = _affine(rows, nodes[has_label], self.factor, by_class[label])
        own, rival = np.split(logits, 2)
        return torch.from_numpy((rival > own).sum(0))

    def _logits(self, weights: Tensor) -> Tensor:
        """Returns (epochs, validation nodes, classes)."""
        return logits_by_epoch(self.rows, self.factor, weights)

    def _errors(self, logits: Tensor) -> Tensor:
        errors = (logits.max(2).indices != self.labels).sum(1).double()
        return errors.where(logits.sum((1, 2)).isfinite(), torch.nan)

    def _choose_suspects(self, logits: Tensor) -> None:
        """Picks the nodes with the lowest margins in these logits, (validation nodes, classes)."""
        own = logits.gather(1, self.labels[:, None])[:, 0]
        of_rivals, rivals = logits.scatter(1, self.labels[:, None], -math.inf).max(1)
        margins = own - of_rivals
        count = int(_SUSPECTS_PER_ERROR * (margins <= 0).sum()) + _FURTHER_SUSPECTS
        self.suspects = margins.argsort(stable=True)[:count]
        self.rival_classes = rivals[self.suspects]


def logits_by_epoch(rows: Tensor, factor: float, weights: Tensor) -> Tensor:
    """Returns (epochs, rows, classes), with one product for all epochs. weights: (epochs, classes, features + 1)."""
    stacked = weights.flatten(0, 1)
    if has_kernel(rows):
        logits = torch.from_numpy(_affine(array(rows), np.arange(len(rows)), factor, stacked.numpy()))
    else:
        logits = (rows @ stacked[:, :-1].T).mul_(factor).add_(stacked[:, -1])
    return logits.view(len(rows), len(weights), -1).transpose(0, 1)


def _affine(rows: np.ndarray, nodes: np.ndarray, factor: float, weights: np.ndarray) -> np.ndarray:
    """Returns (nodes, outputs), given weights of the shape (outputs, features + 1) with the bias last."""
    assert weights.strides[1] == weights.itemsize
    with np.errstate(over="ignore", invalid="ignore"):  # the callers look for values that are not finite
        return row_products(rows, nodes, weights[:, :-1]) * np.float32(factor) + weights[:, -1]
