"""Checks that calibration makes a model's probabilities honest."""

import pytest
import torch
from support import calibrated_logits_and_labels

from pairnorm_exp.data.target import Classes
from pairnorm_exp.plan.metrics import METRICS
from pairnorm_exp.tabular.trust.calibration import calibrator_for


def calibrate(logits, labels, metric):
    return calibrator_for(Classes(logits.shape[1]), metric).fit(logits, labels)


@pytest.mark.parametrize("factor", [1e-3, 0.3, 1, 20])
def test_calibration_undoes_a_wrong_temperature(factor):
    logits, labels = calibrated_logits_and_labels()
    scale, bias = calibrate(factor * logits, labels, METRICS["acc"])
    assert scale * factor == pytest.approx(1, abs=0.07)
    assert bias == [0, 0, 0]


def test_a_model_that_was_chosen_for_its_ranking_learns_how_rare_a_class_is():
    labels = (torch.arange(100) < 5).long()
    logits = 0.01 * (torch.randn(100, 2) + torch.eye(2)[labels])
    scale, bias = calibrate(logits, labels, METRICS["roc_auc"])
    assert (scale * logits + torch.tensor(bias)).softmax(1)[:, 1].mean() == pytest.approx(0.05, abs=0.005)


def test_a_few_nodes_that_are_all_right_do_not_lead_to_certainty():
    labels = torch.arange(60) % 3
    logits = 2 * torch.eye(3)[labels]
    confidence = calibrate(logits, labels, METRICS["acc"]).apply(logits).softmax(1).amax(1)
    assert 0.95 < confidence.mean() < 0.995
