"""Checks the norms against torch_geometric's and against their formulas."""

import pytest
import torch
import torch_geometric.nn as geometric
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from pairnorm_exp import PairNorm, PairNormSCS, PairNormSI
from pairnorm_exp.nn import NodeNorm


@pytest.mark.parametrize(("ours", "individually"), [(PairNorm, False), (PairNormSI, True)])
def test_outputs_and_gradients_equal_torch_geometrics(ours, individually):
    x = torch.randn(30, 8, requires_grad=True)
    weights = torch.randn(30, 8)
    found = ours(2.5, eps=0)(x)
    expected = geometric.PairNorm(2.5, individually, eps=0)(x)
    assert_close(found, expected)
    assert_close(torch.autograd.grad(found, x, weights), torch.autograd.grad(expected, x, weights))


@given(st.integers(2, 40), st.integers(1, 9), st.sampled_from([0.1, 1, 50]))
def test_pairnorm_fixes_total_pairwise_distance(n, width, scale):
    h = PairNorm(scale, eps=0)(torch.randn(n, width, dtype=torch.float64) + 3)
    assert (h[:, None] - h).square().sum() == pytest.approx(2 * n**2 * scale**2)


def test_scs_scales_rows_and_subtracts_the_input_mean():
    assert_close(PairNormSCS(10)(torch.tensor([[3.0, 4], [0, 2]])), torch.tensor([[4.5, 5], [-1.5, 7]]))


def test_nodenorm_gives_rows_unit_spread():
    assert_close(NodeNorm(eps=0)(torch.randn(5, 9)).std(1, correction=0), torch.ones(5))


@pytest.mark.parametrize("norm", [PairNorm, PairNormSI, PairNormSCS, NodeNorm])
def test_zero_input_has_finite_gradients(norm):
    x = torch.zeros(4, 3, requires_grad=True)
    assert torch.autograd.grad(norm()(x).sum(), x)[0].isfinite().all()
