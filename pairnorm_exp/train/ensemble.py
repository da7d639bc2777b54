"""Calibrates each member, then mixes their probabilities with weights chosen on validation.

members: (members, nodes, classes) logits.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..measures.scores import loss, validation_score
from ..plan.metrics import criterion
from .calibration import fit_scale_and_bias

_FOLDS, _STEPS, _PICKS = 5, 200, 25
_FLOOR = math.log(1e-5)  # no member is believed when it rules a class out
_NEGLIGIBLE = 0.01  # a member below this share of the largest weight is dropped, and need not be saved


class Mixture(NamedTuple):
    scales: Tensor  # (members,)
    biases: Tensor  # (members, classes)
    weights: Tensor  # (members,): sums to one

    @classmethod
    def of(cls, lists: dict[str, Any]) -> "Mixture":
        return cls(**{name: torch.tensor(rows, dtype=torch.float64) for name, rows in lists.items()})

    def calibrated(self, members: Tensor) -> Tensor:
        return (self.scales[:, None, None] * _bounded(members) + self.biases[:, None]).softmax(2)

    def __call__(self, members: Tensor) -> Tensor:
        """(nodes, classes) logits."""
        return torch.tensordot(self.weights, self.calibrated(members), 1).clamp(min=1e-12).log().float()


def combine(members: Tensor, labels: Tensor, select_by: str) -> tuple[Mixture, Tensor]:
    """The mixture for these nodes, and each node's logits from a mixture that was fitted without it.

    The weights of least log loss also rank well. For a score that counts decisions, greedy selection is tried too, and
    the way with the better cross-fitted score is taken.
    """
    ways: list[Callable[..., Mixture]] = [_by_likelihood]
    if criterion(select_by).counts_decisions:
        ways.append(partial(_greedily, select_by=select_by))
    tried = [(way, _cross_fitted(way, members, labels)) for way in ways]
    way, unseen = max(tried, key=lambda pair: float(validation_score(select_by, pair[1], labels)))
    return way(members, labels), unseen


def _cross_fitted(fit: Callable[..., Mixture], members: Tensor, labels: Tensor) -> Tensor:
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    folds = shuffled[labels[shuffled].argsort(stable=True)].argsort() % _FOLDS  # stratified
    unseen = torch.zeros(members.shape[1:])
    for fold in folds.unique() if len(labels) > 1 else ():
        unseen[folds == fold] = fit(members[:, folds != fold], labels[folds != fold])(members[:, folds == fold])
    return unseen


def _calibrate(members: Tensor, labels: Tensor, bias_prior: float | None) -> Mixture:
    scales, biases = zip(*(fit_scale_and_bias(logits, labels, bias_prior) for logits in _bounded(members)), strict=True)
    weights = torch.full((len(members),), 1 / len(members), dtype=torch.float64)
    return Mixture(weights.new_tensor(scales), weights.new_tensor(biases), weights)


def _by_likelihood(members: Tensor, labels: Tensor) -> Mixture:
    """The weights of least log loss, by expectation-maximization from equal ones."""
    start = _calibrate(members, labels, bias_prior=1.0)
    likelihood, weights = start.calibrated(members)[:, torch.arange(len(labels)), labels] + 1e-9, start.weights
    for _ in range(_STEPS):
        weights = weights * (likelihood / (weights @ likelihood)).mean(1)
    weights = weights.where(weights >= _NEGLIGIBLE * weights.max(), 0)
    return start._replace(weights=weights / weights.sum())


def _greedily(members: Tensor, labels: Tensor, select_by: str) -> Mixture:
    """Caruana et al., 2004: again and again, add the member that most improves the score. The loss breaks ties."""
    start = _calibrate(members, labels, bias_prior=None)
    p, picks = start.calibrated(members), torch.zeros_like(start.weights)
    for _ in range(_PICKS):
        logits = (torch.tensordot(picks, p, 1) + p).clamp(min=1e-12).log()
        picks[(validation_score(select_by, logits, labels).nan_to_num(0) - 1e-4 * loss(logits, labels)).argmax()] += 1
    return start._replace(weights=picks / _PICKS)


def _bounded(members: Tensor) -> Tensor:
    return members.double().log_softmax(2).clamp(min=_FLOOR)
