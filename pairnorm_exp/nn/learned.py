"""Norms with parameters. Each maps x: (nodes, width) to the same shape."""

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

_BASES: WeakKeyDictionary[Graph, dict[int, Tensor]] = WeakKeyDictionary()  # all the layers of a model share one


class ContraNorm(nn.Module):
    """LayerNorm(X − s · softmax(XXᵀ) X) (Guo et al., ICLR 2023). Its time, not its memory, grows with nodes²."""

    def __init__(self, width: int, scale: float = 1.0) -> None:
        super().__init__()
        self.scale, self.layer_norm = scale, nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        batch = x[None, None]
        return self.layer_norm(x - self.scale * F.scaled_dot_product_attention(batch, batch, batch, scale=1.0)[0, 0])


class GraphNormv2(nn.Module):
    """Batch normalization whose centring is learned (Scholkemper et al., ICLR 2025).

    Column j loses V τ_j τ_jᵀ Vᵀ x_j, is divided by its root mean square, and is scaled and shifted. V is `basis`.
    Each τ_j is `shift` away from Vᵀ1 / √n, at which the column loses its mean.
    """

    def __init__(self, width: int, eigenvectors: Size = 8, eps: NotNegative = 1e-5) -> None:
        super().__init__()
        self.eigenvectors, self.eps = eigenvectors, eps
        self.shift = nn.Parameter(torch.zeros(eigenvectors + 1, width))
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        known = _BASES.setdefault(graph, {})
        if self.eigenvectors not in known:
            known[self.eigenvectors] = basis(graph, self.eigenvectors)
        v = known[self.eigenvectors].to(x)
        tau = v.sum(0)[:, None] / len(x) ** 0.5 + self.shift
        centred = x - v @ (tau * (tau * (v.T @ x)).sum(0))
        return centred * (self.weight / (self.eps + centred.square().mean(0)).sqrt()) + self.bias


def basis(graph: Graph, count: int) -> Tensor:
    """(nodes, count + 1), orthonormal or zero: the span of Â's leading eigenvectors, then what that lacks of all ones.

    Each component has one of eigenvalue 1. Of these, the larger components' come first.
    """
    nodes, (rows, columns) = graph.num_nodes, graph.edge_index.cpu().numpy()
    links = scipy.sparse.csr_array((graph.edge_weight.cpu().double().numpy(), (rows, columns)), (nodes, nodes))
    links = links + scipy.sparse.identity(nodes)
    root, component = np.sqrt(links.sum(1)), scipy.sparse.csgraph.connected_components(links)[1]
    v = root[:, None] * (component[:, None] == np.argsort(-np.bincount(component), kind="stable")[:count])
    v /= np.linalg.norm(v, axis=0)
    if (further := min(count, nodes) - v.shape[1]) > 0:
        symmetric = aslinearoperator(links.multiply(1 / root[:, None]).multiply(1 / root).tocsr())
        deflated = symmetric - 2 * aslinearoperator(v) @ aslinearoperator(v.T)
        with warnings.catch_warnings(action="ignore"):  # that a tiny graph is solved densely, or of the last digits
            start = np.random.default_rng(0).normal(size=(nodes, further))
            values, found = lobpcg(deflated, start, tol=1e-6, maxiter=1000)
        v = np.hstack([v, found[:, np.argsort(-values)]])
    v = np.linalg.qr(v / root[:, None] if graph.normalization == "row" else v)[0]
    v *= np.sign(v[np.abs(v).argmax(0), range(v.shape[1])])
    rest = 1 - v @ v.sum(0)
    rest = rest / length if (length := np.linalg.norm(rest)) > 1e-6 else 0 * rest
    return torch.from_numpy(np.column_stack([v, np.zeros((nodes, count - v.shape[1])), rest])).float()
