"""Each kernel against its plain torch form, which float64 selects."""

from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import planned
from torch.testing import assert_close

from pairnorm_exp.kernels import masks
from pairnorm_exp.kernels.attention import attend
from pairnorm_exp.kernels.pointwise import ELU, IDENTITY, RELU
from pairnorm_exp.kernels.sparse import Sparse
from pairnorm_exp.nn import NoNorm, PairNorm, PairNormSCS, PairNormSI
from pairnorm_exp.nn.functional import activate_later, dropout, input_dropout


def outputs_and_gradients(function, inputs, dtype):
    leaves = [one.to(dtype).detach().requires_grad_() for one in inputs]
    torch.manual_seed(1)
    out = function(*leaves)
    weights = torch.randn(out.shape, generator=torch.Generator().manual_seed(2)).to(dtype)
    return [one.double() for one in (out, *torch.autograd.grad(out, leaves, weights))]


def assert_kernel_equals_plain(function, *inputs, plain=None):
    fast = outputs_and_gradients(function, inputs, torch.float32)
    for ours, theirs in zip(fast, outputs_and_gradients(plain or function, inputs, torch.float64), strict=True):
        assert_close(ours, theirs, rtol=1e-3, atol=1e-4 * max(1, float(theirs.detach().abs().max())))


@given(st.integers(1, 300), st.integers(1, 40), st.sampled_from([1, 5, 7, 64, 70, 130]))
def test_sparse_product_equals_dense(rows, columns, width):
    dense = torch.randn(rows, columns) * (torch.rand(rows, columns) < 0.2)
    matrix = Sparse.from_dense(dense)
    inputs = torch.randn(columns, width), torch.randn(width)
    assert_kernel_equals_plain(
        lambda x, b: matrix.multiply(x, bias=b), *inputs, plain=lambda x, b: dense.double() @ x + b
    )
    assert_close(matrix.multiply(inputs[0].double()), dense.double() @ inputs[0].double())


@given(st.integers(1, 60), st.sampled_from([64, 70]), st.integers(200, 5000))
def test_a_product_by_slabs_has_the_same_bits(rows, width, slab):
    matrix = Sparse.from_dense(torch.randn(rows, 50) * (torch.rand(rows, 50) < torch.rand(rows, 1) + 0.2))
    x, bias = torch.randn(50, width), torch.randn(width)
    with mock.patch("pairnorm_exp.kernels.sparse._SLAB", slab):
        by_slabs = matrix.multiply(x, bias=bias)
    assert torch.equal(by_slabs, matrix.multiply(x, bias=bias))


def test_sparse_product_refuses_a_wrong_shape():
    with pytest.raises(ValueError, match="cannot multiply"):
        Sparse.from_dense(torch.eye(4)).multiply(torch.ones(3, 2))


@pytest.mark.parametrize("norm", [NoNorm(), PairNorm(3.0), PairNormSI(0.5), PairNormSCS(2.0)], ids=repr)
@pytest.mark.parametrize("activation", [IDENTITY, RELU, ELU])
@given(st.integers(3, 700), st.sampled_from([5, 64]), st.sampled_from([0, 0.6]))
def test_fused_norm_activation_dropout_and_product_equal_the_steps(norm, activation, rows, width, p):
    torch.manual_seed(rows)
    inputs = 3 * torch.randn(rows, width) + 1, torch.randn(width, width)
    assert_kernel_equals_plain(lambda x, weight: activate_later(x, norm, activation, p) @ weight, *inputs)


def test_a_subclass_of_a_norm_is_not_fused_away():
    class Negated(PairNorm):
        def forward(self, x):
            return -super().forward(x)

    x = torch.randn(9, 4)
    assert_close(activate_later(x, Negated(), IDENTITY, 0) @ torch.eye(4), -PairNorm()(x))


@pytest.mark.parametrize(("width", "p"), [(64, 0.6), (5, 0), (5, 0.3)])
def test_attention_kernel_equals_the_scatter_form(width, p):
    edges = planned()[0].graph.adjacency
    assert_kernel_equals_plain(
        lambda h, score: attend(edges, h, score, p), torch.randn(250, width), torch.randn(2, width)
    )


def test_dropout_of_sparse_input_equals_dropout_of_the_dense_matrix():
    graph = planned()[0].graph
    assert graph.sparse_x is not None
    assert_kernel_equals_plain(
        lambda w: input_dropout(graph.x, graph, 0.6) @ w,
        torch.randn(130, 5),
        plain=lambda w: dropout(graph.x.double(), 0.6) @ w,
    )


@pytest.mark.parametrize("p", [0.1, 0.6])
def test_masks_drop_the_stated_share_independently(p):
    a, b = (masks.keep_mask(masks.draw_key(), (1000, 256), p).double() for _ in range(2))
    assert a.mean() == pytest.approx(1 - p, abs=0.004)
    for other in (b, a.roll(1, 0), a.roll(1, 1), a.roll(64, 1)):
        assert torch.corrcoef(torch.stack([a.flatten(), other.flatten()]))[0, 1].abs() < 0.008
    assert a.mean(0).std() == pytest.approx((p * (1 - p) / 1000) ** 0.5, rel=0.15)
