"""Norms with parameters. Each maps x: (nodes, width) to the same shape and type."""

import warnings
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from scipy.sparse.linalg import aslinearoperator, lobpcg
from torch import Tensor, nn

from ..data import Graph
from ..plan.values import NotNegative, Size
from .norms import at_least_float32, without_autocast

_BASES: WeakKeyDictionary[Graph, dict[int, Tensor]] = WeakKeyDictionary()  # all the layers of a model share one
_SOLVER_VALUES = 60  # for each node and eigenvector, while they are found


class ContraNorm(nn.Module):
    """Computes LayerNorm(X − s · softmax(XXᵀ) X) (Guo et al., ICLR 2023). Its time, not its memory, grows as nodes²."""

    kept_tensors = 4

    def __init__(self, width: int, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = scale
        self.layer_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        h = at_least_float32(x)
        norm = self.layer_norm
        with without_autocast(x):
            batch = h[None, None]
            spread = h - self.scale * F.scaled_dot_product_attention(batch, batch, batch, scale=1.0)[0, 0]
            return F.layer_norm(spread, norm.normalized_shape, norm.weight.to(h), norm.bias.to(h), norm.eps).to(x.dtype)


class GraphNormv2(nn.Module):
    """Batch normalization whose centring is learned (Scholkemper et al., ICLR 2025).

    Column j loses V τ_j τ_jᵀ Vᵀ x_j, is divided by its root mean square, and is scaled and shifted. V is `basis`.
    Each τ_j is `shift` away from Vᵀ1 / √n, at which the column loses its mean.
    """

    def __init__(self, width: int, eigenvectors: Size = 8, eps: NotNegative = 1e-5) -> None:
        super().__init__()
        self.eigenvectors = eigenvectors
        self.eps = eps
        self.shift = nn.Parameter(torch.zeros(eigenvectors + 1, width))
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.kept_tensors = 4 + _SOLVER_VALUES * eigenvectors / (3 * width)  # a bound counts a norm over three times

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        bases = _BASES.setdefault(graph, {})
        if self.eigenvectors not in bases:
            bases[self.eigenvectors] = basis(graph, self.eigenvectors)
        h = at_least_float32(x)
        v = bases[self.eigenvectors].to(h)
        with without_autocast(x):
            tau = v.sum(0)[:, None] / len(h) ** 0.5 + self.shift
            centred = h - v @ (tau * (tau * (v.T @ h)).sum(0))
            return (centred * (self.weight / (self.eps + centred.square().mean(0)).sqrt()) + self.bias).to(x.dtype)


def basis(graph: Graph, count: int) -> Tensor:
    """Returns (nodes, count + 1) columns that are orthonormal or zero.

    The first `count` span Â's leading eigenvectors. The last is the part of the vector of ones that they leave out.
    """
    nodes = graph.num_nodes
    rows, columns = graph.edge_index.cpu().numpy()
    links = scipy.sparse.csr_array((graph.edge_weight.cpu().double().numpy(), (rows, columns)), (nodes, nodes))
    links = links + scipy.sparse.identity(nodes)
    root_degree = np.sqrt(links.sum(1))
    vectors = _leading_eigenvectors(links, root_degree, count)
    if graph.normalization == "row":
        vectors = vectors / root_degree[:, None]
    vectors = np.linalg.qr(vectors)[0]
    found = vectors.shape[1]
    vectors *= np.sign(vectors[np.abs(vectors).argmax(0), range(found)])  # or the solver would pick the signs
    rest = 1 - vectors @ vectors.sum(0)
    length = np.linalg.norm(rest)
    rest = rest / length if length > 1e-6 else np.zeros_like(rest)
    return torch.from_numpy(np.column_stack([vectors, np.zeros((nodes, count - found)), rest])).float()


def _leading_eigenvectors(links: scipy.sparse.csr_array, root_degree: np.ndarray, count: int) -> np.ndarray:
    """Returns up to `count` eigenvectors of the symmetrically normalized links, from the largest eigenvalue down.

    Each component has a known one of eigenvalue 1. Among these, the larger components come first.
    """
    nodes = len(root_degree)
    _, component = scipy.sparse.csgraph.connected_components(links)
    largest = np.argsort(-np.bincount(component), kind="stable")[:count]
    known = np.where(component[:, None] == largest, root_degree[:, None], 0)
    known /= np.linalg.norm(known, axis=0)
    lacking = min(count, nodes) - known.shape[1]
    if lacking <= 0:
        return known
    symmetric = aslinearoperator(links.multiply(1 / root_degree[:, None]).multiply(1 / root_degree).tocsr())
    deflated = symmetric - 2 * aslinearoperator(known) @ aslinearoperator(known.T)
    start = np.random.default_rng(0).normal(size=(nodes, lacking))
    with warnings.catch_warnings(action="ignore"):  # it warns that a tiny graph is solved densely, or of last digits
        values, further = lobpcg(deflated, start, tol=1e-6, maxiter=1000)
    return np.hstack([known, further[:, np.argsort(-values)]])
