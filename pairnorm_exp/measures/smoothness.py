"""Measures of oversmoothing for a representation h: (nodes, width).

Sums run in float64 over blocks; no nodes × nodes matrix is ever made.
"""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

EXACT_LIMIT = 10**11  # count² · length of the vectors compared; above it, pairs are sampled
SAMPLED_PAIRS = 100_000
BLOCK_CELLS = 2**22

Rows = Callable[[slice | Tensor], Tensor]


class Estimate(float):
    """A float with a `standard_error`, which is 0 when every pair was counted."""

    standard_error: float = 0.0


def row_diff(h: Tensor, *, seed: int = 0) -> Estimate:
    """(1/n²) Σ_ij ‖h_i − h_j‖₂. Grows in proportion to PairNorm's scale."""
    h = _matrix(h)
    mean = _mean_row(h)  # distances come from inner products, which cancel badly far from the origin
    return _mean_distance(lambda rows: h[rows].double() - mean, len(h), h.shape[1], seed)


def col_diff(h: Tensor, *, seed: int = 0) -> Estimate:
    """(1/d²) Σ_ij ‖h_·i/‖h_·i‖₁ − h_·j/‖h_·j‖₁‖₂ over columns. A zero column stays zero."""
    h = _matrix(h)
    lengths = torch.stack([block.abs().sum(0) for block in _blocks(h)]).sum(0)
    weights = lengths.reciprocal().where(lengths > 0, 0)
    mean = torch.cat([block @ weights for block in _blocks(h)]) / len(weights)
    columns = h.T.contiguous()
    return _mean_distance(lambda i: columns[i].double() * weights[i, None] - mean, len(columns), len(h), seed)


def tpsd(h: Tensor) -> float:
    """The total pairwise squared distance Σ_ij ‖h_i − h_j‖² = 2n Σ_i ‖h_i − mean‖²."""
    h = _matrix(h)
    mean = _mean_row(h)
    return 2 * len(h) * sum(float((block - mean).square().sum()) for block in _blocks(h))


def mean_average_distance(h: Tensor) -> float:
    """The mean cosine distance over pairs of different non-zero rows (after Chen et al., AAAI 2020)."""
    total, count = _matrix(h).new_zeros(h.shape[1], dtype=torch.float64), 0
    for block in _blocks(_matrix(h)):
        lengths = block.norm(dim=1)
        total += (block[lengths > 0] / lengths[lengths > 0, None]).sum(0)
        count += int((lengths > 0).sum())
    return max(0.0, 1 - (float(total @ total) - count) / (count * (count - 1))) if count > 1 else 0.0


def dirichlet_energy(h: Tensor, edge_index: Tensor, adjacency: str = "row", edge_weight: Tensor | None = None) -> float:
    """The energy that repeated propagation drives to 0, divided by ‖H‖².

    With degrees d_i of A + I: ½ Σ_ij (A_ij / d_i) ‖h_i − h_j‖² for `row`, and
    ½ Σ_ij A_ij ‖h_i/√d_i − h_j/√d_j‖² = tr Hᵀ(I − Â)H for `sym`.
    edge_index: (2, edges), both directions, no self-loops.
    """
    if adjacency not in ("row", "sym"):
        raise ValueError(f"adjacency={adjacency} is not one of row, sym.")
    h = _matrix(h)
    weight = (h.new_ones(edge_index.shape[1]) if edge_weight is None else edge_weight).double()
    degree = weight.new_ones(len(h)).index_add(0, edge_index[0], weight)
    factor = (degree.rsqrt() if adjacency == "sym" else torch.ones_like(degree))[:, None]
    weight = weight if adjacency == "sym" else weight / degree[edge_index[0]]
    energy, step = 0.0, _block_rows(h.shape[1])
    for (i, j), w in zip(edge_index.split(step, 1), weight.split(step), strict=True):
        energy += float(w @ (h[i] * factor[i] - h[j] * factor[j]).square().sum(1))
    size = sum(float(block.square().sum()) for block in _blocks(h))
    return energy / (2 * size) if size else 0.0


def effective_rank(h: Tensor) -> float:
    """exp(−Σ p_k log p_k) with p_k = σ_k / Σσ over the singular values (Roy and Vetterli, 2007).

    From 1, when all rows are multiples of one, to the rank. It is 0 for zeros, and does not change with h's scale.
    """
    h = _matrix(h)
    h = h if len(h) >= h.shape[1] else h.T
    gram = h.new_zeros(h.shape[1], h.shape[1], dtype=torch.float64)
    for block in _blocks(h):
        gram.addmm_(block.T, block)
    if not gram.isfinite().all():
        return torch.nan
    squares = torch.linalg.eigvalsh(gram)
    values = squares[squares > 1e-13 * squares[-1]].sqrt()  # the others are rounding
    return float(torch.special.entr(values / values.sum()).sum().exp()) if len(values) else 0.0


def is_exact(count: int, length: int) -> bool:
    return count**2 * length <= EXACT_LIMIT or count**2 <= SAMPLED_PAIRS


def _matrix(h: Tensor) -> Tensor:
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


def _mean_distance(rows: Rows, count: int, length: int, seed: int) -> Estimate:
    if not is_exact(count, length):
        pairs = torch.randint(count, (2, SAMPLED_PAIRS), generator=torch.Generator().manual_seed(seed))
        distances = torch.cat([(rows(i) - rows(j)).norm(dim=1) for i, j in pairs.split(_block_rows(length), 1)])
        estimate = Estimate(distances.mean())
        estimate.standard_error = float(distances.std()) / math.sqrt(SAMPLED_PAIRS)
        return estimate
    total, step = 0.0, min(512, _block_rows(length))
    for i in range(0, count, step):
        block = rows(slice(i, i + step))
        total += float(torch.cdist(block, block).fill_diagonal_(0).sum())
        for j in range(i + step, count, step):
            total += 2 * float(torch.cdist(block, rows(slice(j, j + step))).sum())
    return Estimate(total / count**2)
