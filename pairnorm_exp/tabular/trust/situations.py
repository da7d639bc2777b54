"""Validates the chosen model in each situation, and improves on it where validation shows that it can.

A situation starts with the chosen model and its calibration. It gets a calibration of its own if that fits its nodes
better, and then a mixture of its own, of all the members, if that is better still.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ...measures.scores import validation_score
from ...plan.evidence import FEATURES, NONE, SITUATIONS
from ...plan.metrics import Metric
from ...train.ensemble import FittedEnsemble
from ...train.fitted import FittedMethod, FittedModel
from ...train.mixture import combine
from ..saved.model import Situation
from .calibration import Calibration, Calibrator
from .samples import Sample, Sampler

_FEWEST_NODES = 10  # to change anything
_FEWEST_NODES_FOR_MARGINS = 20
# These two are shares of the validation nodes.
_COMMON_SHARE = 0.1  # from here on, the choice of the model has taken the situation into account
_PREVAILING_SHARE = 0.9  # from here on, the model was chosen for just this situation
_STANDARD_ERRORS = 2.0  # by which a gain has to be above zero to be clear


class Validated(NamedTuple):
    """A situation's model, and how it was found."""

    situation: Situation
    is_simulated: bool  # whether nodes of which something was hidden stood in for real ones
    has_own_mixture: bool


class _Candidate(NamedTuple):
    fitted: FittedModel
    calibration: Calibration
    logits: Tensor  # calibrated, for a sample. Those of a situation's own mixture are cross-fitted


@dataclass(frozen=True)
class SituationFitter:
    """Finds the model of each situation. It reads no test label."""

    chosen: FittedModel
    calibration: Calibration  # the chosen model's, from all validation nodes
    members: Sequence[FittedMethod]  # those that a situation may mix; they include the chosen model's own
    metric: Metric  # the one that the run selects by
    calibrator: Calibrator

    def fit_all(self, sampler: Sampler) -> dict[str, Validated]:
        """Returns the situations by name. One that no validation node can be put in is left out."""
        validated = {}
        for name in SITUATIONS:
            if name == NONE:
                validated[name] = self._without_evidence(sampler)
                continue
            sample = sampler.sample(name)
            has_chosen = all(member.trial.key in sample.logits for member, _ in self.chosen.weighted_members())
            if has_chosen and len(sample.labels):
                validated[name] = self._fit(name, sample, sampler.held_out.share_of(name))
        return validated

    def _fit(self, name: str, sample: Sample, share: float) -> Validated:
        best = self._best_for(name, sample, share)
        real = sample.is_real
        as_chosen = self._as_chosen(sample)
        advantage_of_chosen = self.calibrator.gains(best.logits[real], as_chosen.logits[real], sample.labels[real])
        if not real.all() and _is_above(advantage_of_chosen, _STANDARD_ERRORS):
            # A real gap tells something about the label, which a hidden value does not.
            return self._fit(name, sample.real_nodes(), share)
        situation = self._situation(best.fitted, best.calibration, best.logits, sample.labels)
        has_own_mixture = best.fitted is not self.chosen and len(self.members) > 1
        return Validated(situation, is_simulated=not real.all(), has_own_mixture=has_own_mixture)

    def _best_for(self, name: str, sample: Sample, share: float) -> _Candidate:
        labels = sample.labels
        if len(labels) < _FEWEST_NODES or share >= _PREVAILING_SHARE:
            return self._as_chosen(sample)
        is_common = share >= _COMMON_SHARE
        members = [member for member in self.members if member.trial.key in sample.logits]
        need_no_links = [member for member in members if "graph" in member.trial.method.model.ignores]

        # A mixture has to be clearly better than a model that has been trained or validated for this situation.
        if name == FEATURES and need_no_links and not is_common:
            best, is_proven = self._mixed(need_no_links, sample, is_common), True
        else:
            best, is_proven = self._recalibrated(sample, is_common), is_common
        # The mixture of a single member gives each class a bias. That changes decisions, so only a rare case gets it.
        if is_proven and len(members) == 1:
            return best
        mixed = self._mixed(members, sample, is_common)
        gains = self.calibrator.gains(best.logits, mixed.logits, labels)
        has_lower_loss = _is_above(gains, _STANDARD_ERRORS if is_proven else 0)
        before, after = (validation_score(self.metric.select_by, one.logits, labels) for one in (best, mixed))
        has_worse_score = bool(after < before)  # an undefined score is NaN, and so is no obstacle
        return mixed if has_lower_loss and not has_worse_score else best

    def _recalibrated(self, sample: Sample, is_common: bool) -> _Candidate:
        """Returns the chosen model with a calibration for this sample, if that is better by Akaike's criterion."""
        as_chosen = self._as_chosen(sample)
        own = self._calibrated(self.chosen, self.chosen.from_members(sample.logits_of), sample.labels, is_common)
        parameters = 2 if any(own.calibration.bias) else 1
        gains = self.calibrator.gains(as_chosen.logits, own.logits, sample.labels)
        return own if gains.sum() > parameters else as_chosen

    def _mixed(self, members: Sequence[FittedMethod], sample: Sample, is_common: bool) -> _Candidate:
        logits = torch.stack([sample.logits_of(member) for member in members])
        mixture, held_out = combine(logits, sample.labels, self.metric.select_by)
        fitted = FittedEnsemble(members=members, state=mixture._asdict())
        return self._calibrated(fitted, held_out, sample.labels, is_common)

    def _as_chosen(self, sample: Sample) -> _Candidate:
        logits = self.calibration.apply(self.chosen.from_members(sample.logits_of))
        return _Candidate(self.chosen, self.calibration, logits)

    def _calibrated(self, fitted: FittedModel, logits: Tensor, labels: Tensor, is_common: bool) -> _Candidate:
        fit = self.calibrator.fit if is_common else self.calibrator.fit_to_rare_nodes
        calibration = fit(logits, labels)
        return _Candidate(fitted, calibration, calibration.apply(logits))

    def _without_evidence(self, sampler: Sampler) -> Validated:
        """Gives the base rates of all train and validation nodes.

        If the nodes that really have no evidence are clearly unlike the others, it gives their own base rates.
        """
        graph = sampler.raw.graph
        has_none = torch.from_numpy(sampler.held_out.situations == NONE)
        known = torch.cat([graph.train, graph.val])
        real = graph.val[has_none[graph.val]]
        val = graph.val
        base_rates = self.calibrator.base_rates
        rates = base_rates(graph.y[known])
        real_train = graph.train[has_none[graph.train]]
        if len(real_train) and len(real):
            before, after = (row.expand(len(real), -1) for row in (rates, base_rates(graph.y[real_train])))
            if _is_above(self.calibrator.gains(before, after, graph.y[real]), _STANDARD_ERRORS):
                val = real
                rates = base_rates(graph.y[known[has_none[known]]])
        situation = self._situation(None, Calibration(0.0, rates.tolist()), rates.expand(len(val), -1), graph.y[val])
        return Validated(situation, is_simulated=len(val) > len(real), has_own_mixture=False)

    def _situation(
        self, fitted: FittedModel | None, calibration: Calibration, logits: Tensor, labels: Tensor
    ) -> Situation:
        situation = Situation(fitted, scale=calibration.scale, bias=calibration.bias)
        if fitted is None or len(labels) >= _FEWEST_NODES_FOR_MARGINS:
            return replace(situation, margins=self.calibrator.margins(logits, labels))
        return situation


def _is_above(gains: Tensor, standard_errors: float) -> bool:
    """Says whether the mean gain is more than so many standard errors above zero."""
    if len(gains) < _FEWEST_NODES:
        return False
    return bool(gains.mean() > standard_errors * gains.std() / math.sqrt(len(gains)))
