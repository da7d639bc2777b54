"""Validates the chosen model for each kind of evidence, and improves on it where validation shows that it can.

A situation starts with the chosen model and its calibration. It gets a calibration of its own if that fits its nodes
better, and then a mixture of its own, of all the members, if that is better still.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data import Graph
from ..data.target import are_numbers
from ..measures.scores import score_or_none, validation_score
from ..plan.metrics import Metric, headline
from ..store.model import Situation
from ..train.ensemble import FittedEnsemble
from ..train.fitted import FittedMethod, FittedModel
from ..train.mixture import combine
from .calibration import Calibration, calibrate
from .evidence import BOTH, FEATURES, NEIGHBOURS, NONE
from .interval import fit_margins
from .samples import Sample, Sampler

_FEWEST_NODES = 10  # to change anything
_FEWEST_NODES_FOR_MARGINS = 20
# These two are shares of the validation nodes.
_COMMON = 0.1  # from here on, the choice of the model has taken the situation into account
_PREVAILING = 0.9  # from here on, the model was chosen for just this situation
_CLEARLY = 2.0  # standard errors


class Validated(NamedTuple):
    """A situation's model, and the nodes that its score is from."""

    situation: Situation
    nodes: int
    hidden: int  # so many of them are in the situation because something was hidden


class _Candidate(NamedTuple):
    fitted: FittedModel
    calibration: Calibration
    logits: Tensor  # calibrated, for a sample. Those of a mixture are cross-fitted


@dataclass(frozen=True)
class SituationFitter:
    """Finds the model of each situation. It reads no test label."""

    chosen: FittedModel
    calibration: Calibration  # the chosen model's, from all validation nodes
    members: Sequence[FittedMethod]  # those that a situation may mix; they include the chosen model's own
    metric: Metric  # the one that the run selects by

    def fit_all(self, sampler: Sampler) -> dict[str, Validated]:
        """Returns the situations by their evidence. One that no validation node can be put in is left out."""
        validated = {}
        for kind in (BOTH, FEATURES, NEIGHBOURS):
            sample = sampler.sample(kind)
            has_chosen = all(member.trial.key in sample.logits for member, _ in self.chosen.weighted_members())
            if has_chosen and len(sample.labels):
                validated[kind] = self._fit(sample, sampler.share_of(kind))
        validated[NONE] = self._base_rates(sampler.raw.graph, real=int((sampler.evidence == NONE).sum()))
        return validated

    def _fit(self, sample: Sample, share: float) -> Validated:
        best = self._best_for(sample, share)
        real = sample.is_real
        harm = _gains(best.logits[real], self._as_chosen(sample).logits[real], sample.labels[real])
        if not real.all() and _is_above(harm, _CLEARLY):  # a real gap tells something that a made one does not
            return self._fit(sample.real_nodes(), share)
        situation = self._situation(best.fitted, best.calibration, best.logits, sample.labels)
        return Validated(situation, nodes=len(real), hidden=int((~real).sum()))

    def _best_for(self, sample: Sample, share: float) -> _Candidate:
        best = self._as_chosen(sample)
        labels = sample.labels
        if len(labels) < _FEWEST_NODES or share >= _PREVAILING:
            return best
        is_common = share >= _COMMON

        logits = self.chosen.from_members(sample.logits_of)
        recalibrated = self._calibrated(self.chosen, logits, labels, is_common)
        parameters = 2 if any(recalibrated.calibration.bias) else 1
        if _gains(best.logits, recalibrated.logits, labels).sum() > parameters:  # Akaike's criterion
            best = recalibrated

        members = [member for member in self.members if member.trial.key in sample.logits]
        if is_common and len(members) == 1:
            return best
        select_by = self.metric.select_by
        mixture, held_out = combine(torch.stack([sample.logits_of(member) for member in members]), labels, select_by)
        mixed = self._calibrated(FittedEnsemble(members=members, state=mixture._asdict()), held_out, labels, is_common)
        has_lower_loss = _is_above(_gains(best.logits, mixed.logits, labels), _CLEARLY if is_common else 0)
        before, after = (validation_score(select_by, candidate.logits, labels) for candidate in (best, mixed))
        return mixed if has_lower_loss and not after < before else best

    def _as_chosen(self, sample: Sample) -> _Candidate:
        logits = self.calibration.apply(self.chosen.from_members(sample.logits_of))
        return _Candidate(self.chosen, self.calibration, logits)

    def _calibrated(self, fitted: FittedModel, logits: Tensor, labels: Tensor, is_common: bool) -> _Candidate:
        """Calibrates as usual. But a regression may be far off in a situation that it has hardly seen."""
        if are_numbers(labels) and not is_common:
            calibration = _best_line(logits, labels)
        else:
            calibration = calibrate(logits, labels, self.metric)
        return _Candidate(fitted, calibration, calibration.apply(logits))

    def _base_rates(self, graph: Graph, real: int) -> Validated:
        """Returns the situation of no evidence: the shares of the classes, or the mean, among all labels in sight."""
        known = graph.y[torch.cat([graph.train, graph.val])]
        if are_numbers(known):
            bias = known.double().mean(0, keepdim=True)
        else:
            bias = (known.bincount(minlength=graph.num_classes).double() / len(known)).clamp(min=1e-9).log()
        labels = graph.y[graph.val]
        situation = self._situation(None, Calibration(0.0, bias.tolist()), bias.expand(len(labels), -1), labels)
        return Validated(situation, nodes=len(labels), hidden=len(labels) - real)

    def _situation(
        self, fitted: FittedModel | None, calibration: Calibration, logits: Tensor, labels: Tensor
    ) -> Situation:
        score = score_or_none(headline(self.metric), logits, labels)
        situation = Situation(fitted, scale=calibration.scale, bias=calibration.bias, score=score)
        if are_numbers(labels) and (fitted is None or len(labels) >= _FEWEST_NODES_FOR_MARGINS):
            return replace(situation, margins=fit_margins(logits[:, 0].numpy(), labels.double().numpy()))
        return situation


def _best_line(logits: Tensor, labels: Tensor) -> Calibration:
    """Returns the factor and the offset of least squared error. The factor is not negative."""
    predicted, true = logits[:, 0].double().numpy(), labels.double().numpy()
    varies = predicted.std() > 1e-6 * true.std()
    slope = max(float(np.cov(predicted, true, bias=True)[0, 1] / predicted.var()), 0.0) if varies else 0.0
    return Calibration(scale=slope, bias=[float(true.mean() - slope * predicted.mean())])


def _gains(before: Tensor, after: Tensor, labels: Tensor) -> Tensor:
    """Returns by how much each node's log likelihood rises. A regression's errors are taken to be normal."""
    if not are_numbers(labels):
        return F.cross_entropy(before, labels, reduction="none") - F.cross_entropy(after, labels, reduction="none")
    squares_before, squares_after = ((logits[:, 0] - labels).square() for logits in (before, after))
    return (squares_before - squares_after) / (2 * squares_after.mean()).clamp(min=1e-300)


def _is_above(gains: Tensor, standard_errors: float) -> bool:
    """Says whether the mean gain is more than so many standard errors above zero."""
    if len(gains) < _FEWEST_NODES:
        return False
    return bool(gains.mean() > standard_errors * gains.std() / math.sqrt(len(gains)))
