"""Checks how an ensemble weighs its members, and the ranks that its members read."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import calibrated_logits_and_labels

from pairnorm_exp.measures.scores import loss
from pairnorm_exp.tabular.methods.quantiles import fit_knots, ranks
from pairnorm_exp.train.mixture import combine


def test_the_ensemble_finds_the_member_that_knows():
    logits, labels = calibrated_logits_and_labels()
    members = torch.stack([torch.randn(4000, 3), 3 * logits + torch.tensor([1, 0, 0])])
    mixture, unseen = combine(members, labels, "val_loss")
    assert mixture.weights[1] > 0.95
    assert loss(unseen, labels) == pytest.approx(float(loss(logits, labels)), abs=0.01)


@pytest.mark.slow
def test_cross_fitting_keeps_an_ensemble_of_noise_from_winning():
    losses = []
    for _ in range(4):
        members = torch.randn(15, 30, 3)
        labels = torch.arange(30) % 3
        mixture, unseen = combine(members, labels, "val_loss")
        losses.append([loss(mixture.mix(members), labels), loss(unseen, labels)])
    fitted, cross_fitted = torch.tensor(losses).mean(0)
    assert fitted + 0.05 < math.log(3) < cross_fitted + 0.01


@given(st.integers(0, 99))
def test_ranks_ignore_any_rising_transformation_and_keep_gaps(seed):
    torch.manual_seed(seed)
    x = torch.randn(300, 3).round(decimals=2).masked_fill(torch.rand(300, 3) < 0.2, torch.nan)
    transformed = (10 * x).exp()
    plain = ranks(x, fit_knots(x))
    stretched = ranks(transformed, fit_knots(transformed))
    assert torch.equal(plain.isnan(), x.isnan())
    assert torch.equal(plain.nan_to_num(), stretched.nan_to_num())
