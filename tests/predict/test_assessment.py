"""Checks the curves that describe the chosen model."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve

from pairnorm_exp.predict.assessment import precision_recall, reliability


@given(st.integers(0, 99))
def test_the_curves_equal_plain_counts(seed):
    torch.manual_seed(seed)
    claims = torch.rand(150, dtype=torch.float64).round(decimals=1)
    outcomes = torch.rand(150) < claims
    precision, recall, _ = precision_recall_curve(outcomes, claims)
    points = list(zip(precision, recall, strict=True))
    expected = points[:-1][::-1]  # scikit-learn goes from full recall down, and adds a last point without a threshold
    assert torch.allclose(torch.tensor(precision_recall(claims, outcomes)).double(), torch.tensor(expected))
    bins = torch.tensor(reliability(claims, outcomes))
    assert (bins[:, 2] @ bins[:, :2]).tolist() == pytest.approx([claims.sum().item(), outcomes.sum().item()], rel=1e-5)
