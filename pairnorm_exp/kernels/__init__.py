"""CPU kernels, compiled by numba on first use and cached, and the torch operations built on them.

Each operation also has a plain torch form, which serves GPUs and other dtypes.
"""

# The norms that `pointwise` can fuse. They stand here so that naming one does not load numba.
NO_NORM, SHARED_FACTOR, ROW_FACTOR = range(3)
