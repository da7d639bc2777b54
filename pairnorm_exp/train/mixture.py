"""Calibrates each member of an ensemble, then mixes their probabilities with weights that are chosen on validation.

members: (members, nodes, classes) logits. labels: (nodes,). A regression's numbers are mixed as they are.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import scipy.optimize
import torch
from torch import Tensor

from ..data.target import are_numbers
from ..measures.scores import loss, validation_score
from ..plan.metrics import metric_of
from .scale_and_bias import fit_scale_and_bias

_FOLDS = 5
_LIKELIHOOD_STEPS = 200
_GREEDY_PICKS = 25
_LEAST_LOG_PROBABILITY = math.log(1e-5)  # no member is believed when it rules a class out
_NEGLIGIBLE = 0.01  # a member below this share of the largest weight is dropped, and need not be saved
# A member must beat the log likelihood of the base rates by this much. It is the 5 % level of the likelihood-ratio test
# for the one parameter that calibration adds to them, the factor on the logits.
_LEAST_GAIN = 1.92
_ALMOST_NO_PRIOR = 1e-3  # on the biases, so that a member without information is calibrated to just the base rates


class Mixture(NamedTuple):
    """Each member's calibration and weight."""

    scales: Tensor  # (members,)
    biases: Tensor  # (members, classes)
    weights: Tensor  # (members,); they sum to one

    def calibrated(self, members: Tensor) -> Tensor:
        """Returns each member's calibrated probabilities."""
        return (self.scales[:, None, None] * _bounded(members) + self.biases[:, None]).softmax(2)

    def mix(self, members: Tensor) -> Tensor:
        """Returns the ensemble's logits, (nodes, classes)."""
        if members.shape[2] == 1:  # a regression
            return torch.tensordot(self.weights, members.double(), 1).float()
        return torch.tensordot(self.weights, self.calibrated(members), 1).clamp(min=1e-12).log().float()


_Fitter = Callable[[Tensor, Tensor], Mixture]


def combine(members: Tensor, labels: Tensor, select_by: str) -> tuple[Mixture, Tensor]:
    """Returns the mixture for these nodes, and each node's logits from a mixture that was fitted without it.

    The weights are those of least log loss, which serve ROC-AUC well too. For a score that counts decisions, greedy
    selection is also tried, and the way with the better cross-fitted score is taken. For numbers, they are those of
    the least squared error.
    """
    fitters: list[_Fitter] = [_least_squares if are_numbers(labels) else partial(_fit_informative, _by_likelihood)]
    if metric_of(select_by).counts_decisions:
        fitters.append(partial(_fit_informative, partial(_greedily, select_by=select_by)))
    held_out = {fitter: _cross_fitted(fitter, members, labels) for fitter in fitters}
    best = max(fitters, key=lambda fitter: float(validation_score(select_by, held_out[fitter], labels)))
    return best(members, labels), held_out[best]


def _least_squares(members: Tensor, labels: Tensor) -> Mixture:
    """Finds the weighted mean of predicted numbers that has the least squared error.

    With E as the members' errors, non-negative least squares on ‖Ew‖² + (Σw − 1)² gives the best weights up to a
    factor. So they are normalized afterwards.
    """
    errors = (members[..., 0].double() - labels.double()).T
    errors /= errors.norm(dim=0).min().clamp(min=1e-30)
    system = torch.cat([errors, torch.ones_like(errors[:1])])
    wanted = torch.cat([torch.zeros(len(errors)), torch.ones(1)])
    weights = torch.from_numpy(scipy.optimize.nnls(system.numpy(), wanted.numpy())[0])
    weights = weights.where(weights >= _NEGLIGIBLE * weights.max(), 0)
    return Mixture(
        scales=torch.ones_like(weights), biases=torch.zeros_like(weights)[:, None], weights=weights / weights.sum()
    )


def _fit_informative(fitter: _Fitter, members: Tensor, labels: Tensor) -> Mixture:
    """Mixes the members that are better than the base rates, and gives the others no weight.

    If none is better, the one that comes nearest has all the weight.
    """
    gains = _gains_over_base_rates(members, labels)
    informative = gains >= _LEAST_GAIN
    informative[gains.argmax()] = True
    fitted = fitter(members[informative], labels)
    count, _, classes = members.shape
    mixture = Mixture(
        scales=torch.ones(count, dtype=torch.float64),
        biases=torch.zeros(count, classes, dtype=torch.float64),
        weights=torch.zeros(count, dtype=torch.float64),
    )
    mixture.scales[informative] = fitted.scales
    mixture.biases[informative] = fitted.biases
    mixture.weights[informative] = fitted.weights
    return mixture


def _gains_over_base_rates(members: Tensor, labels: Tensor) -> Tensor:
    """Returns how far each calibrated member's log likelihood is above that of the classes' shares, (members,)."""
    probabilities = _calibrate(members, labels, _ALMOST_NO_PRIOR).calibrated(members)
    of_true_class = probabilities[:, torch.arange(len(labels)), labels]
    base_rates = labels.bincount().double() / len(labels)
    return (of_true_class / base_rates[labels]).log().sum(1)


def _cross_fitted(fitter: _Fitter, members: Tensor, labels: Tensor) -> Tensor:
    held_out = torch.zeros(members.shape[1:])
    if len(labels) < 2:
        return held_out
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    by_class = shuffled[labels[shuffled].argsort(stable=True)]
    folds = by_class.argsort() % _FOLDS  # each class's nodes are dealt out in turn
    for fold in folds.unique():
        inside = folds == fold
        mixture = fitter(members[:, ~inside], labels[~inside])
        held_out[inside] = mixture.mix(members[:, inside])
    return held_out


def _calibrate(members: Tensor, labels: Tensor, bias_prior: float | None) -> Mixture:
    """Returns the mixture that calibrates each member, and weights them all equally."""
    calibrations = [fit_scale_and_bias(logits, labels, bias_prior) for logits in _bounded(members)]
    return Mixture(
        scales=torch.tensor([scale for scale, _ in calibrations], dtype=torch.float64),
        biases=torch.tensor([bias for _, bias in calibrations], dtype=torch.float64),
        weights=torch.full((len(members),), 1 / len(members), dtype=torch.float64),
    )


def _by_likelihood(members: Tensor, labels: Tensor) -> Mixture:
    """Finds the weights of least log loss by expectation-maximization, starting from equal ones."""
    start = _calibrate(members, labels, bias_prior=1.0)
    likelihood = start.calibrated(members)[:, torch.arange(len(labels)), labels] + 1e-9  # (members, nodes)
    weights = start.weights
    for _ in range(_LIKELIHOOD_STEPS):
        weights = weights * (likelihood / (weights @ likelihood)).mean(1)
    weights = weights.where(weights >= _NEGLIGIBLE * weights.max(), 0)
    return start._replace(weights=weights / weights.sum())


def _greedily(members: Tensor, labels: Tensor, select_by: str) -> Mixture:
    """Adds, again and again, the member that most improves the score (Caruana et al., 2004). The loss breaks ties."""
    start = _calibrate(members, labels, bias_prior=None)
    probabilities = start.calibrated(members)
    picks = torch.zeros_like(start.weights)
    for _ in range(_GREEDY_PICKS):
        with_each_member = (torch.tensordot(picks, probabilities, 1) + probabilities).clamp(min=1e-12).log()
        scores = validation_score(select_by, with_each_member, labels).nan_to_num(0)
        picks[(scores - 1e-4 * loss(with_each_member, labels)).argmax()] += 1
    return start._replace(weights=picks / _GREEDY_PICKS)


def _bounded(members: Tensor) -> Tensor:
    return members.double().log_softmax(2).clamp(min=_LEAST_LOG_PROBABILITY)
