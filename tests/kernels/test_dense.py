"""Checks the dense product with few columns against torch's."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from pairnorm_exp.kernels.dense import affine, product_into


@given(st.integers(1, 1100), st.sampled_from([5, 64, 128]), st.sampled_from([64, 128]), st.booleans())
def test_the_kernel_for_small_weights_equals_torchs_product(nodes, width, out_width, has_bias):
    inputs = [torch.randn(nodes, width), torch.randn(out_width, width).T, torch.randn(out_width)][: 2 + has_bias]
    weights = torch.randn(nodes, out_width)
    results = []
    for dtype in (torch.float32, torch.float64):  # the kernel leaves float64 to torch
        own = [tensor.to(dtype).requires_grad_() for tensor in inputs]
        out = affine(*own)
        results.append([out, *torch.autograd.grad(out, own, weights.to(dtype))])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4, check_dtype=False)


@given(st.integers(1, 70), st.sampled_from([0, 1, 15, 40, 4100]), st.sampled_from([5, 8, 48, 64, 136]), st.booleans())
def test_the_narrow_product_equals_torchs_in_float64(rows, terms, width, is_transposed):
    a = torch.randn(terms, rows).T if is_transposed else torch.randn(rows, terms)
    b, bias, out = torch.randn(terms, width), torch.randn(width), torch.full((rows, width), torch.nan)
    product_into(out.numpy(), a.numpy(), b.numpy(), bias.numpy())
    torch.testing.assert_close(out, a.double() @ b.double() + bias, atol=1e-3, rtol=1e-4, check_dtype=False)
