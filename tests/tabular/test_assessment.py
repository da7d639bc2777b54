"""Checks the curves that describe the chosen model."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pairnorm_exp.tabular.trust.assessment import precision_recall, reliability, shortlists


@given(st.integers(0, 99))
def test_the_curves_equal_plain_counts(seed):
    torch.manual_seed(seed)
    claims = torch.rand(150, dtype=torch.float64).round(decimals=1)
    outcomes = torch.rand(150) < claims
    flagged = [outcomes[claims >= threshold] for threshold in claims.unique().flip(0)]
    expected = [(hits.double().mean(), hits.sum().double() / outcomes.sum()) for hits in flagged]
    assert torch.allclose(torch.tensor(precision_recall(claims, outcomes)).double(), torch.tensor(expected))
    bins = torch.tensor(reliability(claims, outcomes))
    assert (bins[:, 2] @ bins[:, :2]).tolist() == pytest.approx([claims.sum().item(), outcomes.sum().item()], rel=1e-5)


def test_a_shortlist_counts_the_hits_among_the_highest_probabilities():
    claims = torch.rand(2500, dtype=torch.float64)
    outcomes = torch.rand(2500) < claims**4
    by_claim = outcomes[claims.argsort(descending=True)]
    found = shortlists(claims, outcomes)
    assert [(top.share, top.nodes) for top in found] == [(0.001, 3), (0.01, 25), (0.1, 250)]
    for top in found:
        hits = int(by_claim[: top.nodes].sum())
        assert (top.precision, top.recall) == pytest.approx((hits / top.nodes, hits / int(outcomes.sum())))


def test_equal_probabilities_give_a_shortlist_the_base_rate_though_the_hits_come_first():
    outcomes = torch.arange(1000) < 100
    assert [top.precision for top in shortlists(torch.zeros(1000), outcomes)] == pytest.approx([0.1] * 3)
