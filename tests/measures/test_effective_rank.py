"""Checks the effective rank against its definition."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pairnorm_exp import effective_rank


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 5), st.sampled_from([1e-20, 1, 1e20]))
def test_the_effective_rank_is_the_entropy_of_the_singular_values(nodes, width, rank, scale):
    h = torch.randn(nodes, rank, dtype=torch.float64) @ torch.randn(rank, width, dtype=torch.float64)
    singular_values = torch.linalg.svdvals(h)
    shares = singular_values / singular_values.sum()
    entropy = -torch.xlogy(shares, shares).sum()
    assert effective_rank(scale * h) == pytest.approx(float(entropy.exp()), rel=1e-4)
    assert effective_rank(torch.eye(width)) == pytest.approx(width)
    assert effective_rank(0 * h) == 0


def test_the_effective_rank_of_nan_is_nan():
    assert np.isnan(effective_rank(torch.full((3, 3), torch.nan)))
