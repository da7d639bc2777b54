"""Measures the oversmoothing of a representation h: (nodes, width).

Sums run in float64 over blocks; no nodes × nodes matrix is ever made.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.sparse.linalg import svds
from torch import Tensor

EXACT_LIMIT = 10**11  # count² · length of the vectors compared; above it, pairs are sampled
SAMPLED_PAIRS = 100_000
BLOCK_CELLS = 2**20  # the values that are held in float64 at a time. Larger blocks leave large holes in malloc's heap
# Distances take larger blocks, because a block is converted to float64 again for each block that it is compared with.
_DISTANCE_BLOCK_CELLS = 2**22
_MOST_VECTORS_PER_BLOCK = 512  # bounds the matrix of distances between two blocks
_ROUNDING_SHARE = 1e-13  # an eigenvalue below this share of the largest is only rounding

VectorsAt = Callable[[slice | Tensor], Tensor]  # gives the vectors that have these indices, in float64


class Estimate(float):
    """Is a float with a `standard_error`, which is 0 when every pair was counted."""

    standard_error: float = 0.0


def row_diff(h: Tensor, *, seed: int = 0) -> Estimate:
    """Returns (1/n²) Σ_ij ‖h_i − h_j‖₂ over the rows. It grows in proportion to PairNorm's scale."""
    h = _as_matrix(h)
    mean = _mean_row(h)  # distances come from inner products, which cancel badly far from the origin

    def centred_rows(indices: slice | Tensor) -> Tensor:
        return h[indices].double() - mean

    return _mean_distance(centred_rows, count=len(h), length=h.shape[1], seed=seed)


def col_diff(h: Tensor, *, seed: int = 0) -> Estimate:
    """Returns (1/d²) Σ_ij ‖h_·i/‖h_·i‖₁ − h_·j/‖h_·j‖₁‖₂ over the columns. A zero column stays zero."""
    h = _as_matrix(h)
    lengths = torch.stack([block.abs().sum(0) for block in _blocks(h)]).sum(0)
    weights = lengths.reciprocal().where(lengths > 0, 0)
    mean = torch.cat([block @ weights for block in _blocks(h)]) / len(weights)
    columns = h.T.contiguous()

    def centred_columns(indices: slice | Tensor) -> Tensor:
        return columns[indices].double() * weights[indices, None] - mean

    return _mean_distance(centred_columns, count=len(columns), length=len(h), seed=seed)


def tpsd(h: Tensor) -> float:
    """Returns the total pairwise squared distance Σ_ij ‖h_i − h_j‖², which equals 2n Σ_i ‖h_i − mean‖²."""
    h = _as_matrix(h)
    mean = _mean_row(h)
    return 2 * len(h) * sum(float((block - mean).square().sum()) for block in _blocks(h))


def mean_average_distance(h: Tensor) -> float:
    """Returns the mean cosine distance over pairs of different non-zero rows (after Chen et al., AAAI 2020)."""
    h = _as_matrix(h)
    total = h.new_zeros(h.shape[1], dtype=torch.float64)
    count = 0
    for block in _blocks(h):
        lengths = block.norm(dim=1)
        nonzero = lengths > 0
        total += (block[nonzero] / lengths[nonzero, None]).sum(0)
        count += int(nonzero.sum())
    if count < 2:
        return 0.0
    # For unit vectors, Σ_{i≠j} u_i · u_j = ‖Σ_i u_i‖² − count.
    mean_cosine = (float(total @ total) - count) / (count * (count - 1))
    return max(0.0, 1 - mean_cosine)


def dirichlet_energy(h: Tensor, edge_index: Tensor, adjacency: str = "row", edge_weight: Tensor | None = None) -> float:
    """Returns the energy that repeated propagation drives to 0, divided by ‖H‖².

    With degrees d_i of A + I, the energy is ½ Σ_ij (A_ij / d_i) ‖h_i − h_j‖² for `row`, and
    ½ Σ_ij A_ij ‖h_i/√d_i − h_j/√d_j‖² = tr Hᵀ(I − Â)H for `sym`.

    Args:
        edge_index: (2, edges), with both directions and without self-loops.
    """
    if adjacency not in ("row", "sym"):
        raise ValueError(f"adjacency={adjacency} is not one of row, sym.")
    h = _as_matrix(h)
    if edge_weight is None:
        edge_weight = h.new_ones(edge_index.shape[1])
    weight = edge_weight.double()
    degree = weight.new_ones(len(h)).index_add(0, edge_index[0], weight)
    if adjacency == "sym":
        factor = degree.rsqrt()[:, None]
    else:
        factor = torch.ones_like(degree)[:, None]
        weight = weight / degree[edge_index[0]]

    energy = 0.0
    step = _block_rows(h.shape[1])
    for (i, j), block_weight in zip(edge_index.split(step, dim=1), weight.split(step), strict=True):
        differences = h[i] * factor[i] - h[j] * factor[j]
        energy += float(block_weight @ differences.square().sum(1))
    squared_norm = sum(float(block.square().sum()) for block in _blocks(h))
    return energy / (2 * squared_norm) if squared_norm else 0.0


def effective_rank(h: Tensor) -> float:
    """Returns exp(−Σ p_k log p_k) with p_k = σ_k / Σσ over the singular values (Roy and Vetterli, 2007).

    It runs from 1, when all rows are multiples of one, to the rank. It is 0 for zeros, and does not change with h's
    scale.
    """
    h = _as_matrix(h)
    # The σ_k² are the eigenvalues of both HᵀH and HHᵀ, so the smaller of the two serves.
    if len(h) < h.shape[1]:
        h = h.T
    gram = h.new_zeros(h.shape[1], h.shape[1], dtype=torch.float64)
    for block in _blocks(h):
        gram.addmm_(block.T, block)
    if not gram.isfinite().all():
        return torch.nan
    eigenvalues = torch.linalg.eigvalsh(gram)  # in rising order
    singular_values = eigenvalues[eigenvalues > _ROUNDING_SHARE * eigenvalues[-1]].sqrt()
    if not len(singular_values):
        return 0.0
    entropy = torch.special.entr(singular_values / singular_values.sum()).sum()
    return float(entropy.exp())


def numerical_rank(h: Tensor) -> float:
    """Returns ‖H‖_F² / ‖H‖₂², which is Σ σ_k² / σ_1² over the singular values (Zhang et al., 2025).

    Like `effective_rank`, it runs from 1 to the rank, is 0 for zeros, and does not change with h's scale.
    """
    h = _as_matrix(h).double().cpu()
    if not h.isfinite().all():
        return torch.nan
    if not h.any() or min(h.shape) == 1:
        return float(h.any())
    h = h / h.abs().max()
    start = np.random.default_rng(0).normal(size=min(h.shape))
    [largest] = svds(h.numpy(), k=1, v0=start, return_singular_vectors=False)
    return max(1.0, float(h.square().sum() / largest**2))


def is_exact(count: int, length: int) -> bool:
    """Says whether the mean distance of `count` vectors of this length comes from all pairs, and not from a sample."""
    return count**2 * length <= EXACT_LIMIT or count**2 <= SAMPLED_PAIRS


def _as_matrix(h: Tensor) -> Tensor:
    h = torch.as_tensor(h).detach()
    if h.dim() != 2 or not h.numel():
        raise ValueError(f"h must be a (nodes, width) matrix with at least one value, not of shape {tuple(h.shape)}.")
    return h


def _block_rows(width: int) -> int:
    return max(1, BLOCK_CELLS // width)


def _blocks(h: Tensor) -> Iterator[Tensor]:
    return (block.double() for block in h.split(_block_rows(h.shape[1])))


def _mean_row(h: Tensor) -> Tensor:
    return torch.stack([block.sum(0) for block in _blocks(h)]).sum(0) / len(h)


def _mean_distance(vectors_at: VectorsAt, count: int, length: int, seed: int) -> Estimate:
    """Returns the mean Euclidean distance over all ordered pairs of `count` vectors, or an estimate of it."""
    if not is_exact(count, length):
        return _sampled_mean_distance(vectors_at, count=count, length=length, seed=seed)
    total = 0.0
    step = min(_MOST_VECTORS_PER_BLOCK, max(1, _DISTANCE_BLOCK_CELLS // length))
    for i in range(0, count, step):
        block = vectors_at(slice(i, i + step))
        total += float(torch.cdist(block, block).fill_diagonal_(0).sum())
        # Distances are symmetric, so each later block counts for both orders.
        for j in range(i + step, count, step):
            later_block = vectors_at(slice(j, j + step))
            total += 2 * float(torch.cdist(block, later_block).sum())
    return Estimate(total / count**2)


def _sampled_mean_distance(vectors_at: VectorsAt, count: int, length: int, seed: int) -> Estimate:
    pairs = torch.randint(count, (2, SAMPLED_PAIRS), generator=torch.Generator().manual_seed(seed))
    blocks_of_pairs = pairs.split(_block_rows(length), dim=1)
    distances = torch.cat([(vectors_at(i) - vectors_at(j)).norm(dim=1) for i, j in blocks_of_pairs])
    estimate = Estimate(distances.mean())
    estimate.standard_error = float(distances.std()) / math.sqrt(SAMPLED_PAIRS)
    return estimate
