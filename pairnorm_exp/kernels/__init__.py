"""Holds the CPU kernels, which numba compiles on first use and caches, and the torch operations built on them.

Each operation also has a plain torch form, which serves GPUs and other dtypes.

The kernels share some names. `lo` and `hi` bound the rows that one call works on, and `width` is a `simd.Span`.
`key`, `cut` and `gain` describe a dropout mask: its key, `masks.threshold(p)` and 1 / (1 − p).
"""

# The norms that `pointwise` can fuse. They stand here so that naming one does not load numba.
NO_NORM, SHARED_FACTOR, ROW_FACTOR = range(3)
