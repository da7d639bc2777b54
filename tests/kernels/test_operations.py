"""Compares each kernel with its plain torch form, which float64 selects."""

from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import planned
from torch.testing import assert_close

from pairnorm_exp.kernels import masks
from pairnorm_exp.kernels.attention import attend
from pairnorm_exp.kernels.recipe import ELU, IDENTITY, RELU
from pairnorm_exp.kernels.sparse import Sparse
from pairnorm_exp.nn import NoNorm, PairNorm, PairNormSCS, PairNormSI
from pairnorm_exp.nn.functional import activate_later, dropout, input_dropout


def outputs_and_gradients(function, inputs, dtype):
    """Returns the function's output in this dtype, and the gradient in each input of a random sum of that output."""
    leaves = [tensor.to(dtype).detach().requires_grad_() for tensor in inputs]
    torch.manual_seed(1)  # both forms get the same dropout masks
    out = function(*leaves)
    weights = torch.randn(out.shape, generator=torch.Generator().manual_seed(2)).to(dtype)
    gradients = torch.autograd.grad(out, leaves, weights)
    return [tensor.double() for tensor in (out, *gradients)]


def assert_kernel_equals_plain(function, *inputs, plain=None):
    """Checks the function in float32 against `plain` in float64, which by default is the same function."""
    fast = outputs_and_gradients(function, inputs, torch.float32)
    exact = outputs_and_gradients(plain or function, inputs, torch.float64)
    for actual, expected in zip(fast, exact, strict=True):
        magnitude = max(1, float(expected.detach().abs().max()))
        assert_close(actual, expected, rtol=1e-3, atol=1e-4 * magnitude)


def random_sparse(rows, columns, density):
    """Returns a dense tensor in which each value is non-zero with this probability."""
    return torch.randn(rows, columns).where(torch.rand(rows, columns) < density, 0)


@given(st.integers(1, 300), st.integers(1, 40), st.sampled_from([1, 5, 7, 64, 70, 130]))
def test_sparse_product_equals_dense(rows, columns, width):
    dense = random_sparse(rows, columns, density=0.2)
    matrix = Sparse.from_dense(dense)
    x = torch.randn(columns, width)
    bias = torch.randn(width)

    def sparse_product(x, bias):
        return matrix.multiply(x, bias=bias)

    def dense_product(x, bias):
        return dense.double() @ x + bias

    assert_kernel_equals_plain(sparse_product, x, bias, plain=dense_product)
    assert_close(matrix.multiply(x.double()), dense.double() @ x.double())


@given(st.integers(1, 60), st.sampled_from([64, 70]), st.integers(200, 5000))
def test_a_product_by_slabs_has_the_same_bits(rows, width, slab):
    density_by_row = torch.rand(rows, 1) + 0.2
    matrix = Sparse.from_dense(random_sparse(rows, 50, density_by_row))
    x = torch.randn(50, width)
    bias = torch.randn(width)
    with mock.patch("pairnorm_exp.kernels.sparse._SLAB_BYTES", slab):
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
    x = 3 * torch.randn(rows, width) + 1
    weight = torch.randn(width, width)
    assert_kernel_equals_plain(lambda x, weight: activate_later(x, norm, activation, p) @ weight, x, weight)


def test_a_subclass_of_a_norm_is_not_fused_away():
    class Negated(PairNorm):
        def forward(self, x):
            return -super().forward(x)

    x = torch.randn(9, 4)
    assert_close(activate_later(x, Negated(), IDENTITY, 0) @ torch.eye(4), -PairNorm()(x))


@pytest.mark.parametrize(("width", "p"), [(64, 0.6), (5, 0), (5, 0.3)])
def test_attention_kernel_equals_the_scatter_form(width, p):
    problem, _ = planned()
    edges = problem.graph.adjacency
    h = torch.randn(250, width)
    score = torch.randn(2, width)
    assert_kernel_equals_plain(lambda h, score: attend(edges, h, score, p=p), h, score)


def test_dropout_of_sparse_input_equals_dropout_of_the_dense_matrix():
    problem, _ = planned()
    graph = problem.graph
    assert graph.sparse_x is not None
    assert_kernel_equals_plain(
        lambda w: input_dropout(graph.x, graph, 0.6) @ w,
        torch.randn(130, 5),
        plain=lambda w: dropout(graph.x.double(), 0.6) @ w,
    )


@pytest.mark.parametrize("p", [0.1, 0.6])
def test_masks_drop_the_stated_share_independently(p):
    rows, columns = 1000, 256
    mask = masks.keep_mask(masks.draw_key(), (rows, columns), p).double()
    next_mask = masks.keep_mask(masks.draw_key(), (rows, columns), p).double()
    assert mask.mean() == pytest.approx(1 - p, abs=0.004)
    for other in (next_mask, mask.roll(1, dims=0), mask.roll(1, dims=1), mask.roll(64, dims=1)):
        correlation = torch.corrcoef(torch.stack([mask.flatten(), other.flatten()]))[0, 1]
        assert correlation.abs() < 0.008
    binomial_deviation = (p * (1 - p) / rows) ** 0.5
    assert mask.mean(0).std() == pytest.approx(binomial_deviation, rel=0.15)
