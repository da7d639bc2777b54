import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve

from pairnorm_exp.measures.scores import loss
from pairnorm_exp.plan.metrics import METRICS
from pairnorm_exp.predict.assessment import precision_recall, reliability
from pairnorm_exp.predict.calibration import calibrate
from pairnorm_exp.train.methods.quantiles import fit_knots, ranks
from pairnorm_exp.train.mixture import combine


def drawn(nodes=4000):
    logits = 2 * torch.randn(nodes, 3)
    return logits, torch.multinomial(logits.softmax(1), 1).flatten()


@pytest.mark.parametrize("factor", [1e-3, 0.3, 1, 20])
def test_calibration_undoes_a_wrong_temperature(factor):
    logits, labels = drawn()
    scale, bias = calibrate(factor * logits, labels, METRICS["acc"])
    assert scale * factor == pytest.approx(1, abs=0.07) and bias == [0, 0, 0]


def test_a_model_that_was_chosen_for_its_ranking_learns_how_rare_a_class_is():
    labels = (torch.arange(100) < 5).long()
    logits = 0.01 * (torch.randn(100, 2) + torch.eye(2)[labels])
    scale, bias = calibrate(logits, labels, METRICS["roc_auc"])
    assert (scale * logits + torch.tensor(bias)).softmax(1)[:, 1].mean() == pytest.approx(0.05, abs=0.005)


def test_the_ensemble_finds_the_member_that_knows():
    logits, labels = drawn()
    mixture, unseen = combine(
        torch.stack([torch.randn(4000, 3), 3 * logits + torch.tensor([1, 0, 0])]), labels, "val_loss"
    )
    assert mixture.weights[1] > 0.95 and loss(unseen, labels) == pytest.approx(float(loss(logits, labels)), abs=0.01)


def test_cross_fitting_keeps_an_ensemble_of_noise_from_winning():
    losses = []
    for _ in range(4):
        members, labels = torch.randn(15, 30, 3), torch.arange(30) % 3
        mixture, unseen = combine(members, labels, "val_loss")
        losses.append([loss(mixture.mix(members), labels), loss(unseen, labels)])
    fitted, cross_fitted = torch.tensor(losses).mean(0)
    assert fitted + 0.05 < math.log(3) < cross_fitted + 0.01


@given(st.integers(0, 99))
def test_the_curves_equal_plain_counts(seed):
    torch.manual_seed(seed)
    claims = torch.rand(150, dtype=torch.float64).round(decimals=1)
    outcomes = torch.rand(150) < claims
    precision, recall, _ = precision_recall_curve(outcomes, claims)
    assert torch.allclose(
        torch.tensor(precision_recall(claims, outcomes)).double(),
        torch.tensor([*zip(precision, recall, strict=True)][-2::-1]),
    )
    bins = torch.tensor(reliability(claims, outcomes))
    assert (bins[:, 2] @ bins[:, :2]).tolist() == pytest.approx([claims.sum().item(), outcomes.sum().item()], rel=1e-5)


@given(st.integers(0, 99))
def test_ranks_ignore_any_rising_transformation_and_keep_gaps(seed):
    torch.manual_seed(seed)
    x = torch.randn(300, 3).round(decimals=2).masked_fill(torch.rand(300, 3) < 0.2, torch.nan)
    plain, stretched = (ranks(one, fit_knots(one)) for one in (x, (10 * x).exp()))
    assert torch.equal(plain.isnan(), x.isnan()) and torch.equal(plain.nan_to_num(), stretched.nan_to_num())
