"""Checks the curves that describe the chosen model."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pairnorm_exp.predict.assessment import precision_recall, reliability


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
