"""Checks the thin product against numpy's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pairnorm_exp.kernels.dots import row_products


@given(seed=st.integers(0, 2**32), features=st.integers(1, 1100), rows=st.integers(0, 9), vectors=st.integers(2, 20))
def test_it_is_the_product_of_the_picked_rows_whatever_else_is_asked_for(seed, features, rows, vectors):
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((12, features), np.float32)
    picked = generator.integers(12, size=rows)
    weights = generator.standard_normal((vectors, features + 1), np.float32)
    weights[:, -1] = np.nan  # this lies beside each vector, and must not be read
    found = row_products(x, picked, weights[:, :-1])
    np.testing.assert_allclose(found, x[picked].astype(float) @ weights[:, :-1].T, atol=1e-3)
    assert np.array_equal(row_products(x, picked[1:], weights[1:, :-1]), found[1:, 1:])
